//! The order in which the greedy tries nodes. Those that are sure to fail the next pod are set aside.

use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Bound;

use smallvec::SmallVec;

use crate::draft::NodeId;

/// A node's place in the queue: its rank, then its number.
pub(super) type Place = (u32, NodeId);

pub(super) struct NodeQueue {
    waiting: BTreeSet<Place>,
    /// For each resource, the nodes that had too little of it, by what they have.
    short_of: Vec<BinaryHeap<(i64, Place)>>,
    /// Nodes that cannot take any more of the pods now being placed.
    barred: Vec<Place>,
    /// By pool, the new nodes that were set aside because the pod could not use their pool.
    of_other_pools: Vec<Vec<Place>>,
}

impl NodeQueue {
    pub fn new(dimensions: usize, pools: usize) -> Self {
        Self {
            waiting: BTreeSet::new(),
            short_of: vec![BinaryHeap::new(); dimensions],
            barred: Vec::new(),
            of_other_pools: vec![Vec::new(); pools],
        }
    }

    /// Starts on other pods: brings back the barred nodes, those of the pods' pools, and those that were short of a
    /// resource but have enough for these requests.
    pub fn begin(&mut self, requests: &[i64], pools: &[usize]) {
        self.waiting.extend(self.barred.drain(..));
        pools.iter().for_each(|&pool| self.waiting.extend(self.of_other_pools[pool].drain(..)));
        for (parked, &requested) in self.short_of.iter_mut().zip(requests) {
            while let Some(&(_, place)) = parked.peek().filter(|(free, _)| *free >= requested) {
                self.waiting.insert(place);
                parked.pop();
            }
        }
    }

    /// Up to so many of the nodes that wait behind a place.
    pub fn after(&self, place: Option<Place>, most: usize) -> SmallVec<[Place; 16]> {
        let start = place.map_or(Bound::Unbounded, Bound::Excluded);
        self.waiting.range((start, Bound::Unbounded)).take(most).copied().collect()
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

    pub fn set_aside(&mut self, place: Place, pool: usize) {
        self.remove(place);
        self.of_other_pools[pool].push(place);
    }

    pub fn bar(&mut self, place: Place) {
        self.remove(place);
        self.barred.push(place);
    }
}
