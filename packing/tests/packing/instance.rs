//! Problems to test on.

use std::ops::RangeInclusive;

use fastrand::Rng;
use podpack_packing::{BinType, Catalog, Item, Limit, Load, Membership, Packing};

pub struct Instance {
    catalog: Catalog,
    items: Vec<Item>,
    limits: Vec<Limit>,
}

fn load(amounts: [i32; 2]) -> Load {
    Load(std::array::from_fn(|axis| amounts.get(axis).copied().unwrap_or(0)))
}

/// A type at each of these prices, with as much `room` of one resource as of the other.
fn one_class(prices: &[i32], room: impl Fn(i32) -> i32) -> Catalog {
    let bin_type = |&price: &i32| BinType {
        price: price.into(),
        room: load([room(price); 2]),
        accepted: [0].into_iter().collect(),
        ..BinType::default()
    };
    let types = prices.iter().map(bin_type).collect();
    Catalog { axes: 2, types, for_sale: prices.len(), classes: 1, quotas: Vec::new() }
}

/// `limit` caps its own copies in a bin.
fn item(size: [i32; 2], count: u32, limit: Option<u32>) -> Item {
    let memberships = limit.map(|limit| Membership { limit, members: 1, owns: true }).into_iter().collect();
    Item { load: load(size), count, class: 0, memberships }
}

fn limits(count: u32, cap: u32) -> Vec<Limit> {
    (0..count).map(|counter| Limit { cap, counter, most_initial: 0 }).collect()
}

impl Instance {
    pub fn packing(&self) -> Packing<'_> {
        Packing { catalog: &self.catalog, items: self.items.clone(), limits: self.limits.clone() }
    }

    /// Up to eight copies, with two classes, and now and then a limit, a quota and existing bins. Prices are whole.
    pub fn random(seed: u64) -> Self {
        Self::with_types(seed, 1..=3)
    }

    /// The same, with so many types for sale.
    pub fn with_types(seed: u64, for_sale: RangeInclusive<usize>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let quotas = Vec::from_iter(rng.bool().then(|| rng.i64(2..7)));
        let (for_sale, existing) = (rng.usize(for_sale), rng.usize(..4).saturating_sub(1));
        let bin_type = |id: usize| {
            let room = [rng.i32(8..20), rng.i32(8..20)];
            let mut bin_type = BinType { id, room: load(room), ..BinType::default() };
            bin_type.accepted.extend((0..2).filter(|_| id == 0 || rng.u8(..4) > 0));
            bin_type.accepted.grow(2);
            if id < for_sale {
                bin_type.price = f64::from(room[0] + rng.i32(0..12));
                bin_type.charges.extend(quotas.first().filter(|_| id > 0).map(|_| (0, rng.i64(1..4))));
            } else {
                bin_type.initial.extend(rng.bool().then_some((0, 1)));
            }
            bin_type
        };
        let mut types: Vec<BinType> = (0..for_sale + existing).map(bin_type).collect();
        types[..for_sale].sort_by(|a, b| a.price.total_cmp(&b.price));
        let limits = vec![Limit { cap: rng.u32(1..=2), counter: 0, most_initial: u32::from(existing > 0) }];
        let item = |_| {
            let (size, count, class) = (load([rng.i32(1..9), rng.i32(0..9)]), rng.u32(1..=2), rng.u32(..2));
            let role = [(1, true), (1, true), (1, false), (0, true)].get(rng.usize(..8));
            let memberships = role.map(|&(members, owns)| Membership { limit: 0, members, owns }).into_iter().collect();
            Item { load: size, count, class, memberships }
        };
        let items = (0..2 + seed % 3).map(item).collect();
        Self { catalog: Catalog { axes: 2, types, for_sale, classes: 2, quotas }, items, limits }
    }

    /// Gives every item the first one's size and class, so that only limits tell them apart.
    pub fn of_one_size(mut self) -> Self {
        let Item { load, class, .. } = self.items[0];
        self.items.iter_mut().for_each(|item| (item.load, item.class) = (load, class));
        self
    }

    /// Two items in bins of the largest room, which they exceed together by `excess`.
    pub fn of_halves(excess: i32) -> Self {
        let room = Load::MOST as i32;
        let items = vec![item([room / 2; 2], 1, None), item([room / 2 + excess, 1], 1, None)];
        Self { catalog: one_class(&[1], |_| room), items, limits: Vec::new() }
    }

    /// Services of two copies that may not share a bin. Two items fit a bin, at a dollar, and leave a fifth of it free.
    pub fn with_pairs(services: u32) -> Self {
        let items = (0..services).map(|limit| item([40_000; 2], 2, Some(limit))).collect();
        Self { catalog: one_class(&[1], |_| 100_000), items, limits: limits(services, 1) }
    }

    /// Many items of which a bin holds two or three, and a few under a limit of two, which fit the gaps of those bins.
    pub fn bulky(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let kinds = [(96, 400..600, None), (64, 400..600, None), (48, 100..200, Some(0)), (64, 50..100, Some(1))];
        let items = kinds.map(|(size, counts, limit)| item([size; 2], rng.u32(counts), limit)).into();
        Self { catalog: one_class(&[64, 96, 128, 192], |price| price - 1), items, limits: limits(2, 2) }
    }

    /// Small items beside services of these sizes whose copies may not share a bin. A bin's price follows its size, of
    /// which a little is overhead.
    pub fn with_services(services: &[u32]) -> Self {
        let mut rng = Rng::with_seed(5);
        let mut small = |count, limit| item([rng.i32(100..1400), rng.i32(100..1400)], count, limit);
        let mut items = Vec::from_iter((0..).zip(services).map(|(limit, &count)| small(count, Some(limit))));
        items.extend((0..60).map(|_| small(8, None)));
        let catalog = one_class(&[2, 4, 8, 16, 32, 64], |price| 1000 * price - 500);
        Self { catalog, items, limits: limits(services.len() as u32, 1) }
    }

    /// So many `copies` of each of `bins` bins, at a dollar each, cut into three pieces that leave nothing free. The
    /// largest piece has a limit of its own.
    pub fn of_triplets(bins: u32, copies: u32, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut cut = || {
            let large = rng.i32(95..125);
            let small = rng.i32(63..=(250 - large) / 2);
            [large, small, 250 - large - small]
        };
        let pieces = |bin| {
            let (first, second) = (cut(), cut());
            [0, 1, 2].map(|piece| item([first[piece], second[piece]], copies, (piece == 0).then_some(bin)))
        };
        Self { catalog: one_class(&[1], |_| 250), items: (0..bins).flat_map(pieces).collect(), limits: limits(bins, 1) }
    }

    /// Bins of one type, at a dollar each, cut into pieces of odd sizes that leave a hundredth of each free.
    pub fn cut_from(bins: usize, pieces: usize) -> Self {
        let mut rng = Rng::with_seed(11);
        let mut cut = || {
            let shares: Vec<i32> = (0..pieces).map(|_| rng.i32(50..150)).collect();
            let total: i32 = shares.iter().sum();
            shares.into_iter().map(move |share| 99_000 * share / total)
        };
        let items = (0..bins).flat_map(|_| cut().zip(cut())).map(|sizes| item(sizes.into(), 1, None)).collect();
        Self { catalog: one_class(&[1], |_| 100_000), items, limits: Vec::new() }
    }
}
