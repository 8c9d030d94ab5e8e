//! Looks up what each pod claims.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use ahash::HashMap;
use podpack_model::{ClaimOrigin, ClaimReference, Daemon, NodeTerm, Operator, Pod, PodSpec, Profile, Reason, Refusal};
use podpack_model::{Requirement, Snapshot, Text, Volume, VolumeTopology, WarningCode, keys};

use super::objects::{Claim, ClaimSpec, DeviceObjects};
use super::wants::{Want, Wants, class_serving};
use crate::error::Fallible;
use crate::syntax::id;
use crate::warnings::Warnings;

/// Where a pod is listed in the snapshot.
#[derive(Clone, Copy)]
pub struct Seat {
    /// `None` if it is pending.
    pub node: Option<usize>,
    pub index: usize,
}

impl Seat {
    pub fn pod(self, snapshot: &Snapshot) -> &Pod {
        &self.node.map_or(&snapshot.pending, |node| &snapshot.nodes[node].pods)[self.index]
    }

    pub fn pod_mut(self, snapshot: &mut Snapshot) -> &mut Pod {
        match self.node {
            Some(node) => &mut snapshot.nodes[node].pods[self.index],
            None => &mut snapshot.pending[self.index],
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodClaim {
    pub origin: ClaimOrigin,
    pub want: Rc<Want>,
    pub allocated: bool,
}

/// A pod that has to do with devices.
pub struct Claimant {
    pub seat: Seat,
    pub claims: Vec<PodClaim>,
    /// Its claims that are allocated already, each of which ties it to some nodes as a bound volume would.
    pub ties: Vec<Volume>,
    pub refusal: Option<Refusal>,
    /// It is on a node, of whose devices it holds some that the input does not name.
    pub holds_unknown: bool,
}

impl Claimant {
    pub fn refuse(&mut self, reason: Reason, message: String) {
        self.refusal.get_or_insert(Refusal { reason, message });
    }
}

pub fn describe(origin: &ClaimOrigin) -> String {
    match origin {
        ClaimOrigin::Template(name) => format!("its ResourceClaimTemplate {name}"),
        ClaimOrigin::Shared(id) => format!("its ResourceClaim {id}"),
        ClaimOrigin::ExtendedResource(name) | ClaimOrigin::Plugin(name) => format!("its request of {name}"),
    }
}

pub struct Lookup<'a> {
    objects: &'a DeviceObjects,
    snapshot: &'a Snapshot,
    wants: Wants<'a>,
    nodes_by_name: HashMap<&'a str, usize>,
    /// The node of the first pod that uses each ResourceClaim by name.
    holders: HashMap<Text, usize>,
    /// The devices that a DaemonSet may take on a new node.
    for_daemons: BTreeMap<Profile, &'a Text>,
}

impl<'a> Lookup<'a> {
    pub fn new(objects: &'a DeviceObjects, snapshot: &'a Snapshot, wants: Wants<'a>) -> Self {
        let nodes_by_name = snapshot.nodes.iter().map(|node| &*node.name).zip(0..).collect();
        Self { objects, snapshot, wants, nodes_by_name, holders: HashMap::default(), for_daemons: BTreeMap::new() }
    }

    /// The pods on nodes come first, since they decide where the claims that they share are.
    pub fn claimants(mut self, warnings: &mut Warnings) -> Fallible<Vec<Claimant>> {
        let snapshot = self.snapshot;
        snapshot.daemons.iter().try_for_each(|daemon| self.note_daemon(daemon, warnings))?;
        let on_nodes = snapshot.nodes.iter().enumerate().map(|(at, node)| (Some(at), &node.pods));
        let mut all = Vec::new();
        for (node, pods) in on_nodes.chain([(None, &snapshot.pending)]) {
            for (index, pod) in pods.iter().enumerate() {
                let (claims, ties) = Default::default();
                let mut claimant =
                    Claimant { seat: Seat { node, index }, claims, ties, refusal: None, holds_unknown: false };
                pod.spec
                    .claim_references
                    .iter()
                    .try_for_each(|reference| self.add_claim(&mut claimant, pod, reference))?;
                self.add_plain_requests(&mut claimant, pod)?;
                if !pod.spec.claim_references.is_empty() || !claimant.claims.is_empty() || claimant.refusal.is_some() {
                    all.push(claimant);
                }
            }
        }
        Ok(all)
    }

    fn note_daemon(&mut self, daemon: &'a Daemon, warnings: &mut Warnings) -> Fallible<()> {
        let mut taken = Vec::new();
        for reference in &daemon.spec.claim_references {
            let spec = self.spec_of(&daemon.spec, reference);
            if spec.is_some_and(|spec| spec.requests.iter().flatten().all(|request| request.admin_access)) {
                continue;
            }
            match spec.map(|spec| self.wants.of_claim(spec)).transpose()? {
                Some(Ok(want)) => taken.push(want),
                _ => warnings.add(
                    WarningCode::NotModelled,
                    format_args!(
                        "DaemonSet {} has a claim that is not planned, so no device is kept for it",
                        daemon.id
                    ),
                ),
            }
        }
        for (resource, amount) in extended_requests(&daemon.spec) {
            taken.extend(self.wants.of_resource(resource, amount)?.and_then(Result::ok));
        }
        self.for_daemons.extend(taken.iter().flat_map(|want| profiles_of(want)).map(|profile| (profile, &daemon.id)));
        Ok(())
    }

    fn spec_of(&self, pod: &PodSpec, reference: &ClaimReference) -> Option<&'a ClaimSpec> {
        let target = id(&pod.namespace, &reference.target);
        match reference.is_template {
            true => self.objects.templates.get(&target).map(|spec| &**spec),
            false => self.objects.claims.get(&target).map(|claim| &*claim.spec),
        }
    }

    fn add_claim(&mut self, claimant: &mut Claimant, pod: &Pod, reference: &ClaimReference) -> Fallible<()> {
        let (objects, node) = (self.objects, claimant.seat.node);
        let target = id(&pod.spec.namespace, &reference.target);
        let (origin, made) = match reference.is_template {
            true => (ClaimOrigin::Template(reference.target.clone()), objects.generated_for(&pod.id, &reference.name)),
            false => (ClaimOrigin::Shared(target.clone()), objects.claims.get_key_value(&target)),
        };
        // A pod that leaves a node is made anew, and so is its own claim.
        let present = made.filter(|_| !reference.is_template || pod.leaving.is_none());
        let allocated = present.is_some_and(|(_, claim)| claim.allocation.is_some());
        let holder = self.holders.get(&target).copied().filter(|_| !reference.is_template);

        if node.is_none() {
            if present.is_some_and(|(_, claim)| claim.deleting) {
                claimant.refuse(Reason::InvalidPod, format!("{} is being deleted", describe(&origin)));
            }
            let beside_holder = holder.map(|node| vec![self.only(node)]);
            if let Some(terms) = present.and_then(|(_, claim)| self.reach(claim)).or(beside_holder) {
                claimant.ties.push(tie(present.map_or(&target, |(id, _)| id), terms));
                return Ok(());
            }
        } else if let Some(node) = node.filter(|_| !reference.is_template) {
            let stays = format!("{} stays allocated to its node until all its pods have ended", describe(&origin));
            claimant.refuse(Reason::Unsupported, stays);
            self.holders.entry(target).or_insert(node);
            if allocated || holder.is_some() {
                return Ok(());
            }
        }

        // A running pod's replacement gets its claim from the template as it is now.
        let (of_made, written) = (made.map(|(_, claim)| &*claim.spec), self.spec_of(&pod.spec, reference));
        let spec = if allocated || present.is_none() { written.or(of_made) } else { of_made };
        let missing = || Err(Refusal { reason: Reason::Unsupported, message: "is not in the input".into() });
        let resolved = spec.map(|spec| self.wants.of_claim(spec)).transpose()?.unwrap_or_else(missing);
        if let Some(daemon) =
            resolved.iter().flat_map(|want| profiles_of(want)).find_map(|it| self.for_daemons.get(&it))
        {
            let message = format!("{} selects devices that DaemonSet {daemon} takes too", describe(&origin));
            claimant.refuse(Reason::Unsupported, message + ", which is not planned");
        }
        add(claimant, origin, resolved, allocated && node.is_some());
        Ok(())
    }

    fn add_plain_requests(&mut self, claimant: &mut Claimant, pod: &Pod) -> Fallible<()> {
        for (resource, amount) in extended_requests(&pod.spec) {
            let Some(resolved) = self.wants.of_resource(resource, amount)? else { continue };
            let origin = match class_serving(self.objects, resource) {
                Some(_) => ClaimOrigin::ExtendedResource(resource.clone()),
                None => ClaimOrigin::Plugin(resource.clone()),
            };
            let allocated =
                self.objects.generated_for(&pod.id, "").is_some_and(|(_, claim)| claim.allocation.is_some());
            add(claimant, origin, resolved, allocated && claimant.seat.node.is_some());
        }
        Ok(())
    }

    /// The nodes that reach an allocated claim. `None` if it is not allocated, or is to a node that is going.
    fn reach(&self, claim: &Claim) -> Option<Vec<NodeTerm>> {
        let terms = &claim.allocation.as_ref()?.terms;
        let [NodeTerm { labels, fields }] = &terms[..] else { return Some(terms.clone()) };
        let ([], [Requirement { operator: Operator::In, values, .. }]) = (&labels[..], &fields[..]) else {
            return Some(terms.clone());
        };
        let on = |name: &Text| match self.nodes_by_name.get(&**name) {
            Some(&node) => (!self.snapshot.nodes[node].deleting).then(|| self.only(node)),
            None => Some(on_host(name)),
        };
        values.iter().map(on).collect()
    }

    /// By its label, since Karpenter reads no `matchFields`.
    fn only(&self, node: usize) -> NodeTerm {
        on_host(self.snapshot.nodes[node].labels.value(keys::HOSTNAME))
    }
}

fn add(claimant: &mut Claimant, origin: ClaimOrigin, resolved: Result<Rc<Want>, Refusal>, allocated: bool) {
    match resolved {
        // Two entries of a pod may name one ResourceClaim.
        Ok(_) if matches!(origin, ClaimOrigin::Shared(_)) && claimant.claims.iter().any(|it| it.origin == origin) => {}
        Ok(want) => claimant.claims.push(PodClaim { origin, want, allocated }),
        Err(Refusal { reason, message }) => {
            claimant.holds_unknown |= claimant.seat.node.is_some() && !allocated;
            claimant.refuse(reason, format!("{} {message}", describe(&origin)));
        }
    }
}

pub fn extended_requests(spec: &PodSpec) -> impl Iterator<Item = (&Text, i64)> {
    spec.requests.iter().filter(|(name, _)| name.contains('/'))
}

fn profiles_of(want: &Want) -> BTreeSet<Profile> {
    want.devices.requests.iter().flatten().flat_map(|request| &request.profiles).copied().collect()
}

fn on_host(name: &str) -> NodeTerm {
    NodeTerm { labels: vec![Requirement::one_of(keys::HOSTNAME, [name])], fields: Vec::new() }
}

fn tie(claim: &str, terms: Vec<NodeTerm>) -> Volume {
    let topology = Arc::new(VolumeTopology { terms, ..VolumeTopology::default() });
    let claim = format!("{claim} (an allocated ResourceClaim)").into();
    Volume { claim, driver: None, single_pod: false, single_node: false, ephemeral: false, topology }
}
