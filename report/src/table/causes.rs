//! Where a repack's saving comes from.

use std::io::{self, Write};

use podpack_model::Plan;

use crate::causes;
use crate::text::{Columns, HOURS_A_MONTH, dollars};

pub fn write(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    let causes = causes::of(plan);
    if causes.is_empty() {
        return Ok(());
    }
    let mut table = Columns::new(&["SAVING BY CAUSE", ">HOURLY", ">MONTHLY", ""]);
    let mut row = |name: &str, hourly: f64, remark: &str| {
        table.row([name, &*dollars(hourly, 3), &*dollars(hourly * HOURS_A_MONTH, 0), remark])
    };
    causes.iter().for_each(|cause| row(cause.name, cause.saving, cause.remark));
    if causes.len() > 1 {
        row("Total", causes::total(&causes), "");
    }
    writeln!(out)?;
    table.write(out)
}
