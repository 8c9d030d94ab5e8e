//! The price-aware heuristic: fill the existing nodes, then keep buying the node that holds the most value a dollar.

use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::{Bin, Filler, MOST_AXES, Packing, Subset, Values, tune};

/// A fill scans every item, so larger problems are dealt into parts of about this many.
const ITEMS_IN_A_PART: usize = 900;

/// Packs what it can. `existing` lists the kinds that are existing nodes and still unused.
pub(crate) fn construct(packing: &Packing, existing: &[usize], quotas: &mut [i64]) -> Vec<Bin> {
    let parts = packing.items.len().div_ceil(ITEMS_IN_A_PART);
    if parts <= 1 {
        return Builder::new(packing).run(existing, quotas).into_iter().map(|(bin, _)| bin).collect();
    }
    let stripes = stripes(packing, parts);
    let build = |part: usize, quotas: &mut [i64]| {
        let subset = Subset::new(packing, stripes[part].clone());
        let existing: Vec<usize> = existing.iter().copied().skip(part).step_by(parts).collect();
        let (bins, yields): (Vec<Bin>, Vec<f64>) =
            Builder::new(&subset.packing).run(&existing, quotas).into_iter().unzip();
        subset.lift(&bins).into_iter().zip(yields).collect::<Vec<_>>()
    };
    let mut built: Vec<(Bin, f64)> =
        (0..parts).into_par_iter().flat_map_iter(|part| build(part, &mut quotas.to_vec())).collect();
    let mut after = quotas.to_vec();
    built.iter().for_each(|(bin, _)| packing.market.kinds[bin.kind as usize].charge(&mut after, 1));
    if after.iter().zip(&*quotas).any(|(after, before)| after < before && *after < 0) {
        after.copy_from_slice(quotas);
        built = (0..parts).flat_map(|part| build(part, &mut after)).collect();
    }
    quotas.copy_from_slice(&after);

    // Each part ends on a few poor nodes. Their pods, and any left over, do better together.
    built.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut bins: Vec<Bin> = built.into_iter().map(|(bin, _)| bin).collect();
    let mut budget = packing.cost(&bins) * 0.12;
    let is_poor = |bin: &&Bin| {
        budget -= packing.market.kinds[bin.kind as usize].price;
        budget > 0.0
    };
    let poor = bins.split_off(bins.len() - bins.iter().rev().take_while(is_poor).count());
    let rest = Subset::new(packing, (0..).zip(packing.left_out(&bins)).collect());
    let used: ahash::AHashSet<u32> = bins.iter().chain(&poor).map(|bin| bin.kind).collect();
    let unused: Vec<usize> = existing.iter().copied().filter(|&kind| !used.contains(&(kind as u32))).collect();
    poor.iter().for_each(|bin| packing.market.kinds[bin.kind as usize].charge(&mut after, -1));
    let again = if rest.packing.items.len() * 4 <= packing.items.len() * 3 {
        construct(&rest.packing, &unused, &mut after)
    } else {
        Vec::new()
    };
    let merit = |bins: &[Bin]| {
        (bins.iter().flat_map(|bin| &bin.contents).map(|entry| entry.1).sum::<u32>(), -packing.cost(bins))
    };
    if merit(&again) > merit(&poor) {
        quotas.copy_from_slice(&after);
        bins.extend(rest.lift(&again));
    } else {
        bins.extend(poor);
    }
    bins
}

/// Deals the pods out like cards. An application's pods land in different parts, where most of its limits vanish.
fn stripes(packing: &Packing, parts: usize) -> Vec<Vec<(u32, u32)>> {
    let mut stripes = vec![Vec::new(); parts];
    let mut next = 0;
    for (id, item) in (0..).zip(&packing.items) {
        let (each, extra) = (item.count / parts as u32, item.count as usize % parts);
        for turn in 0..if each > 0 { parts } else { extra } {
            stripes[(next + turn) % parts].push((id, each + u32::from(turn < extra)));
        }
        next = (next + extra) % parts;
    }
    stripes
}

/// A kind, under the value a dollar that it gave when last tried.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bid(u64, std::cmp::Reverse<usize>);

impl Bid {
    fn new(yields: f64, kind: usize) -> Self {
        Self(yields.to_bits(), std::cmp::Reverse(kind))
    }

    fn yields(&self) -> f64 {
        f64::from_bits(self.0)
    }
}

struct Builder<'a> {
    packing: &'a Packing<'a>,
    /// For each limit, how many more nodes its pods need.
    nodes_needed: Vec<f32>,
    /// The items under a limit, those that need the most nodes first.
    capped: Vec<(f32, u32)>,
    bins: Vec<(Bin, f64)>,
}

impl<'a> Builder<'a> {
    fn new(packing: &'a Packing<'a>) -> Self {
        let mut builder =
            Self { packing, nodes_needed: vec![0.0; packing.limits.len()], capped: Vec::new(), bins: Vec::new() };
        for (id, item) in (0..).zip(&packing.items) {
            builder.count_towards_limits(id, item.count as f32);
            builder.capped.extend(item.ties.iter().any(|tie| tie.owns && tie.members > 0).then_some((0.0, id)));
        }
        builder
    }

    fn count_towards_limits(&mut self, item: u32, pods: f32) {
        for tie in self.packing.items[item as usize].ties.iter().filter(|tie| tie.owns) {
            let cap = self.packing.limits[tie.limit as usize].cap.max(1);
            self.nodes_needed[tie.limit as usize] += pods * f32::from(tie.members) / cap as f32;
        }
    }

    fn need_of(&self, item: u32) -> f32 {
        let own = self.packing.items[item as usize].ties.iter().filter(|tie| tie.owns && tie.members > 0);
        own.map(|tie| self.nodes_needed[tie.limit as usize]).fold(0.0, f32::max)
    }

    fn sort_capped(&mut self, left: &[u32]) {
        let mut capped = std::mem::take(&mut self.capped);
        capped.retain_mut(|(need, item)| {
            *need = self.need_of(*item);
            left[*item as usize] > 0
        });
        capped.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.capped = capped;
    }

    /// Returns each bin with the value that it holds a dollar.
    fn run(mut self, existing: &[usize], quotas: &mut [i64]) -> Vec<(Bin, f64)> {
        let market = self.packing.market;
        let mut left: Vec<u32> = self.packing.items.iter().map(|item| item.count).collect();
        let mut weights: Vec<i32> = market.kinds[..market.offered].iter().map(|kind| kind.weight).collect();
        weights.sort_unstable();
        weights.dedup();
        let mut existing = existing;
        // Heavier pools take all that they can first, so no lighter node is opened for a pod that one could take.
        loop {
            let weight = weights.pop();
            let tier: Vec<usize> =
                (0..market.offered).filter(|&kind| Some(market.kinds[kind].weight) == weight).collect();
            let values = Values::estimate(self.packing, &tier);
            let mut filler = Filler::new(self.packing, left, self.appeal(&values, &tier));
            self.sort_capped(&filler.left);
            self.fill_existing(&mut filler, std::mem::take(&mut existing), &values);
            self.buy(&mut filler, &tier, &values, quotas);
            if weights.is_empty() || filler.is_done() {
                return self.bins;
            }
            left = filler.left;
        }
    }

    /// An item that few or only dear nodes accept should get the room that it can use.
    fn appeal(&self, values: &Values, tier: &[usize]) -> Vec<f32> {
        let market = self.packing.market;
        let mut accepted_by = vec![0.0; market.masks];
        tier.iter().flat_map(|&kind| market.kinds[kind].accepts.ones()).for_each(|mask| accepted_by[mask] += 1.0);
        let (a, b) = (tune("SCARCE", 1.0), tune("MARKUP", 8.0));
        let appeal = |(item, markup): (&super::Item, &f64)| {
            let choice = accepted_by[item.mask as usize];
            let scarcity = if choice == 0.0 { 1e3 } else { (tier.len() as f64 / choice).powf(a) };
            (scarcity * markup.min(2.0).powf(b)) as f32
        };
        self.packing.items.iter().zip(&values.markup).map(appeal).collect()
    }

    fn urgent(&self, share: f32) -> impl Iterator<Item = u32> {
        let least = self.capped.first().map_or(0.0, |most| (most.0 * share).max(1.0));
        self.capped.iter().take_while(move |entry| entry.0 >= least).map(|entry| entry.1)
    }

    fn fill_existing(&mut self, filler: &mut Filler, existing: &[usize], values: &Values) {
        let axes = self.packing.market.axes;
        let cheapest = |axis: usize| {
            values.of_resource.iter().map(|prices| prices[axis]).filter(|price| *price > 0.0).reduce(f64::min)
        };
        let prices: [f64; MOST_AXES] = std::array::from_fn(|axis| cheapest(axis).unwrap_or(0.0));
        for &kind in existing {
            if filler.is_done() {
                break;
            }
            filler.fill(kind, &prices[..axes], self.urgent(0.5));
            if !filler.contents.is_empty() {
                self.commit(filler, kind, f64::MAX);
            }
        }
    }

    fn buy(&mut self, filler: &mut Filler, tier: &[usize], values: &Values, quotas: &mut [i64]) {
        let (packing, kinds, axes) = (self.packing, &self.packing.market.kinds, self.packing.market.axes);
        let price = |kind: usize| kinds[kind].price.max(1e-12);
        // Pods under a limit force nodes into being anyway, so a node that serves the neediest is worth a small one more.
        let smallest = tier.iter().map(|&kind| kinds[kind].price).find(|price| *price > 1e-6).unwrap_or(0.0);
        let premium = if self.capped.is_empty() { 0.0 } else { smallest * tune("PREMIUM", 1.0) };
        let (tolerance, share) = (1.0 - tune("TOL", 0.005), tune("SHARE", 0.25) as f32);
        let mut value_left = vec![0.0; packing.market.masks];
        for ((item, left), value) in packing.items.iter().zip(&filler.left).zip(&values.of_item) {
            value_left[item.mask as usize] += value * f64::from(*left);
        }
        let at_best = |kind: usize| (kinds[kind].room.dot(&values.of_resource[kind][..axes]) + premium) / price(kind);
        let mut bids: BinaryHeap<Bid> = tier.iter().map(|&kind| Bid::new(at_best(kind), kind)).collect();
        while let Some(Bid(_, std::cmp::Reverse(kind))) = bids.pop().filter(|_| !filler.is_done()) {
            if !kinds[kind].is_affordable(quotas) {
                continue;
            }
            let to_beat = bids.peek().map_or(0.0, |next| next.yields() * tolerance);
            let ceiling =
                (kinds[kind].accepts.ones().map(|mask| value_left[mask].max(0.0)).sum::<f64>() + premium) / price(kind);
            if ceiling < to_beat {
                bids.push(Bid::new(ceiling, kind));
                continue;
            }
            filler.fill(kind, &values.of_resource[kind][..axes], self.urgent(share));
            if filler.contents.is_empty() {
                continue;
            }
            let worth = |&(item, count): &(u32, u32)| values.of_item[item as usize] * f64::from(count);
            let yields = (filler.contents.iter().map(worth).sum::<f64>() + premium * self.relief(&filler.contents))
                / price(kind);
            bids.push(Bid::new(yields, kind));
            if yields < to_beat {
                continue;
            }
            let kind = self.cheapest_holding(&filler.contents, tier, quotas).unwrap_or(kind);
            // Where much is left of everything in it, the same fill would win again.
            let copies =
                filler.contents.iter().map(|&(item, count)| filler.left[item as usize] / count / 2).min().unwrap_or(1);
            for _ in 0..copies.max(1) {
                if kinds[kind].is_affordable(quotas) {
                    kinds[kind].charge(quotas, 1);
                    filler
                        .contents
                        .iter()
                        .for_each(|entry| value_left[packing.items[entry.0 as usize].mask as usize] -= worth(entry));
                    self.commit(filler, kind, yields);
                }
            }
        }
    }

    /// From 0 to 1: how much of a node's worth of the neediest limits these contents serve.
    fn relief(&self, contents: &[(u32, u32)]) -> f64 {
        let Some(most) = self.capped.first().map(|most| most.0).filter(|most| *most > 1.0) else { return 0.0 };
        let urgency = |need: f32| (need / most).powi(4);
        let ties = contents
            .iter()
            .flat_map(|&(item, count)| self.packing.items[item as usize].ties.iter().map(move |tie| (tie, count)));
        let served = ties.filter(|(tie, _)| tie.owns).map(|(tie, count)| {
            let share =
                (count * u32::from(tie.members)) as f32 / self.packing.limits[tie.limit as usize].cap.max(1) as f32;
            share * urgency(self.nodes_needed[tie.limit as usize])
        });
        f64::from(served.sum::<f32>() / self.nodes_needed.iter().map(|need| urgency(*need)).sum::<f32>())
    }

    fn cheapest_holding(&self, contents: &[(u32, u32)], tier: &[usize], quotas: &[i64]) -> Option<usize> {
        let load = self.packing.load_of(contents);
        tier.iter().copied().find(|&kind| {
            let kind = &self.packing.market.kinds[kind];
            load.fits(&kind.room)
                && contents.iter().all(|&(item, _)| kind.accepts.has(self.packing.items[item as usize].mask as usize))
                && kind.is_affordable(quotas)
        })
    }

    fn commit(&mut self, filler: &mut Filler, kind: usize, yields: f64) {
        let contents = filler.contents.clone();
        filler.consume(&contents);
        contents.iter().for_each(|&(item, count)| self.count_towards_limits(item, -(count as f32)));
        if contents.iter().any(|&(item, _)| !self.packing.items[item as usize].ties.is_empty()) {
            self.sort_capped(&filler.left);
        }
        self.bins.push((Bin { kind: kind as u32, contents }, yields));
    }
}
