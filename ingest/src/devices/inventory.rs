//! Gives each node and instance type its devices, and each device its profile.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::{HashMap, HashSet};
use podpack_model::catalog_edit::change_each;
use podpack_model::{Device, NodeStage, Profile, Snapshot, Text, keys};

use super::catalog_devices::TAINTED;
use super::nvidia;
use super::objects::{DeviceId, DeviceObjects, Slice};
use crate::kubernetes::nodes::label;

const INCOMPLETE: &str = "is in a pool of which some ResourceSlices are missing";
const TAINTED_BY_RULE: &str = "has a device taint from a DeviceTaintRule";

/// The distinct devices, once they are cut down to what selectors and constraints read.
#[derive(Default)]
pub struct Profiles {
    /// By profile.
    pub devices: Vec<Device>,
    /// For each profile that a running node has free, one such node.
    pub on_node: HashMap<Profile, Text>,
    /// Those of the devices that are local to no node.
    pub remote: BTreeSet<Profile>,
    numbers: HashMap<Device, Profile>,
}

impl Profiles {
    fn number(&mut self, device: &mut Device, is_read: &dyn Fn(&str) -> bool) {
        let (mut attributes, mut capacity) = (BTreeMap::clone(&device.attributes), BTreeMap::clone(&device.capacity));
        attributes.retain(|name, _| is_read(name));
        capacity.retain(|name, _| is_read(name));
        let (attributes, capacity) = (Arc::new(attributes), Arc::new(capacity));
        let cut = Device { attributes, capacity, allocated: false, profile: 0, ..device.clone() };
        device.profile = *self.numbers.entry(cut).or_insert_with_key(|cut| {
            self.devices.push(cut.clone());
            self.devices.len() as Profile - 1
        });
    }
}

/// `is_read` says whether a selector or constraint may read the attribute or capacity of this `DOMAIN/NAME`.
pub fn take(objects: &DeviceObjects, snapshot: &mut Snapshot, is_read: &dyn Fn(&str) -> bool) -> Profiles {
    let (mut profiles, mut by_node) = (Profiles::default(), HashMap::<Text, Vec<Device>>::default());
    for (node, mut device) in published(objects) {
        profiles.number(&mut device, is_read);
        match node {
            Some(node) => by_node.entry(node).or_default().push(device),
            None => drop(profiles.remote.insert(device.profile)),
        }
    }
    learn_from_nodes(&by_node, snapshot);
    change_each(snapshot.pools.iter_mut().map(|pool| &mut pool.catalog), |catalog| {
        catalog.changed(|draft| {
            let mut devices = nvidia::devices_of(draft);
            for device in &mut devices {
                let any = DeviceId { driver: device.driver.clone(), pool: "".into(), device: "".into() };
                mark_if_tainted(objects, &any, device);
                profiles.number(device, is_read);
            }
            if !devices.is_empty() {
                draft.change().devices = devices;
            }
        })
    });

    for node in snapshot.nodes.iter_mut() {
        if let Some(devices) = by_node.remove(&node.name) {
            for free in devices.iter().filter(|device| !device.allocated) {
                profiles.on_node.entry(free.profile).or_insert_with(|| node.name.clone());
            }
            node.devices = devices;
        } else if let Some(pool) = node.pool.filter(|_| node.stage != NodeStage::Initialized) {
            // Its driver has yet to start.
            let kind =
                label(&node.labels, keys::INSTANCE_TYPE).and_then(|name| snapshot.pools[pool].catalog.find(name));
            node.devices = kind.map(|kind| kind.devices.clone()).unwrap_or_default();
        }
    }
    profiles
}

/// A type whose catalog lists no devices has those of its pool's running node that publishes the most.
fn learn_from_nodes(by_node: &HashMap<Text, Vec<Device>>, snapshot: &mut Snapshot) {
    let is_impaired =
        |device: &Device| matches!(device.unplanned.as_deref(), Some(TAINTED | TAINTED_BY_RULE | INCOMPLETE));
    let mut samples = BTreeMap::<usize, HashMap<&Text, &[Device]>>::new();
    for node in &snapshot.nodes {
        if let Some((pool, kind)) = node.pool.zip(label(&node.labels, keys::INSTANCE_TYPE))
            && let Some(devices) = by_node.get(&node.name).filter(|devices| !devices.iter().any(is_impaired))
        {
            let sample = samples.entry(pool).or_default().entry(kind).or_default();
            if devices.len() > sample.len() {
                *sample = devices;
            }
        }
    }
    for (pool, samples) in samples {
        let catalog = &mut snapshot.pools[pool].catalog;
        *catalog = catalog.changed(|draft| {
            if let Some(sample) = samples.get(&draft.name).filter(|_| draft.devices.is_empty()) {
                draft.change().devices = nvidia::devices_like(sample, draft);
            }
        });
    }
}

/// The devices of each pool's newest generation, each with its node.
fn published(objects: &DeviceObjects) -> Vec<(Option<Text>, Device)> {
    let allocations = objects.claims.values().flat_map(|claim| &claim.allocation);
    let held: HashSet<&DeviceId> = allocations.flat_map(|allocation| &allocation.devices).collect();
    let mut slices: Vec<&Slice> = objects.slices.iter().collect();
    slices.sort_by_key(|&slice| (&slice.driver, &slice.pool, std::cmp::Reverse(slice.generation), &slice.name));

    let (mut all, mut seen) = (Vec::new(), HashSet::default());
    for pool in slices.chunk_by(|a, b| (&a.driver, &a.pool) == (&b.driver, &b.pool)) {
        let newest = &pool[..pool.partition_point(|slice| slice.generation == pool[0].generation)];
        for listed in newest.iter().flat_map(|slice| &slice.devices) {
            let id =
                DeviceId { driver: pool[0].driver.clone(), pool: pool[0].pool.clone(), device: listed.name.clone() };
            let mut device = listed.device.clone();
            mark_if_tainted(objects, &id, &mut device);
            if listed.node.is_none() {
                device.unplanned = Some("is not local to one node (nodeSelector or allNodes)".into());
            } else if newest.len() < pool[0].slices_in_pool {
                device.unplanned = Some(INCOMPLETE.into());
            }
            device.allocated = device.unplanned.is_none() && held.contains(&id);
            if seen.insert(id) {
                all.push((listed.node.clone(), device));
            }
        }
    }
    all
}

fn mark_if_tainted(objects: &DeviceObjects, id: &DeviceId, device: &mut Device) {
    let covers = |rule: &DeviceId| {
        let parts = [(&rule.driver, &id.driver), (&rule.pool, &id.pool), (&rule.device, &id.device)];
        parts.iter().all(|(wanted, own)| wanted.is_empty() || wanted == own)
    };
    if objects.tainted.iter().any(covers) {
        device.unplanned = Some(TAINTED_BY_RULE.into());
    }
}
