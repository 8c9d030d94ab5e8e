//! The items, and the limits on which of them share a bin.

use smallvec::SmallVec;

use super::catalog::{Bin, BinType, Catalog};
use super::load::{Load, MOST_AXES};

/// `count` interchangeable copies.
#[derive(Clone, Debug)]
pub struct Item {
    pub load: Load,
    pub count: u32,
    /// Each bin type accepts only some classes.
    pub class: u32,
    pub memberships: SmallVec<[Membership; 2]>,
}

impl Item {
    /// Whether an empty bin has a place for one copy, limits aside.
    #[inline]
    pub fn may_go_in(&self, bin_type: &BinType) -> bool {
        bin_type.accepts(self.class) && self.load.fits(&bin_type.room)
    }

    /// Adds copies to a bin's state of each limit; a negative number takes them out.
    #[inline]
    pub fn count_in(&self, counts: &mut [LimitCount], copies: i32) {
        self.memberships.iter().for_each(|membership| counts[membership.limit as usize].add(*membership, copies));
    }

    /// The limits that it both owns and is a member of, which cap its own copies in a bin.
    pub(crate) fn self_limits(&self) -> impl Iterator<Item = &Membership> {
        self.memberships.iter().filter(|membership| membership.owns && membership.members > 0)
    }
}

/// A bin that holds one of a limit's owners holds at most `cap` of its members.
///
/// An item that owns and is a member of a limit of 1 gets a bin for each copy. An item that only owns a limit of 0
/// is in conflict with all its members.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub cap: u32,
    /// Which of a bin type's `initial` counts as members.
    pub counter: u32,
    /// The most members that any existing bin starts with.
    pub most_initial: u32,
}

/// An item's part in a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Membership {
    pub limit: u32,
    /// How many members one copy counts as.
    pub members: u16,
    pub owns: bool,
}

/// The state of one limit in one bin.
#[derive(Clone, Copy, Debug, Default)]
pub struct LimitCount {
    pub members: u16,
    pub owners: u16,
}

impl LimitCount {
    #[inline]
    pub fn add(&mut self, membership: Membership, copies: i32) {
        self.members = self.members.wrapping_add_signed((i32::from(membership.members) * copies) as i16);
        self.owners = self.owners.wrapping_add_signed((i32::from(membership.owns) * copies) as i16);
    }
}

/// The problem: items to be put in the bins of a catalog.
#[derive(Clone)]
pub struct Packing<'m> {
    pub catalog: &'m Catalog,
    pub items: Vec<Item>,
    pub limits: Vec<Limit>,
}

impl Packing<'_> {
    /// How many more of an item the limits allow in a bin.
    #[inline]
    pub fn allowance(&self, item: usize, counts: &[LimitCount]) -> u32 {
        self.items[item].memberships.iter().fold(u32::MAX, |most, membership| {
            let (here, cap) = (counts[membership.limit as usize], self.limits[membership.limit as usize].cap);
            match cap.checked_sub(here.members.into()) {
                _ if !membership.owns && here.owners == 0 => most,
                None => 0,
                Some(free) => most.min(free.checked_div(membership.members.into()).unwrap_or(u32::MAX)),
            }
        })
    }

    /// The most of an item that one bin may hold.
    pub fn cap(&self, item: usize) -> u32 {
        let own = self.items[item].self_limits();
        own.map(|membership| self.limits[membership.limit as usize].cap / u32::from(membership.members))
            .fold(self.items[item].count, u32::min)
    }

    /// For each of these items, whether it shares no limit with another of them.
    pub(crate) fn are_alone(&self, items: impl Iterator<Item = usize> + Clone) -> Vec<bool> {
        let limits = |item: usize| self.items[item].memberships.iter().map(|membership| membership.limit as usize);
        let mut users = vec![0; self.limits.len()];
        items.clone().flat_map(limits).for_each(|limit| users[limit] += 1);
        items.map(|item| limits(item).all(|limit| users[limit] == 1)).collect()
    }

    /// The state of each limit in an empty bin of this type.
    pub fn initial_counts(&self, bin_type: usize) -> Vec<LimitCount> {
        let mut counts = vec![LimitCount::default(); self.limits.len()];
        self.reset_counts(bin_type, &mut counts);
        counts
    }

    /// Gives `counts`, which must be all zero, the members that a bin of this type starts with.
    pub(crate) fn reset_counts(&self, bin_type: usize, counts: &mut [LimitCount]) {
        let of_type = &self.catalog.types[bin_type];
        if !of_type.initial.is_empty() {
            for (limit, here) in self.limits.iter().zip(counts).filter(|(limit, _)| limit.most_initial > 0) {
                here.members = of_type.initial_members(limit.counter).min(i16::MAX as u32) as u16;
            }
        }
    }

    pub fn load_of(&self, contents: &[(u32, u32)]) -> Load {
        contents.iter().fold(Load::ZERO, |sum, &(item, count)| sum.plus(&self.items[item as usize].load, count as i32))
    }

    /// The size of so many copies of each item together, which may be too large for a [`Load`].
    pub(crate) fn demand(&self, copies: &[u32]) -> [f64; MOST_AXES] {
        let mut demand = [0.0; MOST_AXES];
        for (item, &copies) in self.items.iter().zip(copies) {
            demand.iter_mut().zip(item.load.0).for_each(|(all, size)| *all += f64::from(size) * f64::from(copies));
        }
        demand
    }

    /// How many of each item these bins leave out.
    pub fn left_out(&self, bins: &[Bin]) -> Vec<u32> {
        let mut left: Vec<u32> = self.items.iter().map(|item| item.count).collect();
        bins.iter().flat_map(|bin| &bin.contents).for_each(|&(item, count)| left[item as usize] -= count);
        left
    }
}
