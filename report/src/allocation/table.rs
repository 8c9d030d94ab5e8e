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
        let [cpu, memory] = [line.cpu, line.memory_gib].map(|amount| format!("{amount:.1}"));
        let amounts = match line.kind {
            LineKind::Group | LineKind::Ungrouped => [count(line.pods), cpu, memory],
            LineKind::Idle => [String::new(), cpu, memory],
            LineKind::UnusedCommitment => Default::default(),
        };
        row(&line.name, amounts, line.hourly_cost);
    }
    row("Total", [count(allocation.lines.iter().map(|line| line.pods).sum()), String::new(), String::new()], whole);
    table.write(out)
}
