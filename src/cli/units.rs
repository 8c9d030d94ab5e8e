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

/// A number from 0 to a million, which keeps sums of prices and replicas far from overflow.
pub fn amount(text: &str) -> Result<f64, String> {
    match text.parse::<f64>() {
        Ok(amount) if (0.0..=1e6).contains(&amount) => Ok(amount),
        _ => Err("expected a number from 0 to 1000000, such as 1.5".into()),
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

/// `64Mi` or `1G`, as Kubernetes writes sizes.
#[cfg(feature = "server")]
pub fn bytes(text: &str) -> Result<usize, String> {
    let amount = podpack_model::parse_quantity(podpack_model::keys::MEMORY, text).ok();
    let bytes = amount.and_then(|amount| usize::try_from(amount).ok()).filter(|&bytes| bytes > 0);
    bytes.ok_or_else(|| "expected a size, such as 64Mi".into())
}
