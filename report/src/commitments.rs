//! What the table and the page say about commitments.

use std::io::{self, Write};

use podpack_model::{CommitmentUse, Coverage, Plan};

use crate::notes::ROUNDING;
use crate::text::{Columns, count, counted, dollars, monthly, share, write_wrapped};

const MOST_ROWS: usize = 10;

/// The coverage and what is unused, beside today's where a repack changes them; then what expires soon.
pub fn sentences(plan: &Plan) -> Vec<String> {
    let Some(coverage) = &plan.coverage else { return Vec::new() };
    let with_today = |figure: &dyn Fn(&Coverage) -> String| match plan.current_coverage.as_ref().map(figure) {
        Some(today) if today != figure(coverage) => format!("{} (today {today})", figure(coverage)),
        _ => figure(coverage),
    };
    let covered = with_today(&|it| share(it.covered_hourly_cost, it.on_demand_hourly_cost.max(ROUNDING), 1));
    let unused = with_today(&|it| monthly(it.unused_hourly));
    let mut sentences = vec![format!("Commitments cover {covered} of the on-demand cost. Unused: {unused} a month.")];
    let expiring: Vec<_> = coverage.commitments.iter().filter(|used| used.expires_in_days.is_some()).collect();
    if let Some(first) = expiring.iter().min_by_key(|used| used.expires_in_days) {
        sentences.push(format!(
            "Expiring within 90 days: {}, covering {} a month at list prices; the first is {}, {}.",
            counted(expiring.len(), "commitment"),
            monthly(expiring.iter().map(|used| used.covered_hourly_cost).sum()),
            first.name,
            end(first),
        ));
    }
    sentences
}

/// Those that expire soon come first, then those with the most left unused.
pub fn by_urgency(coverage: &Coverage) -> Vec<&CommitmentUse> {
    let mut all: Vec<_> = coverage.commitments.iter().collect();
    let days = |used: &CommitmentUse| used.expires_in_days.unwrap_or(u32::MAX);
    all.sort_by(|a, b| days(a).cmp(&days(b)).then(b.unused_hourly.total_cmp(&a.unused_hourly)));
    all
}

/// `in 12 days` if that is soon, else the day; empty if it has no end.
pub fn end(used: &CommitmentUse) -> String {
    match (used.expires_in_days, &used.end) {
        (Some(days), _) => format!("in {}", counted(days as usize, "day")),
        (None, Some(time)) => time.split('T').next().unwrap_or_default().into(),
        (None, None) => String::new(),
    }
}

pub fn write_table(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    let Some(coverage) = &plan.coverage else { return Ok(()) };
    let mut table = Columns::new(&["COMMITMENT", ">HOURLY", ">UNUSED", ">COVERS", "ENDS"]);
    for used in by_urgency(coverage).into_iter().take(MOST_ROWS) {
        let [hourly, unused, covers] =
            [used.hourly, used.unused_hourly, used.covered_hourly_cost].map(|it| dollars(it, 3));
        table.row([used.name.to_string(), hourly, unused, covers, end(used)]);
    }
    writeln!(out)?;
    table.write(out)?;
    if coverage.commitments.len() > MOST_ROWS {
        writeln!(out, "... and {} more; -o yaml lists all.", count(coverage.commitments.len() - MOST_ROWS))?;
    }
    sentences(plan).iter().try_for_each(|sentence| write_wrapped(out, "", sentence))
}
