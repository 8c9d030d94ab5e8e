//! A node as commitments see it.

use podpack_encoder::{Problem, Target, accepts};
use podpack_model::{Commitment, Cover, Node, Operator, Price, Requirement, Snapshot, Text, keys};
use smallvec::SmallVec;

/// Nodes of equal usage are interchangeable in any bill.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Usage {
    /// The part of its price that a commitment could cover; zero if none may.
    pub coverable: Price,
    /// Each commitment that may cover it, by rising index, and how much of that the whole node takes.
    pub draws: SmallVec<[(usize, f64); 3]>,
}

impl Usage {
    /// A node that is being deleted is in no bill, so that what it frees goes to its replacement.
    pub fn of_node(snapshot: &Snapshot, node: &Node) -> Self {
        let label = |key: &str| node.billed_labels.get(key).cloned();
        let price = node.price.filter(|_| node.on_demand && !node.deleting);
        price.map_or_else(Self::default, |price| Self::new(snapshot, price, &label))
    }

    pub fn of_offering(problem: &Problem, offering: Target) -> Self {
        let listed = problem.offerings.listed(offering);
        match *listed.capacity_type == *keys::ON_DEMAND {
            true => Self::new(&problem.snapshot, listed.price, &|key| label_of(problem, offering, key)),
            false => Self::default(),
        }
    }

    fn new(snapshot: &Snapshot, price: Price, label: &dyn Fn(&str) -> Option<Text>) -> Self {
        let coverable = Price(price.0 - snapshot.node_fee.0);
        let instance_type = label(keys::INSTANCE_TYPE).unwrap_or_default();
        let is_met = |all: &[Requirement]| all.iter().all(|one| accepts(one, label(&one.key).as_deref()));
        let draw = |(at, commitment): (usize, &Commitment)| {
            let draw = match &commitment.cover {
                Cover::Discount(off) => coverable.dollars() * (1.0 - off),
                Cover::Rates(tables) => {
                    let mut rates = tables.iter().filter_map(|table| Some((table, table.rates.get(&instance_type)?)));
                    rates.find(|(table, _)| is_met(&table.requirements))?.1.dollars()
                }
                Cover::Nodes(_) => 1.0,
                Cover::Units { sizes, .. } => *sizes.get(&instance_type)?,
            };
            (coverable.0 > 0 && is_met(&commitment.requirements)).then_some((at, draw))
        };
        let draws: SmallVec<_> = snapshot.commitments.iter().enumerate().filter_map(draw).collect();
        if draws.is_empty() { Self::default() } else { Self { coverable, draws } }
    }

    pub fn draw(&self, commitment: usize) -> Option<f64> {
        self.draws.binary_search_by_key(&commitment, |draw| draw.0).ok().map(|at| self.draws[at].1)
    }

    /// Whatever may cover the other may cover this, and for no more.
    pub fn draws_no_more_than(&self, other: &Self) -> bool {
        other.draws.iter().all(|&(commitment, draw)| self.draw(commitment).is_some_and(|own| own <= draw))
    }
}

/// The label that the plan gives a node of this offering, or else the first that its pool allows.
fn label_of(problem: &Problem, offering: Target, key: &str) -> Option<Text> {
    let offerings = &problem.offerings;
    let (described, listed) = (offerings.instance_type(offering), offerings.listed(offering));
    let pool = &problem.snapshot.pools[offerings.list[offering].pool as usize];
    let fixed = match key {
        keys::INSTANCE_TYPE => Some(&described.name),
        keys::ZONE => Some(&listed.zone),
        keys::CAPACITY_TYPE => Some(&listed.capacity_type),
        _ => listed.labels.get(key).or_else(|| pool.labels.get(key)),
    };
    if fixed.is_some() {
        return fixed.cloned();
    }
    let is_open = offerings.open_labels(offering).any(|(open, _)| open == key);
    let chosen = is_open.then(|| offerings.chosen_labels(pool, offering).remove(key)).flatten();
    chosen.or_else(|| {
        let rules = || pool.requirements.iter().filter(|rule| *rule.key == *key);
        let of_pool = || rules().find(|rule| rule.operator == Operator::In).map(|rule| &rule.values);
        let values = described.labels.get(key).or_else(of_pool)?;
        values.iter().find(|value| rules().all(|rule| accepts(rule, Some(value)))).cloned()
    })
}
