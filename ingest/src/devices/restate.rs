//! Writes device claims into a snapshot, both as they are for the validators, and as resources for the solver.

use std::collections::{BTreeMap, BTreeSet};

use ahash::{HashMap, HashSet};
use podpack_model::catalog_edit::change_each;
use podpack_model::{ClaimOrigin, DEVICE_PREFIX, Device, DeviceClaim, Pod, PodSpec, Profile, Reason, Resources};
use podpack_model::{Snapshot, Text, WarningCode};

use super::claims::{Claimant, Lookup, PodClaim, describe, extended_requests};
use super::demand::{Layout, Shape};
use super::dimensions::{self, Dimension, Room};
use super::objects::{Class, DeviceObjects};
use super::selection::Selectors;
use super::wants::{Wants, class_serving};
use super::{inventory, nvidia, sharing};
use crate::error::Fallible;
use crate::expression::with_deep_stack;
use crate::kubernetes::interning::intern;
use crate::options::ReadOptions;
use crate::warnings::Warnings;

/// Does nothing unless a pod has a claim, or requests a resource that a DeviceClass serves.
pub fn restate(
    mut objects: DeviceObjects,
    snapshot: &mut Snapshot,
    options: &ReadOptions,
    warnings: &mut Warnings,
) -> Fallible<()> {
    let is_served = |(resource, _): (&Text, i64)| class_serving(&objects, resource).is_some();
    let uses_devices = |pod: &Pod| {
        !pod.spec.claim_references.is_empty()
            || !objects.classes.is_empty() && extended_requests(&pod.spec).any(is_served)
    };
    if !snapshot.pending.iter().chain(snapshot.nodes.iter().flat_map(|node| &node.pods)).any(uses_devices) {
        return Ok(());
    }
    assume_nvidias_class(&mut objects, warnings);

    let specs = || objects.templates.values().chain(objects.claims.values().map(|claim| &claim.spec));
    let of_requests = specs().flat_map(|spec| spec.requests.iter().flatten()).flat_map(|request| &request.selectors);
    let selectors =
        Selectors::new(objects.classes.values().flat_map(|class| &class.selectors).chain(of_requests), options)?;
    let compared: HashSet<&str> = specs().flat_map(|spec| &spec.constraints).map(|rule| &*rule.attribute).collect();
    let profiles = inventory::take(&objects, snapshot, &|name| compared.contains(name) || selectors.may_read(name));

    let lookup = Lookup::new(&objects, snapshot, Wants::new(&objects, &profiles, selectors));
    let mut claimants = with_deep_stack(|| lookup.claimants(warnings))?;
    let are_holdings_known = withhold_unknown(&claimants, snapshot, warnings);
    let (charged, is_sharing_exact) = sharing::charge(&mut claimants, snapshot);
    let mut census = Census::take(&claimants, &charged, snapshot);
    let (shapes, layouts) = (in_order(&census.shapes), in_order(&census.layouts));
    let encoding = dimensions::encode(&shapes, &census.pods, &layouts, &profiles.devices, options)?;
    snapshot.devices_are_stricter = !(encoding.is_exact && is_sharing_exact && are_holdings_known);
    census.name(encoding.dimensions, &charged);

    let mut warned = HashSet::default();
    for (at, claimant) in claimants.iter_mut().enumerate().filter(|(_, claimant)| claimant.seat.node.is_none()) {
        let Some(shape) = census.shape_of[at] else { continue };
        let obstacle = charged[at].iter().find_map(|claim| {
            Some((claim, claim.want.obstacles.values().min_by_key(|it| it.0 != Reason::Unsupported)?))
        });
        match (encoding.is_served[shape], obstacle) {
            (false, Some((claim, (reason, why)))) => {
                claimant.refuse(*reason, format!("{} {why}", describe(&claim.origin)))
            }
            (false, None) => {
                let all: Vec<_> = charged[at].iter().map(|claim| describe(&claim.origin)).collect();
                let message = format!("no node or instance type has free devices for {}", all.join(" and "));
                claimant.refuse(Reason::NoInstanceTypeFits, message);
            }
            (true, Some((claim, (_, why)))) if warned.insert(shape) => {
                let (pod, claim) = (&claimant.seat.pod(snapshot).id, describe(&claim.origin));
                warnings.add(WarningCode::NotModelled, format_args!("{pod} is kept off some nodes: {claim} {why}"));
            }
            (true, _) => {}
        }
    }
    census.give_room(snapshot);
    census.charge_pods(claimants, &charged, snapshot);
    Ok(())
}

/// Manifests seldom hold the class, since the driver's chart installs it.
fn assume_nvidias_class(objects: &mut DeviceObjects, warnings: &mut Warnings) {
    let specs = objects.templates.values().chain(objects.claims.values().map(|claim| &claim.spec));
    let is_asked_for = specs.flat_map(|spec| spec.requests.iter().flatten()).any(|it| &*it.class == nvidia::DRIVER);
    if is_asked_for && !objects.classes.contains_key(nvidia::DRIVER) {
        let message = "DeviceClass gpu.nvidia.com is not in the input, so it is taken to select NVIDIA's whole GPUs";
        warnings.add(WarningCode::MissingObject, message);
        let class = Class { selectors: vec![nvidia::CLASS_SELECTOR.into()], extended_resource: None, created: 0 };
        objects.classes.insert(nvidia::DRIVER.into(), class);
    }
}

/// Counts as allocated every device of a node whose pods hold some that the input does not name. False if any node does.
fn withhold_unknown(claimants: &[Claimant], snapshot: &mut Snapshot, warnings: &mut Warnings) -> bool {
    let nodes: BTreeSet<usize> = claimants.iter().filter(|it| it.holds_unknown).filter_map(|it| it.seat.node).collect();
    let nodes: Vec<usize> = nodes.into_iter().filter(|&node| !snapshot.nodes[node].devices.is_empty()).collect();
    nodes.iter().for_each(|&node| snapshot.nodes[node].devices.iter_mut().for_each(|device| device.allocated = true));
    if let Some(&first) = nodes.first() {
        let (count, first) = (nodes.len(), &snapshot.nodes[first].name);
        let cause = "nodes run pods whose ResourceClaims are not in the input, so none of their devices counts as free";
        warnings.add(WarningCode::MissingObject, format_args!("{cause}: {count}, such as {first}"));
    }
    nodes.is_empty()
}

fn in_order<T>(numbered: &BTreeMap<T, usize>) -> Vec<&T> {
    let mut all: Vec<_> = numbered.iter().collect();
    all.sort_by_key(|(_, number)| **number);
    all.into_iter().map(|(item, _)| item).collect()
}

fn number<T: Ord>(numbered: &mut BTreeMap<T, usize>, item: T) -> usize {
    let next = numbered.len();
    *numbered.entry(item).or_insert(next)
}

/// The distinct shapes of the pods and layouts of the nodes and types, each with its number.
#[derive(Default)]
struct Census {
    shapes: BTreeMap<Shape, usize>,
    /// By shape.
    pods: Vec<usize>,
    /// By claimant; `None` if it is charged for nothing.
    shape_of: Vec<Option<usize>>,
    layouts: BTreeMap<Layout, usize>,
    /// The profiles that some shape may take, or is kept away by.
    relevant: BTreeSet<Profile>,
    /// The plain requests that devices stand behind, each with the profiles that serve it.
    resources: BTreeMap<Text, BTreeSet<Profile>>,
    dimensions: Vec<(Text, Dimension)>,
}

impl Census {
    fn take(claimants: &[Claimant], charged: &[Vec<PodClaim>], snapshot: &Snapshot) -> Self {
        let mut census = Self::default();
        for (claimant, claims) in claimants.iter().zip(charged) {
            let mut shape: Shape = claims.iter().map(|claim| claim.want.clone()).collect();
            shape.retain(|want| !want.devices.requests.is_empty());
            let is_left_out = shape.is_empty() || claimant.seat.node.is_none() && claimant.refusal.is_some();
            let shape = (!is_left_out).then(|| number(&mut census.shapes, shape));
            census.pods.resize(census.shapes.len(), 0);
            shape.into_iter().for_each(|shape| census.pods[shape] += 1);
            census.shape_of.push(shape);
            for PodClaim { origin, want, .. } in claims {
                if let ClaimOrigin::ExtendedResource(name) | ClaimOrigin::Plugin(name) = origin {
                    census
                        .resources
                        .entry(name.clone())
                        .or_insert_with(|| want.devices.requests[0][0].profiles.clone());
                }
            }
        }
        for want in census.shapes.keys().flatten() {
            let selected = want.devices.requests.iter().flatten().flat_map(|request| &request.profiles);
            census.relevant.extend(selected.chain(want.obstacles.keys()));
        }
        let of_types = snapshot.pools.iter().flat_map(|pool| &pool.catalog.types).map(|kind| &kind.devices);
        for devices in of_types.chain(snapshot.nodes.iter().map(|node| &node.devices)) {
            let layout = census.layout(devices);
            number(&mut census.layouts, layout);
        }
        census
    }

    fn layout(&self, devices: &[Device]) -> Layout {
        let relevant = devices.iter().filter(|device| self.relevant.contains(&device.profile));
        let mut layout: Layout = relevant.map(|device| (device.profile, device.allocated)).collect();
        layout.sort_unstable();
        layout
    }

    /// Messages show these names: a limit has that of a class, and a gate that of a claim or template.
    fn name(&mut self, dimensions: Vec<Dimension>, charged: &[Vec<PodClaim>]) {
        let mut uses = HashMap::<Text, usize>::default();
        for dimension in dimensions {
            let weighs = |shape: &Option<usize>| shape.is_some_and(|shape| dimension.weights[shape] > 0);
            let Some(PodClaim { origin, want, .. }) = self.shape_of.iter().position(weighs).map(|at| &charged[at][0])
            else {
                continue;
            };
            let name = match origin {
                ClaimOrigin::Template(name) | ClaimOrigin::Shared(name) if dimension.is_gate => name,
                _ => &want.class,
            };
            let uses = *uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
            let suffix = if uses > 1 { format!("#{uses}") } else { String::new() };
            self.dimensions.push((format!("{DEVICE_PREFIX}{name}{suffix}").into(), dimension));
        }
    }

    /// What a node or type with these devices has of each dimension, and of the resources that only a class serves.
    fn room(&self, devices: &[Device], allocatable: &Resources) -> Resources {
        let (layout, mut room) = (self.layout(devices), Resources::default());
        // Each pod that has a weight takes a device, or some of a resource from a plugin.
        let mut most_pods = layout.len() as i64;
        for (resource, profiles) in &self.resources {
            let served = devices.iter().filter(|device| profiles.contains(&device.profile)).count();
            most_pods = most_pods.saturating_add(allocatable.get(resource).max(0));
            if allocatable.get(resource) == 0 && served > 0 {
                room.set(resource.clone(), served as i64);
            }
        }
        let layout = self.layouts[&layout];
        for (name, dimension) in &self.dimensions {
            let amount = match dimension.room[layout] {
                Room::Fixed(amount) => amount,
                Room::ForEachPod(weight) => weight.saturating_mul(most_pods),
            };
            room.set(name.clone(), amount);
        }
        room
    }

    fn give_room(&self, snapshot: &mut Snapshot) {
        change_each(snapshot.pools.iter_mut().map(|pool| &mut pool.catalog), |catalog| {
            catalog.changed(|draft| {
                let mut room = self.room(&draft.devices, &draft.allocatable);
                room.retain(|_, amount| amount > 0);
                if !room.is_empty() {
                    draft.change().allocatable.add(&room);
                }
            })
        });
        for node in snapshot.nodes.iter_mut() {
            let room = self.room(&node.devices, &node.allocatable);
            node.allocatable.add(&room);
        }
    }

    fn charge_pods(&self, claimants: Vec<Claimant>, charged: &[Vec<PodClaim>], snapshot: &mut Snapshot) {
        let of_shape = |shape: usize| -> Resources {
            let weights = self.dimensions.iter().map(|(name, dimension)| (name.clone(), dimension.weights[shape]));
            weights.filter(|(_, weight)| *weight > 0).collect()
        };
        let weights: Vec<Resources> = (0..self.shapes.len()).map(of_shape).collect();
        let (mut specs, mut refusals) = (HashSet::default(), HashSet::default());
        let mut on_nodes = BTreeMap::<usize, Resources>::new();
        for (at, Claimant { seat, claims, ties, refusal, .. }) in claimants.into_iter().enumerate() {
            let pod = seat.pod_mut(snapshot);
            let mut spec = PodSpec::clone(&pod.spec);
            let claim =
                |PodClaim { origin, want, allocated }| DeviceClaim { origin, wanted: want.devices.clone(), allocated };
            spec.device_claims = claims.into_iter().map(claim).collect();
            self.shape_of[at].into_iter().for_each(|shape| spec.requests.add(&weights[shape]));
            pod.spec = intern(&mut specs, spec);
            pod.volumes = pod.volumes.iter().cloned().chain(ties).collect();
            pod.refusal = pod.refusal.take().or_else(|| refusal.map(|refusal| intern(&mut refusals, refusal)));

            if let (Some(node), Some(shape)) = (seat.node, self.shape_of[at]) {
                on_nodes.entry(node).or_default().add(&weights[shape]);
                // The layout already lacks the devices that it was given, so they are not taken from the room again.
                if charged[at].iter().all(|claim| claim.allocated) {
                    snapshot.nodes[node].allocatable.add(&weights[shape]);
                }
            }
        }
        // A node that is short of any resource takes no pods at all.
        on_nodes.iter().for_each(|(&node, requested)| snapshot.nodes[node].allocatable.raise_to(requested));
    }
}
