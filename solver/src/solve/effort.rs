//! How an attempt's work is divided between the search and the bounds that run beside it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use podpack_model::Price;
use podpack_packing::{Optimizer, Schedule, Stop};

use super::proof::Proof;
use crate::clock::Clock;
use crate::lowering::Attempt;
use crate::options::Options;
use crate::tuning::{
    COLUMN_BOUND_GAP, COLUMN_BOUND_TIME, DEFAULT_GAP, FLOW_TIME, FLOW_WORK_DIVISOR, LEAST_BOUND_WORK,
    MOST_REPEATED_WORK, TIMED_COLUMN_BOUND_WORK, WIDE_GAP, WIDE_GAP_TURNS,
};

/// What each attempt gets. Under a time limit the clock ends a step, and otherwise its work does.
#[derive(Clone, Copy)]
pub(super) struct Effort<'o> {
    pub work: u64,
    pub options: &'o Options,
    pub clock: Clock<'o>,
}

impl Effort<'_> {
    fn is_timed(&self) -> bool {
        self.clock.remaining().is_some()
    }

    /// A caller that names a time or a gap has said how much is worth doing.
    fn judges_for_itself(&self) -> bool {
        !self.is_timed() && self.options.gap.is_none()
    }

    pub fn gap(&self) -> f64 {
        self.options.gap.unwrap_or(if self.judges_for_itself() { DEFAULT_GAP } else { 0.0 })
    }

    /// The cost that ends the search.
    pub fn enough(&self, bound: Price) -> f64 {
        bound.dollars() * (1.0 + self.gap()) + 1e-9
    }

    pub fn restart_from_flow(&self, attempts: &mut [Attempt], is_needless: &AtomicBool) {
        for attempt in attempts.iter_mut().take_while(|_| !is_needless.load(Ordering::Relaxed)) {
            let (work, stop) = self.for_flow(is_needless);
            attempt.restart_from_flow(self.options.seed, work, self.clock, stop);
        }
    }

    pub fn restart_ahead(&self, attempt: &mut Attempt, is_needless: &AtomicBool) {
        let (work, stop) = self.for_flow(is_needless);
        attempt.restart_ahead(self.options.seed, work, self.clock, stop);
    }

    fn for_flow<'s>(&'s self, is_needless: &'s AtomicBool) -> (u64, Stop<'s>) {
        let work = if self.is_timed() { u64::MAX } else { self.work / FLOW_WORK_DIVISOR };
        (work, Stop { step_flag: Some(is_needless), ..self.clock.share(FLOW_TIME).stop() })
    }

    /// Optimizes until the cost is near enough the bound, which the `first` attempt raises meanwhile.
    pub fn improve(&self, attempt: &mut Attempt, proof: &mut Proof, first: bool) {
        let (seed, proves) = (self.options.seed, first && !self.options.needs_no_bound);
        let mut schedule = Schedule::new(self.work, self.clock.stop());
        if self.judges_for_itself() {
            schedule.follow_savings();
        }
        // Limits that the first half frees or uses up change which pools the weights allow, so it is a step of its own.
        let steps: &[&[u8]] = if attempt.has_weights() { &[&[0], &[1]] } else { &[&[0, 1]] };
        for &halves in steps {
            if attempt.cost() <= self.enough(proof.bound()) {
                break;
            }
            let is_last = halves.ends_with(&[1]);
            // A turn of column generation that the clock cuts short gains nothing, so only weights halve the time.
            let clock = if is_last { self.clock } else { self.clock.share(0.5) };
            attempt.refine(seed ^ u64::from(halves[0]), clock, |optimizer| {
                for &half in halves {
                    // Where work is counted, the search first shows how much of the gap is its own.
                    let tightens = proves && (half == 0) == self.is_timed();
                    self.search(optimizer, &mut schedule, half, proof, tightens, clock);
                }
                if is_last && proves && self.judges_for_itself() && self.work <= MOST_REPEATED_WORK {
                    self.narrow_wide_gap(optimizer, proof);
                }
            });
        }
    }

    /// One half of the schedule. If it `tightens` the proof, the column bound runs beside it.
    fn search(
        &self,
        optimizer: &mut Optimizer,
        schedule: &mut Schedule,
        half: u8,
        proof: &mut Proof,
        tightens: bool,
        clock: Clock,
    ) {
        let (cost, bound, tighter) = (optimizer.cost(), proof.bound(), OnceLock::new());
        let report =
            |done: f64, cost: f64| clock.report("optimizing", 0.1 + 0.9 * done, Some(Price::from_dollars(cost)));
        // When the tighter bound arrives depends on the threads, which may show only under a time limit.
        let enough = || self.enough(tighter.get().filter(|_| self.is_timed()).map_or(bound, |&new| bound.max(new)));
        let tightens = tightens && !clock.is_up() && cost > bound.dollars() * COLUMN_BOUND_GAP.max(1.0 + self.gap());
        if tightens {
            clock.report("bounding", 0.1 + 0.45 * f64::from(half), Some(Price::from_dollars(cost)));
        }
        let work = if self.is_timed() { TIMED_COLUMN_BOUND_WORK * self.work } else { self.work };
        let by_columns = || tighter.set(proof.by_columns(work, self.clock.share(COLUMN_BOUND_TIME)));
        // On one thread the first runs first, and the search would leave the bound no time.
        rayon::join(
            || tightens.then(by_columns),
            || optimizer.run(schedule, 0.5 + 0.5 * f64::from(half), enough, report, clock.stop()),
        );
        proof.raise(tighter.into_inner().unwrap_or_default());
    }

    /// A short search varies with its luck, and the LP buys parts of nodes, so either side may be at fault.
    fn narrow_wide_gap(&self, optimizer: &mut Optimizer, proof: &mut Proof) {
        let (stop, mut tried) = (self.clock.stop(), f64::INFINITY);
        for _ in 0..WIDE_GAP_TURNS {
            let (cost, enough) = (optimizer.cost(), proof.bound().dollars() * (1.0 + WIDE_GAP));
            if cost <= enough {
                return;
            }
            let (goal, work) = (cost / (1.0 + WIDE_GAP), self.work.max(LEAST_BOUND_WORK));
            let prove = || (cost < tried).then(|| proof.by_branching(goal, work, self.clock));
            let search = || optimizer.run(&mut Schedule::new(self.work / 2, stop), 1.0, || enough, |_, _| (), stop);
            let (bound, ()) = rayon::join(prove, search);
            proof.raise(bound.unwrap_or_default());
            tried = cost;
        }
    }
}
