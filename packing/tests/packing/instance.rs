//! Problems to test on.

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

impl Instance {
    pub fn packing(&self) -> Packing<'_> {
        Packing { catalog: &self.catalog, items: self.items.clone(), limits: self.limits.clone() }
    }

    /// Up to eight copies, with two classes, and now and then a limit, a quota and existing bins. Prices are whole.
    pub fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let quotas = Vec::from_iter(rng.bool().then(|| rng.i64(2..7)));
        let (for_sale, existing) = (rng.usize(1..=3), rng.usize(..4).saturating_sub(1));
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

    /// Services of two copies that may not share a bin. Two items fit a bin, at a dollar, and leave a fifth of it free.
    pub fn with_pairs(services: u32) -> Self {
        let item = |limit| {
            let memberships = [Membership { limit, members: 1, owns: true }].into_iter().collect();
            Item { load: load([40_000; 2]), count: 2, class: 0, memberships }
        };
        let limits = (0..services).map(|counter| Limit { cap: 1, counter, most_initial: 0 }).collect();
        Self { items: (0..services).map(item).collect(), limits, ..Self::cut_from(0, 0) }
    }

    /// Many items of which a bin holds two or three, and a few under a limit of two, which fit the gaps of those bins.
    pub fn bulky(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let bin_type = |size: i32| BinType {
            price: size.into(),
            room: load([size - 1; 2]),
            accepted: [0].into_iter().collect(),
            ..BinType::default()
        };
        let types = Vec::from([64, 96, 128, 192].map(bin_type));
        let mut item = |size, counts, limit: Option<u32>| {
            let memberships = limit.map(|limit| Membership { limit, members: 1, owns: true }).into_iter().collect();
            Item { load: load([size; 2]), count: rng.u32(counts), class: 0, memberships }
        };
        let items = vec![
            item(96, 400..600, None),
            item(64, 400..600, None),
            item(48, 100..200, Some(0)),
            item(64, 50..100, Some(1)),
        ];
        let limits = (0..2).map(|counter| Limit { cap: 2, counter, most_initial: 0 }).collect();
        let catalog = Catalog { axes: 2, for_sale: types.len(), types, classes: 1, quotas: Vec::new() };
        Self { catalog, items, limits }
    }

    /// Small items beside services of these sizes whose copies may not share a bin. A bin's price follows its size, of
    /// which a little is overhead.
    pub fn with_services(services: &[u32]) -> Self {
        let mut rng = Rng::with_seed(5);
        let bin_type = |size: i32| BinType {
            price: size.into(),
            room: load([1000 * size - 500; 2]),
            accepted: [0].into_iter().collect(),
            ..BinType::default()
        };
        let types = Vec::from([2, 4, 8, 16, 32, 64].map(bin_type));
        let mut item = |count, limit: Option<u32>| {
            let memberships = limit.map(|limit| Membership { limit, members: 1, owns: true }).into_iter().collect();
            Item { load: load([rng.i32(100..1400), rng.i32(100..1400)]), count, class: 0, memberships }
        };
        let mut items = Vec::from_iter((0..).zip(services).map(|(limit, &count)| item(count, Some(limit))));
        items.extend((0..60).map(|_| item(8, None)));
        let limits = (0..services.len() as u32).map(|counter| Limit { cap: 1, counter, most_initial: 0 }).collect();
        Self {
            catalog: Catalog { axes: 2, for_sale: types.len(), types, classes: 1, quotas: Vec::new() },
            items,
            limits,
        }
    }

    /// Bins of one type, at a dollar each, cut into pieces of odd sizes that leave a hundredth of each free.
    pub fn cut_from(bins: usize, pieces: usize) -> Self {
        let mut rng = Rng::with_seed(11);
        let mut cut = || {
            let shares: Vec<i32> = (0..pieces).map(|_| rng.i32(50..150)).collect();
            let total: i32 = shares.iter().sum();
            shares.into_iter().map(move |share| 99_000 * share / total)
        };
        let item =
            |sizes: (i32, i32)| Item { load: load(sizes.into()), count: 1, class: 0, memberships: Default::default() };
        let items = (0..bins).flat_map(|_| cut().zip(cut())).map(item).collect();
        let whole =
            BinType { price: 1.0, room: load([100_000; 2]), accepted: [0].into_iter().collect(), ..BinType::default() };
        let catalog = Catalog { axes: 2, types: vec![whole], for_sale: 1, classes: 1, quotas: Vec::new() };
        Self { catalog, items, limits: Vec::new() }
    }
}
