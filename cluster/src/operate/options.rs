//! When and how much `operate` may act.

use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use podpack_ingest::is_schedule_open;

/// The name of the leader's Lease and of the status ConfigMap.
pub const NAME: &str = "podpack-operate";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Recommend,
    Apply,
}

pub struct Options {
    pub mode: Mode,
    /// From the end of one round to the start of the next.
    pub interval: Duration,
    /// How long a node is left alone after it starts, and after pods are moved to it.
    pub settle: Duration,
    /// How long Karpenter waits for more pending pods before it launches. With none, they are all left to it.
    pub batch_idle: Duration,
    /// With none, any time will do.
    pub windows: Vec<Window>,
    /// The most evictions within any `eviction_window`.
    pub max_evictions: Option<usize>,
    pub eviction_window: Duration,
    /// Where the lease, the status and the Events are kept.
    pub namespace: String,
    /// Where metrics and health are served.
    pub listen: SocketAddr,
}

impl Options {
    /// How long an offering that failed to launch is avoided.
    pub(super) fn sold_out_time(&self) -> Duration {
        self.interval * 12
    }

    pub(super) fn is_in_window(&self, now: Timestamp) -> bool {
        self.windows.is_empty() || self.windows.iter().any(|window| window.is_open(now) == Some(true))
    }
}

/// A cron schedule in UTC and a duration, as in a NodePool's budget. It is written `0 22 * * 1-5;8h`.
#[derive(Clone, Debug)]
pub struct Window {
    schedule: String,
    duration: String,
}

impl Window {
    fn is_open(&self, now: Timestamp) -> Option<bool> {
        is_schedule_open(&self.schedule, &self.duration, now)
    }
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once(';').map(|(schedule, duration)| (schedule.trim(), duration.trim()));
        let lasts = |duration: &str| duration.parse::<jiff::SignedDuration>().is_ok_and(|time| time.is_positive());
        let window = parts.filter(|(_, duration)| lasts(duration));
        let window = window.map(|(schedule, duration)| Self { schedule: schedule.into(), duration: duration.into() });
        window
            .filter(|window| window.is_open(Timestamp::now()).is_some())
            .ok_or("expected a cron schedule in UTC and a duration, such as '0 22 * * 1-5;8h'")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_opens_on_schedule_and_lasts_past_midnight() {
        let window: Window = "0 22 * * 1-5; 8h".parse().unwrap();
        let times = ["01T21:59", "01T22:00", "02T05:59", "02T06:00", "02T22:30"];
        // The first of January 2027 is a Friday.
        let open = times.map(|time| window.is_open(format!("2027-01-{time}:00Z").parse().unwrap()).unwrap());
        assert_eq!(open, [false, true, true, false, false]);
    }

    #[test]
    fn a_window_needs_a_schedule_and_a_duration() {
        for text in ["", ";", "@daily", "@daily;", ";8h", "@daily;0s", "@daily;-1h", "61 * * * *;1h", "* * * *;1h"] {
            assert!(text.parse::<Window>().is_err(), "{text}");
        }
    }
}
