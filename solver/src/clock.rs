//! When to stop, and whom to tell how far the solve is.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use podpack_model::Price;

use crate::{Options, Progress};

#[derive(Clone, Copy)]
pub(crate) struct Clock<'o> {
    options: &'o Options,
    started: Instant,
    deadline: Option<Instant>,
}

impl<'o> Clock<'o> {
    pub fn start(options: &'o Options) -> Self {
        let started = Instant::now();
        Self { options, started, deadline: options.time_limit.and_then(|limit| started.checked_add(limit)) }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// `None` where effort is counted in work.
    pub fn remaining(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// A clock that runs out once this share of the remaining time has passed.
    pub fn share(&self, share: f64) -> Self {
        Self { deadline: self.remaining().map(|remaining| Instant::now() + remaining.mul_f64(share)), ..*self }
    }

    /// A clock that runs out this much sooner.
    pub fn less(&self, reserve: Duration) -> Self {
        Self { deadline: self.remaining().map(|remaining| Instant::now() + remaining.saturating_sub(reserve)), ..*self }
    }

    pub fn is_up(&self) -> bool {
        self.options.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed))
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// `work_done` is the share of the effort spent, which counts only without a time limit.
    pub fn report(&self, step: &'static str, work_done: f64, cost: Option<Price>) {
        if let Some(listener) = &self.options.on_progress {
            let done = self.options.time_limit.map_or(work_done, |limit| self.elapsed().div_duration_f64(limit));
            listener(Progress { step, done: done.min(1.0), hourly_cost: cost.map(Price::dollars) });
        }
    }
}
