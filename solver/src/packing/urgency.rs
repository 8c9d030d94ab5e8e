//! Which pods under limits must be served first.
//!
//! An application that needs a hundred nodes forces a hundred into being. If other pods are packed onto a few large
//! nodes first, its last pods end up alone. So a node that serves the neediest limits earns a premium. Needs are
//! compared among pods of one price level, since pods that are held to dear nodes gain nothing from cheap ones.

use super::{Packing, Values};

pub(super) struct Urgency<'a> {
    packing: &'a Packing<'a>,
    /// For each limit, how many more nodes its pods need.
    nodes_needed: Vec<f32>,
    levels: Vec<Level>,
    level_of: Vec<usize>,
    changed: bool,
}

struct Level {
    /// Its items under a limit, each with its need, the neediest first.
    capped: Vec<(f32, u32)>,
    limits: Vec<u32>,
    /// The sum of its limits' urgencies.
    total: f32,
    /// The price of the cheapest node for its first item.
    premium: f64,
}

fn urgency(need: f32, most: f32) -> f32 {
    (need / most).powi(4)
}

impl<'a> Urgency<'a> {
    pub fn new(packing: &'a Packing<'a>, left: &[u32], values: &Values, tier: &[usize]) -> Self {
        let (nodes_needed, level_of) = (vec![0.0; packing.limits.len()], vec![usize::MAX; left.len()]);
        let mut urgency = Self { packing, nodes_needed, levels: Vec::new(), level_of, changed: true };
        let mut keys = Vec::new();
        for (id, item) in packing.items.iter().enumerate().filter(|&(id, _)| left[id] > 0) {
            let own = || item.ties.iter().filter(|tie| tie.owns && tie.members > 0);
            if own().next().is_none() {
                continue;
            }
            urgency.count(id as u32, left[id] as f32);
            let level = keys.iter().position(|key| *key == values.level[id]).unwrap_or_else(|| {
                keys.push(values.level[id]);
                urgency.levels.push(Level { capped: Vec::new(), limits: Vec::new(), total: 0.0, premium: 0.0 });
                keys.len() - 1
            });
            urgency.level_of[id] = level;
            urgency.levels[level].capped.push((0.0, id as u32));
            urgency.levels[level].limits.extend(own().map(|tie| tie.limit));
        }
        urgency.refresh(left);
        for level in &mut urgency.levels {
            let neediest = &packing.items[level.capped[0].1 as usize];
            let mut kinds = tier.iter().map(|&kind| &packing.market.kinds[kind]);
            let home = kinds.find(|kind| {
                kind.price > 1e-6
                    && kind.accepts.has(neediest.mask as usize)
                    && (0..packing.market.axes).all(|axis| neediest.load.0[axis] == 0 || kind.room.0[axis] > 0)
            });
            level.premium = home.map_or(0.0, |kind| kind.price);
            level.limits.sort_unstable();
            level.limits.dedup();
        }
        urgency.changed = true;
        urgency.refresh(left);
        urgency
    }

    /// Notes that there are this many more pods of an item to place.
    pub fn count(&mut self, item: u32, pods: f32) {
        for tie in self.packing.items[item as usize].ties.iter().filter(|tie| tie.owns) {
            let cap = self.packing.limits[tie.limit as usize].cap.max(1);
            self.nodes_needed[tie.limit as usize] += pods * f32::from(tie.members) / cap as f32;
            self.changed = true;
        }
    }

    pub fn refresh(&mut self, left: &[u32]) {
        if !std::mem::take(&mut self.changed) {
            return;
        }
        for level in &mut self.levels {
            level.capped.retain_mut(|(need, item)| {
                let own = self.packing.items[*item as usize].ties.iter().filter(|tie| tie.owns && tie.members > 0);
                *need = own.map(|tie| self.nodes_needed[tie.limit as usize]).fold(0.0, f32::max);
                left[*item as usize] > 0
            });
            level.capped.sort_by(|a, b| b.0.total_cmp(&a.0));
            let most = level.capped.first().map_or(1.0, |most| most.0);
            level.total = level.limits.iter().map(|&limit| urgency(self.nodes_needed[limit as usize], most)).sum();
        }
    }

    /// The items to put on a node before any other.
    pub fn first(&self) -> impl Iterator<Item = u32> {
        self.levels.iter().flat_map(|level| {
            let least = level.capped.first().map_or(0.0, |most| (most.0 / 4.0).max(1.0));
            level.capped.iter().take_while(move |entry| entry.0 >= least).map(|entry| entry.1)
        })
    }

    /// The most premium that a node of this kind could earn.
    pub fn most_premium(&self, kind: usize) -> f64 {
        let accepts =
            |item: u32| self.packing.market.kinds[kind].accepts.has(self.packing.items[item as usize].mask as usize);
        let served = self.levels.iter().filter(|level| level.capped.iter().take(8).any(|entry| accepts(entry.1)));
        served.map(|level| level.premium).sum()
    }

    /// A node earns a level's whole premium by holding all that its neediest limits allow.
    pub fn premium(&self, contents: &[(u32, u32)]) -> f64 {
        let earned = |&(item, count): &(u32, u32)| {
            let level = self.levels.get(self.level_of[item as usize])?;
            let most = level.capped.first().map(|most| most.0).filter(|most| *most > 1.0)?;
            let served = self.packing.items[item as usize].ties.iter().filter(|tie| tie.owns).map(|tie| {
                let share =
                    (count * u32::from(tie.members)) as f32 / self.packing.limits[tie.limit as usize].cap.max(1) as f32;
                share * urgency(self.nodes_needed[tie.limit as usize], most)
            });
            Some(level.premium * f64::from(served.sum::<f32>() / level.total))
        };
        contents.iter().filter_map(earned).sum()
    }
}
