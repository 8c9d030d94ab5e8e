//! The offerings that lately failed to launch, which the rounds and the provisioner both avoid.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use podpack_ingest::SoldOut;

pub struct SoldOutList {
    /// How long an offering is avoided.
    memory: Duration,
    failures: Mutex<Vec<(SoldOut, Instant)>>,
}

impl SoldOutList {
    pub fn new(memory: Duration) -> Self {
        Self { memory, failures: Mutex::default() }
    }

    pub fn add(&self, offering: SoldOut) {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner).push((offering, Instant::now()));
    }

    pub fn current(&self) -> Vec<SoldOut> {
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        failures.retain(|(_, at)| at.elapsed() < self.memory);
        failures.iter().map(|(offering, _)| offering.clone()).collect()
    }
}
