//! Allocates each placed pod's devices as the scheduler does: the first that suit, going back where that leads nowhere.
//!
//! It reads the claims themselves, and not the resources in which they are restated for the solver.

use ahash::AHashMap;
use podpack_model::{
    ClaimOrigin, Device, DeviceClaim, DeviceConstraint, DeviceRequest, InstanceType, Pod, WantedDevices,
};

use crate::host::Host;
use crate::resolved::{ResolvedPlan, Step};
use crate::{Rule, Verdict};

/// The devices tried for one pod, after which it counts as not fitting, as when the scheduler's filter times out.
const MOST_TRIES: u32 = 1_000_000;

pub fn check(resolved: &ResolvedPlan, verdict: &mut Verdict) {
    let mut by_host = AHashMap::<usize, Allocator>::new();
    let mut shared_on = AHashMap::<&str, usize>::new();
    for &Step { pod, to, .. } in resolved.steps.iter().filter(|step| !step.pod.spec.device_claims.is_empty()) {
        let host = &resolved.hosts[to];
        let mut reject = |why: String| verdict.reject(Rule::Devices, format!("{} on {}: {why}", pod.id, host.name));
        for claim in pod.spec.device_claims.iter().filter_map(shared_name) {
            let first = *shared_on.entry(claim).or_insert(to);
            if first != to {
                reject(format!("its ResourceClaim {claim} is allocated on {}", resolved.hosts[first].name));
            }
        }
        if !by_host.entry(to).or_insert_with(|| Allocator::of_host(host)).admit(pod.spec.device_claims.iter()) {
            reject("the node has too few free devices that its claims select".into());
        }
    }
    for new in resolved.new_nodes.iter().filter(|new| by_host.contains_key(&new.host)) {
        let others = new.planned.alternatives.iter().filter_map(|name| new.launch.pool().catalog.find(name));
        for kind in others.filter(|kind| !serves(kind, &new.pods)) {
            let message = format!("the alternative {} of {} lacks devices for its pods", kind.name, new.planned.name);
            verdict.reject(Rule::Devices, message);
        }
    }
}

fn serves(kind: &InstanceType, pods: &[&Pod]) -> bool {
    let mut allocator = Allocator::new(&kind.devices);
    pods.iter().all(|pod| allocator.admit(pod.spec.device_claims.iter()))
}

fn shared_name(claim: &DeviceClaim) -> Option<&str> {
    if let ClaimOrigin::Shared(name) = &claim.origin { Some(name) } else { None }
}

/// The devices of one node.
struct Allocator<'a> {
    devices: &'a [Device],
    in_use: Vec<bool>,
    /// The shared claims that have their devices here.
    shared: Vec<&'a str>,
    tries: u32,
}

/// The devices that the claim in hand has so far, each with the request that it is for.
type Picks<'a> = Vec<(usize, &'a DeviceRequest)>;

impl<'a> Allocator<'a> {
    fn new(devices: &'a [Device]) -> Self {
        let in_use = devices.iter().map(|device| device.allocated || device.unplanned.is_some()).collect();
        Self { devices, in_use, shared: Vec::new(), tries: 0 }
    }

    fn of_host(host: &Host<'a>) -> Self {
        let Some(node) = host.node() else {
            return Self::new(host.launch().map_or(&[], |launch| &launch.instance_type.devices));
        };
        let mut allocator = Self::new(&node.devices);
        // Its own pods come first, where the input does not say which devices they have.
        for pod in &node.pods {
            allocator.admit(pod.spec.device_claims.iter().filter(|claim| !claim.allocated));
        }
        allocator
    }

    /// Allocates all of one pod's claims, or none.
    fn admit(&mut self, claims: impl Iterator<Item = &'a DeviceClaim>) -> bool {
        let is_due = |claim: &&DeviceClaim| match shared_name(claim) {
            Some(name) => !self.shared.contains(&name),
            None => !claim.origin.is_plain_request() || self.devices.iter().any(|device| claim.wanted.may_take(device)),
        };
        let due: Vec<&DeviceClaim> = claims.filter(is_due).collect();
        self.tries = 0;
        let fits = self.allocate(&Vec::from_iter(due.iter().map(|claim| &*claim.wanted)), 0, &mut Vec::new());
        self.shared.extend(due.into_iter().filter(|_| fits).filter_map(shared_name));
        fits
    }

    /// Serves the first claim from this request on, and then the other claims.
    fn allocate(&mut self, claims: &[&'a WantedDevices], request: usize, picks: &mut Picks<'a>) -> bool {
        let Some(&claim) = claims.first() else { return true };
        let Some(alternatives) = claim.requests.get(request) else {
            return self.allocate(&claims[1..], 0, &mut Vec::new());
        };
        alternatives.iter().any(|alternative| {
            let selected = |at: &usize| alternative.profiles.contains(&self.devices[*at].profile);
            let mut suitable: Vec<usize> = (0..self.devices.len()).filter(selected).collect();
            let count = alternative.count.map_or(suitable.len().max(1), |count| count as usize);
            suitable.retain(|&at| !self.in_use[at]);
            picks.len() + count <= WantedDevices::MOST
                && self.pick(claims, (request, alternative), &suitable, count, picks)
        })
    }

    fn pick(
        &mut self,
        claims: &[&'a WantedDevices],
        (request, alternative): (usize, &'a DeviceRequest),
        mut among: &[usize],
        count: usize,
        picks: &mut Picks<'a>,
    ) -> bool {
        if count == 0 {
            return self.allocate(claims, request + 1, picks);
        }
        while among.len() >= count && self.tries < MOST_TRIES {
            let device = among[0];
            (among, self.tries) = (&among[1..], self.tries + 1);
            if claims[0].constraints.iter().all(|constraint| self.keeps(constraint, (device, alternative), picks)) {
                picks.push((device, alternative));
                self.in_use[device] = true;
                if self.pick(claims, (request, alternative), among, count - 1, picks) {
                    return true;
                }
                self.in_use[device] = false;
                picks.pop();
            }
        }
        false
    }

    fn keeps(&self, constraint: &DeviceConstraint, (device, request): (usize, &DeviceRequest), picks: &Picks) -> bool {
        let covers = |request: &DeviceRequest| {
            let is_named = |name: &str| {
                request.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            constraint.requests.is_empty() || constraint.requests.iter().any(|name| is_named(name))
        };
        let value = |device: usize| self.devices[device].attributes.get(&constraint.attribute);
        let mut earlier = picks.iter().filter(|(_, request)| covers(request)).map(|(other, _)| value(*other));
        !covers(request)
            || value(device).is_some() && earlier.all(|other| (other == value(device)) != constraint.distinct)
    }
}
