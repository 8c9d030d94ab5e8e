//! When to stop, and whom to tell how far the solve is.

use std::time::{Duration, Instant};

use podpack_model::{Deadline, Price};
use podpack_packing::Stop;

use crate::{Options, Progress};

/// The solve's deadline, or an earlier time that one step is given.
#[derive(Clone, Copy)]
pub(crate) struct Clock<'o> {
    options: &'o Options,
    started: Instant,
    end: Option<Instant>,
    /// Where only one part of the input is being solved, the share of the usual effort that it gets.
    part: Option<f64>,
}

impl<'o> Clock<'o> {
    pub fn start(options: &'o Options) -> Self {
        Self { options, started: Instant::now(), end: options.deadline.at, part: None }
    }

    /// The clock of an independent part, which gets these shares of the remaining time and of the usual effort.
    pub fn for_part<'p>(&self, options: &'p Options, time: f64, effort: f64) -> Clock<'p> {
        Clock { options, started: Instant::now(), end: self.share(time).end, part: Some(effort) }
    }

    pub fn effort(&self) -> f64 {
        self.part.unwrap_or(1.0)
    }

    pub fn deadline(&self) -> Deadline {
        Deadline { at: self.end, ..self.options.deadline.clone() }
    }

    pub fn stop(&self) -> Stop<'o> {
        Stop { at: self.end, flag: self.options.deadline.cancel.as_deref(), step_flag: None }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// `None` where effort is counted in work.
    pub fn remaining(&self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// A clock that runs out once this share of the remaining time has passed.
    pub fn share(&self, share: f64) -> Self {
        Self { end: self.remaining().map(|remaining| Instant::now() + remaining.mul_f64(share)), ..*self }
    }

    /// A clock that runs out this much sooner.
    pub fn less(&self, reserve: Duration) -> Self {
        Self { end: self.remaining().map(|remaining| Instant::now() + remaining.saturating_sub(reserve)), ..*self }
    }

    /// A clock that runs out this much after the whole solve's deadline, unless it is cancelled.
    pub fn more(&self, grace: Duration) -> Self {
        Self { end: self.options.deadline.at.and_then(|end| end.checked_add(grace)), ..*self }
    }

    pub fn is_up(&self) -> bool {
        self.stop().is_due()
    }

    /// `work_done` is the share of the effort spent, which counts only without a time limit.
    pub fn report(&self, step: &'static str, work_done: f64, cost: Option<Price>) {
        if let Some(listener) = &self.options.on_progress {
            let limit = self.options.deadline.at.map(|at| at.saturating_duration_since(self.started));
            let done = limit.map_or(work_done, |limit| self.elapsed().div_duration_f64(limit));
            let hourly_cost = cost.filter(|_| self.part.is_none()).map(Price::dollars);
            listener(Progress { step, done: done.min(1.0), hourly_cost });
        }
    }
}
