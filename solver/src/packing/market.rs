//! The kinds of node worth considering: offerings that no other beats, and existing nodes with room.

use podpack_encoder::{HostCounts, Mask, Problem, SharedMask, Table, Target};
use smallvec::SmallVec;

use super::{Load, MOST_AXES};
use crate::exact::{Peers, Quotas};

pub(crate) struct Kind {
    pub target: Target,
    /// Dollars an hour; nothing for an existing node.
    pub price: f64,
    pub room: Load,
    /// The item masks that allow it.
    pub accepts: Mask,
    pub weight: i32,
    pub charges: SmallVec<[(u32, i64); 2]>,
    pub residents: HostCounts,
}

pub(crate) struct Market {
    pub axes: usize,
    /// The offerings, cheapest first, then the existing nodes.
    pub kinds: Vec<Kind>,
    pub offered: usize,
    pub masks: usize,
    pub quotas: Vec<i64>,
}

/// Maps the encoding's resources to a [`Load`]: each in units of the requests' common divisor, and only those that
/// can run short. Where that is still too fine, requests round up and room rounds down.
pub(crate) struct Scale {
    /// The dimension, its unit, and the most of it that could ever be used.
    axes: Vec<(usize, i64, i64)>,
    /// Requests round down instead, so that whatever truly fits still does.
    relaxed: bool,
}

pub(crate) fn gcd(a: i64, b: i64) -> i64 {
    if a == 0 { b } else { gcd(b % a, a) }
}

impl Scale {
    /// `demands` is each item's requests and count.
    pub fn new<'a>(problem: &Problem, demands: impl Iterator<Item = (&'a [i64], u32)>, relaxed: bool) -> Self {
        let width = problem.dimensions.count();
        let (mut totals, mut divisors) = (vec![0i64; width], vec![0i64; width]);
        for (requests, count) in demands {
            for ((total, divisor), &amount) in totals.iter_mut().zip(&mut divisors).zip(requests) {
                *total = total.saturating_add(amount.saturating_mul(count.into()));
                *divisor = gcd(*divisor, amount);
            }
        }
        let axis = |dimension: usize| {
            let rooms = (0..problem.targets()).map(|target| problem.room.row(target)[dimension]);
            let (least, most) = rooms.fold((i64::MAX, 0), |(least, most), room| (least.min(room), most.max(room)));
            let (useful, divisor) = (most.min(totals[dimension]), divisors[dimension].max(1));
            let unit = divisor * (useful / divisor / Load::MOST + 1);
            let total = if unit == divisor { totals[dimension] } else { i64::MAX };
            (totals[dimension] > least.max(0) || dimension == 0).then_some((dimension, unit, total))
        };
        Self { axes: (0..width).filter_map(axis).take(MOST_AXES).collect(), relaxed }
    }

    pub fn requests(&self, amounts: &[i64]) -> Load {
        let mut load = Load::ZERO;
        for (slot, &(dimension, unit, _)) in load.0.iter_mut().zip(&self.axes) {
            let rounding = if self.relaxed { 0 } else { unit - 1 };
            *slot = (amounts[dimension].saturating_add(rounding) / unit).min(Load::MOST + 1) as i32;
        }
        load
    }

    fn room(&self, amounts: &[i64]) -> Load {
        let mut load = Load::ZERO;
        for (slot, &(dimension, unit, total)) in load.0.iter_mut().zip(&self.axes) {
            *slot = (amounts[dimension].min(total) / unit).min(Load::MOST) as i32;
        }
        load
    }

    #[inline]
    fn covers(&self, larger: &[i64], smaller: &[i64]) -> bool {
        self.axes.iter().all(|&(dimension, _, total)| larger[dimension] >= smaller[dimension].min(total))
    }
}

impl Market {
    /// With `scarce`, an offering beats another only if it also takes no more of any limit.
    pub fn survey(problem: &Problem, masks: &[SharedMask], scale: &Scale, scarce: bool, also: &[Target]) -> Self {
        let words = masks.len().div_ceil(64).max(1);
        let mut accepts = vec![0u64; problem.targets() * words];
        for (bit, mask) in masks.iter().enumerate() {
            mask.ones().for_each(|target| accepts[target * words + bit / 64] |= 1 << (bit % 64));
        }
        let mut flexible_room = None;
        if !scale.relaxed && problem.offerings.min_values.iter().any(|demands| !demands.is_empty()) {
            flexible_room = Some(leave_room_for_min_values(problem, masks, &mut accepts, words));
        }
        let room = flexible_room.as_ref().unwrap_or(&problem.room);
        let accepted = |target: Target| &accepts[target * words..][..words];
        let is_wanted = |target: &Target| accepted(*target).iter().any(|word| *word != 0);
        let quotas = Quotas::after(problem, &[]);
        // Using up a heavy pool's limit is what frees pods to go to lighter ones, so there taking less is no gain.
        let has_lighter =
            |offering: Target| problem.snapshot.pools.iter().any(|pool| pool.weight < problem.weight_of(offering));
        let takes_no_more = |a: Target, b: Target| {
            problem
                .offerings
                .charges(a)
                .all(|(quota, taken)| problem.offerings.charges(b).any(|(q, t)| q == quota && t >= taken))
        };

        // Offerings that the same masks accept are rivals; a group also has as rivals those that more masks accept.
        let mut groups: Vec<(&[u64], i32, Vec<Target>)> = Vec::new();
        let mut group_of = ahash::AHashMap::new();
        let mut kept = Vec::new();
        let is_within = |a: &[u64], b: &[u64]| a.iter().zip(b).all(|(a, b)| a & !b == 0);
        for offering in (0..problem.offerings.list.len()).filter(is_wanted).filter(|&at| quotas.afford(problem, at)) {
            let (own, weight) = (accepted(offering), problem.weight_of(offering));
            let group = *group_of.entry((own, weight)).or_insert_with(|| {
                let wider = |&other: &Target| problem.weight_of(other) == weight && is_within(own, accepted(other));
                groups.push((own, weight, kept.iter().copied().filter(wider).collect()));
                groups.len() - 1
            });
            let beats = |&rival: &Target| {
                scale.covers(room.row(rival), room.row(offering))
                    && (!scarce
                        || takes_no_more(rival, offering) && (!has_lighter(offering) || takes_no_more(offering, rival)))
            };
            if !groups[group].2.iter().rev().any(beats) {
                kept.push(offering);
                let narrower = groups.iter_mut().filter(|group| group.1 == weight && is_within(group.0, own));
                narrower.for_each(|group| group.2.push(offering));
            }
        }
        kept.extend(also);
        kept.sort_unstable();
        kept.dedup();
        let offered = kept.len();
        kept.extend((problem.offerings.list.len()..problem.targets()).filter(is_wanted));

        let kind = |target: Target| {
            let mut accepts = Mask::none(words * 64);
            accepts.words_mut().copy_from_slice(accepted(target));
            let room = scale.room(room.row(target));
            let mut kind = Kind {
                target,
                price: 0.0,
                room,
                accepts,
                weight: i32::MAX,
                charges: SmallVec::new(),
                residents: HostCounts::default(),
            };
            match problem.node_of(target) {
                Some(node) => kind.residents = problem.topology.host_counts[node].clone(),
                None => {
                    kind.price = problem.offerings.list[target].price.dollars();
                    kind.weight = problem.weight_of(target);
                    kind.charges =
                        problem.offerings.charges(target).map(|(quota, taken)| (quota as u32, taken)).collect();
                }
            }
            kind
        };
        Self {
            axes: scale.axes.len(),
            kinds: kept.into_iter().map(kind).collect(),
            offered,
            masks: masks.len(),
            quotas: quotas.0,
        }
    }

    pub fn kind_of(&self, target: Target) -> Option<usize> {
        self.kinds.binary_search_by_key(&target, |kind| kind.target).ok()
    }
}

impl Kind {
    #[inline]
    pub fn is_affordable(&self, quotas: &[i64]) -> bool {
        self.charges.iter().all(|&(quota, taken)| taken <= quotas[quota as usize])
    }

    #[inline]
    pub fn charge(&self, quotas: &mut [i64], nodes: i64) {
        self.charges.iter().for_each(|&(quota, taken)| quotas[quota as usize] -= taken * nodes);
    }
}

/// Shrinks each offering of a pool with `minValues` until enough other types hold whatever it holds.
fn leave_room_for_min_values(problem: &Problem, masks: &[SharedMask], accepts: &mut [u64], words: usize) -> Table {
    const EIGHTHS: [i64; 6] = [8, 7, 6, 4, 2, 1];
    let mut room = problem.room.clone();
    let mut peers = Peers::new(problem);
    for offering in (0..problem.offerings.list.len()).filter(|&offering| Peers::has_min_values(problem, offering)) {
        let family = peers.of_empty_node(offering);
        let shrunk = EIGHTHS.iter().find_map(|eighths| {
            let smaller: Vec<i64> =
                room.row(offering).iter().map(|free| (i128::from(*free) * i128::from(*eighths) / 8) as i64).collect();
            let mut holding = family.clone();
            problem.fit.narrow(&mut holding, &smaller);
            Peers::meet_min_values(problem, holding.ones(), offering).then_some((smaller, holding))
        });
        for (bit, mask) in masks.iter().enumerate().filter(|(_, mask)| mask.has(offering)) {
            if !shrunk
                .as_ref()
                .is_some_and(|(_, holding)| Peers::meet_min_values(problem, holding.shared_ones(mask), offering))
            {
                accepts[offering * words + bit / 64] &= !(1 << (bit % 64));
            }
        }
        if let Some((smaller, _)) = shrunk {
            room.row_mut(offering).copy_from_slice(&smaller);
        }
    }
    room
}
