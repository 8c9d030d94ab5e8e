//! Numbers, names and columns as a terminal shows them.

use std::borrow::Cow;
use std::io::{self, Write};

pub use podpack_model::HOURS_A_MONTH;

/// The text without the characters that a terminal would act on: control characters and bidirectional overrides.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(is_unsafe) { text.replace(is_unsafe, "\u{fffd}").into() } else { text.into() }
}

/// `12,345`.
pub fn count(number: usize) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (at, digit) in digits.char_indices() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 node`, `1,200 nodes`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `$1,234.57` for two decimals.
pub fn dollars(amount: f64, decimals: usize) -> String {
    let digits = format!("{:.decimals$}", amount.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let sign = if amount < 0.0 && digits.contains(|c| matches!(c, '1'..='9')) { "-" } else { "" };
    format!("{sign}${}{fraction}", whole.parse().map_or_else(|_| whole.into(), count))
}

/// An hourly cost by the month, with cents only where they matter.
pub fn monthly(hourly: f64) -> String {
    let amount = hourly * HOURS_A_MONTH;
    dollars(amount, if amount == 0.0 || amount.abs() >= 100.0 { 0 } else { 2 })
}

/// `part` as a percentage of `whole`; 0 where there is no whole.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

/// `12.5%` for one decimal; empty where there is no whole.
pub fn share(part: f64, whole: f64, decimals: usize) -> String {
    if whole > 0.0 { format!("{:.decimals$}%", percent(part, whole)) } else { String::new() }
}

/// Writes a [`printable`] paragraph, each line indented and, unless one word is longer, within 80 columns.
pub fn write_wrapped(out: &mut dyn Write, indent: &str, paragraph: &str) -> io::Result<()> {
    let width = 80 - indent.len();
    let mut line = String::new();
    for word in printable(paragraph).split(' ') {
        if !line.is_empty() && line.chars().count() + word.chars().count() > width {
            writeln!(out, "{indent}{}", line.trim_end())?;
            line.clear();
        }
        line.extend([word, " "]);
    }
    writeln!(out, "{indent}{}", line.trim_end())
}

/// Rows under a heading, in aligned columns. Cells are made [`printable`].
pub struct Columns {
    right_aligned: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Columns {
    /// A heading that starts with `>` marks a column of numbers, which is aligned to the right.
    pub fn new(headings: &[&str]) -> Self {
        Self {
            right_aligned: headings.iter().map(|heading| heading.starts_with('>')).collect(),
            rows: vec![headings.iter().map(|heading| heading.trim_start_matches('>').into()).collect()],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect());
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let width_of = |column: usize| self.rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
        let widths: Vec<usize> = (0..self.right_aligned.len()).filter_map(width_of).collect();
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, &width), &right) in row.iter().zip(&widths).zip(&self.right_aligned) {
                let padding = " ".repeat(width - cell.chars().count());
                line.extend(if right { [&*padding, cell, "  "] } else { [cell, &*padding, "  "] });
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_grouped_after_rounding() {
        assert_eq!(dollars(999.996, 2), "$1,000.00");
        assert_eq!(dollars(-1234567.0, 0), "-$1,234,567");
        assert_eq!(dollars(-0.0001, 2), "$0.00");
    }

    #[test]
    fn escape_sequences_do_not_reach_the_terminal() {
        assert_eq!(printable("a\x1b[2Jb\u{202e}"), "a\u{fffd}[2Jb\u{fffd}");
    }
}
