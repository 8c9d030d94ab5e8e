//! Moves running pods to cheaper nodes.
//!
//! To remove a set of nodes is to solve the problem in which they are vacated and their pods pending (`cluster`). A
//! `trial` packs that problem, then looks for an order of moves that is valid at every step (`move_order`) and within
//! the disruption budgets (`waves`). The `search` tries many sets with quick packings, and `run` gives the most
//! promising to the optimizer.

mod assignment;
mod best_by_moves;
mod bound;
mod candidates;
mod cluster;
mod domain_locks;
mod earlier;
mod move_order;
mod pod_budgets;
mod pod_costs;
mod pool_budgets;
mod pool_rules;
mod price_cap;
mod relaunches;
mod run;
mod search;
mod stays;
mod trial;
mod warnings;
mod waves;
mod write;

use podpack_encoder::{CatalogCache, TooLarge};
use podpack_model::{Plan, Price, RepackSettings, Snapshot};

use self::cluster::Cluster;
use self::run::Run;
use self::stays::Cause;
use crate::clock::Clock;
use crate::cost;
use crate::options::Options;

/// Plans the pending pods, and moves running ones where that makes the cluster cheaper or replaces a drifted node.
pub fn repack(
    snapshot: &Snapshot,
    options: &Options,
    settings: &RepackSettings,
    cache: &CatalogCache,
) -> Result<Plan, TooLarge> {
    let clock = Clock::start(options);
    clock.report("screening", 0.0, None);
    let current = cost::bill_of_nodes(snapshot.nodes.iter());
    let whole_bill = cost::whole_bill_now(snapshot);
    let (mut candidates, mut stays) = (Vec::new(), Vec::new());
    for (node, verdict) in snapshot.nodes.iter().zip(candidates::screen(snapshot)) {
        match verdict {
            Ok(candidate) => candidates.push(candidate),
            Err(cause) => stays.push((node, cause)),
        }
    }

    let mut repacked = None;
    let is_too_late = !candidates.is_empty() && clock.is_up();
    if is_too_late {
        stays.extend(candidates.iter().map(|candidate| (candidate.node, Cause::OutOfTime)));
    } else if !candidates.is_empty() {
        let cluster =
            Cluster::new(snapshot, options, cache, candidates, settings.max_moves.unwrap_or(usize::MAX), whole_bill)?;
        let current = whole_bill.unwrap_or(current);
        let least_saving = Price::from_dollars(current.dollars() * settings.min_saving);
        repacked = Run { options, clock, current, least_saving }.plan(cluster, &mut stays)?;
    }
    let mut plan = match repacked {
        Some(plan) => plan,
        None => crate::solve::solve(snapshot, options, cache)?,
    };
    plan.warnings.extend(is_too_late.then(|| warnings::no_reference(false)));
    plan.warnings.extend(warnings::about(snapshot, &stays));
    stays.sort_by_key(|(node, _)| &node.name);
    plan.stays = stays.iter().map(|(node, cause)| cause.describe(snapshot, node)).collect();
    write::complete(&mut plan, current, cost::bill_of_nodes(stays.iter().map(|stay| stay.0)));
    plan.summary.current_hourly_bill = whole_bill.map(Price::dollars);
    plan.summary.resulting_hourly_bill = plan.summary.hourly_bill.take();
    plan.summary.solve_seconds = clock.elapsed().as_secs_f64();
    Ok(plan)
}
