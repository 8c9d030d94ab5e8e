//! What the searches for a bin type's columns choose from, and what they have found.

use std::collections::BTreeSet;

use crate::problem::{Load, Packing};

/// An item that the bin could take up to `most` copies of.
pub struct Candidate {
    pub item: u32,
    pub load: Load,
    pub most: u32,
    pub value: f64,
    /// What its room is worth at the relaxation's prices.
    pub dual_cost: f64,
}

impl Candidate {
    /// The share of each resource of the room that one copy takes.
    pub fn shares_of(&self, room: Load, packing: &Packing) -> impl Iterator<Item = f64> {
        (0..packing.catalog.axes).map(move |axis| f64::from(self.load.0[axis]) / f64::from(room.0[axis].max(1)))
    }
}

/// The most valuable columns so far.
pub struct BestColumns {
    /// Each one's value, as the bits of a positive number, and its contents.
    found: BTreeSet<(u64, Vec<(u32, u32)>)>,
    wanted: usize,
    cost: f64,
    /// A further column must be worth more than this.
    pub to_beat: f64,
}

impl BestColumns {
    pub fn new(wanted: usize, cost: f64) -> Self {
        Self { found: BTreeSet::new(), wanted, cost, to_beat: cost }
    }

    pub fn offer(&mut self, value: f64, mut contents: Vec<(u32, u32)>) {
        contents.sort_unstable();
        self.found.insert((value.to_bits(), contents));
        if self.found.len() > self.wanted {
            self.found.pop_first();
        }
        if let Some((worst, _)) = self.found.first().filter(|_| self.found.len() == self.wanted) {
            self.to_beat = f64::from_bits(*worst) * (1.0 + 1e-9);
        }
    }

    /// The best one's value, or with none, the cost.
    pub fn most(&self) -> f64 {
        self.found.last().map_or(self.cost, |(value, _)| f64::from_bits(*value))
    }

    /// Best first.
    pub fn into_contents(self) -> impl Iterator<Item = Vec<(u32, u32)>> {
        self.found.into_iter().rev().map(|(_, contents)| contents)
    }
}
