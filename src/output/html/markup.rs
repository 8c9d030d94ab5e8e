//! Text and numbers as the page shows them.

use std::fmt::{self, Write};

use crate::output::text::{HOURS_A_MONTH, count, dollars, printable};

/// Text that stays text, in an element or a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|character| match character {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            '\'' => out.write_str("&#39;"),
            other => out.write_char(other),
        })
    }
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

/// A bar whose segments, each a class and an amount, are drawn to the scale of `full`.
pub fn bar(segments: &[(&str, f64)], full: f64) -> String {
    let drawn = segments.iter().filter(|(_, amount)| *amount > 0.0);
    let segment = |(class, amount): &(&str, f64)| {
        format!(r#"<i class="{class}" style="width:{:.2}%"></i>"#, percent(*amount, full))
    };
    format!(r#"<span class="bar">{}</span>"#, drawn.map(segment).collect::<String>())
}

/// The first `most` names as chips, and a count of the rest.
pub fn chips<'a>(names: impl ExactSizeIterator<Item = &'a str>, most: usize) -> String {
    let rest = names.len().saturating_sub(most);
    let mut chips: String = names.take(most).map(|name| format!("<code>{}</code> ", Escaped(name))).collect();
    if rest > 0 {
        chips += &format!(r#"<span class="muted">and {} more</span>"#, count(rest));
    }
    chips
}
