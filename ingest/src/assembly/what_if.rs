//! What-if settings, applied to catalogs and prices so that nothing downstream sees them.

use std::sync::Arc;

use crate::error::Fallible;
use crate::options::WhatIf;
use crate::warnings::Warnings;
use podpack_model::catalog_edit::change_each;
use podpack_model::{Catalog, InputError, PoolOrigin, Price, Snapshot, WarningCode, keys};

pub fn check(what_if: &WhatIf) -> Fallible<()> {
    let faults = [
        (what_if.scale.is_none_or(|factor| (0.0..=1e9).contains(&factor)), "the scale must be 0 or more"),
        ((0.0..1.0).contains(&what_if.headroom), "the headroom must be from 0% to under 100%"),
        ((0.0..=1.0).contains(&what_if.discount), "the discount must be from 0% to 100%"),
        ((0.0..=1e6).contains(&what_if.node_fee.dollars()), "the node fee must be from 0 to a million dollars"),
    ];
    faults.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, fault)| Err(InputError::new(*fault)))
}

pub fn scaled(what_if: &WhatIf, replicas: u32) -> usize {
    // 10 × 1.1 is slightly over 11 in floating point.
    what_if.scale.map_or(replicas as usize, |factor| (f64::from(replicas) * factor - 1e-9).ceil() as usize)
}

pub fn warn_of_unmatched_sold_out(what_if: &WhatIf, catalogs: &[Arc<Catalog>], warnings: &mut Warnings) {
    for entry in &what_if.sold_out {
        if !catalogs
            .iter()
            .flat_map(|catalog| catalog.offerings())
            .any(|(kind, offering)| entry.covers(&kind.name, offering))
        {
            warnings.add(
                WarningCode::OptionHasNoEffect,
                format_args!("the sold-out entry {entry} matches no offering of the catalog"),
            );
        }
    }
}

pub fn sell_out(what_if: &WhatIf, catalog: &Arc<Catalog>) -> Arc<Catalog> {
    if what_if.sold_out.is_empty() {
        return catalog.clone();
    }
    catalog.changed(|draft| {
        let name = draft.name.clone();
        let is_sold_out = |offering: &_| what_if.sold_out.iter().any(|entry| entry.covers(&name, offering));
        draft.change_offerings(is_sold_out, |offering| offering.available = false);
    })
}

pub fn apply(what_if: &WhatIf, snapshot: &mut Snapshot) {
    let repriced =
        |price: Price| Price((price.0 as f64 * (1.0 - what_if.discount)).round() as i64 + what_if.node_fee.0);
    snapshot.nodes.iter_mut().for_each(|node| node.price = node.price.map(repriced));
    if *what_if == (WhatIf { scale: what_if.scale, ..WhatIf::default() }) {
        return;
    }
    let catalogs = snapshot.pools.iter_mut().flat_map(|pool| {
        let whole = if let PoolOrigin::Group(group) = &mut pool.origin { Some(&mut group.whole_catalog) } else { None };
        whole.into_iter().chain([&mut pool.catalog])
    });
    change_each(catalogs, |catalog| {
        sell_out(what_if, catalog).changed(|draft| {
            draft.change_offerings(
                |offering| repriced(offering.price) != offering.price,
                |o| o.price = repriced(o.price),
            );
            for resource in [keys::CPU, keys::MEMORY].into_iter().filter(|_| what_if.headroom > 0.0) {
                let allocatable = draft.allocatable.get(resource);
                let kept_free = (allocatable.max(0) as f64 * what_if.headroom - 1e-6).ceil() as i64;
                draft.change().allocatable.set(resource, allocatable - kept_free);
            }
            if let Some(most) =
                what_if.max_pods_per_node.filter(|most| i64::from(*most) < draft.allocatable.get(keys::PODS))
            {
                draft.change().allocatable.set(keys::PODS, most.into());
            }
        })
    });
}
