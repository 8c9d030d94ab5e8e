//! The order in which the greedy tries its open nodes, with those that are sure to fail set aside.

use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Bound;

use crate::draft::NodeId;

/// A node's place in the queue: its rank, then its number.
pub(super) type Place = (u32, NodeId);

pub(super) struct ClaimQueue {
    waiting: BTreeSet<Place>,
    /// For each resource, the nodes that had too little of it, by what they have.
    short_of: Vec<BinaryHeap<(i64, Place)>>,
    /// Nodes that will go on failing the pods now being placed.
    barred: Vec<Place>,
}

impl ClaimQueue {
    pub fn new(dimensions: usize) -> Self {
        Self { waiting: BTreeSet::new(), short_of: vec![BinaryHeap::new(); dimensions], barred: Vec::new() }
    }

    /// Brings back every node that pods with these requests have yet to fail on.
    pub fn begin(&mut self, requests: &[i64]) {
        self.waiting.extend(self.barred.drain(..));
        for (parked, &requested) in self.short_of.iter_mut().zip(requests) {
            while let Some(&(_, place)) = parked.peek().filter(|(free, _)| *free >= requested) {
                self.waiting.insert(place);
                parked.pop();
            }
        }
    }

    pub fn after(&self, place: Option<Place>) -> Option<Place> {
        self.waiting.range((place.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).next().copied()
    }

    pub fn insert(&mut self, place: Place) {
        self.waiting.insert(place);
    }

    pub fn remove(&mut self, place: Place) {
        self.waiting.remove(&place);
    }

    pub fn park(&mut self, place: Place, axis: usize, free: i64) {
        self.remove(place);
        self.short_of[axis].push((free, place));
    }

    pub fn bar(&mut self, place: Place) {
        self.remove(place);
        self.barred.push(place);
    }
}
