//! An allocation for a terminal.

use std::io::{self, Write};

use super::lines::{Allocation, LineKind};
use crate::text::{Columns, count, dollars, monthly, share};

pub fn write_table(out: &mut dyn Write, allocation: &Allocation) -> io::Result<()> {
    let (heading, whole) = (allocation.by.to_uppercase(), allocation.summary.hourly_cost);
    let mut table = Columns::new(&[&heading, ">PODS", ">CPU", ">MEM GiB", ">HOURLY", ">MONTHLY", ">SHARE"]);
    let mut row = |name: &str, amounts: [String; 3], cost: f64| {
        table.row([name.into()].into_iter().chain(amounts).chain([
            dollars(cost, 3),
            monthly(cost),
            share(cost, whole, 1),
        ]));
    };
    for line in &allocation.lines {
        let pods = if line.kind < LineKind::Idle { count(line.pods) } else { String::new() };
        row(&line.name, [pods, format!("{:.1}", line.cpu), format!("{:.1}", line.memory_gib)], line.hourly_cost);
    }
    row("Total", [count(allocation.lines.iter().map(|line| line.pods).sum()), String::new(), String::new()], whole);
    table.write(out)
}
