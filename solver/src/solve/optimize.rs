//! What `optimize` adds to `fast`: a cheaper plan, and its proof.

use std::sync::atomic::{AtomicBool, Ordering};

use podpack_encoder::Problem;
use podpack_model::Price;

use super::effort::Effort;
use super::exhaustive::search_exhaustively;
use super::proof::Proof;
use crate::clock::Clock;
use crate::lowering::Attempt;
use crate::options::Options;
use crate::ranking::{Incumbent, PlanScore};
use crate::rules::complete;
use crate::tuning::{EXHAUSTIVE_TIME, FLOW_TIME, default_work};

/// Returns the proof, which is about the incumbent as it stood at some step. It takes up an `earlier` one that holds.
pub(super) fn optimize<'a>(
    problem: &'a Problem,
    incumbent: &mut Incumbent,
    mut attempts: Vec<Attempt>,
    earlier: Option<Proof<'a>>,
    options: &'a Options,
    clock: Clock,
) -> Proof<'a> {
    let is_best =
        !options.skip_exhaustive_search && search_exhaustively(problem, incumbent, clock.share(EXHAUSTIVE_TIME));
    let scarce = attempts.iter().any(|attempt| attempt.scarce);
    let earlier = earlier.filter(|proof| !scarce && !is_best && proof.holds_for(incumbent));
    let mut proof = earlier.unwrap_or_else(|| Proof::about(problem, incumbent, options, scarce, is_best));
    if is_own_bound(problem, &incumbent.score, is_best) {
        proof.raise(incumbent.score.cost);
        return proof;
    }
    let placed = incumbent.best.draft.steps.len();
    attempts.retain(|attempt| !is_best && attempt.pods() >= placed);
    let effort = Effort { work: default_work(placed) / attempts.len().max(1) as u64, options, clock };
    let is_near_enough = AtomicBool::new(false);
    let prove = || {
        if !options.skip_exact_methods {
            proof.solve_if_small(incumbent, clock);
        }
        // An attempt that keeps more preferences than the incumbent may yet get under the baseline's cost.
        let keeps_all = incumbent.score.given_up == 0 && incumbent.score.weights_hold;
        if !(keeps_all && proof.is_within(incumbent.score.cost, options.gap.unwrap_or(0.0))) {
            proof.raise_by_flow(clock.share(FLOW_TIME));
        }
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
    is_best && problem.has_one_weight() && score.given_up == 0 || score.cost == Price(0)
}
