//! The bins that there are to choose from.

use smallvec::SmallVec;

use super::load::Load;

/// A set of item classes.
pub type ClassSet = fixedbitset::FixedBitSet;

/// A bin that can be bought any number of times, or one existing bin, which is there once and costs nothing.
#[derive(Clone, Debug, Default)]
pub struct BinType {
    /// The caller's name for it.
    pub id: usize,
    /// In dollars.
    pub price: f64,
    pub room: Load,
    pub accepted: ClassSet,
    /// Construction buys from a lower tier only for items that no higher one takes.
    pub tier: i32,
    /// The quotas that each bin of this type draws on, and by how much.
    pub charges: SmallVec<[(u32, i64); 2]>,
    /// What an existing bin holds already, as counters and their members, in rising order.
    pub initial: Vec<(u32, u32)>,
}

impl BinType {
    #[inline]
    pub fn accepts(&self, class: u32) -> bool {
        self.accepted.contains(class as usize)
    }

    #[inline]
    pub fn is_affordable(&self, quotas: &[i64]) -> bool {
        self.charges.iter().all(|&(quota, taken)| taken <= quotas[quota as usize])
    }

    /// Takes this many bins out of the quotas; a negative number gives them back.
    #[inline]
    pub fn charge(&self, quotas: &mut [i64], bins: i64) {
        self.charges.iter().for_each(|&(quota, taken)| quotas[quota as usize] -= taken * bins);
    }

    pub(crate) fn initial_members(&self, counter: u32) -> u32 {
        self.initial.binary_search_by_key(&counter, |entry| entry.0).map_or(0, |at| self.initial[at].1)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// How many resources of a [`Load`] are in use; at least one.
    pub axes: usize,
    /// The types for sale, cheapest first, then the existing bins.
    pub types: Vec<BinType>,
    /// How many of the types are for sale.
    pub for_sale: usize,
    /// How many item classes there are.
    pub classes: usize,
    /// Budgets that all bins bought draw on together.
    pub quotas: Vec<i64>,
}

/// One bin of a solution.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bin {
    /// An index into [`Catalog::types`].
    pub bin_type: u32,
    /// Each item in it, and how many copies.
    pub contents: Vec<(u32, u32)>,
}

impl Bin {
    pub(crate) fn empty(bin_type: usize) -> Self {
        Self { bin_type: bin_type as u32, contents: Vec::new() }
    }

    /// The same bin with no more of each item than is `left`. `None` if that empties it.
    pub(crate) fn trimmed_to(&self, left: &[u32]) -> Option<Self> {
        let wanted = self.contents.iter().map(|&(item, count)| (item, count.min(left[item as usize])));
        let contents = Vec::from_iter(wanted.filter(|(_, count)| *count > 0));
        (!contents.is_empty()).then_some(Self { bin_type: self.bin_type, contents })
    }

    /// What its contents are worth at a price for each item.
    pub(crate) fn worth(&self, prices: &[f64]) -> f64 {
        self.contents.iter().map(|&(item, count)| prices[item as usize] * f64::from(count)).sum()
    }
}

impl Catalog {
    #[inline]
    pub fn type_of(&self, bin: &Bin) -> &BinType {
        &self.types[bin.bin_type as usize]
    }

    /// Whether it is bought, and not an existing one.
    pub fn is_new(&self, bin: &Bin) -> bool {
        (bin.bin_type as usize) < self.for_sale
    }

    /// The types that are existing bins.
    pub fn existing(&self) -> std::ops::Range<usize> {
        self.for_sale..self.types.len()
    }

    /// The existing bins that are not among these.
    pub fn unused(&self, bins: &[Bin]) -> Vec<usize> {
        let used: ahash::AHashSet<u32> = bins.iter().map(|bin| bin.bin_type).collect();
        self.existing().filter(|&bin_type| !used.contains(&(bin_type as u32))).collect()
    }

    /// Adds each unused existing bin, empty, so that a search can fill it.
    pub(crate) fn with_unused(&self, mut bins: Vec<Bin>) -> Vec<Bin> {
        bins.extend(self.unused(&bins).into_iter().map(Bin::empty));
        bins
    }

    /// The same types, for a solution that is added to these bins: with less of the quotas, and no room in theirs.
    pub fn beside(&self, bins: &[Bin]) -> Self {
        let mut rest = Self { quotas: self.quotas_after(bins), ..self.clone() };
        for bin in bins.iter().filter(|bin| !self.is_new(bin)) {
            let taken = &mut rest.types[bin.bin_type as usize];
            taken.room = Load::ZERO;
            taken.accepted.clear();
        }
        rest
    }

    pub fn cost(&self, bins: &[Bin]) -> f64 {
        bins.iter().map(|bin| self.type_of(bin).price).sum()
    }

    /// What these bins leave of each quota.
    pub fn quotas_after(&self, bins: &[Bin]) -> Vec<i64> {
        let mut quotas = self.quotas.clone();
        self.charge(bins, &mut quotas, 1);
        quotas
    }

    pub(crate) fn charge(&self, bins: &[Bin], quotas: &mut [i64], times: i64) {
        bins.iter().for_each(|bin| self.type_of(bin).charge(quotas, times));
    }
}
