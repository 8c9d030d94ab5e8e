//! Cluster API on AWS: MachineDeployments and MachinePools as node groups.

use ahash::HashMap;

use super::group::{Group, MachineState, gibibytes, instance_type, is_all_spot, taint};
use crate::error::Fallible;
use crate::karpenter::conventions::is_under;
use crate::kubernetes::rules;
use crate::providers::aws::sizing::Family;
use crate::syntax::{Field, Object, id};
use podpack_model::{Labels, Resources, Text, keys};

const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
const CAPACITY_PREFIX: &str = "capacity.cluster-autoscaler.kubernetes.io/";
/// Cluster API copies a machine's labels in these domains to its Node.
const COPIED_DOMAINS: [&str; 3] =
    ["node-role.kubernetes.io", "node-restriction.kubernetes.io", "node.cluster.x-k8s.io"];

/// An object's kind and `namespace/name`.
type Reference = (Text, Text);

#[derive(Default)]
pub struct Records {
    /// Each group, with a reference to itself and one to its infrastructure object.
    groups: Vec<(Group, Reference, Reference)>,
    /// What each template or AWS pool says of a group.
    infrastructure: HashMap<Reference, Group>,
    machines: HashMap<Reference, Vec<(Option<Text>, MachineState)>>,
}

fn reference(object: &Object, kind: &str, name: &str) -> Reference {
    (kind.into(), id(&object.namespace(), name))
}

/// The annotations that describe a new node to the cluster autoscaler.
fn read_annotations(object: &Object, group: &mut Group) -> Fallible<()> {
    let (mut gpu, mut gpus) = ("nvidia.com/gpu", None);
    for (key, value) in object.metadata.get("annotations").entries()? {
        let mut set =
            |resource: &str| value.quantity(resource).map(|amount| group.capacity.set(resource, amount.unwrap_or(0)));
        match key.strip_prefix(CAPACITY_PREFIX).unwrap_or_default() {
            "cpu" => set(keys::CPU)?,
            "memory" => set(keys::MEMORY)?,
            "ephemeral-disk" => set(keys::EPHEMERAL_STORAGE)?,
            "maxPods" => set(keys::PODS)?,
            "gpu-type" => gpu = value.str()?,
            "gpu-count" => gpus = value.quantity(gpu)?,
            "labels" => {
                let pairs: Option<Labels> = listed(value)?.map(|pair| pair.split_once('=')).collect();
                group.labels.extend(&pairs.ok_or_else(|| value.refuse("is not a list such as k=v,k=v"))?);
            }
            "taints" => {
                let taints: Option<_> = listed(value)?.map(taint).collect();
                group.taints = taints.ok_or_else(|| value.refuse("is not a list such as k=v:NoSchedule"))?;
            }
            _ => {}
        }
    }
    gpus.into_iter().for_each(|count| group.capacity.set(gpu, count));
    Ok(())
}

fn listed<'a>(field: Field<'a>) -> Fallible<impl Iterator<Item = &'a str>> {
    Ok(field.str()?.split(',').map(str::trim).filter(|item| !item.is_empty()))
}

impl Records {
    /// What each object says of a group.
    pub fn parts(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().map(|(group, ..)| group).chain(self.infrastructure.values())
    }

    pub fn read_group(&mut self, object: &Object) -> Fallible<()> {
        let (spec, machine) = (object.spec, object.spec.get("template").get("spec"));
        let bounds = object.annotation(MIN_SIZE).integer::<u32>()?.zip(object.annotation(MAX_SIZE).integer()?);
        if let Some((least, most)) = bounds.filter(|(least, most)| least > most) {
            return Err(object
                .annotation(MIN_SIZE)
                .fail(format_args!("{least} is above the max-size annotation, {most}")));
        }
        let mut zones = spec.get("failureDomains").texts()?;
        zones.extend(machine.get("failureDomain").stated()?);
        let labels = spec.get("template").get("metadata").get("labels").labels()?;
        let copied = labels.iter().filter(|(key, _)| COPIED_DOMAINS.iter().any(|domain| is_under(key, domain)));
        let mut group = Group {
            place: object.place(),
            kind: object.kind.into(),
            name: object.name()?,
            size: spec.get("replicas").integer()?.unwrap_or(bounds.map_or(1, |(least, _)| least)),
            bounds,
            fault: object.is_deleting().then(|| "it is being deleted".into()),
            zones,
            labels: copied.map(|(key, value)| (key.clone(), value.clone())).collect(),
            machines: spec.get("providerIDList").list(|id| Ok((id.stated()?, MachineState::Alive)))?,
            ..Group::default()
        };
        read_annotations(object, &mut group)?;
        let (own, wanted) = (reference(object, object.kind, object.name), machine.get("infrastructureRef"));
        let infrastructure = reference(object, wanted.get("kind").str()?, &wanted.get("name").required()?);
        self.groups.push((group, own, infrastructure));
        Ok(())
    }

    pub fn read_infrastructure(&mut self, object: &Object) -> Fallible<()> {
        let spec = object.spec;
        let is_template = object.kind == "AWSMachineTemplate";
        let launch = if is_template { spec.get("template").get("spec") } else { spec.get("awsLaunchTemplate") };
        let (mixed, scaling) =
            (spec.get("mixedInstancesPolicy"), if spec.get("scaling").is_set() { spec.get("scaling") } else { spec });
        let mut types = mixed.get("overrides").list(|other| instance_type(other.get("instanceType")))?;
        if types.is_empty() {
            types.push(instance_type(spec.get("instanceType").or(launch.get("instanceType")))?);
        }
        let subnet = launch.get("subnet").get("id").stated()?;
        let mut subnets: Vec<_> = spec.get("subnets").list(|subnet| subnet.get("id").text())?;
        subnets.extend(spec.get("subnetIDs").texts()?.into_iter().chain(subnet));
        let mut group = Group {
            bounds: scaling.get("minSize").integer()?.zip(scaling.get("maxSize").integer()?),
            types: types.into_iter().flatten().collect(),
            spot: launch.get("spotMarketOptions").is_set()
                || launch.get("marketType").or(spec.get("capacityType")).str()?.eq_ignore_ascii_case(keys::SPOT)
                || is_all_spot(mixed.get("instancesDistribution"))?,
            zones: spec.get("availabilityZones").texts()?,
            subnets,
            labels: spec.get("labels").labels()?,
            taints: rules::taints(spec.get("taints"))?,
            capacity: if is_template { object.status.get("capacity").resources()? } else { Resources::default() },
            machines: spec.get("providerIDList").list(|id| Ok((id.stated()?, MachineState::Alive)))?,
            ..Group::default()
        };
        if let Some((least, most)) = group.bounds.filter(|(least, most)| least > most) {
            return Err(scaling.get("minSize").fail(format_args!("{least} is above maxSize {most}")));
        }
        group.sizing.storage = gibibytes(spec.get("diskSize").or(launch.get("rootVolume").get("size")))?;
        if object.kind == "AWSManagedMachinePool" {
            group.sizing.family = Family::named(spec.get("amiType").str()?).unwrap_or_default();
            if group.types.is_empty() && !launch.is_set() {
                // EKS's own default.
                group.types.push("t3.medium".into());
            }
            let default_name = || format!("{}_{}", object.namespace(), object.name).into();
            group.manage_as(spec.get("eksNodegroupName").stated()?.unwrap_or_else(default_name));
        }
        self.infrastructure.insert(reference(object, object.kind, object.name), group);
        Ok(())
    }

    /// A Machine or an AWSMachine.
    pub fn read_machine(&mut self, object: &Object) -> Fallible<()> {
        let status = object.status;
        let failures = ["failureReason", "failureMessage", "errorReason", "errorMessage"];
        let failed = failures.into_iter().any(|key| status.get(key).str().is_ok_and(|text| !text.is_empty()));
        let state = match status.get("instanceState").str()? {
            _ if failed || object.is_deleting() => MachineState::Gone,
            "" | "pending" | "running" => MachineState::Alive,
            "stopping" | "stopped" => MachineState::Stopped,
            _ => MachineState::Gone,
        };
        for (kind, key) in
            [("MachineDeployment", "cluster.x-k8s.io/deployment-name"), ("MachinePool", "cluster.x-k8s.io/pool-name")]
        {
            if let Some(group) = object.label(key).stated()? {
                let machines = self.machines.entry(reference(object, kind, &group)).or_default();
                machines.push((object.spec.get("providerID").stated()?, state));
            }
        }
        Ok(())
    }

    /// Joins each group with its infrastructure and machines.
    pub fn into_groups(mut self) -> impl Iterator<Item = Group> {
        self.groups.into_iter().map(move |(mut group, own, wanted)| {
            group.machines.extend(self.machines.remove(&own).unwrap_or_default());
            match self.infrastructure.get(&wanted) {
                Some(infrastructure) => inherit(&mut group, infrastructure),
                None => {
                    group.fault = Some(format!("its {} {} is not in the input, or is not of AWS", wanted.0, wanted.1))
                }
            }
            if group.bounds.is_none() {
                group.fault.get_or_insert_with(|| format!("scaling needs both annotations {MIN_SIZE} and {MAX_SIZE}"));
            }
            group
        })
    }
}

/// Fills in the group from its infrastructure object. Where both set something, the group's own value wins.
fn inherit(group: &mut Group, from: &Group) {
    group.bounds = group.bounds.or(from.bounds);
    (group.types, group.spot, group.subnets) = (from.types.clone(), from.spot, from.subnets.clone());
    (group.sizing, group.member_labels) = (from.sizing.clone(), from.member_labels.clone());
    if group.zones.is_empty() {
        group.zones = from.zones.clone();
    }
    let own = std::mem::replace(&mut group.labels, from.labels.clone());
    group.labels.extend(&own);
    group.taints.extend(from.taints.iter().cloned());
    group.capacity.fill_from(&from.capacity);
    group.machines.extend(from.machines.iter().cloned());
}
