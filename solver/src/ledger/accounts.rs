//! Applies the commitments to baskets of nodes, quickly enough to judge each move of a search.

use std::cmp::Ordering;

use ahash::AHashMap;
use podpack_encoder::{Problem, Target};
use podpack_model::{Commitment, Cover, Price, Snapshot};
use smallvec::SmallVec;

use super::usage::Usage;

/// An index into [`Ledger::usages`].
pub(crate) type UsageId = usize;

/// How many nodes there are of each usage. Of two entries with one usage, the earlier is covered first.
pub(crate) type Basket = Vec<(UsageId, f64)>;

pub(crate) struct Ledger<'p> {
    pub snapshot: &'p Snapshot,
    /// The first is that of all the nodes that nothing may cover.
    pub usages: Vec<Usage>,
    /// By target; the first for an offering that the ledger was not opened for.
    usage_of: Vec<UsageId>,
    /// For each draw of each usage, its place in the order in which commitments apply.
    turns: Vec<SmallVec<[u32; 3]>>,
    /// The existing nodes.
    pub running: Basket,
    /// What the commitments and the existing nodes would be billed if nothing were covered.
    fixed: Price,
}

/// Some nodes of one entry of a basket, covered by one commitment.
pub(crate) struct Covered {
    pub entry: usize,
    pub commitment: usize,
    pub nodes: f64,
}

impl<'p> Ledger<'p> {
    pub fn of_every_offering(problem: &'p Problem) -> Self {
        Self::new(problem, 0..problem.offerings.list.len())
    }

    /// Knows the existing nodes and these offerings.
    pub fn new(problem: &'p Problem, offerings: impl IntoIterator<Item = Target>) -> Self {
        let offerings = offerings.into_iter().map(|offering| (offering, Usage::of_offering(problem, offering)));
        Self::open(&problem.snapshot, problem.offerings.list.len(), offerings)
    }

    /// Its targets are the indices of the nodes.
    pub fn of_nodes(snapshot: &'p Snapshot) -> Self {
        Self::open(snapshot, 0, std::iter::empty())
    }

    fn open(snapshot: &'p Snapshot, first_node: Target, offerings: impl Iterator<Item = (Target, Usage)>) -> Self {
        let (mut usages, mut ids) = (vec![Usage::default()], AHashMap::new());
        let mut usage_of = vec![0; first_node + snapshot.nodes.len()];
        let nodes = snapshot.nodes.iter().map(|node| Usage::of_node(snapshot, node));
        for (target, usage) in offerings.chain((first_node..).zip(nodes)) {
            if !usage.draws.is_empty() {
                let bits: SmallVec<[_; 3]> = usage.draws.iter().map(|&(at, draw)| (at, draw.to_bits())).collect();
                usage_of[target] = *ids.entry((usage.coverable, bits)).or_insert_with(|| {
                    usages.push(usage);
                    usages.len() - 1
                });
            }
        }
        let mut running = Basket::new();
        usage_of[first_node..].iter().for_each(|&usage| add(&mut running, usage, 1.0));
        let of_nodes = snapshot.nodes.iter().filter(|node| !node.deleting).filter_map(|node| node.price);
        let fixed = snapshot.commitments.iter().map(|commitment| commitment.hourly).chain(of_nodes).sum();
        Self { snapshot, turns: turns(&snapshot.commitments, &usages), usages, usage_of, running, fixed }
    }

    pub fn id(&self, target: Target) -> UsageId {
        self.usage_of[target]
    }

    pub fn usage(&self, target: Target) -> &Usage {
        &self.usages[self.usage_of[target]]
    }

    /// How much each commitment has to give, in the units of its draws.
    pub fn sizes(&self) -> impl Iterator<Item = f64> {
        self.snapshot.commitments.iter().map(|commitment| match commitment.cover {
            Cover::Discount(_) | Cover::Rates(_) => commitment.hourly.dollars(),
            Cover::Nodes(count) | Cover::Units { count, .. } => count,
        })
    }

    /// The existing nodes and these new ones.
    pub fn basket(&self, launches: impl IntoIterator<Item = Target>) -> Basket {
        let mut basket = self.running.clone();
        launches.into_iter().for_each(|offering| self.change(&mut basket, offering, 1.0));
        basket
    }

    /// Adds nodes of a target; a negative number takes them out.
    pub fn change(&self, basket: &mut Basket, target: Target, nodes: f64) {
        add(basket, self.usage_of[target], nodes);
    }

    /// The bill of a basket that holds the existing nodes, and new ones of this price in all.
    pub fn bill(&self, basket: &Basket, price_of_new: Price) -> Price {
        Price([self.fixed, price_of_new].into_iter().sum::<Price>().0 - Price::from_dollars(self.covered(basket)).0)
    }

    /// The list price of what is covered, in dollars.
    pub fn covered(&self, basket: &Basket) -> f64 {
        let mut dollars = 0.0;
        self.apply(basket, |part| dollars += part.nodes * self.usages[basket[part.entry].0].coverable.dollars());
        dollars
    }

    /// Reports each part that is covered, and returns what is left of each commitment.
    pub fn apply(&self, basket: &Basket, mut report: impl FnMut(Covered)) -> SmallVec<[f64; 8]> {
        let mut pairs = SmallVec::<[(u32, usize, usize, f64); 32]>::new();
        for (entry, &(usage, _)) in basket.iter().enumerate() {
            let draws = self.usages[usage].draws.iter().zip(&self.turns[usage]);
            pairs.extend(draws.map(|(&(commitment, draw), &turn)| (turn, entry, commitment, draw)));
        }
        pairs.sort_unstable_by_key(|pair| (pair.0, pair.1));
        let mut left: SmallVec<[f64; 8]> = self.sizes().collect();
        let mut open: SmallVec<[f64; 16]> = basket.iter().map(|entry| entry.1).collect();
        for (_, entry, commitment, draw) in pairs {
            let nodes = open[entry].min(left[commitment] / draw);
            if nodes > 0.0 {
                open[entry] -= nodes;
                left[commitment] = (left[commitment] - nodes * draw).max(0.0);
                report(Covered { entry, commitment, nodes });
            }
        }
        left
    }
}

/// Keeps the basket in order of usage, without empty entries or nodes that nothing may cover.
fn add(basket: &mut Basket, usage: UsageId, nodes: f64) {
    match basket.binary_search_by_key(&usage, |entry| entry.0) {
        _ if usage == 0 => {}
        Ok(at) if basket[at].1 + nodes == 0.0 => _ = basket.remove(at),
        Ok(at) => basket[at].1 += nodes,
        Err(at) => basket.insert(at, (usage, nodes)),
    }
}

fn turns(commitments: &[Commitment], usages: &[Usage]) -> Vec<SmallVec<[u32; 3]>> {
    let mut pairs = Vec::new();
    for (id, usage) in usages.iter().enumerate() {
        for (position, &(at, draw)) in usage.draws.iter().enumerate() {
            let (depth, rate) = match commitments[at].cover {
                Cover::Discount(off) => (off, draw),
                Cover::Rates(_) => (1.0 - draw / usage.coverable.dollars(), draw),
                Cover::Nodes(_) => (usage.coverable.dollars(), 0.0),
                Cover::Units { .. } => (0.0, draw),
            };
            let [depth, rate] = [depth, rate].map(|amount| Price::from_dollars(amount).0);
            pairs.push(((commitments[at].step, -depth, rate, at, usage.coverable, usage.draws.len()), id, position));
        }
    }
    let by_draws = |a: UsageId, b: UsageId| usages[a].draws.partial_cmp(&usages[b].draws).unwrap_or(Ordering::Equal);
    pairs.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| by_draws(a.1, b.1)));
    let mut turns: Vec<SmallVec<_>> = usages.iter().map(|usage| SmallVec::from_elem(0, usage.draws.len())).collect();
    (0..).zip(pairs).for_each(|(turn, (_, id, position))| turns[id][position] = turn);
    turns
}
