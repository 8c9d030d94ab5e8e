//! What a claim's spec comes to on the devices of one snapshot, or why it cannot be planned.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use ahash::HashMap;
use podpack_model::{DeviceRequest, Profile, Reason, Refusal, Text, WantedDevices};

use super::inventory::Profiles;
use super::objects::{ClaimSpec, DeviceObjects, Request};
use super::selection::Selectors;
use crate::error::{Fallible, quoted};

/// Followed by a class's name, it is a resource that the class serves.
const CLASS_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Want {
    pub devices: Arc<WantedDevices>,
    /// The class of its first request, which names the resources that restate it.
    pub class: Text,
    /// It stands for a plain request, which asks nothing of a node without such devices.
    pub is_plain: bool,
    /// The devices whose presence keeps it off a node, each with a phrase that follows the claim's name.
    pub obstacles: BTreeMap<Profile, (Reason, String)>,
}

/// A refusal's message follows the name of the claim.
pub type Resolved = Result<Rc<Want>, Refusal>;

pub struct Wants<'a> {
    objects: &'a DeviceObjects,
    profiles: &'a Profiles,
    selectors: Selectors<'a>,
    of_specs: HashMap<&'a ClaimSpec, Resolved>,
    of_resources: HashMap<(Text, i64), Option<Resolved>>,
}

/// The name of the class that serves a resource. Of several, Kubernetes takes the newest, and then the first by name.
pub fn class_serving<'a>(objects: &'a DeviceObjects, resource: &str) -> Option<&'a Text> {
    if let Some(name) = resource.strip_prefix(CLASS_RESOURCE_PREFIX) {
        return objects.classes.get_key_value(name).map(|(name, _)| name);
    }
    let serving = objects.classes.iter().filter(|(_, class)| class.extended_resource.as_deref() == Some(resource));
    serving.min_by_key(|(_, class)| std::cmp::Reverse(class.created)).map(|(name, _)| name)
}

impl<'a> Wants<'a> {
    pub fn new(objects: &'a DeviceObjects, profiles: &'a Profiles, selectors: Selectors<'a>) -> Self {
        Self { objects, profiles, selectors, of_specs: HashMap::default(), of_resources: HashMap::default() }
    }

    pub fn of_claim(&mut self, spec: &'a ClaimSpec) -> Fallible<Resolved> {
        if !self.of_specs.contains_key(spec) {
            let resolved = self.resolve(spec)?.map(Rc::new);
            self.of_specs.insert(spec, resolved);
        }
        Ok(self.of_specs[spec].clone())
    }

    /// `None` if neither a class nor a device has to do with the resource.
    pub fn of_resource(&mut self, resource: &Text, amount: i64) -> Fallible<Option<Resolved>> {
        let key = (resource.clone(), amount);
        if !self.of_resources.contains_key(&key) {
            let resolved = self.resolve_resource(resource, u32::try_from(amount).unwrap_or(u32::MAX))?;
            self.of_resources.insert(key.clone(), resolved);
        }
        Ok(self.of_resources[&key].clone())
    }

    fn resolve_resource(&mut self, resource: &Text, count: u32) -> Fallible<Option<Resolved>> {
        let devices = (0..).zip(&self.profiles.devices);
        let counted = devices.filter(|(_, device)| device.resource.as_ref() == Some(resource));
        let mut profiles: BTreeSet<Profile> = counted.map(|(profile, _)| profile).collect();
        let (class, mut obstacles) = (class_serving(self.objects, resource), BTreeMap::new());
        if let Some(class) = class.cloned() {
            let (name, selectors) = (resource.clone(), Vec::new());
            let request = Request { name, class, selectors, count: Some(count), admin_access: false, unplanned: None };
            match self.select(&request, &mut obstacles)? {
                Ok(selected) => profiles.extend(selected),
                Err(refusal) => return Ok(Some(Err(refusal))),
            }
        } else if profiles.is_empty() {
            return Ok(None);
        }
        let requests = vec![vec![DeviceRequest { name: resource.clone(), count: Some(count), profiles }]];
        let devices = Arc::new(WantedDevices { requests, constraints: Vec::new() });
        Ok(Some(Ok(Rc::new(Want { devices, class: class.unwrap_or(resource).clone(), is_plain: true, obstacles }))))
    }

    fn resolve(&mut self, spec: &ClaimSpec) -> Fallible<Result<Want, Refusal>> {
        if let Some(field) = &spec.unknown_field {
            let message = format!("has the unknown field {field}, which is not planned");
            return Ok(Err(Refusal { reason: Reason::Unsupported, message }));
        }
        let (mut requests, mut obstacles) = (Vec::new(), BTreeMap::new());
        for alternatives in &spec.requests {
            let mut resolved = Vec::new();
            for request in alternatives {
                match self.select(request, &mut obstacles)? {
                    Ok(profiles) => {
                        resolved.push(DeviceRequest { name: request.name.clone(), count: request.count, profiles })
                    }
                    Err(refusal) => return Ok(Err(refusal)),
                }
            }
            requests.push(resolved);
        }
        let class = spec.requests.iter().flatten().next().map(|request| request.class.clone()).unwrap_or_default();
        let devices = Arc::new(WantedDevices { requests, constraints: spec.constraints.clone() });
        Ok(Ok(Want { devices, class, is_plain: false, obstacles }))
    }

    fn select(
        &mut self,
        request: &Request,
        obstacles: &mut BTreeMap<Profile, (Reason, String)>,
    ) -> Fallible<Result<BTreeSet<Profile>, Refusal>> {
        let refuse = |reason, message| Ok(Err(Refusal { reason, message }));
        if let Some(what) = request.unplanned.as_deref().or(request.admin_access.then_some("adminAccess")) {
            return refuse(Reason::Unsupported, format!("has {what}, which is not planned"));
        }
        let Some(class) = self.objects.classes.get(&request.class) else {
            return refuse(
                Reason::InvalidPod,
                format!("asks for DeviceClass {}, which is not in the input", request.class),
            );
        };
        let texts = || class.selectors.iter().chain(&request.selectors);
        if let Some((text, fault)) = texts().find_map(|text| Some((text, self.selectors.fault(text)?))) {
            return refuse(Reason::InvalidPod, format!("has the selector {}, which {fault}", quoted(text)));
        }
        let mut selected = BTreeSet::new();
        for (profile, device) in (0..).zip(&self.profiles.devices) {
            let driver = &device.driver;
            match (self.selectors.select(texts(), profile, device)?, &device.unplanned) {
                (Ok(false), _) => {}
                (Ok(true), None) => drop(selected.insert(profile)),
                (Ok(true), Some(why)) => {
                    let message = format!("selects a device of {driver} that {why}, which is not planned");
                    if self.profiles.remote.contains(&profile) {
                        return refuse(Reason::Unsupported, message);
                    }
                    obstacles.insert(profile, (Reason::Unsupported, message));
                }
                // The scheduler gives up on a pod at the first such error, whatever other nodes there are.
                (Err(fault), _) if self.profiles.on_node.contains_key(&profile) => {
                    let node = &self.profiles.on_node[&profile];
                    return refuse(Reason::InvalidPod, format!("has a selector that, on a device of {node}, {fault}"));
                }
                (Err(fault), _) => {
                    let message = format!("has a selector that, on a catalog's device of {driver}, {fault}");
                    obstacles.insert(profile, (Reason::NoInstanceTypeFits, message));
                }
            }
        }
        Ok(Ok(selected))
    }
}
