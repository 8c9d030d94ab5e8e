//! Which nodes each class of pods is priced on, and which classes are priced together.

use std::collections::BTreeMap;

use ahash::AHashMap;
use podpack_encoder::{ClassId, Mask, PreferenceKind, Problem, TallyId, Target, Test};
use podpack_model::Price;
use rayon::prelude::*;

use crate::partition::connected;

/// Classes that can share nodes, so that what one leaves over, another can use.
#[derive(Default)]
pub(super) struct Market {
    pub shapes: Vec<Shape>,
    /// Sets of shapes. None holds a shape that a cheaper one of the set has at least the room of.
    pub choices: Vec<Mask>,
    pub items: Vec<Item>,
}

/// A node, as far as its price for a pod goes.
pub(super) struct Shape {
    pub price: f64,
    pub room: Vec<f64>,
}

pub(super) struct Item {
    pub class: ClassId,
    /// The index of the shapes that it may use.
    pub choice: usize,
    pub requests: Vec<f64>,
    /// For each rule that allows a node only so many of these pods: its tally, and the share of that limit one takes.
    pub host_limits: Vec<(TallyId, f64)>,
}

/// A class that no priced node could hold is in no market.
pub(super) fn markets(problem: &Problem) -> Vec<Market> {
    let mut open = Mask::none(problem.targets());
    for offerings in problem.of_pool.iter().filter(|offerings| has_room(problem, offerings)) {
        open.or(offerings);
    }
    // A reservation is paid for and runs out, so its price is not that of one more pod.
    let listed = Mask::from_fn(problem.targets(), |target| {
        problem.node_of(target).is_none() && problem.offerings.listed(target).reservation_id.is_none()
    });
    let (mut numbers, mut masks) = (AHashMap::new(), Vec::new());
    let mut mask_of = |class| {
        *numbers.entry(targets_of(problem, class, [&listed, &open])).or_insert_with_key(|mask| {
            masks.push(mask.clone());
            masks.len() - 1
        })
    };
    let mask_of: Vec<usize> = (0..problem.classes.len() as ClassId).map(&mut mask_of).collect();
    let frontiers: Vec<Vec<Target>> = masks.par_iter().map(|mask| frontier(problem, mask)).collect();
    let regions = connected_by_pools(problem, &masks);

    let mut groups = BTreeMap::<_, Vec<(ClassId, usize)>>::new();
    for (class, mask) in (0..).zip(mask_of).filter(|(_, mask)| !frontiers[*mask].is_empty()) {
        // Pods that ask for a device use the few nodes that have it, whose CPU and memory have prices of their own.
        let requests = problem.census.identities[class as usize].spec.requests.iter();
        let devices: Vec<_> =
            requests.filter(|(name, amount)| *amount > 0 && name.contains('/')).map(|it| it.0).collect();
        groups.entry((regions[mask], devices)).or_default().push((class, mask));
    }
    groups.into_values().map(|classes| market(problem, &classes, &frontiers)).collect()
}

fn has_room(problem: &Problem, offerings: &Mask) -> bool {
    let quotas = &problem.offerings.quotas;
    offerings.ones().any(|offering| problem.offerings.charges(offering).all(|(quota, amount)| amount <= quotas[quota]))
}

/// Where one more pod of a class would go: the offerings of the heaviest pools that have room and keep its preferred
/// node terms. Failing any offering, the running nodes that match it.
fn targets_of(problem: &Problem, class: ClassId, favoured: [&Mask; 2]) -> Mask {
    let encoded = &problem.classes[class as usize];
    let mut targets = encoded.allowed.intersection(&encoded.fits);
    if targets.is_empty() {
        let holds = |node| problem.room.row(node).iter().zip(problem.requests_of(class)).all(|(room, it)| room >= it);
        return Mask::of(
            problem.targets(),
            encoded.allowed.ones().filter(|&at| problem.node_of(at).is_some() && holds(at)),
        );
    }
    let mut narrow = |to: &Mask| targets.intersects(to).then(|| targets.and(to)).is_some();
    for mask in favoured {
        narrow(mask);
    }
    let preferred = |kind| encoded.preferences.iter().filter(move |preference| preference.kind == kind);
    for kind in [PreferenceKind::PreferNoSchedule, PreferenceKind::NodeAffinity] {
        preferred(kind).find(|preference| narrow(&preference.targets));
    }
    let usable =
        || encoded.pools.iter().map(|&pool| pool as usize).filter(|&pool| targets.intersects(&problem.of_pool[pool]));
    let heaviest = usable().map(|pool| problem.snapshot.pools[pool].weight).max();
    let lighter: Vec<usize> = usable().filter(|&pool| Some(problem.snapshot.pools[pool].weight) < heaviest).collect();
    lighter.into_iter().for_each(|pool| targets.and_not(&problem.of_pool[pool]));
    targets
}

fn price_of(problem: &Problem, target: Target) -> Option<Price> {
    match problem.node_of(target) {
        Some(node) => problem.snapshot.nodes[node].price,
        None => Some(problem.offerings.listed(target).price),
    }
}

/// The priced targets that no earlier one beats in both price and room. Offerings come cheapest first.
fn frontier(problem: &Problem, targets: &Mask) -> Vec<Target> {
    let mut kept: Vec<(Price, Target)> = Vec::new();
    for (price, target) in targets.ones().filter_map(|target| Some((price_of(problem, target)?, target))) {
        let room = problem.room.row(target);
        let beats = |&(cost, other): &(Price, Target)| {
            cost <= price && problem.room.row(other).iter().zip(room).all(|(more, less)| more >= less)
        };
        if !kept.iter().rev().any(beats) {
            kept.push((price, target));
        }
    }
    kept.into_iter().map(|(_, target)| target).collect()
}

/// A number for each mask, which is the same for masks that are linked by pools that they share.
fn connected_by_pools(problem: &Problem, masks: &[Mask]) -> Vec<usize> {
    // The running nodes count as one more pool.
    let running = problem.snapshot.pools.len();
    let pool_of = |target: Target| problem.offerings.list.get(target).map_or(running, |it| it.pool as usize);
    let pools: Vec<Mask> = masks.par_iter().map(|mask| Mask::of(running + 1, mask.ones().map(pool_of))).collect();
    let regions = connected(running + 1, pools.iter().map(Mask::ones));
    pools.iter().map(|pools| regions[pools.first().unwrap_or(running)]).collect()
}

/// `classes` each come with the index of their frontier.
fn market(problem: &Problem, classes: &[(ClassId, usize)], frontiers: &[Vec<Target>]) -> Market {
    let amounts = |row: &[i64]| row.iter().map(|&amount| amount.max(0) as f64).collect::<Vec<f64>>();
    let mut market = Market::default();
    let (mut shape_numbers, mut choice_numbers, mut choices) = (AHashMap::new(), AHashMap::new(), Vec::new());
    for &(class, frontier) in classes {
        let mut shape_of = |&target: &Target| {
            let (price, room) = (price_of(problem, target).unwrap_or_default(), problem.room.row(target));
            *shape_numbers.entry((price, room)).or_insert_with(|| {
                market.shapes.push(Shape { price: price.dollars(), room: amounts(room) });
                market.shapes.len() - 1
            })
        };
        let choice = *choice_numbers.entry(frontier).or_insert_with(|| {
            choices.push(frontiers[frontier].iter().map(&mut shape_of).collect::<Vec<usize>>());
            choices.len() - 1
        });
        let (requests, host_limits) = (amounts(problem.requests_of(class)), host_limits(problem, class));
        market.items.push(Item { class, choice, requests, host_limits });
    }
    market.choices = choices.into_iter().map(|shapes| Mask::of(market.shapes.len(), shapes)).collect();
    market
}

/// From anti-affinity, spread over hosts and host ports, whether required or preferred.
fn host_limits(problem: &Problem, class: ClassId) -> Vec<(TallyId, f64)> {
    let mut limits = BTreeMap::new();
    for rule in problem.classes[class as usize].all_rules() {
        if let Test::AtMost { count, .. } = rule.test
            && problem.topology.layout_of(rule.tally).is_none()
            && problem.topology.counts(rule.tally, class)
        {
            let share: &mut f64 = limits.entry(rule.tally).or_default();
            *share = share.max(1.0 / (f64::from(count) + 1.0));
        }
    }
    limits.into_iter().collect()
}
