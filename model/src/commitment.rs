//! What has been paid for in advance: Savings Plans, Reserved Instances and their like.
//!
//! This is only the data. The solver and the validators each work out a bill with code of their own, by one rule. Every
//! pair of a commitment and a node that it may cover is put in order, and each pair covers as much of its node as is
//! left of both. Pairs go by [`Commitment::step`], then as their [`Cover`] says, then by commitment. Of nodes that still
//! tie, the cheaper goes first, and then the one that fewer, or else earlier, commitments may cover.

use std::collections::BTreeMap;

use crate::{Price, Requirement, Text};

/// This cluster's share of a commitment that is in force.
#[derive(Clone, Debug)]
pub struct Commitment {
    pub name: Text,
    /// On the on-demand nodes that it may cover, under canonical keys.
    pub requirements: Vec<Requirement>,
    /// Paid each hour, used or not.
    pub hourly: Price,
    pub cover: Cover,
    /// Lower steps apply first. Commitments of one step take turns, by the depth of their discount on each node.
    pub step: u32,
    pub end: Option<CommitmentEnd>,
}

#[derive(Clone, Debug)]
pub enum Cover {
    /// Spends `hourly` on nodes at this fraction off. The deepest discount goes first, then the lowest rate.
    Discount(f64),
    /// The same, at the rate of the first table that has one for the node.
    Rates(Vec<RateTable>),
    /// This many nodes, the dearest first.
    Nodes(f64),
    /// This many units, of which each type takes its size, the smallest first.
    Units { count: f64, sizes: BTreeMap<Text, f64> },
}

#[derive(Clone, Debug, Default)]
pub struct RateTable {
    pub requirements: Vec<Requirement>,
    /// By instance type; none is zero.
    pub rates: BTreeMap<Text, Price>,
}

#[derive(Clone, Debug)]
pub struct CommitmentEnd {
    /// RFC 3339.
    pub time: Text,
    /// Rounded up, at the snapshot's clock.
    pub days_left: u32,
}

impl Commitment {
    /// The same terms, with this many times as much to pay and to cover with.
    pub fn scaled(&self, factor: f64) -> Self {
        let mut scaled = Self { hourly: Price::from_dollars(self.hourly.dollars() * factor), ..self.clone() };
        if let Cover::Nodes(count) | Cover::Units { count, .. } = &mut scaled.cover {
            *count *= factor;
        }
        scaled
    }
}
