//! The two innermost loops, eight items at a time.
//!
//! The compiler leaves both scalar, at a fifth of the speed, so each has an AVX2 form that is chosen at run time. The
//! forms do the same arithmetic in the same order, so a plan does not depend on the machine.

use crate::problem::{Block, LANES, Load, MOST_AXES};

pub type Scores = [f32; LANES];

/// Its alignment makes the compiler align the whole stack frame that holds it. Otherwise a spilled vector may straddle two
/// pages, by the luck of a build, which halves the speed of the loop.
#[derive(Debug, PartialEq)]
#[repr(align(32))]
pub struct Overflows(pub Scores);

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
    /// The share of the free room that one unit of each resource takes.
    pub unit_shares: [f32; MOST_AXES],
    /// What the square of all the free room of each resource counts for.
    pub weights: [f32; MOST_AXES],
    /// What the free room is worth. An item's *density* is its value over its greatest share of that.
    pub worth: f32,
    /// Its gain is scaled by its density, squared this many times. With none, density does not count.
    pub squarings: u32,
}

/// For each lane, the greatest gain so far and the batch that has it. A branch on that would mostly be mispredicted.
/// It is aligned for the same reason as [`Overflows`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(32))]
pub struct Leaders {
    pub gains: Scores,
    pub batches: [u32; LANES],
}

/// Rounding can take the share of an item that just fits up to this.
const WHOLE_SHARE: f32 = 1.0 + 4.0 * f32::EPSILON;
/// These keep a density's 16th power, and the gain of an item without a size, above zero and finite.
const DENSITIES: (f32, f32) = (1.0 / 64.0, 8.0);
const LEAST_GAIN: f32 = 1e-9;

pub mod portable {
    use super::*;

    /// The weighted overflow of both bins if each of eight items went from `taker` to `giver`, plus `offset`.
    /// Also returns a bit for each that is under `limit`.
    #[inline]
    pub fn overflow_after(blocks: &[Block], giver: &Side, taker: &Side, offset: f32, limit: f32) -> (Overflows, u32) {
        let mut after = [offset; LANES];
        for (axis, block) in blocks.iter().enumerate().take(MOST_AXES) {
            for (after, size) in after.iter_mut().zip(block) {
                *after += giver.weights[axis] * (giver.excess.0[axis] + size).max(0) as f32
                    + taker.weights[axis] * (taker.excess.0[axis] - size).max(0) as f32;
            }
        }
        (Overflows(after), after.iter().rev().fold(0, |bits, after| bits << 1 | u32::from(*after < limit)))
    }

    /// An item's gain is how much it shortens the squared, weighted vector of free room, scaled by its priority and
    /// density. Enters those of a batch that may fit among the leaders, and returns whether there are any.
    ///
    /// `AXES` gives each caller a copy of its own, without which the compiler does not inline it.
    #[inline]
    pub fn enter_gains<const AXES: usize>(
        blocks: &[Scores],
        space: &Space,
        offer: &Offer,
        batch: u32,
        leaders: &mut Leaders,
    ) -> bool {
        let gains: Scores = std::array::from_fn(|lane| {
            let (mut gain, mut most) = (LEAST_GAIN, 0.0f32);
            for (axis, block) in blocks.iter().enumerate().take(MOST_AXES) {
                let share = block[lane] * space.unit_shares[axis];
                gain += space.weights[axis] * share * (2.0 - share);
                most = most.max(share);
            }
            let fits = offer.priority[lane] > 0.0 && most <= WHOLE_SHARE;
            let density = (offer.values[lane] / (most * space.worth + LEAST_GAIN)).clamp(DENSITIES.0, DENSITIES.1);
            let power = (0..space.squarings).fold(if space.squarings > 0 { density } else { 1.0 }, |it, _| it * it);
            if fits { (gain * offer.priority[lane] * power).max(f32::MIN_POSITIVE) } else { 0.0 }
        });
        for (lane, gain) in gains.into_iter().enumerate() {
            if gain > leaders.gains[lane] {
                (leaders.gains[lane], leaders.batches[lane]) = (gain, batch);
            }
        }
        gains.iter().any(|gain| *gain > 0.0)
    }
}

#[cfg(target_arch = "x86_64")]
pub mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::*;

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn overflow_after(blocks: &[Block], giver: &Side, taker: &Side, offset: f32, limit: f32) -> (Overflows, u32) {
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
        (Overflows(cast(after)), under as u32)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn enter_gains<const AXES: usize>(
        blocks: &[Scores],
        space: &Space,
        offer: &Offer,
        batch: u32,
        leaders: &mut Leaders,
    ) -> bool {
        let (mut gains, mut most) = (_mm256_set1_ps(LEAST_GAIN), _mm256_setzero_ps());
        for (axis, block) in blocks.iter().enumerate().take(MOST_AXES) {
            let shares = _mm256_mul_ps(cast(*block), _mm256_set1_ps(space.unit_shares[axis]));
            let weighed = _mm256_mul_ps(_mm256_set1_ps(space.weights[axis]), shares);
            gains = _mm256_add_ps(gains, _mm256_mul_ps(weighed, _mm256_sub_ps(_mm256_set1_ps(2.0), shares)));
            most = _mm256_max_ps(most, shares);
        }
        let offered = _mm256_cmp_ps::<_CMP_GT_OQ>(cast(offer.priority), _mm256_setzero_ps());
        let fits = _mm256_and_ps(offered, _mm256_cmp_ps::<_CMP_LE_OQ>(most, _mm256_set1_ps(WHOLE_SHARE)));
        let room = _mm256_add_ps(_mm256_mul_ps(most, _mm256_set1_ps(space.worth)), _mm256_set1_ps(LEAST_GAIN));
        let density = _mm256_max_ps(_mm256_div_ps(cast(offer.values), room), _mm256_set1_ps(DENSITIES.0));
        let density = _mm256_min_ps(density, _mm256_set1_ps(DENSITIES.1));
        let mut power = if space.squarings > 0 { density } else { _mm256_set1_ps(1.0) };
        for _ in 0..space.squarings {
            power = _mm256_mul_ps(power, power);
        }
        let gains = _mm256_mul_ps(_mm256_mul_ps(gains, cast(offer.priority)), power);
        let gains = _mm256_max_ps(gains, _mm256_set1_ps(f32::MIN_POSITIVE));
        let gains = _mm256_and_ps(fits, gains);
        let leads = _mm256_cmp_ps::<_CMP_GT_OQ>(gains, cast(leaders.gains));
        leaders.batches = cast(_mm256_blendv_ps(cast(leaders.batches), cast(_mm256_set1_epi32(batch as i32)), leads));
        leaders.gains = cast(_mm256_max_ps(gains, cast(leaders.gains)));
        _mm256_movemask_ps(fits) != 0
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
            let sizes = Vec::from_iter(blocks.iter().map(|block| block.map(|size| size as f32)));
            let unit_shares = giver.excess.0.map(|excess| 0.25 / excess.abs().max(1) as f32);
            let space = Space { unit_shares, weights: weights[0], worth: random.f32(), squarings: random.u32(..5) };
            let [priority, values] = [0.3, 0.0].map(|none| std::array::from_fn(|_| (random.f32() - none).max(0.0)));
            let offer = Offer { priority, values };
            let mut leaders =
                [Leaders { gains: std::array::from_fn(|_| random.f32().powi(8)), batches: [1; LANES] }; 2];
            // SAFETY: AVX2 was detected above.
            let (overflow, fits) = unsafe {
                (
                    avx2::overflow_after(&blocks, &giver, &taker, -3.0, 4e6),
                    avx2::enter_gains::<0>(&sizes, &space, &offer, 2, &mut leaders[0]),
                )
            };
            assert_eq!(overflow, portable::overflow_after(&blocks, &giver, &taker, -3.0, 4e6));
            assert_eq!(fits, portable::enter_gains::<0>(&sizes, &space, &offer, 2, &mut leaders[1]));
            assert_eq!(leaders[0], leaders[1]);
        }
    }
}
