//! When to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// A time to stop by, and flags that stop sooner. The default is never due.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stop<'a> {
    pub at: Option<Instant>,
    /// Cancels the whole solve.
    pub flag: Option<&'a AtomicBool>,
    /// Cancels one step, whose result has turned out not to be needed.
    pub step_flag: Option<&'a AtomicBool>,
}

impl Stop<'_> {
    #[inline]
    pub fn is_due(&self) -> bool {
        let is_set = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
        self.flag.is_some_and(is_set)
            || self.step_flag.is_some_and(is_set)
            || self.at.is_some_and(|at| Instant::now() >= at)
    }
}
