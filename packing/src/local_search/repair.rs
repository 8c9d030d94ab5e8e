//! Puts displaced items wherever they overflow least, then trades items until no bin overflows.
//!
//! Where no trade helps, the stuck bin's overflow is made to count for more, which pushes it on to other bins.

use fastrand::Rng;
use multiversion::multiversion;
use multiversion::target::match_target;

use super::state::{NOTHING, Slot, State};
use crate::problem::{LANES, Load};
use crate::simd::{self, Side};
use crate::tuning::{ITEMS_TRIED, PROGRESS, TRADE_SCAN_WORK, TRADE_WORK, WEIGHT_GROWTH};

#[derive(Clone, Copy)]
struct Trade {
    slot: usize,
    returned: u32,
}

impl Slot {
    #[inline(always)]
    fn overflow(&self, extra: &Load, weights: &[f32], axes: usize) -> f32 {
        let over = self.excess.0[..axes].iter().zip(&extra.0).map(|(excess, extra)| (excess + extra).max(0));
        over.zip(weights).map(|(over, weight)| over as f32 * weight).sum()
    }

    #[inline(always)]
    fn overflows(&self) -> bool {
        !self.excess.fits(&Load::ZERO)
    }
}

impl State<'_> {
    /// Replaces some bins, or leaves everything as it was. Gives up after `patience` steps without a new low.
    pub fn try_exchange(&mut self, closing: &[usize], opening: &[usize], patience: u32, rng: &mut Rng) -> bool {
        for &bin_type in opening {
            self.open(bin_type);
        }
        let mut displaced = Vec::new();
        closing.iter().for_each(|&slot| self.close(slot, &mut displaced));
        let base_weights = self.base_weights;
        self.slots.iter_mut().for_each(|slot| slot.weights = base_weights);
        let repaired = self.place(displaced) && self.repair(patience, rng);
        if repaired {
            self.keep()
        } else {
            self.undo()
        }
        repaired
    }

    /// Whether classes and limits let an item go from one bin to another, and `returned` come back.
    #[inline]
    fn permits(&self, from: usize, item: u32, to: usize, returned: u32) -> bool {
        let accepts = |slot: usize, item: u32| {
            self.packing.catalog.types[self.slots[slot].bin_type].accepts(self.packing.items[item as usize].class)
        };
        (returned == NOTHING || accepts(from, returned) && self.allows(from, returned, item))
            && accepts(to, item)
            && self.allows(to, item, returned)
    }

    /// Items under limits go first, then large ones, since they have the fewest places.
    fn place(&mut self, mut displaced: Vec<(u32, u32)>) -> bool {
        let (packing, axes) = (self.packing, self.packing.catalog.axes);
        let size = |item: u32| -> f32 {
            packing.items[item as usize].load.0[..axes]
                .iter()
                .zip(&self.base_weights)
                .map(|(size, weight)| *size as f32 * weight)
                .sum()
        };
        displaced.sort_by_cached_key(|&(item, _)| {
            (packing.items[item as usize].memberships.is_empty(), !size(item).to_bits())
        });
        for (id, mut count) in displaced {
            let load = &packing.items[id as usize].load;
            while count > 0 {
                self.work += self.slots.len() as u64;
                let Some(slot) = least_overflowing(self, id) else { return false };
                let free = Load::ZERO.plus(&self.slots[slot].excess, -1);
                let copies = match count {
                    1 => 1,
                    _ => (load.times_in(&free, axes) / 2)
                        .clamp(1, count)
                        .min(packing.allowance(id as usize, self.counts(slot))),
                };
                self.shift(slot, id, copies as i32);
                count -= copies;
                if !self.slots[slot].excess.fits(&Load([4 * Load::MOST as i32; _])) {
                    return false;
                }
            }
        }
        true
    }

    fn repair(&mut self, patience: u32, rng: &mut Rng) -> bool {
        let (packing, axes) = (self.packing, self.packing.catalog.axes);
        let mut overfull: Vec<usize> = (0..self.slots.len()).filter(|&slot| self.slots[slot].overflows()).collect();
        let (mut least, mut steps_left) = (f32::MAX, patience);
        while let Some(&from) = rng.choice(&overfull) {
            let total: f32 =
                overfull.iter().map(|&slot| self.slots[slot].overflow(&Load::ZERO, &self.base_weights, axes)).sum();
            if total < least * PROGRESS {
                (least, steps_left) = (total, patience);
            }
            // Much overflow at a standstill will not clear; a little often does.
            let Some(left) = steps_left.checked_sub(1 + least.min(30.0) as u32) else { return false };
            steps_left = left;
            let held = self.slots[from].entries.len() - 1;
            let start = rng.usize(..held.max(1));
            let mut traded = false;
            for turn in 0..held.min(ITEMS_TRIED) {
                let item = self.slots[from].entries[1 + (start + turn * stride(held)) % held].0;
                let (load, excess) = (&packing.items[item as usize].load.0, &self.slots[from].excess.0);
                if !(0..axes).any(|axis| load[axis] > 0 && excess[axis] > 0) {
                    continue;
                }
                let (trade, work) = best_trade(self, from, item, rng.usize(..self.slots.len()));
                self.work += work;
                if let Some(Trade { slot, returned }) = trade {
                    self.shift(from, item, -1);
                    if returned != NOTHING {
                        self.shift(slot, returned, -1);
                        self.shift(from, returned, 1);
                    }
                    self.shift(slot, item, 1);
                    overfull.retain(|&other| other != from && other != slot);
                    overfull.extend([from, slot].into_iter().filter(|&slot| self.slots[slot].overflows()));
                    traded = true;
                    break;
                }
            }
            self.work += 20;
            if !traded {
                let slot = &mut self.slots[from];
                for axis in (0..axes).filter(|&axis| slot.excess.0[axis] > 0) {
                    slot.weights[axis] =
                        (slot.weights[axis] * (WEIGHT_GROWTH.0 + WEIGHT_GROWTH.1 * rng.f32())).min(1e12);
                }
            }
        }
        true
    }
}

/// A step that visits a long list's far ends, since neighbouring entries tend to be alike.
fn stride(len: usize) -> usize {
    if len > ITEMS_TRIED && !len.is_multiple_of(5) { 5 } else { 1 }
}

/// Among bins where it overflows equally, the one whose free room it matches best.
#[multiversion(targets("x86_64+avx2"))]
fn least_overflowing(state: &State, id: u32) -> Option<usize> {
    let (catalog, item) = (state.packing.catalog, &state.packing.items[id as usize]);
    let mut best = (f32::MAX, None);
    for (at, slot) in state.slots.iter().enumerate() {
        let bin_type = &catalog.types[slot.bin_type];
        if !slot.open || !bin_type.accepts(item.class) {
            continue;
        }
        let (mut added, mut aligned) = (0.0, 0.0);
        for ((&excess, &size), weight) in
            slot.excess.0[..catalog.axes].iter().zip(&item.load.0).zip(&state.base_weights)
        {
            added += ((excess + size).max(0) - excess.max(0)) as f32 * weight;
            aligned += (size as f32 * weight) * ((-excess).max(0) as f32 * weight);
        }
        let score = if added > 0.0 { added } else { -aligned };
        if score < best.0 && item.load.fits(&bin_type.room) && state.allows(at, id, NOTHING) {
            best = (score, Some(at));
        }
    }
    best.1
}

/// Of the first moves and swaps of an item that it sees, the one that most lowers the weighted overflow; and its work.
fn best_trade(state: &State, from: usize, id: u32, start: usize) -> (Option<Trade>, u64) {
    // Half of the search's time is spent here, and a known number of axes unrolls the innermost loop.
    match state.packing.catalog.axes {
        2 => scan_trades::<2>(state, from, id, start),
        3 => scan_trades::<3>(state, from, id, start),
        4 => scan_trades::<4>(state, from, id, start),
        5 => scan_trades::<5>(state, from, id, start),
        _ => scan_trades::<0>(state, from, id, start),
    }
}

/// `AXES` is the catalog's number of axes, or zero for any.
#[multiversion(targets("x86_64+avx2"))]
fn scan_trades<const AXES: usize>(state: &State, from: usize, id: u32, start: usize) -> (Option<Trade>, u64) {
    let (packing, axes) = (state.packing, if AXES > 0 { AXES } else { state.packing.catalog.axes });
    let (item, source) = (&packing.items[id as usize], &state.slots[from]);
    let before = source.overflow(&Load::ZERO, &source.weights, axes);
    let giver = Side { excess: source.excess.plus(&item.load, -1), weights: &source.weights };
    let (mut best, mut best_after, mut work, mut seen) = (None, before * 0.9999, 0, 0);
    for turn in start..start + state.slots.len() {
        let at = if turn < state.slots.len() { turn } else { turn - state.slots.len() };
        let slot = &state.slots[at];
        seen += 1;
        if at == from || slot.accepts >> (item.class % usize::BITS) & 1 == 0 {
            continue;
        }
        let theirs = if slot.overflows() { slot.overflow(&Load::ZERO, &slot.weights, axes) } else { 0.0 };
        let taker = Side { excess: slot.excess.plus(&item.load, 1), weights: &slot.weights };
        let (mut sizes, mut entries) = (&slot.sizes[..], &slot.entries[..]);
        while let Some(blocks) = sizes.split_off(..axes) {
            let (after, better) = match_target! {
                "x86_64+avx2" => simd::avx2::overflow_after(blocks, &giver, &taker, -theirs, best_after),
                _ => simd::portable::overflow_after(blocks, &giver, &taker, -theirs, best_after),
            };
            for lane in simd::set_lanes(better) {
                let Some(&(returned, _)) = entries.get(lane) else { break };
                work += 1;
                if after.0[lane] < best_after && returned != id && state.permits(from, id, at, returned) {
                    (best, best_after) = (Some(Trade { slot: at, returned }), after.0[lane]);
                }
            }
            entries = entries.get(LANES..).unwrap_or_default();
            work += 1;
        }
        if best_after <= 0.0 || best.is_some() && work > TRADE_WORK {
            break;
        }
    }
    (best, TRADE_SCAN_WORK + work + seen / 2)
}
