//! The two innermost loops, eight items at a time.
//!
//! The compiler leaves both scalar, at a fifth of the speed, so each has an AVX2 form that is chosen at run time. The
//! forms do the same arithmetic in the same order, so a plan does not depend on the machine.

use crate::problem::{Block, LANES, Load, MOST_AXES};

pub type Scores = [f32; LANES];

/// One bin in a trade: its excess if it got nothing back, and what a unit of overflow counts for.
pub struct Side<'a> {
    pub excess: Load,
    pub weights: &'a [f32; MOST_AXES],
}

/// Eight items that a bin may take.
#[derive(Clone, Copy, Default)]
pub struct Offer {
    /// Scales an item's gain. Zero for a lane that is empty or used up.
    pub priority: Scores,
    pub values: Scores,
}

/// The bin that is being filled.
pub struct Space {
    pub free: Load,
    /// What a squared unit of each resource counts for.
    pub weights: [f32; MOST_AXES],
    /// An item's *density* is its value over the greatest of its sizes times these.
    pub rates: [f32; MOST_AXES],
    /// Its gain is scaled by its density, squared this many times. With none, density does not count.
    pub squarings: u32,
}

/// These keep a density's 16th power, and the gain of an item without a size, above zero and finite.
const DENSITIES: (f32, f32) = (1.0 / 64.0, 8.0);
const LEAST_GAIN: f32 = 1e-9;

pub mod portable {
    use super::*;

    /// The weighted overflow of both bins if each of eight items went from `taker` to `giver`, plus `offset`.
    /// Also returns a bit for each that is under `limit`.
    #[inline]
    pub fn overflow_after(blocks: &[Block], giver: &Side, taker: &Side, offset: f32, limit: f32) -> (Scores, u32) {
        let mut after = [offset; LANES];
        for (axis, block) in blocks.iter().enumerate().take(MOST_AXES) {
            for (after, size) in after.iter_mut().zip(block) {
                *after += giver.weights[axis] * (giver.excess.0[axis] + size).max(0) as f32
                    + taker.weights[axis] * (taker.excess.0[axis] - size).max(0) as f32;
            }
        }
        (after, after.iter().rev().fold(0, |bits, after| bits << 1 | u32::from(*after < limit)))
    }

    /// How much each of eight items shortens the squared, weighted vector of free room, scaled by its priority and
    /// density; zero if it does not fit. Also returns a bit for each above zero, and one for each above `best`.
    #[inline]
    pub fn fit_gains(blocks: &[Block], space: &Space, offer: &Offer, best: f32) -> (Scores, u32, u32) {
        let gains: Scores = std::array::from_fn(|lane| {
            let (mut gain, mut room, mut fits) = (LEAST_GAIN, LEAST_GAIN, offer.priority[lane] > 0.0);
            for (axis, block) in blocks.iter().enumerate().take(MOST_AXES) {
                let (size, free) = (block[lane], space.free.0[axis]);
                fits &= size <= free;
                gain += space.weights[axis] * size as f32 * (2 * free - size) as f32;
                room = room.max(size as f32 * space.rates[axis]);
            }
            let density = (offer.values[lane] / room).clamp(DENSITIES.0, DENSITIES.1);
            let power = (0..space.squarings).fold(if space.squarings > 0 { density } else { 1.0 }, |it, _| it * it);
            if fits { (gain * offer.priority[lane] * power).max(f32::MIN_POSITIVE) } else { 0.0 }
        });
        let above = |level: f32| gains.iter().rev().fold(0, |bits, gain| bits << 1 | u32::from(*gain > level));
        (gains, above(0.0), above(best))
    }
}

#[cfg(target_arch = "x86_64")]
pub mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::*;

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn overflow_after(blocks: &[Block], giver: &Side, taker: &Side, offset: f32, limit: f32) -> (Scores, u32) {
        let mut after = _mm256_set1_ps(offset);
        for (axis, block) in blocks.iter().enumerate().take(MOST_AXES) {
            let sizes = cast(*block);
            let weighed = |side: &Side, excess| {
                let over = _mm256_cvtepi32_ps(_mm256_max_epi32(excess, _mm256_setzero_si256()));
                _mm256_mul_ps(_mm256_set1_ps(side.weights[axis]), over)
            };
            let given = weighed(giver, _mm256_add_epi32(_mm256_set1_epi32(giver.excess.0[axis]), sizes));
            let taken = weighed(taker, _mm256_sub_epi32(_mm256_set1_epi32(taker.excess.0[axis]), sizes));
            after = _mm256_add_ps(after, _mm256_add_ps(given, taken));
        }
        let under = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(after, _mm256_set1_ps(limit)));
        (cast(after), under as u32)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn fit_gains(blocks: &[Block], space: &Space, offer: &Offer, best: f32) -> (Scores, u32, u32) {
        let (mut gains, mut room) = (_mm256_set1_ps(LEAST_GAIN), _mm256_set1_ps(LEAST_GAIN));
        let mut unfit = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_LE_OQ>(cast(offer.priority), _mm256_setzero_ps()));
        for (axis, block) in blocks.iter().enumerate().take(MOST_AXES) {
            let (sizes, free) = (cast(*block), space.free.0[axis]);
            unfit = _mm256_or_si256(unfit, _mm256_cmpgt_epi32(sizes, _mm256_set1_epi32(free)));
            let weighed = _mm256_mul_ps(_mm256_set1_ps(space.weights[axis]), _mm256_cvtepi32_ps(sizes));
            let rest = _mm256_cvtepi32_ps(_mm256_sub_epi32(_mm256_set1_epi32(2 * free), sizes));
            gains = _mm256_add_ps(gains, _mm256_mul_ps(weighed, rest));
            room = _mm256_max_ps(room, _mm256_mul_ps(_mm256_cvtepi32_ps(sizes), _mm256_set1_ps(space.rates[axis])));
        }
        let density = _mm256_max_ps(_mm256_div_ps(cast(offer.values), room), _mm256_set1_ps(DENSITIES.0));
        let density = _mm256_min_ps(density, _mm256_set1_ps(DENSITIES.1));
        let mut power = if space.squarings > 0 { density } else { _mm256_set1_ps(1.0) };
        for _ in 0..space.squarings {
            power = _mm256_mul_ps(power, power);
        }
        let gains = _mm256_mul_ps(_mm256_mul_ps(gains, cast(offer.priority)), power);
        let gains = _mm256_max_ps(gains, _mm256_set1_ps(f32::MIN_POSITIVE));
        let gains = _mm256_andnot_ps(_mm256_castsi256_ps(unfit), gains);
        let above = |level: f32| _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(gains, _mm256_set1_ps(level))) as u32;
        (cast(gains), above(0.0), above(best))
    }
}

/// The lanes whose bits are set.
#[inline(always)]
pub fn set_lanes(bits: u32) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)))
        .take_while(|bits| *bits != 0)
        .map(|bits| bits.trailing_zeros() as usize)
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_bits() {
        if !is_x86_feature_detected!("avx2") {
            return;
        }
        let mut random = fastrand::Rng::with_seed(1);
        for axes in (1..=MOST_AXES).cycle().take(500) {
            let blocks: Vec<Block> = (0..axes).map(|_| std::array::from_fn(|_| random.i32(0..1 << 22))).collect();
            let weights: [[f32; MOST_AXES]; 2] = std::array::from_fn(|_| std::array::from_fn(|_| random.f32()));
            let [giver, taker] = [0, 1].map(|side| Side {
                excess: Load(std::array::from_fn(|_| random.i32(-(1 << 22)..1 << 22))),
                weights: &weights[side],
            });
            let free = Load(giver.excess.0.map(|excess| 4 * excess.abs()));
            let rates = weights[1].map(|weight| weight / (1 << 22) as f32);
            let space = Space { free, weights: weights[0], rates, squarings: random.u32(..5) };
            let [priority, values] = [0.3, 0.0].map(|none| std::array::from_fn(|_| (random.f32() - none).max(0.0)));
            let offer = Offer { priority, values };
            // SAFETY: AVX2 was detected above.
            let (overflow, gains) = unsafe {
                (
                    avx2::overflow_after(&blocks, &giver, &taker, -3.0, 4e6),
                    avx2::fit_gains(&blocks, &space, &offer, 1e13),
                )
            };
            assert_eq!(overflow, portable::overflow_after(&blocks, &giver, &taker, -3.0, 4e6));
            assert_eq!(gains, portable::fit_gains(&blocks, &space, &offer, 1e13));
        }
    }
}
