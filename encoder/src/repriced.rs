//! The same problem at other prices.

use podpack_model::Price;

use crate::problem::Earlier;
use crate::{CatalogCache, Offering, Problem, Target, TooLarge};

/// One of a problem's offerings at another price.
#[derive(Clone, Copy)]
pub struct Repriced {
    pub price: Price,
    /// The new quota, by its index among those, that each node draws on, and by how much. The offering has no quota of
    /// its own.
    pub charge: Option<(usize, i64)>,
    pub original: Target,
}

impl Problem {
    /// The problem with these offerings, which are cheapest first, and with more quotas. An offering may be listed any
    /// number of times. Classes and existing nodes keep their indices. The prices stand for the commitments, so it has none.
    pub fn repriced(&self, offerings: &[Repriced], quotas: &[i64]) -> Result<Self, TooLarge> {
        let mut stale = self.clone();
        let first_quota = stale.offerings.quotas.len();
        let offering = |&Repriced { price, charge, original }: &Repriced| {
            let original = self.offerings.list[original];
            let charge = charge.map(|(quota, amount)| ((first_quota + quota) as u32, amount));
            Offering { price, own_quota: charge.or(original.own_quota), ..original }
        };
        stale.offerings.list = offerings.iter().map(offering).collect();
        stale.offerings.quotas.extend(quotas);
        let mut snapshot = self.snapshot.clone();
        snapshot.commitments = Default::default();
        // The pools and pods are the same, so the build takes over the list, and works out all that depends on it.
        let earlier = Earlier { problem: &stale, has_same_targets: false };
        let cache = CatalogCache::holding(&self.offerings.catalogs);
        Self::build(snapshot, self.census.clone(), &self.settings, self.restrictions.clone(), &cache, Some(earlier))
    }
}
