//! First-fit decreasing with several bin types: pack into each type in turn, shrink each bin to the cheapest type that
//! holds it, and keep the cheapest result.

use super::packing::{Bin, BinType, Item, Packing};

struct OpenBin {
    bin: Bin,
    load: Vec<i64>,
}

pub fn decreasing(packing: &Packing) -> Vec<Bin> {
    let packings = (0..packing.bin_types.len()).map(|preferred| pack_into(packing, preferred));
    packings.min_by_key(|bins| packing.cost(bins)).unwrap_or_default()
}

fn pack_into(packing: &Packing, preferred: usize) -> Vec<Bin> {
    let Packing { items, bin_types } = packing;
    let mut order: Vec<_> = items.iter().enumerate().collect();
    order.sort_by(|(_, a), (_, b)| share(b, &bin_types[preferred]).total_cmp(&share(a, &bin_types[preferred])));
    let mut open: Vec<OpenBin> = Vec::new();
    for (index, item) in order {
        let opens = [preferred].into_iter().chain(0..bin_types.len()).find(|kind| bin_types[*kind].takes[index]);
        let opens = opens.expect("every item has a type");
        // A bin that refused one pod of an item refuses the next.
        let mut first = 0;
        for _ in &item.pods {
            let has_room = |candidate: &OpenBin| {
                let kind = &bin_types[candidate.bin.bin_type];
                let mut axes = candidate.load.iter().zip(&item.size).zip(&kind.room);
                kind.takes[index] && axes.all(|((load, size), room)| load + size <= *room)
            };
            first += open[first..].iter().take_while(|candidate| !has_room(candidate)).count();
            if first == open.len() {
                let bin = Bin { bin_type: opens, counts: vec![0; items.len()] };
                open.push(OpenBin { bin, load: vec![0; item.size.len()] });
            }
            open[first].bin.counts[index] += 1;
            open[first].load.iter_mut().zip(&item.size).for_each(|(load, size)| *load += size);
        }
    }
    open.into_iter().map(|open| shrink(open, bin_types)).collect()
}

/// The sum of the shares of a bin that an item takes.
fn share(item: &Item, bin_type: &BinType) -> f64 {
    item.size.iter().zip(&bin_type.room).map(|(size, room)| *size as f64 / (*room).max(1) as f64).sum()
}

fn shrink(OpenBin { bin, load }: OpenBin, bin_types: &[BinType]) -> Bin {
    let takes_all = |kind: &BinType| kind.takes.iter().zip(&bin.counts).all(|(takes, count)| *takes || *count == 0);
    let cheapest = bin_types.iter().position(|kind| kind.holds(&load) && takes_all(kind));
    Bin { bin_type: cheapest.unwrap_or(bin.bin_type), ..bin }
}
