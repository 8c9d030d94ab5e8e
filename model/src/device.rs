//! Devices that pods claim by dynamic resource allocation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::Text;

/// Starts the names of the resources and labels in which reading restates device claims for the solver. No name of
/// Kubernetes' has a colon.
pub const DEVICE_PREFIX: &str = "devices:";

/// Whether a resource or label only restates device claims, and so is on no real node or pod.
pub fn restates_devices(name: &str) -> bool {
    name.starts_with(DEVICE_PREFIX)
}

/// Whether an attribute tells one device from all others, as `uuid`, `serialNumber`, `mac` and `ipv4` do.
pub fn identifies_device(attribute: &str) -> bool {
    let name = attribute.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    ["uuid", "guid", "serial", "address"].iter().any(|word| name.contains(word))
        || matches!(&*name, "mac" | "ip" | "ipv4" | "ipv6")
}

/// Numbers the devices that no selector or constraint of a snapshot tells apart.
pub type Profile = u32;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Device {
    pub driver: Text,
    /// By `DOMAIN/NAME`, like the capacities.
    pub attributes: Arc<BTreeMap<Text, Attribute>>,
    /// Quantities, as they are written.
    pub capacity: Arc<BTreeMap<Text, Text>>,
    /// The resource of its instance type that counts the same hardware, such as `nvidia.com/gpu`.
    pub resource: Option<Text>,
    /// Why no plan may use it, as a phrase such as "is a partition".
    pub unplanned: Option<Text>,
    /// A claim holds it.
    pub allocated: bool,
    /// Set only where some pod claims devices.
    pub profile: Profile,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Attribute {
    Bool(bool),
    Int(i64),
    Text(Text),
    Version(Text),
}

/// One of a pod's `resourceClaims`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimReference {
    pub name: Text,
    /// The name of a ResourceClaim or ResourceClaimTemplate; empty in a snapshot that release 0.1 saved.
    pub target: Text,
    pub is_template: bool,
}

/// Devices that a pod needs on its node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceClaim {
    pub origin: ClaimOrigin,
    pub wanted: Arc<WantedDevices>,
    /// The pod's present node has given it the devices, and lists them as allocated.
    pub allocated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClaimOrigin {
    /// The ResourceClaimTemplate of this name, which gives each pod its own claim.
    Template(Text),
    /// The ResourceClaim of this `namespace/name`, which is allocated once for all its pods.
    Shared(Text),
    /// A request of this resource, which a DeviceClass serves on the nodes that have its devices.
    ExtendedResource(Text),
    /// A request of this resource, which a device plugin serves from hardware that claims could also take.
    Plugin(Text),
}

impl ClaimOrigin {
    /// A node without such devices may still have the resource.
    pub fn is_plain_request(&self) -> bool {
        matches!(self, Self::ExtendedResource(_) | Self::Plugin(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WantedDevices {
    /// Each request as its alternatives, of which the first that can be met is taken.
    pub requests: Vec<Vec<DeviceRequest>>,
    pub constraints: Vec<DeviceConstraint>,
}

impl WantedDevices {
    /// The most devices that Kubernetes allocates to one claim.
    pub const MOST: usize = 32;

    pub fn may_take(&self, device: &Device) -> bool {
        self.requests.iter().flatten().any(|request| request.profiles.contains(&device.profile))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceRequest {
    /// `REQUEST`, or `REQUEST/SUBREQUEST`.
    pub name: Text,
    /// `None` for all the devices that it selects.
    pub count: Option<u32>,
    /// The devices that pass its own selectors and those of its class.
    pub profiles: BTreeSet<Profile>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceConstraint {
    /// The requests or subrequests that it covers; empty for all.
    pub requests: Vec<Text>,
    pub attribute: Text,
    /// The devices must all differ in the attribute, rather than agree.
    pub distinct: bool,
}
