//! Numbers as table cells.

use crate::results::Measurement;

pub const ABSENT: &str = "–";

/// The share by which `value` is above `base`.
pub fn over(value: Option<f64>, base: Option<f64>) -> Option<f64> {
    Some(ratio(value, base)? - 1.0)
}

pub fn ratio(value: Option<f64>, base: Option<f64>) -> Option<f64> {
    Some(value? / base.filter(|base| *base > 0.0)?)
}

fn cell(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or(ABSENT.into(), show)
}

/// At least three significant digits.
fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|step| value < **step).count();
    format!("{value:.decimals$}")
}

pub fn dollars(value: Option<f64>) -> String {
    cell(value, |value| format!("{value:.3}"))
}

pub fn count(value: Option<f64>) -> String {
    cell(value, |value| format!("{value:.0}"))
}

pub fn percent(share: Option<f64>) -> String {
    cell(share, |share| format!("{:.2}%", share * 100.0))
}

pub fn change(share: Option<f64>) -> String {
    cell(share, |share| format!("{:+.2}%", share * 100.0))
}

pub fn times(factor: Option<f64>) -> String {
    cell(factor, |factor| format!("{}×", rounded(factor)))
}

pub fn seconds(value: Option<f64>) -> String {
    cell(
        value,
        |value| if value < 1.0 { format!("{} ms", rounded(value * 1e3)) } else { format!("{} s", rounded(value)) },
    )
}

pub fn memory(bytes: Option<f64>) -> String {
    cell(bytes.map(|bytes| bytes / 1024.0), |kibibytes| match kibibytes {
        ..1024.0 => format!("{kibibytes:.0} KiB"),
        _ => format!("{:.0} MiB", kibibytes / 1024.0),
    })
}

/// The median cost, with whatever makes it less than it seems.
pub fn cost(measurement: &Measurement) -> String {
    if measurement.failure.is_some() {
        return "no plan".into();
    }
    let counted = |count: usize, what: &str| (count > 0).then(|| format!("{count} {what}"));
    let notes = [
        counted(measurement.most(|sample| sample.violations), "faults"),
        counted(measurement.most(|sample| sample.unplaced), "unplaced"),
        (measurement.stopped() && measurement.cost().is_some()).then(|| "unfinished".into()),
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let cost = dollars(measurement.cost());
    if notes.is_empty() { cost } else { format!("{cost} ({notes})") }
}

/// The median solve time, with half the range of the repeats.
pub fn time(measurement: &Measurement) -> String {
    let median = seconds(measurement.seconds());
    match measurement.spread(|sample| Some(sample.solve_seconds)) {
        Some(_) if measurement.stopped() => format!("more than {median}"),
        Some(spread) if measurement.samples.len() > 1 => {
            format!("{median} ±{:.0}%", 50.0 * (spread.most - spread.least) / spread.median)
        }
        _ => median,
    }
}

/// Another program's words, made safe for a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { ' ' } else { character }).take(400).collect()
}

pub fn escape_html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
