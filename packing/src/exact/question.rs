//! What the exact methods are asked, and what they answer.

use ahash::AHashMap;

use crate::problem::{Bin, Packing};
use crate::stop::Stop;

/// Is there a solution that keeps the side rows and costs less than `to_beat`?
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub packing: &'a Packing<'a>,
    pub side: &'a SideRows,
    pub to_beat: f64,
    /// Every price is a multiple of this.
    pub price_step: f64,
    /// A solution that exceeds the bound by no more than this fraction is good enough.
    pub gap: f64,
    pub work: u64,
    pub stop: Stop<'a>,
}

#[derive(Default)]
pub struct Answer {
    /// The cheapest solution found, if it costs less than `to_beat`.
    pub bins: Option<Vec<Bin>>,
    /// No solution costs less. It is never above `to_beat`, and is zero if the problem is too large.
    pub bound: f64,
}

/// Linear conditions on how many copies of each item go to each region, which is a set of bin types.
#[derive(Default)]
pub struct SideRows {
    /// By bin type. It may be empty if there are no rows.
    pub region_of: Vec<u32>,
    /// The upper bound of each further variable. They are whole numbers from zero.
    pub variables: Vec<u32>,
    pub rows: Vec<SideRow>,
    /// By item and region, the most copies that the rows allow, where that is known. It spares the search loads.
    pub caps: AHashMap<(usize, u32), u32>,
}

/// The sum of the terms, each times its factor, is at most `most`. No term appears twice.
pub struct SideRow {
    pub terms: Vec<(Term, f64)>,
    pub most: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    Copies { item: usize, region: u32 },
    Variable(usize),
}

impl SideRows {
    pub(super) fn region(&self, bin_type: usize) -> u32 {
        self.region_of.get(bin_type).copied().unwrap_or(0)
    }
}
