//! What `optimize` adds to `fast`: a cheaper plan, and its proof.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use podpack_encoder::Problem;
use podpack_model::Price;
use podpack_packing::{Schedule, Stop};

use super::exhaustive::search_exhaustively;
use super::proof::Proof;
use crate::clock::Clock;
use crate::lowering::Attempt;
use crate::options::Options;
use crate::ranking::{Incumbent, PlanScore};
use crate::rules::complete;
use crate::tuning::{
    COLUMN_BOUND_GAP, COLUMN_BOUND_TIME, DEFAULT_GAP, EXHAUSTIVE_TIME, FLOW_TIME, FLOW_WORK_DIVISOR,
    MOST_REPEATED_WORK, TIMED_COLUMN_BOUND_WORK, WIDE_GAP, default_work,
};

/// Returns the proof, which is about the incumbent as it stood at some step.
pub(super) fn optimize<'a>(
    problem: &'a Problem,
    incumbent: &mut Incumbent,
    mut attempts: Vec<Attempt>,
    options: &'a Options,
    clock: Clock,
) -> Proof<'a> {
    let is_best =
        !options.skip_exhaustive_search && search_exhaustively(problem, incumbent, clock.share(EXHAUSTIVE_TIME));
    let scarce = attempts.iter().any(|attempt| attempt.scarce);
    let mut proof = Proof::about(problem, incumbent, options, scarce, is_best);
    if is_own_bound(problem, &incumbent.score, is_best) {
        proof.raise(incumbent.score.cost);
        return proof;
    }
    if !options.skip_exact_methods {
        proof.solve_if_small(incumbent, clock);
    }
    // An attempt that keeps more preferences than the incumbent may yet get under the baseline's cost.
    let keeps_all = incumbent.score.given_up == 0 && incumbent.score.weights_hold;
    if keeps_all && proof.is_within(incumbent.score.cost, options.gap.unwrap_or(0.0)) {
        return proof;
    }
    let placed = incumbent.best.draft.steps.len();
    attempts.retain(|attempt| !is_best && attempt.pods() >= placed);
    let effort = Effort { work: default_work(placed) / attempts.len().max(1) as u64, options, clock };
    let is_near_enough = AtomicBool::new(false);
    let prove = || {
        proof.raise_by_flow(clock.share(FLOW_TIME));
        is_near_enough.store(keeps_all && proof.is_within(incumbent.score.cost, effort.gap()), Ordering::Relaxed);
    };
    rayon::join(prove, || effort.restart_from_flow(&mut attempts, &is_near_enough));
    // How far the attempts had got by then depends on the threads, so they are dropped.
    if is_near_enough.into_inner() {
        return proof;
    }
    let count = attempts.len();
    for (done, mut attempt) in attempts.into_iter().enumerate() {
        let effort = Effort { clock: clock.share(1.0 / (count - done) as f64), ..effort };
        effort.improve(&mut attempt, &mut proof, done == 0);
        incumbent.offer(complete(problem, attempt.draft()));
    }
    proof
}

/// The best plan is also the cheapest, unless weights or preferences outrank its cost.
fn is_own_bound(problem: &Problem, score: &PlanScore, is_best: bool) -> bool {
    let one_weight = problem.snapshot.pools.windows(2).all(|pair| pair[0].weight == pair[1].weight);
    is_best && one_weight && score.given_up == 0 || score.cost == Price(0)
}

/// What each attempt gets. Under a time limit the clock ends a step, and otherwise its work does.
#[derive(Clone, Copy)]
struct Effort<'o> {
    work: u64,
    options: &'o Options,
    clock: Clock<'o>,
}

impl Effort<'_> {
    fn is_timed(&self) -> bool {
        self.clock.remaining().is_some()
    }

    /// A caller that names a time or a gap has said how much is worth doing.
    fn judges_for_itself(&self) -> bool {
        !self.is_timed() && self.options.gap.is_none()
    }

    fn gap(&self) -> f64 {
        self.options.gap.unwrap_or(if self.judges_for_itself() { DEFAULT_GAP } else { 0.0 })
    }

    fn restart_from_flow(&self, attempts: &mut [Attempt], is_needless: &AtomicBool) {
        let work = if self.is_timed() { u64::MAX } else { self.work / FLOW_WORK_DIVISOR };
        for attempt in attempts.iter_mut().take_while(|_| !is_needless.load(Ordering::Relaxed)) {
            attempt.refine(self.options.seed, self.clock, |optimizer| {
                let stop = Stop { step_flag: Some(is_needless), ..self.clock.share(FLOW_TIME).stop() };
                optimizer.restart_from_flow(work, stop)
            });
        }
    }

    /// Optimizes until the cost is near enough the bound, which the `first` attempt raises by columns meanwhile.
    fn improve(&self, attempt: &mut Attempt, proof: &mut Proof, first: bool) {
        let Self { work, options, clock } = *self;
        let (judges_for_itself, gap) = (self.judges_for_itself(), self.gap());
        let (bound, tighter) = (proof.bound(), OnceLock::new());
        let mut schedule = Schedule::new(work, clock.stop());
        if judges_for_itself {
            schedule.follow_savings();
        }
        let report =
            |done: f64, cost: f64| clock.report("optimizing", 0.1 + 0.9 * done, Some(Price::from_dollars(cost)));
        // When the tighter bound arrives depends on the threads, which may show only under a time limit.
        let known = || tighter.get().filter(|_| self.is_timed()).map_or(bound, |&new| bound.max(new));
        let enough = || known().dollars() * (1.0 + gap) + 1e-9;
        let column_work = if self.is_timed() { TIMED_COLUMN_BOUND_WORK * work } else { work };
        // There are two halves, since limits that the first frees or uses up change which pools the weights allow.
        for (half, until) in [(0, 0.5), (1, 1.0)] {
            if attempt.cost() <= enough() {
                break;
            }
            // Where work is counted, the search first shows how much of the gap is its own.
            let is_due = first && !options.needs_no_bound && (half == 0) == self.is_timed() && !clock.is_up();
            let tightens = is_due && attempt.cost() > bound.dollars() * COLUMN_BOUND_GAP.max(1.0 + gap);
            if tightens {
                clock.report("bounding", 0.1 + 0.45 * half as f64, Some(Price::from_dollars(attempt.cost())));
            }
            let by_columns = || tighter.set(proof.by_columns(column_work, clock.share(COLUMN_BOUND_TIME)));
            let search = || {
                // A turn of column generation that the clock cuts short gains nothing, so only weights halve the time.
                let clock = if attempt.has_weights() { clock.share(until) } else { clock };
                attempt.refine(options.seed ^ half, clock, |optimizer| {
                    optimizer.run(&mut schedule, until, enough, report, clock.stop())
                })
            };
            // On one thread the first runs first, and the search would leave the bound no time.
            rayon::join(|| tightens.then(by_columns), search);
        }
        proof.raise(tighter.into_inner().unwrap_or(bound));
        // A short search varies by a percent with its luck.
        let is_repeated = first && judges_for_itself && !options.needs_no_bound && work <= MOST_REPEATED_WORK;
        let enough = proof.bound().dollars() * (1.0 + WIDE_GAP);
        if is_repeated && attempt.cost() > enough {
            attempt.refine(options.seed ^ 2, clock, |optimizer| {
                optimizer.run(&mut Schedule::new(work, clock.stop()), 1.0, || enough, |_, _| (), clock.stop())
            });
        }
    }
}
