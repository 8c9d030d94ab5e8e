//! A packing as the flow LP sees it: items as demands, and bin types and groups of existing bins as supplies.

use super::program::{Demand, Supply};
use crate::problem::{BinType, Item, LimitCount, Packing};
use crate::stop::Stop;
use crate::tuning::{MOST_EXISTING_GROUPS, MOST_SHARED_LIMITS};

pub struct FlowRelaxation<'a> {
    pub packing: &'a Packing<'a>,
    pub least_used: &'a [i64],
    pub stop: Stop<'a>,
    pub items: Vec<Demand>,
    /// The limits that count as resources.
    shared: Vec<usize>,
    /// The types for sale, then the groups of existing bins.
    pub supplies: Vec<Supply>,
    /// For each group of existing bins, the most of each item that they hold.
    group_caps: Vec<Vec<f64>>,
    pub groups: Vec<Vec<usize>>,
}

impl<'a> FlowRelaxation<'a> {
    /// `least_used` is how much of each quota a packing must take.
    pub fn new(packing: &'a Packing<'a>, least_used: &'a [i64], stop: Stop<'a>) -> Self {
        let (catalog, axes) = (packing.catalog, packing.catalog.axes);
        let mut needs = vec![(0.0, 0); packing.limits.len()];
        for item in &packing.items {
            for membership in item.self_limits() {
                let (need, items) = &mut needs[membership.limit as usize];
                (*need, *items) = (
                    *need + f64::from(item.count) / f64::from(packing.limits[membership.limit as usize].cap.max(1)),
                    *items + 1,
                );
            }
        }
        let mut shared: Vec<usize> = (0..needs.len()).filter(|&limit| needs[limit].1 > 1).collect();
        shared.sort_by(|&a, &b| needs[b].0.total_cmp(&needs[a].0));
        shared.truncate(MOST_SHARED_LIMITS);
        let demand = |item: &Item| {
            let members =
                shared.iter().map(|&limit| {
                    f64::from(item.memberships.iter().any(|membership| {
                        membership.limit as usize == limit && membership.owns && membership.members > 0
                    }))
                });
            Demand {
                sizes: item.load.0[..axes].iter().map(|&size| size.into()).chain(members).collect(),
                count: item.count.into(),
            }
        };
        let (items, width) = (packing.items.iter().map(demand).collect(), axes + shared.len());
        let mut relaxation = Self {
            packing,
            least_used,
            stop,
            items,
            shared,
            supplies: Vec::new(),
            group_caps: Vec::new(),
            groups: Vec::new(),
        };
        for (at, bin_type) in catalog.types[..catalog.for_sale].iter().enumerate() {
            let charges = bin_type.charges.iter().map(|&(quota, taken)| (quota as usize, taken as f64)).collect();
            relaxation.supplies.push(Supply { price: Some(bin_type.price), room: relaxation.room_of(at), charges });
        }

        // Bins with room of a like shape lose little by merging it.
        let mut existing: Vec<usize> = catalog.existing().collect();
        let shape = |bin_type: usize| {
            f64::from(catalog.types[bin_type].room.0[1]) / f64::from(catalog.types[bin_type].room.0[0].max(1))
        };
        let accepted = |bin_type: usize| catalog.types[bin_type].accepted.as_slice();
        existing.sort_by(|&a, &b| accepted(a).cmp(accepted(b)).then(shape(a).total_cmp(&shape(b))));
        for group in existing.chunks(existing.len().div_ceil(MOST_EXISTING_GROUPS).max(1)) {
            let (mut total, mut caps) = (vec![0.0; width], vec![0.0; packing.items.len()]);
            for &bin_type in group.iter().take_while(|_| !stop.is_due()) {
                total.iter_mut().zip(relaxation.room_of(bin_type)).for_each(|(total, room)| *total += room);
                caps.iter_mut().zip(relaxation.caps_on(bin_type)).for_each(|(total, cap)| *total += cap);
            }
            caps.iter_mut().zip(&relaxation.items).for_each(|(cap, item)| *cap = item.count.min(*cap));
            relaxation.supplies.push(Supply { price: None, room: total, charges: Vec::new() });
            relaxation.group_caps.push(caps);
            relaxation.groups.push(group.to_vec());
        }
        relaxation
    }

    pub fn caps(&self, supply: usize) -> Vec<f64> {
        supply
            .checked_sub(self.packing.catalog.for_sale)
            .map_or_else(|| self.caps_on(supply), |group| self.group_caps[group].clone())
    }

    pub fn caps_on(&self, bin_type: usize) -> Vec<f64> {
        let (of_type, counts) = (&self.packing.catalog.types[bin_type], self.packing.initial_counts(bin_type));
        (0..self.items.len()).map(|item| self.cap(item, of_type, &counts)).collect()
    }

    /// The most of an item that one bin holds, whose limits start at `counts`.
    #[inline]
    pub fn cap(&self, at: usize, bin_type: &BinType, counts: &[LimitCount]) -> f64 {
        let (packing, item) = (self.packing, &self.packing.items[at]);
        if !bin_type.accepts(item.class) {
            return 0.0;
        }
        let fitting = item.load.times_in(&bin_type.room, packing.catalog.axes);
        item.count.min(fitting).min(packing.allowance(at, counts)).into()
    }

    pub fn room_of(&self, bin_type: usize) -> Vec<f64> {
        let (packing, bin_type) = (self.packing, &self.packing.catalog.types[bin_type]);
        let places = self
            .shared
            .iter()
            .map(|&at| packing.limits[at])
            .map(|limit| limit.cap.saturating_sub(bin_type.initial_members(limit.counter)));
        bin_type.room.0[..packing.catalog.axes]
            .iter()
            .map(|&room| f64::from(room.max(0)))
            .chain(places.map(f64::from))
            .collect()
    }
}
