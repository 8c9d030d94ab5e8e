//! `-o table`: a plan in one screen, however large it is.

mod causes;
mod costs;
mod nodes;
mod repack;
mod summary;

use std::io::{self, Write};

use podpack_model::Plan;

use crate::loads::Loads;
use crate::report::Report;
use crate::text::Columns;

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let (plan, loads) = (report.plan, Loads::new(report.snapshot, report.plan));
    summary::write(out, report)?;
    nodes::write(out, &loads)?;
    write_scale(out, plan)?;
    repack::write_steps(out, plan, &loads)?;
    costs::write(out, report, &loads)?;
    crate::commitments::write_table(out, plan)?;
    causes::write(out, plan)?;
    repack::write_trade_offs(out, plan)?;
    if report.list_stays {
        repack::write_stays(out, plan)?;
    }
    summary::write_assumptions(out, report)
}

fn write_scale(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    if plan.scale.is_empty() {
        return Ok(());
    }
    let mut table = Columns::new(&["SCALE GROUP", "KIND", ">FROM", ">TO"]);
    for group in &plan.scale {
        table.row([&*group.name, &*group.kind, &group.from.to_string(), &group.to.to_string()]);
    }
    writeln!(out)?;
    table.write(out)
}
