//! Lists the loads that use up some resources of a bin.

use crate::problem::{Bin, LimitCount, Load, Packing};
use crate::stop::Stop;
use crate::tuning::{MOST_FULL_LOADS_AN_ITEM, MOST_ITEMS_IN_A_COLUMN};

/// The loads that leave nothing free on `axes`, and the work done. There are none if they are too many to list.
pub fn list(packing: &Packing, bin_type: usize, axes: &[usize], work: u64, stop: Stop) -> (Vec<Bin>, u64) {
    let mut order = Vec::from_iter(0..packing.items.len() as u32);
    order.sort_by_key(|&item| packing.items[item as usize].load.0[axes[0]]);
    let counts = packing.initial_counts(bin_type);
    let mut lister = Lister { packing, axes, counts, taken: Vec::new(), found: Vec::new(), work_left: work, stop };
    let complete = lister.extend(&order, packing.catalog.types[bin_type].room).is_some();
    let as_bin = |mut taken: Vec<u32>| {
        taken.sort_unstable();
        let contents = taken.chunk_by(u32::eq).map(|copies| (copies[0], copies.len() as u32)).collect();
        Bin { bin_type: bin_type as u32, contents }
    };
    let loads = if complete { lister.found.into_iter().map(as_bin).collect() } else { Vec::new() };
    (loads, work - lister.work_left)
}

struct Lister<'a> {
    packing: &'a Packing<'a>,
    axes: &'a [usize],
    counts: Vec<LimitCount>,
    /// An item for each copy.
    taken: Vec<u32>,
    found: Vec<Vec<u32>>,
    work_left: u64,
    stop: Stop<'a>,
}

impl Lister<'_> {
    /// `candidates` rise in size on the first of the axes. `None` if the listing is given up.
    fn extend(&mut self, candidates: &[u32], free: Load) -> Option<()> {
        let (packing, first) = (self.packing, self.axes[0]);
        if self.axes.iter().all(|&axis| free.0[axis] == 0) {
            self.found.push(self.taken.clone());
        }
        let is_too_many = self.found.len() > MOST_FULL_LOADS_AN_ITEM * packing.items.len()
            || self.taken.len() > MOST_ITEMS_IN_A_COLUMN as usize;
        if is_too_many || self.taken.len() == 1 && self.stop.is_due() {
            return None;
        }
        for (at, &index) in candidates.iter().enumerate() {
            self.work_left = self.work_left.checked_sub(1)?;
            let item = &packing.items[index as usize];
            if item.load.0[first] > free.0[first] {
                break;
            }
            let copies = self.taken.iter().rev().take_while(|&&taken| taken == index).count() as u32;
            if copies < item.count && item.load.fits(&free) && packing.allowance(index as usize, &self.counts) > 0 {
                self.taken.push(index);
                item.count_in(&mut self.counts, 1);
                self.extend(&candidates[at..], free.plus(&item.load, -1))?;
                item.count_in(&mut self.counts, -1);
                self.taken.pop();
            }
        }
        Some(())
    }
}
