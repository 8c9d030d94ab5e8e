//! Adds to bins that are already bought.

use super::fill::{Filler, Merit};
use crate::problem::{Bin, MOST_AXES, Packing};

/// Fills the gaps in these bins with the items that are `left`.
pub fn top_up(packing: &Packing, bins: &mut [Bin], left: &mut Vec<u32>) {
    let merits = vec![Merit { priority: 1.0, value: 0.0 }; packing.items.len()];
    let mut filler = Filler::new(packing, std::mem::take(left), merits);
    for bin in bins {
        if filler.is_done() {
            break;
        }
        let room = &packing.catalog.type_of(bin).room.0[..packing.catalog.axes];
        let (mut prices, taken) = ([0.0; MOST_AXES], packing.load_of(&bin.contents));
        room.iter()
            .zip(&taken.0)
            .zip(&mut prices)
            .for_each(|((&room, &taken), price)| *price = f64::from(taken) / f64::from(room.max(1)).powi(2));
        filler.fill(bin, &prices[..room.len()], std::iter::empty(), 0);
        let added = filler.contents.clone();
        filler.consume(&added);
        for (item, count) in added {
            match bin.contents.iter_mut().find(|held| held.0 == item) {
                Some(held) => held.1 += count,
                None => bin.contents.push((item, count)),
            }
        }
    }
    *left = filler.left;
}
