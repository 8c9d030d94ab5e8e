//! What a NodeClaim says of the devices that its pods claim.

use std::collections::BTreeSet;

use podpack_model::{ClaimOrigin, DeviceClaim, InstanceType, Pod, restates_devices};

/// Karpenter counts a node as initialized only once these drivers have published its devices.
pub const DRIVERS_ANNOTATION: &str = "karpenter.sh/requested-dra-drivers";

/// The annotation's value; `None` if no pod gets a device from a driver.
pub fn drivers(pods: &[&Pod], kind: &InstanceType) -> Option<String> {
    let by_drivers = || claims(pods).filter(|claim| !matches!(claim.origin, ClaimOrigin::Plugin(_)));
    let taken = kind.devices.iter().filter(|device| by_drivers().any(|claim| claim.wanted.may_take(device)));
    let drivers = Vec::from_iter(BTreeSet::from_iter(taken.map(|device| &*device.driver)));
    (!drivers.is_empty()).then(|| drivers.join(","))
}

/// Whether the node will list the resource. Karpenter waits until it lists each one that its claim requests.
pub fn is_listed_by_node(resource: &str, pods: &[&Pod], kind: &InstanceType) -> bool {
    let is_served_by_class = |claim: &DeviceClaim| {
        matches!(&claim.origin, ClaimOrigin::ExtendedResource(name) if **name == *resource)
            && kind.devices.iter().any(|device| claim.wanted.may_take(device))
    };
    !restates_devices(resource) && !claims(pods).any(is_served_by_class)
}

fn claims<'a>(pods: &[&'a Pod]) -> impl Iterator<Item = &'a DeviceClaim> {
    pods.iter().flat_map(|pod| &pod.spec.device_claims)
}
