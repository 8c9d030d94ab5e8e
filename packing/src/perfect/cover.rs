//! Exact cover: loads that hold every copy once, by dives along the fractional cover of greatest entropy.
//!
//! All covers cost the same, so an LP's vertex says little about which loads to buy. The cover that is spread most evenly
//! weighs each load roughly by the share of solutions that use it.

use fastrand::Rng;

use crate::problem::{Bin, Packing};
use crate::stop::Stop;
use crate::tuning::{FIRST_SCALING_SWEEPS, MOST_COVER_DIVES, SCALING_STEP, SCALING_SWEEPS};

/// The bins of a cover, or none, and the work done.
pub fn find(packing: &Packing, loads: &[Bin], most_work: u64, rng: &mut Rng, stop: Stop) -> (Vec<Bin>, u64) {
    let mut work = 0;
    let mut root = Cover { loads: loads.iter().map(|load| (load, 1.0)).collect(), left: packing.left_out(&[]) };
    if root.scale(FIRST_SCALING_SWEEPS, &mut work).is_none() {
        return (Vec::new(), work);
    }
    for _ in 0..MOST_COVER_DIVES {
        if work >= most_work || stop.is_due() {
            break;
        }
        if let Some(bins) = root.clone().dive(rng, &mut work, stop) {
            return (bins, work);
        }
    }
    (Vec::new(), work)
}

#[derive(Clone)]
struct Cover<'a> {
    /// Those that can still be bought, and how many of each the fractional cover takes.
    loads: Vec<(&'a Bin, f64)>,
    left: Vec<u32>,
}

impl Cover<'_> {
    /// Buys one of the heaviest loads again and again. A mistake shows only much later, so it does not backtrack.
    fn dive(mut self, rng: &mut Rng, work: &mut u64, stop: Stop) -> Option<Vec<Bin>> {
        let mut bought = Vec::new();
        while self.left.iter().any(|&left| left > 0) {
            self.scale(SCALING_SWEEPS, work).filter(|()| !stop.is_due())?;
            let drawn = self.loads.iter().map(|&(load, weight)| (load, weight * (1.0 + rng.f64())));
            let (load, weight) = drawn.max_by(|a, b| a.1.total_cmp(&b.1))?;
            let allowed = load.contents.iter().map(|&(item, copies)| self.left[item as usize] / copies).min()?;
            // Many copies of a load are bought in halves, so that a dive's length follows the items and not their copies.
            let times = allowed.min((weight / 4.0) as u32).max(1);
            load.contents.iter().for_each(|&(item, copies)| self.left[item as usize] -= copies * times);
            bought.extend(std::iter::repeat_n(load.clone(), times as usize));
            let left = &self.left;
            self.loads.retain(|(load, _)| load.contents.iter().all(|&(item, copies)| copies <= left[item as usize]));
        }
        Some(bought)
    }

    /// Iterative proportional fitting of the weights to the copies left. `None` if some item is in no load.
    fn scale(&mut self, sweeps: u32, work: &mut u64) -> Option<()> {
        let size = |load: &Bin| load.contents.iter().map(|entry| entry.1).sum::<u32>();
        let largest = self.loads.iter().map(|(load, _)| size(load)).max()?;
        let step = SCALING_STEP / f64::from(largest);
        *work += u64::from(sweeps) * u64::from(largest) * (self.loads.len() + self.left.len()) as u64;
        let mut factors = vec![0.0; self.left.len()];
        for _ in 0..sweeps {
            factors.fill(0.0);
            for &(load, weight) in &self.loads {
                load.contents.iter().for_each(|&(item, copies)| factors[item as usize] += weight * f64::from(copies));
            }
            for (covered, &left) in factors.iter_mut().zip(&self.left).filter(|(_, left)| **left > 0) {
                *covered = (*covered > 0.0).then(|| (f64::from(left) / *covered).powf(step))?;
            }
            for (load, weight) in &mut self.loads {
                let factor = |&(item, copies): &(u32, u32)| match factors[item as usize] {
                    factor if copies == 1 => factor,
                    factor => factor.powi(copies as i32),
                };
                *weight = (*weight * load.contents.iter().map(factor).product::<f64>()).clamp(1e-20, 1e20);
            }
        }
        Some(())
    }
}
