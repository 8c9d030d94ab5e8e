//! A proven lower bound on what the candidates and the new nodes cost together after any repack.
//!
//! It relaxes the problem: every movable pod is pending, and each candidate can be bought any number of times.

use podpack_encoder::{ClassId, Problem, Target, TooLarge};
use podpack_model::Price;

use super::candidates::Candidate;
use super::cluster::{Cluster, Origin, Vacated};
use crate::clock::Clock;
use crate::cost;
use crate::ledger::Ledger;
use crate::lowering::{CatalogOptions, PodGroup, Relaxation};
use crate::solve::UnitPrices;
use crate::tuning::repack::BOUND_WORK;

#[derive(Default)]
pub(super) struct Bound {
    pub least: Option<Least>,
    /// With commitments, the prices that prove it.
    pub unit_prices: Option<UnitPrices>,
}

#[derive(Clone, Copy)]
pub(super) enum Least {
    /// Without commitments: of the candidates and the new nodes.
    Cost(Price),
    /// With them: of all nodes.
    WholeBill(Price),
}

pub(super) fn prove(cluster: &Cluster, clock: Clock) -> Result<Bound, TooLarge> {
    if clock.is_up() {
        return Ok(Bound::default());
    }
    let Vacated { problem, origins } = cluster.with_every_pod_unbound()?;
    if !problem.is_exact() || clock.is_up() {
        return Ok(Bound::default());
    }
    let left_out = unfit_at_home(cluster, &problem, &origins);
    let relax = |problem: &Problem, clock: Clock, price_of: &dyn Fn(&Candidate) -> Price| {
        let mut prices = vec![None; cluster.snapshot.nodes.len()];
        for candidate in &cluster.candidates {
            prices[candidate.index] = Some(price_of(candidate).dollars());
        }
        let options = CatalogOptions { scarce: !problem.offerings.quotas.is_empty(), ..CatalogOptions::default() };
        let groups = PodGroup::of_classes(problem, &left_out, false);
        Relaxation::with_nodes_for_sale(problem, &groups, options, clock, |target| prices[problem.node_of(target)?])
    };
    if cluster.whole_bill.is_none() {
        let bound = relax(&problem, clock, &|candidate| candidate.price).flow_bound(None, BOUND_WORK, clock);
        return Ok(Bound { least: (bound > Price(0)).then_some(Least::Cost(bound)), unit_prices: None });
    }

    let ledger = Ledger::of_every_offering(&problem);
    let (mut kept, mut is_kept) = (ledger.running.clone(), vec![true; cluster.snapshot.nodes.len()]);
    for candidate in &cluster.candidates {
        ledger.change(&mut kept, problem.target_of_node(candidate.index), -1.0);
        is_kept[candidate.index] = false;
    }
    let first_half = clock.share(0.5);
    let at_list_prices = |guide: &Problem| relax(guide, first_half, &|candidate| candidate.price);
    let unit_prices = UnitPrices::estimate(&problem, &ledger, &kept, first_half, at_list_prices);
    let least_whole_bill = unit_prices.as_ref().and_then(|prices| {
        let paid_by_one = |candidate: &Candidate| prices.paid_by(&problem, &ledger, [candidate.index].into_iter());
        let paid = relax(&prices.reprice(&problem, &ledger)?, clock, &paid_by_one).flow_bound(None, BOUND_WORK, clock);
        let paid_by_kept = prices.paid_by(&problem, &ledger, (0..is_kept.len()).filter(|&node| is_kept[node]));
        // No node lowers a bill, so it is at least that of the kept nodes alone.
        let removed = cost::bill_of_nodes(cluster.candidates.iter().map(|candidate| candidate.node));
        let floor = ledger.bill(&kept, Price(-removed.0));
        (paid > Price(0) || !clock.is_up())
            .then(|| Price(prices.offset(&ledger).0 + paid_by_kept.0 + paid.0).max(floor))
    });
    Ok(Bound { least: least_whole_bill.map(Least::WholeBill), unit_prices })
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
