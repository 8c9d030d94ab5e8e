//! An allocation for a spreadsheet.

use std::io::Write;

use anyhow::Result;

use super::lines::{Allocation, LineKind};
use crate::text::{HOURS_A_MONTH, printable};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn write_csv(out: &mut dyn Write, allocation: &Allocation) -> Result<()> {
    // Quotes keep a name in one cell in a spreadsheet that splits at semicolons too.
    let mut sheet =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).has_headers(false).from_writer(Vec::new());
    sheet.write_record([&*allocation.by, "type", "pods", "cpu", "memoryGiB", "hourlyCost", "monthlyCost"])?;
    for line in &allocation.lines {
        let name = if line.kind == LineKind::Group { as_text(&line.name) } else { line.name.clone() };
        let (hourly, monthly) =
            (format!("{:.6}", line.hourly_cost), format!("{:.2}", line.hourly_cost * HOURS_A_MONTH));
        sheet.serialize((name, line.kind, line.pods, line.cpu, line.memory_gib, hourly, monthly))?;
    }
    Ok(out.write_all(&sheet.into_inner()?)?)
}

/// Puts an apostrophe before a name that a spreadsheet would take for a formula, a number, a date or a truth value.
fn as_text(name: &str) -> String {
    let lower = name.to_lowercase();
    let (word, rest) = lower.split_at(lower.find(|c: char| !c.is_alphabetic()).unwrap_or(lower.len()));
    let is_month = word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(word));
    let is_date = is_month && !rest.is_empty() && !rest.contains(char::is_alphabetic);
    let is_misread = word.is_empty() || is_date || matches!(&*lower, "true" | "false" | "nan" | "inf" | "infinity");
    format!("{}{}", if is_misread { "'" } else { "" }, printable(name))
}
