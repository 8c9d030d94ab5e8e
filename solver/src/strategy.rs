//! The steps of a solve.

use podpack_encoder::{CatalogCache, Problem, TooLarge};
use podpack_model::{Price, Snapshot};

use crate::attempt::Attempt;
use crate::clock::Clock;
use crate::contest::Contest;
use crate::exact::{Standing, complete};
use crate::lp::lower_bound;
use crate::optimizer::Optimizer;
use crate::packing::{Relaxation, tune};
use crate::{Options, Outcome, Strategy, plan, reference, tiny};

/// Plans the pending pods, in the caller's thread pool.
pub fn solve(snapshot: &Snapshot, options: &Options, cache: &CatalogCache) -> Result<Outcome, TooLarge> {
    let clock = Clock::start(options);
    clock.report("encoding", 0.0, None);
    let problem = Problem::encode(snapshot, &options.settings, cache)?;
    let mut outcome = match options.strategy {
        Strategy::Reference => reference::solve(&problem, options),
        Strategy::Fast | Strategy::Optimize => {
            let contest = pack(&problem, options, clock);
            let mut plan = plan::write(&problem, &contest.best);
            plan.summary.reference_hourly_cost = Some(contest.baseline.cost.dollars());
            plan.summary.lower_bound = contest.lower_bound.map(Price::dollars);
            Outcome { plan, warnings: Vec::new() }
        }
    };
    outcome.plan.summary.solve_seconds = clock.elapsed().as_secs_f64();
    Ok(outcome)
}

pub(crate) fn pack<'p>(problem: &'p Problem<'p>, options: &Options, clock: Clock) -> Contest<'p> {
    clock.report("packing", 0.02, None);
    let first_attempt = || {
        let attempt = Attempt::afresh(problem);
        let valid = complete(problem, attempt.draft());
        (attempt, valid)
    };
    let ((attempt, valid), mut contest) = rayon::join(first_attempt, || Contest::open(problem, options));
    // An attempt is worth improving only if its pins alone place what the best plan does.
    let whole = valid.draft.steps.len() == attempt.draft().steps.len();
    let led = contest.enter(valid);
    let mut attempts = vec![attempt];
    let outdone = contest.ration() || !led;
    if outdone || !whole {
        let attempt = Attempt::following(problem, &contest.best);
        contest.enter(complete(problem, attempt.draft()));
        attempts.push(attempt);
    }
    if options.strategy == Strategy::Optimize && !clock.is_up() {
        optimize(problem, &mut contest, attempts, options.seed, clock);
    }
    contest
}

fn optimize(problem: &Problem, contest: &mut Contest, mut attempts: Vec<Attempt>, seed: u64, clock: Clock) {
    // What is left to do afterwards takes about as long as all that came before.
    let clock = clock.less(clock.elapsed().min(clock.remaining().unwrap_or_default() / 2));
    let proven = tiny::search(problem, contest, clock);
    let one_weight = problem.snapshot.pools.windows(2).all(|pair| pair[0].weight == pair[1].weight);
    if proven && one_weight && contest.standing.given_up == 0 || contest.standing.cost == Price(0) {
        contest.lower_bound = Some(contest.standing.cost);
        return;
    }
    let scarce = attempts.iter().any(|attempt| attempt.scarce);
    let placed = contest.best.draft.steps.len();
    attempts.retain(|attempt| !proven && attempt.draft().steps.len() >= placed);
    let pods = placed as f64;
    let work = (tune("WORK", 1.0) * (8e6 * pods.sqrt() + 1e4 * pods)) as u64 / attempts.len().max(1) as u64;
    let bounded = contest.standing.clone();
    let bound = |standing: &Standing, clock: Clock| {
        let relaxation = Relaxation::new(problem, &standing.unplaced, standing.given_up == 0, scarce);
        lower_bound(&relaxation.packing(), u64::MAX, clock)
    };
    let mut least = bound(&bounded, clock.share(0.5));
    let count = attempts.len();
    for (done, mut attempt) in attempts.into_iter().enumerate() {
        let held = attempt.hold_weights();
        let mut optimizer = Optimizer::new(&attempt.packing(), &attempt.bins, held, seed);
        optimizer.restart_from_flow(clock.share(0.4));
        optimizer.run(work, least.dollars() + 1e-9, clock.share(1.0 / (count - done) as f64));
        attempt.bins = optimizer.bins();
        contest.enter(complete(problem, attempt.draft()));
    }
    if contest.standing.unplaced != bounded.unplaced || contest.standing.given_up > 0 && bounded.given_up == 0 {
        least = bound(&contest.standing, clock);
    }
    contest.lower_bound = problem.offerings.complete.then_some(least);
}
