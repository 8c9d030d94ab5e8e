//! A proven lower bound on what the candidates and the new nodes cost together after any repack.
//!
//! It relaxes the problem: every movable pod is pending, and each candidate can be bought any number of times.

use podpack_encoder::{ClassId, Problem, Target, TooLarge};
use podpack_model::Price;

use super::cluster::{Cluster, Origin, Vacated};
use crate::clock::Clock;
use crate::lowering::{CatalogOptions, PodGroup, Relaxation};
use crate::tuning::repack::BOUND_WORK;

pub(super) fn least_cost(cluster: &Cluster, clock: Clock) -> Result<Option<Price>, TooLarge> {
    if clock.is_up() {
        return Ok(None);
    }
    let Vacated { problem, origins } = cluster.with_every_pod_unbound()?;
    let mut prices = vec![None; cluster.snapshot.nodes.len()];
    for candidate in &cluster.candidates {
        prices[candidate.index] = Some(candidate.price.dollars());
    }
    if !problem.is_exact() || clock.is_up() {
        return Ok(None);
    }
    let quotas = problem.offerings.quotas.len();
    let left_out = unfit_at_home(cluster, &problem, &origins);
    let relaxation = Relaxation::new(
        &problem,
        &PodGroup::of_classes(&problem, &left_out, false),
        CatalogOptions { scarce: quotas > 0, ..CatalogOptions::default() },
        clock,
        |_, targets| targets,
    )
    .with_nodes_for_sale(|target| prices[problem.node_of(target)?]);
    let bound = relaxation.flow_bound(None, BOUND_WORK, clock);
    Ok((bound > Price(0)).then_some(bound))
}

/// How many pods of each class could not be bound again where they run. They may stay, so the bound leaves them out.
fn unfit_at_home(cluster: &Cluster, problem: &Problem, origins: &[Origin]) -> Vec<u32> {
    let mut unfit_at_home = vec![0; problem.classes.len()];
    let mut room = problem.room.clone();
    for (origin, &class) in origins.iter().zip(&problem.census.pending) {
        let Origin::Running { candidate, .. } = *origin else { continue };
        let home = problem.offerings.list.len() + cluster.candidates[candidate].index;
        if !take_room(problem, class, home, room.row_mut(home)) {
            unfit_at_home[class as usize] += 1;
        }
    }
    unfit_at_home
}

fn take_room(problem: &Problem, class: ClassId, home: Target, free: &mut [i64]) -> bool {
    let requests = problem.requests_of(class);
    let fits = problem.classes[class as usize].allowed.has(home)
        && requests.iter().zip(&*free).all(|(amount, free)| amount <= free);
    if fits {
        free.iter_mut().zip(requests).for_each(|(free, amount)| *free -= amount);
    }
    fits
}
