//! Some of a packing's pods as a packing of their own.
//!
//! Fewer pods break fewer limits, and items without limits merge whatever application they came from. That is what
//! keeps the parts of a very large problem small.

use ahash::AHashMap;
use smallvec::SmallVec;

use super::{Bin, Item, Packing, Tie};

pub(crate) struct Subset<'m> {
    pub packing: Packing<'m>,
    /// For each item, the parent's items that it stands for, and how many of each.
    origins: Vec<SmallVec<[(u32, u32); 2]>>,
    item_of: AHashMap<u32, u32>,
}

impl<'m> Subset<'m> {
    /// `wanted` may name an item more than once.
    pub fn new(parent: &Packing<'m>, mut wanted: Vec<(u32, u32)>) -> Self {
        wanted.retain(|(_, count)| *count > 0);
        wanted.sort_unstable();
        wanted.dedup_by(|next, kept| {
            next.0 == kept.0 && {
                kept.1 += next.1;
                true
            }
        });
        // Each limit's members, whether it has an owner, and its new number.
        let mut seen = AHashMap::<u32, (u32, bool, Option<u32>)>::new();
        for &(item, count) in &wanted {
            for tie in &parent.items[item as usize].ties {
                let (members, owned, _) = seen.entry(tie.limit).or_default();
                (*members, *owned) = (members.saturating_add(count * u32::from(tie.members)), *owned || tie.owns);
            }
        }
        let packing = Packing { market: parent.market, items: Vec::new(), limits: Vec::new() };
        let mut subset = Self { packing, origins: Vec::new(), item_of: AHashMap::with_capacity(wanted.len()) };
        let mut merged = AHashMap::with_capacity(wanted.len());
        for (origin, count) in wanted {
            let Item { load, mask, ties, .. } = &parent.items[origin as usize];
            let binding = |tie: &Tie| {
                let (limit, (members, owned, number)) = (parent.limits[tie.limit as usize], seen.get_mut(&tie.limit)?);
                (*owned && members.saturating_add(limit.most_residents) > limit.cap).then(|| {
                    let limits = &mut subset.packing.limits;
                    let limit = *number.get_or_insert_with(|| {
                        limits.push(limit);
                        limits.len() as u32 - 1
                    });
                    Tie { limit, ..*tie }
                })
            };
            let ties: SmallVec<[Tie; 2]> = ties.iter().filter_map(binding).collect();
            let item = *merged.entry((&load.0[..parent.market.axes], *mask, ties)).or_insert_with_key(|(.., ties)| {
                subset.packing.items.push(Item { load: *load, count: 0, mask: *mask, ties: ties.clone() });
                subset.origins.push(SmallVec::new());
                subset.origins.len() - 1
            });
            subset.packing.items[item].count += count;
            subset.origins[item].push((origin, count));
            subset.item_of.insert(origin, item as u32);
        }
        subset
    }

    pub fn whole(parent: &Packing<'m>) -> Self {
        Self::new(parent, (0..).zip(&parent.items).map(|(id, item)| (id, item.count)).collect())
    }

    pub fn of_bins(parent: &Packing<'m>, bins: &[Bin]) -> Self {
        Self::new(parent, bins.iter().flat_map(|bin| &bin.contents).copied().collect())
    }

    /// The parent's bins in this packing's items.
    pub fn lower(&self, bins: &[Bin]) -> Vec<Bin> {
        let lower = |bin: &Bin| {
            let mut contents: Vec<(u32, u32)> =
                bin.contents.iter().map(|(item, count)| (self.item_of[item], *count)).collect();
            contents.sort_unstable();
            contents.dedup_by(|next, kept| {
                next.0 == kept.0 && {
                    kept.1 += next.1;
                    true
                }
            });
            Bin { kind: bin.kind, contents }
        };
        bins.iter().map(lower).collect()
    }

    /// This packing's bins in the parent's items.
    pub fn lift(&self, bins: &[Bin]) -> Vec<Bin> {
        let mut origins = self.origins.clone();
        let lift = |bin: &Bin| {
            let mut contents = Vec::with_capacity(bin.contents.len());
            for &(item, mut count) in &bin.contents {
                while let Some((origin, left)) = origins[item as usize].last_mut().filter(|_| count > 0) {
                    let taken = count.min(*left);
                    contents.push((*origin, taken));
                    (count, *left) = (count - taken, *left - taken);
                    if *left == 0 {
                        origins[item as usize].pop();
                    }
                }
            }
            Bin { kind: bin.kind, contents }
        };
        bins.iter().map(lift).collect()
    }
}
