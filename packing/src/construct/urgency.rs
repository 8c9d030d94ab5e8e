//! Which items under limits must be packed first.
//!
//! A hundred copies that may not share a bin force a hundred bins. If the other items go into a few large bins first,
//! the last of those copies end up alone. So a bin earns a premium for holding members of the limits that need most
//! bins. Needs are compared within one price level, since items held to dear bins gain nothing from cheap ones.

use super::values::ItemValues;
use crate::problem::Packing;
use crate::tuning::{EVEN_SHARE, PREMIUM_SCALE, URGENCY_EXPONENT};

pub struct Urgency<'a> {
    packing: &'a Packing<'a>,
    /// For each limit, how many more bins its items need.
    bins_needed: Vec<f32>,
    levels: Vec<Level>,
    level_of: Vec<usize>,
    values: &'a ItemValues,
    changed: bool,
}

#[derive(Default)]
struct Level {
    /// Its items under a limit, each with its need, the neediest first.
    capped: Vec<(f32, u32)>,
    limits: Vec<u32>,
    /// The sum of its limits' urgencies.
    total: f32,
    /// The price of the cheapest bin for its first item.
    premium: f64,
    /// The value of all its items that are still to be packed, with or without a limit.
    value_left: f64,
}

impl Level {
    /// Small bins serve only some of the needy limits each, so more of them are needed. Hence a bin that is below its
    /// even share of what is left earns only a part of the premium.
    fn premium_at(&self, price: f64) -> f64 {
        let even_price = self.value_left / self.capped.first().map_or(1.0, |most| f64::from(most.0.max(1.0)));
        self.premium * PREMIUM_SCALE * (price / (EVEN_SHARE * even_price).max(1e-12)).min(1.0)
    }
}

fn urgency(need: f32, most: f32) -> f32 {
    (need / most).powi(URGENCY_EXPONENT)
}

impl<'a> Urgency<'a> {
    pub fn new(packing: &'a Packing<'a>, left: &[u32], values: &'a ItemValues, tier: &[usize]) -> Self {
        // Only the levels that have a capped item are kept.
        let (mut levels, mut index_of) = (Vec::<Level>::new(), vec![usize::MAX; left.len()]);
        for (id, item) in packing.items.iter().enumerate().filter(|&(id, _)| left[id] > 0) {
            if item.self_limits().next().is_none() {
                continue;
            }
            let index = &mut index_of[values.level[id]];
            if *index == usize::MAX {
                *index = levels.len();
                levels.push(Level::default());
            }
            levels[*index].capped.push((0.0, id as u32));
            levels[*index].limits.extend(item.self_limits().map(|membership| membership.limit));
        }
        let level_of = values.level.iter().map(|&level| index_of[level]).collect();
        let bins_needed = vec![0.0; packing.limits.len()];
        let mut urgency = Self { packing, bins_needed, levels, level_of, values, changed: true };
        (0..left.len()).filter(|&id| left[id] > 0).for_each(|id| urgency.count(id as u32, left[id] as f32));
        urgency.refresh(left);
        for level in &mut urgency.levels {
            let neediest = &packing.items[level.capped[0].1 as usize];
            let mut types = tier.iter().map(|&bin_type| &packing.catalog.types[bin_type]);
            let cheapest = types.find(|bin_type| {
                bin_type.price > 1e-6
                    && bin_type.accepts(neediest.class)
                    && (0..packing.catalog.axes).all(|axis| neediest.load.0[axis] == 0 || bin_type.room.0[axis] > 0)
            });
            level.premium = cheapest.map_or(0.0, |bin_type| bin_type.price);
            level.limits.sort_unstable();
            level.limits.dedup();
        }
        urgency.changed = true;
        urgency.refresh(left);
        urgency
    }

    /// The most bins that any one limit still needs.
    pub fn most_bins_needed(&self) -> f32 {
        self.bins_needed.iter().copied().fold(0.0, f32::max)
    }

    /// From now on no item goes first, and no bin earns a premium.
    pub fn waive(&mut self) {
        self.levels.clear();
    }

    /// Notes that there are this many more copies of an item to place.
    pub fn count(&mut self, item: u32, copies: f32) {
        if let Some(level) = self.levels.get_mut(self.level_of[item as usize]) {
            level.value_left += f64::from(copies) * self.values.of_item[item as usize];
        }
        for membership in self.packing.items[item as usize].memberships.iter().filter(|membership| membership.owns) {
            let cap = self.packing.limits[membership.limit as usize].cap.max(1);
            self.bins_needed[membership.limit as usize] += copies * f32::from(membership.members) / cap as f32;
            self.changed = true;
        }
    }

    pub fn refresh(&mut self, left: &[u32]) {
        if !std::mem::take(&mut self.changed) {
            return;
        }
        for level in &mut self.levels {
            level.capped.retain_mut(|(need, item)| {
                let own = self.packing.items[*item as usize].self_limits();
                *need = own.map(|membership| self.bins_needed[membership.limit as usize]).fold(0.0, f32::max);
                left[*item as usize] > 0
            });
            level.capped.sort_by(|a, b| b.0.total_cmp(&a.0));
            let most = level.capped.first().map_or(1.0, |most| most.0);
            level.total = level.limits.iter().map(|&limit| urgency(self.bins_needed[limit as usize], most)).sum();
        }
    }

    /// The items to put in a bin before any other.
    pub fn first(&self) -> impl Iterator<Item = u32> {
        self.levels.iter().flat_map(|level| {
            let least = level.capped.first().map_or(0.0, |most| (most.0 / 2.0).max(1.0));
            level.capped.iter().take_while(move |entry| entry.0 >= least).map(|entry| entry.1)
        })
    }

    /// The most premium that a bin of this type could earn.
    pub fn most_premium(&self, bin_type: usize) -> f64 {
        let accepts = |item: u32| self.packing.catalog.types[bin_type].accepts(self.packing.items[item as usize].class);
        let served = self.levels.iter().filter(|level| level.capped.iter().take(8).any(|entry| accepts(entry.1)));
        served.map(|level| level.premium_at(self.packing.catalog.types[bin_type].price)).sum()
    }

    /// A bin earns a level's whole premium by holding all that its neediest limits allow.
    pub fn premium(&self, price: f64, contents: &[(u32, u32)]) -> f64 {
        let earned = |&(item, count): &(u32, u32)| {
            let level = self.levels.get(self.level_of[item as usize])?;
            let most = level.capped.first().map(|most| most.0).filter(|most| *most > 1.0)?;
            let served = self.packing.items[item as usize].memberships.iter().filter(|membership| membership.owns).map(
                |membership| {
                    let share = (count * u32::from(membership.members)) as f32
                        / self.packing.limits[membership.limit as usize].cap.max(1) as f32;
                    share * urgency(self.bins_needed[membership.limit as usize], most)
                },
            );
            Some(level.premium_at(price) * f64::from(served.sum::<f32>() / level.total))
        };
        contents.iter().filter_map(earned).sum()
    }
}
