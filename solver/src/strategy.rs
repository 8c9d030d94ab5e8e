//! The steps of a solve.

use podpack_encoder::{CatalogCache, Problem, TooLarge};
use podpack_model::Snapshot;

use crate::attempt::Attempt;
use crate::clock::Clock;
use crate::contest::Contest;
use crate::exact::complete;
use crate::{Options, Outcome, Strategy, plan, reference};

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
    let ((_attempt, valid), mut contest) = rayon::join(first_attempt, || Contest::open(problem, options));
    let led = contest.enter(valid);
    if contest.ration() || !led {
        let attempt = Attempt::following(problem, &contest.best);
        contest.enter(complete(problem, attempt.draft()));
    }
    contest
}
