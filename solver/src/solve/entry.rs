//! A solve, from the snapshot to the plan.

use podpack_encoder::{CatalogCache, Census, Problem, TooLarge, independent_parts};
use podpack_model::{Plan, Snapshot};

use super::commitments::pack_and_bound;
use super::parts::{explain_as_a_whole, solve_parts};
use super::reference::reference_plan;
use crate::clock::Clock;
use crate::names::name_as_before;
use crate::options::{Options, Strategy};
use crate::ranking::Incumbent;
use crate::{cost, plan, spot_share};

/// Plans the pending pods, in the caller's thread pool.
pub fn solve(snapshot: &Snapshot, options: &Options, cache: &CatalogCache) -> Result<Plan, TooLarge> {
    let clock = Clock::start(options);
    clock.report("encoding", 0.0, None);
    let cache = cache.fork();
    let (census, ()) = rayon::join(|| Census::of(snapshot), || cache.prepare_for(&snapshot.pools));
    let in_parts = |census: &Census| {
        let parts = independent_parts(snapshot, census, &options.settings, &cache)?;
        let solve =
            |part: &Snapshot, options: &Options, clock: Clock| plan_for(part, Census::of(part), options, &cache, clock);
        Some(solve_parts(snapshot, parts, options, clock, solve).map(|mut plan| {
            explain_as_a_whole(snapshot, &mut plan, options, &cache);
            plan
        }))
    };
    let as_a_whole = |census| plan_for(snapshot, census, options, &cache, clock);
    let mut plan = match options.strategy {
        // Karpenter's own order of pods is kept wherever the whole input can be encoded.
        Strategy::Reference => {
            as_a_whole(census).or_else(|error| in_parts(&Census::of(snapshot)).unwrap_or(Err(error)))?
        }
        _ => in_parts(&census).unwrap_or_else(|| as_a_whole(census))?,
    };
    if let Some(earlier) = options.earlier.as_deref().filter(|_| options.strategy != Strategy::Reference) {
        name_as_before(snapshot, &mut plan, earlier);
    }
    plan.summary.solve_seconds = clock.elapsed().as_secs_f64();
    Ok(plan)
}

fn plan_for(
    snapshot: &Snapshot,
    census: Census,
    options: &Options,
    cache: &CatalogCache,
    clock: Clock,
) -> Result<Plan, TooLarge> {
    let mut problem = Problem::with_census(snapshot, census, &options.settings, cache)?;
    if options.strategy == Strategy::Reference {
        return Ok(reference_plan(&problem, options, &options.deadline));
    }
    let Incumbent { best, baseline, lower_bound, same_preferences_bound, .. } =
        pack_and_bound(&problem, options, clock);
    // As a quota, the share limits the nodes' alternatives and explains the pods that it leaves out.
    if let Some(allowed) = spot_share::allowed(&problem, &best.draft) {
        problem.offerings.cap_spot_markets(allowed);
    }
    let bills = || [lower_bound, same_preferences_bound].map(|bound| Some(cost::least_bill(snapshot, bound?)));
    let (mut plan, bills) = rayon::join(|| plan::write(&problem, &best, &options.deadline), bills);
    plan::add_baseline(&mut plan, &baseline);
    [plan.summary.lower_bound, plan.summary.same_preferences_lower_bound] = bills;
    Ok(plan)
}
