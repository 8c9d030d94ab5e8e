//! Claims, templates, classes, slices and taint rules, each read into a record.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::HashMap;
use podpack_model::{Device, DeviceConstraint, NodeTerm, Text};

use super::catalog_devices::{bars_claims, read_device};
use super::fields::REQUEST;
use crate::error::{Fallible, quoted};
use crate::kubernetes::rules;
use crate::syntax::{Field, Object, id};

/// Kubernetes' own limits.
const MAX_REQUESTS: usize = 32;
const MAX_ALTERNATIVES: usize = 8;

#[derive(Default)]
pub struct DeviceObjects {
    /// By `namespace/name`, like the templates.
    pub(super) claims: BTreeMap<Text, Claim>,
    pub(super) templates: HashMap<Text, Arc<ClaimSpec>>,
    /// By a pod's id, the claims made for it: the name of its entry, empty for its extended resources, and the claim's id.
    pub(super) generated: HashMap<Text, Vec<(Text, Text)>>,
    pub(super) classes: BTreeMap<Text, Class>,
    pub(super) slices: Vec<Slice>,
    /// What each DeviceTaintRule selects, where an empty part stands for any.
    pub(super) tainted: Vec<DeviceId>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DeviceId {
    pub driver: Text,
    pub pool: Text,
    pub device: Text,
}

#[derive(PartialEq, Eq, Hash)]
pub struct ClaimSpec {
    /// Each as its alternatives.
    pub requests: Vec<Vec<Request>>,
    pub constraints: Vec<DeviceConstraint>,
    /// A field that may ask for devices in a way that is not read, such as those of the alpha versions.
    pub unknown_field: Option<String>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Request {
    pub name: Text,
    pub class: Text,
    pub selectors: Vec<Text>,
    /// `None` for all.
    pub count: Option<u32>,
    /// It watches devices without taking them.
    pub admin_access: bool,
    /// What it asks for that is not planned, as a phrase.
    pub unplanned: Option<String>,
}

pub struct Claim {
    pub spec: Arc<ClaimSpec>,
    pub allocation: Option<Allocation>,
    pub deleting: bool,
}

pub struct Allocation {
    pub devices: Vec<DeviceId>,
    /// The nodes that reach them; empty for all.
    pub terms: Vec<NodeTerm>,
}

pub struct Class {
    pub selectors: Vec<Text>,
    pub extended_resource: Option<Text>,
    pub created: i64,
}

pub struct Slice {
    pub name: Text,
    pub driver: Text,
    pub pool: Text,
    pub generation: i64,
    /// How many slices its pool has in that generation.
    pub slices_in_pool: usize,
    pub devices: Vec<SliceDevice>,
}

pub struct SliceDevice {
    pub name: Text,
    /// `None` if it is not local to one node.
    pub node: Option<Text>,
    pub device: Device,
}

impl DeviceObjects {
    /// Reads an object of one of the kinds of `resource.k8s.io`, in `v1` or a beta version.
    pub fn read(&mut self, object: &Object) -> Fallible<()> {
        let spec = object.spec;
        match object.kind {
            "ResourceClaimTemplate" => {
                spec.expect_only(&["metadata", "spec"]);
                let claim = spec.get("spec").optional(claim_spec)?.ok_or_else(|| spec.get("spec").absent())?;
                self.templates.insert(object.id()?, claim);
            }
            "ResourceClaim" => self.read_claim(object)?,
            "DeviceClass" => {
                spec.check_spelling(&["selectors", "extendedResourceName"]);
                let (selectors, extended_resource) = (selectors(spec)?, spec.get("extendedResourceName").stated()?);
                self.classes.insert(object.name()?, Class { selectors, extended_resource, created: object.created()? });
            }
            "ResourceSlice" => self.slices.push(slice(object)?),
            "DeviceTaintRule" if bars_claims(spec.get("taint"))? => {
                self.tainted.extend(spec.get("deviceSelector").optional(device_id)?)
            }
            _ => {}
        }
        Ok(())
    }

    fn read_claim(&mut self, object: &Object) -> Fallible<()> {
        let allocation = object.status.get("allocation").optional(allocation)?;
        let claim = Claim { spec: claim_spec(object.spec)?, allocation, deleting: object.is_deleting() };
        self.claims.insert(object.id()?, claim);
        Ok(())
    }

    /// Notes the claims that a Pod's status says were made for it.
    pub fn read_pod(&mut self, pod: &Object) -> Fallible<()> {
        let for_resources = Some(pod.status.get("extendedResourceClaimStatus")).filter(|status| status.is_set());
        for status in pod.status.get("resourceClaimStatuses").items()?.chain(for_resources) {
            let claim = id(&pod.namespace(), status.get("resourceClaimName").str()?);
            self.generated.entry(pod.id()?).or_default().push((status.get("name").text()?, claim));
        }
        Ok(())
    }

    /// The claim that was made for one entry of a pod.
    pub(super) fn generated_for(&self, pod: &str, entry: &str) -> Option<(&Text, &Claim)> {
        let mut made = self.generated.get(pod)?.iter().filter(|(name, _)| **name == *entry);
        made.find_map(|(_, claim)| self.claims.get_key_value(claim))
    }
}

fn claim_spec(spec: Field) -> Fallible<Arc<ClaimSpec>> {
    let devices = spec.get("devices");
    let unknown_in = |map: Field, known: &[&str]| -> Fallible<_> {
        Ok(map.entries()?.find(|(key, value)| value.is_set() && !known.contains(key)).map(|(_, value)| value.path()))
    };
    let unknown_field =
        unknown_in(spec, &["devices"])?.or(unknown_in(devices, &["requests", "constraints", "config"])?);
    let requests = devices.get("requests").list(|field| {
        let name = field.get("name").required()?;
        if field.get("exactly").or(field.get("firstAvailable")).is_set() {
            field.expect_only(&["name", "exactly", "firstAvailable"]);
        }
        let within = |each: Field| request(each, format!("{name}/{}", each.get("name").required()?).into());
        match field.get("firstAvailable").list(within)? {
            // In v1beta1 a request's fields stand beside its name.
            none if none.is_empty() => Ok(vec![request(field.get("exactly").or(field), name)?]),
            many if many.len() > MAX_ALTERNATIVES => Err(too_many(field.get("firstAvailable"), MAX_ALTERNATIVES)),
            alternatives => Ok(alternatives),
        }
    })?;
    let constraints = devices.get("constraints").list(|field| {
        let distinct = field.get("distinctAttribute");
        let attribute = field.get("matchAttribute").or(distinct).required()?;
        Ok(DeviceConstraint { requests: field.get("requests").texts()?, attribute, distinct: distinct.is_set() })
    })?;
    match (requests.len(), constraints.len()) {
        (..=MAX_REQUESTS, ..=MAX_REQUESTS) => Ok(Arc::new(ClaimSpec { requests, constraints, unknown_field })),
        (..=MAX_REQUESTS, _) => Err(too_many(devices.get("constraints"), MAX_REQUESTS)),
        _ => Err(too_many(devices.get("requests"), MAX_REQUESTS)),
    }
}

fn too_many(list: Field, most: usize) -> podpack_model::InputError {
    list.fail(format_args!("has more than the {most} items that Kubernetes allows"))
}

fn request(field: Field, name: Text) -> Fallible<Request> {
    let is_all = field.get("allocationMode").choice(&[("ExactCount", false), ("All", true)])? == Some(true);
    let is_known = |key: &str| REQUEST.field(key).is_some() || REQUEST.is_harmless(key);
    let unplanned = if field.get("capacity").get("requests").entries()?.next().is_some() {
        Some("a share of a device's capacity (capacity.requests)".into())
    } else if field.get("derivedAttributes").is_set() {
        Some("derivedAttributes".into())
    } else {
        let unknown = field.entries()?.find(|(key, value)| value.is_set() && !is_known(key));
        unknown.map(|(key, _)| format!("the unknown field {}", quoted(key)))
    };
    Ok(Request {
        name,
        class: field.get("deviceClassName").required()?,
        selectors: selectors(field)?,
        // The API server reads a count of 0 as none given.
        count: if is_all { None } else { Some(field.get("count").integer::<u32>()?.unwrap_or(1).max(1)) },
        admin_access: field.get("adminAccess").is_true()?,
        unplanned,
    })
}

fn selectors(of: Field) -> Fallible<Vec<Text>> {
    of.get("selectors").list(|selector| selector.get("cel").get("expression").required())
}

fn device_id(field: Field) -> Fallible<DeviceId> {
    let [driver, pool, device] = ["driver", "pool", "device"].map(|key| field.get(key).text());
    Ok(DeviceId { driver: driver?, pool: pool?, device: device? })
}

fn allocation(field: Field) -> Fallible<Allocation> {
    let mut devices = Vec::new();
    for result in field.get("devices").get("results").items()? {
        if !result.get("adminAccess").is_true()? {
            devices.push(device_id(result)?);
        }
    }
    Ok(Allocation { devices, terms: rules::node_terms(field.get("nodeSelector"))? })
}

fn slice(object: &Object) -> Fallible<Slice> {
    let (spec, pool) = (object.spec, object.spec.get("pool"));
    spec.check_spelling(&["driver", "pool", "nodeName", "devices"]);
    let driver = spec.get("driver").required()?;
    let devices = spec.get("devices").list(|field| {
        // In v1beta1 a device's fields stand under `basic`.
        let described = field.get("basic").or(field);
        Ok(SliceDevice {
            name: field.get("name").required()?,
            node: spec.get("nodeName").or(described.get("nodeName")).stated()?,
            device: read_device(described, &driver, &[])?,
        })
    })?;
    Ok(Slice {
        name: object.name()?,
        driver,
        pool: pool.get("name").required()?,
        generation: pool.get("generation").integer()?.unwrap_or(0),
        slices_in_pool: pool.get("resourceSliceCount").integer()?.unwrap_or(0),
        devices,
    })
}
