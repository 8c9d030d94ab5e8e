//! Parsers for the values of flags.

use std::time::Duration;

use jiff::SignedDuration;

/// `15` or `15%`, from 0 to 100, as a fraction.
pub fn percent(text: &str) -> Result<f64, String> {
    match text.strip_suffix('%').unwrap_or(text).parse::<f64>() {
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err("expected a percentage from 0 to 100, such as 15".into()),
    }
}

/// A finite number that is not negative.
pub fn amount(text: &str) -> Result<f64, String> {
    match text.parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount >= 0.0 => Ok(amount),
        _ => Err("expected a number that is not negative, such as 1.5".into()),
    }
}

/// `500ms`, `10s` or `1m30s`; a bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_hours(30 * 24);
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.parse::<SignedDuration>().ok().and_then(|signed| signed.try_into().ok()),
    };
    parsed.filter(|time| *time <= LONGEST).ok_or_else(|| "expected a duration of up to 720h, such as 10s".into())
}
