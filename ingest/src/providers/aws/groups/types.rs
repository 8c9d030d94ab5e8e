//! The type of a group's new nodes. Where the cloud picks among several, the pool has one that stands for them all:
//! the least of each resource, at the highest price.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::group::{Group, TypeFilter};
use crate::devices::common_devices;
use crate::karpenter::observed::Observed;
use crate::karpenter::pools::PoolRecord;
use crate::kubernetes::nodes::{Member, label};
use crate::providers::aws::capacity;
use crate::providers::aws::inventory::Inventory;
use crate::providers::aws::labels::own_name;
use crate::warnings::Warnings;
use podpack_model::{Catalog, InstanceType, Offering, PoolOrigin, Text, WarningCode, keys};

const GPUS: [&str; 2] = ["nvidia.com/gpu", "amd.com/gpu"];

/// Cuts the pool's catalog down to that one type, or closes the pool. `own` are the group's present nodes.
pub fn give_type(
    group: &mut Group,
    record: &mut PoolRecord,
    own: &[&Member],
    inventory: &Inventory,
    warnings: &mut Warnings,
) {
    let whole_catalog = record.pool.catalog.clone();
    let unpriced = group.choose(&whole_catalog, own, inventory, warnings).err();
    group.fault.clone().into_iter().chain(unpriced).for_each(|why| record.close(why));
    let pool = &mut record.pool;
    pool.has_known_zones = !group.zones(inventory).is_empty() || !group.subnets.is_empty();
    pool.catalog =
        Arc::new(Catalog { types: group.guaranteed_type().into_iter().collect(), ..whole_catalog.without_types() });
    if let PoolOrigin::Group(origin) = &mut pool.origin {
        origin.whole_catalog = whole_catalog;
    }
}

impl TypeFilter {
    fn admits(&self, instance_type: &InstanceType) -> bool {
        let gpus: i64 = GPUS.iter().map(|name| instance_type.capacity.get(name)).fold(0, i64::saturating_add);
        let has_memory = |mebibytes: i64| match instance_type.label("karpenter.k8s.aws/instance-memory") {
            [listed] => listed.parse() == Ok(mebibytes),
            _ => instance_type.capacity.get(keys::MEMORY) == capacity::memory(mebibytes, self.arch == "arm64"),
        };
        instance_type.allows(keys::ARCH, self.arch)
            && self.cpus.is_none_or(|cpus| instance_type.capacity.get(keys::CPU) == i64::from(cpus) * 1000)
            && self.gpus.is_none_or(|wanted| gpus == i64::from(wanted))
            && self.mebibytes.is_none_or(has_memory)
    }
}

impl Group {
    /// The zones that it launches in; empty if they are not known, which allows all.
    fn zones(&self, inventory: &Inventory) -> Vec<Text> {
        let pinned = label(&self.labels, keys::ZONE).cloned();
        let of_subnets = self.subnets.iter().map(|id| inventory.subnets.get(id).map(|subnet| subnet.zone.clone()));
        let stated = pinned.map(|zone| vec![zone]).or(Some(self.zones.clone()).filter(|zones| !zones.is_empty()));
        stated.or_else(|| of_subnets.collect()).unwrap_or_default()
    }

    /// Fills in `choices`, dearest first, or says why there are none. `own` are its present nodes.
    fn choose(
        &mut self,
        catalog: &Arc<Catalog>,
        own: &[&Member],
        inventory: &Inventory,
        warnings: &mut Warnings,
    ) -> Result<(), String> {
        if self.types.is_empty() && self.type_filter.is_none() {
            let running: BTreeSet<_> =
                own.iter().filter_map(|member| label(&member.node.labels, keys::INSTANCE_TYPE)).collect();
            self.types = running.into_iter().cloned().collect();
            if self.types.is_empty() {
                return Err("it names no instanceType, and none of its nodes is in the input".into());
            }
        }
        let zones = self.zones(inventory);
        let any_nodes = Observed::of(own.iter().map(|member| &member.node));
        let real_nodes = Observed::of(own.iter().filter(|member| member.is_real).map(|member| &member.node));
        let shaped = catalog.edited(|draft| {
            let wanted = self
                .type_filter
                .as_ref()
                .map_or_else(|| self.types.contains(&draft.name), |filter| filter.admits(draft));
            if !wanted || !self.sizing.apply(draft) {
                return false;
            }
            // The pod limit is taken even from a hand-written Node; CPU and memory only from a real one.
            let is_unset = |resource: &str| !self.sizing.kubelet.sets(resource);
            any_nodes.replace(draft, |resource| resource == keys::PODS && is_unset(resource));
            real_nodes.replace(draft, is_unset);
            self.capacity.iter().for_each(|(name, amount)| draft.set_capacity(name, amount));
            GPUS.iter().filter(|_| self.lacks_gpu_driver).for_each(|name| draft.resize(name, 0, 0));
            // Only Karpenter puts its provider's labels on a node.
            draft
                .change()
                .labels
                .iter_mut()
                .filter(|(key, _)| own_name(key).is_some())
                .for_each(|(_, values)| values.clear());
            true
        });
        let suits = |offering: &Offering| {
            &*offering.capacity_type == self.capacity_type() && (zones.is_empty() || zones.contains(&offering.zone))
        };
        let mut choices: Vec<_> = shaped.offerings().filter(|(_, offering)| suits(offering)).collect();
        if choices.is_empty() {
            let types =
                if self.types.is_empty() { "what its instanceSelector picks".into() } else { self.types.join(", ") };
            let zones = if zones.is_empty() { String::new() } else { format!(" in {}", zones.join(", ")) };
            return Err(format!("the catalog has no {} price for {types}{zones}", self.capacity_type()));
        }
        for name in self.types.iter().filter(|name| shaped.find(name).is_none()) {
            warnings.about(
                WarningCode::TypeNotInCatalog,
                &self.place,
                "",
                format_args!("{name} of node group {} is not in the catalog, so the plan may not fit it", self.name),
            );
        }
        if choices.iter().any(|(_, offering)| offering.available) {
            choices.retain(|(_, offering)| offering.available);
        }
        choices.sort_by_key(|(instance_type, offering)| {
            (std::cmp::Reverse(offering.price), &instance_type.name, &offering.zone)
        });
        self.choices =
            choices.into_iter().map(|(instance_type, offering)| (instance_type.clone(), offering.clone())).collect();
        Ok(())
    }

    /// A type with the least of each resource among the choices, and the name and price of the dearest.
    fn guaranteed_type(&self) -> Option<InstanceType> {
        let (dearest, highest) = self.choices.first()?;
        let devices = common_devices(self.choices.iter().map(|(instance_type, _)| instance_type));
        let mut guaranteed = InstanceType { offerings: Vec::new(), devices, ..dearest.clone() };
        for (instance_type, offering) in &self.choices {
            for (least, other) in [
                (&mut guaranteed.capacity, &instance_type.capacity),
                (&mut guaranteed.allocatable, &instance_type.allocatable),
            ] {
                *least = least.iter().map(|(name, amount)| (name.clone(), amount.min(other.get(name)))).collect();
            }
            for (driver, most) in instance_type.volume_limits.iter() {
                guaranteed
                    .volume_limits
                    .set(driver.clone(), guaranteed.volume_limits.stated(driver).map_or(most, |held| held.min(most)));
            }
            if guaranteed.offerings.iter().all(|held| held.zone != offering.zone) {
                guaranteed.offerings.push(Offering { price: highest.price, ..offering.clone() });
            }
        }
        Some(guaranteed)
    }
}
