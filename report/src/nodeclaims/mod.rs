//! `-o nodeclaims`: the objects that ask Karpenter for a plan's new nodes.

mod devices;
mod requirements;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;

use ahash::AHashMap;
use anyhow::{Context, Result, ensure};
use podpack_model::{
    ClaimTemplate, KarpenterVersion, Labels, Plan, PlannedNode, Pod, Pool, PoolOrigin, Resources, Snapshot, Taint,
    Text, Warning, WarningCode, format_quantity, keys,
};
use serde_json::{Map, Value, json};

use self::requirements::{Constraints, SharedKeys};
use crate::document::write_yaml;
use crate::launch::{Launch, Launches};
use crate::loads::{Daemons, Loads, State, requests_of};
use crate::report::Report;
use crate::slots;
use crate::text::counted;

/// Names the node of the plan that a claim stands for.
const NODE_ANNOTATION: &str = "podpack.dev/node";
/// The wave of a repack that launches a claim, from 1. A label, so that `kubectl apply -l` can select it.
const WAVE_LABEL: &str = "podpack.dev/wave";
/// With prefix delegation a node has 16 times as many of these as Karpenter reckons, so it would find no type that fits.
const WINDOWS_ADDRESSES: &str = "vpc.amazonaws.com/PrivateIPv4Address";

pub struct Claims {
    /// In the order of the plan's nodes.
    pub items: Vec<Value>,
    /// The slots of the existing nodes that get pods, which no claim carries.
    pub other_slots: BTreeMap<Text, String>,
    pub warnings: Vec<Warning>,
}

pub fn write(out: &mut dyn Write, report: &Report, warn: impl Fn(Warning)) -> Result<()> {
    let claims = Claims::of(report.snapshot, report.plan)?;
    claims.warnings.into_iter().for_each(warn);
    for claim in &claims.items {
        writeln!(out, "---")?;
        write_yaml(out, claim)?;
    }
    Ok(())
}

impl Claims {
    pub fn of(snapshot: &Snapshot, plan: &Plan) -> Result<Self> {
        let launches = Launches::new(snapshot, plan);
        let waves = waves_by_node(plan);
        let cluster = fingerprint(snapshot.nodes.iter().map(|node| (&node.name, &node.claim)));
        let (mut daemons, shared_keys) = (Daemons::new(snapshot), SharedKeys::of(snapshot));
        let mut slots: BTreeMap<Text, String> =
            slots::of_plan(snapshot, plan).into_iter().map(|(node, slots)| (node, slots.to_string())).collect();

        let mut items = Vec::new();
        for (node, load) in plan.nodes.iter().zip(Loads::new(snapshot, plan).in_state(State::New)) {
            let pods: Vec<_> = load.pods.iter().map(|&(pod, _)| pod).collect();
            let launch = launches.of(node).with_context(|| format!("node {} is not in the catalog", node.name))?;
            let slots = slots.remove(&node.name);
            let template = match &launch.pool.origin {
                PoolOrigin::Karpenter(template) => &**template,
                PoolOrigin::Default => &default_template(launch.pool),
                PoolOrigin::Group(_) => continue,
            };
            let mut requests = requests_of(&pods);
            requests.add(&least_daemon_requests(&mut daemons, node, &launch));
            requests.retain(|resource, _| devices::is_listed_by_node(resource, &pods, launch.choices[0].0));
            let wave = waves.get(&node.name).copied();
            items.push(Claim { node, pods, launch, template, requests, slots, wave, cluster }.object(&shared_keys));
        }

        let in_groups = plan.nodes.len() - items.len();
        let grow_groups = "node groups have no NodeClaims: grow them as `scale` says in -o yaml";
        ensure!(in_groups == 0 || !items.is_empty(), grow_groups);
        let mut warnings = Vec::new();
        if in_groups > 0 {
            let message = format!("{} left out, since {grow_groups}", counted(in_groups, "new node"));
            warnings.push(Warning::new(WarningCode::NodesNotWritten, message));
        }
        if snapshot.default_pool && !items.is_empty() {
            warnings.push(Warning::new(
                WarningCode::DefaultPool,
                "the input has no NodePool, so the claims assume one with an EC2NodeClass named default; \
                 add yours to the input before you apply them",
            ));
        }
        Ok(Self { items, other_slots: slots, warnings })
    }
}

struct Claim<'a> {
    node: &'a PlannedNode,
    pods: Vec<&'a Pod>,
    launch: Launch<'a>,
    template: &'a ClaimTemplate,
    requests: Resources,
    slots: Option<String>,
    wave: Option<usize>,
    cluster: u64,
}

impl Claim<'_> {
    fn object(&self, shared_keys: &SharedKeys) -> Value {
        let constraints = Constraints::of(self.node, &self.pods, &self.launch, self.template, shared_keys);
        let (api_version, kind, owner_kind) = match self.template.version {
            KarpenterVersion::V1 => ("karpenter.sh/v1", "NodeClaim", "NodePool"),
            KarpenterVersion::V1Beta1 => ("karpenter.sh/v1beta1", "NodeClaim", "NodePool"),
            KarpenterVersion::V1Alpha5 => ("karpenter.sh/v1alpha5", "Machine", "Provisioner"),
        };
        let pool = self.launch.pool;
        let spec = self.spec(pool, constraints.requirements);
        let mut metadata = json!({
            "name": self.name(&spec),
            "generateName": format!("{}-", pool.name),
            "labels": to_object(&constraints.labels),
            "annotations": to_object(&self.annotations(constraints.min_values_relaxed)),
        });
        if let Some(wave) = self.wave {
            metadata["labels"][WAVE_LABEL] = wave.to_string().into();
        }
        // The API server refuses an owner without a uid, which only a pool exported from a cluster has.
        if let Some(uid) = &self.template.uid {
            metadata["ownerReferences"] = json!([{
                "apiVersion": api_version, "kind": owner_kind, "name": pool.name, "uid": uid, "blockOwnerDeletion": true,
            }]);
        }
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }

    /// `kubectl apply` needs a name. One made from the content lets the same plan be applied twice, and differs in a
    /// later plan, whose cluster has other nodes. It covers the spec, which the API server does not let change.
    fn name(&self, spec: &Map<String, Value>) -> String {
        const LONGEST_PREFIX: usize = 52;
        let node = self.node;
        let pods = fingerprint(self.pods.iter().map(|pod| (&pod.id, &pod.uid)));
        let content = fingerprint([(self.cluster, pods, &node.name, spec)]);
        let prefix: String = node.node_pool.chars().take(LONGEST_PREFIX).collect();
        format!("{}-{:010x}", prefix.trim_end_matches('.'), content >> 24)
    }

    fn annotations(&self, min_values_relaxed: bool) -> Labels {
        let mut annotations = self.template.annotations.clone();
        annotations.insert(NODE_ANNOTATION, self.node.name.clone());
        if let Some(slots) = &self.slots {
            annotations.insert(slots::ANNOTATION, &**slots);
        }
        if let Some(drivers) = devices::drivers(&self.pods, self.launch.choices[0].0) {
            annotations.insert(devices::DRIVERS_ANNOTATION, drivers);
        }
        // Karpenter copies annotations to the Node, and would otherwise remove it while it waits empty for its pods.
        annotations.insert("karpenter.sh/do-not-disrupt", "true");
        match self.template.version {
            KarpenterVersion::V1Alpha5 => annotations.insert("karpenter.sh/do-not-consolidate", "true"),
            KarpenterVersion::V1Beta1 => {}
            KarpenterVersion::V1 => {
                annotations.insert("karpenter.sh/nodeclaim-min-values-relaxed", min_values_relaxed.to_string());
            }
        }
        if self.launch.choices.iter().any(|(_, offering)| offering.price_overlaid) {
            annotations.insert("karpenter.sh/price-overlay-applied", "true");
        }
        if self.launch.choices.iter().any(|(kind, _)| kind.capacity_overlaid) {
            annotations.insert("karpenter.sh/capacity-overlay-applied", "true");
        }
        annotations
    }

    fn spec(&self, pool: &Pool, requirements: Vec<Value>) -> Map<String, Value> {
        let mut spec = self.template.spec.clone();
        let requests = self.requests.iter().filter(|(name, amount)| *amount > 0 && ***name != *WINDOWS_ADDRESSES);
        let requests: BTreeMap<_, _> = requests.map(|(name, amount)| (name, format_quantity(name, amount))).collect();
        spec.insert("resources".into(), json!({"requests": requests}));
        spec.insert("requirements".into(), requirements.into());
        for (field, taints) in [("taints", &pool.taints), ("startupTaints", &pool.startup_taints)] {
            if !taints.is_empty() {
                spec.insert(field.into(), taints.iter().map(taint_object).collect());
            }
        }
        if self.template.version == KarpenterVersion::V1 {
            spec.entry("expireAfter").or_insert("720h".into());
        }
        spec
    }
}

/// The least that daemons request on any of the claim's types. With more, the provider could find a valid type too small.
fn least_daemon_requests<'a>(daemons: &mut Daemons<'a>, node: &'a PlannedNode, launch: &Launch<'a>) -> Resources {
    let mut least = daemons.on(node, &node.instance_type).clone();
    for (kind, _) in &launch.choices[1..] {
        let other = daemons.on(node, &kind.name);
        if *other != least {
            least = least.iter().map(|(name, amount)| (name.clone(), amount.min(other.get(name)))).collect();
        }
    }
    least
}

/// A default pool has no object to copy from, so its claims refer to the class that most AWS clusters have.
fn default_template(pool: &Pool) -> ClaimTemplate {
    let mut template = ClaimTemplate::default();
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
    template.spec.insert("nodeClassRef".into(), class);
    template.labels.insert("karpenter.k8s.aws/ec2nodeclass", "default");
    template.labels.insert(keys::NODE_POOL, pool.name.clone());
    template
}

fn waves_by_node(plan: &Plan) -> AHashMap<&Text, usize> {
    let waves = plan.waves.iter().flatten().zip(1..);
    waves.flat_map(|(wave, number)| wave.launch.iter().map(move |node| (node, number))).collect()
}

fn fingerprint(items: impl IntoIterator<Item = impl Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    items.into_iter().for_each(|item| item.hash(&mut hasher));
    hasher.finish()
}

fn to_object(labels: &Labels) -> Value {
    labels.iter().map(|(key, value)| (&**key, &**value)).collect()
}

fn taint_object(taint: &Taint) -> Value {
    let mut object = json!({"key": taint.key, "effect": format!("{:?}", taint.effect)});
    if !taint.value.is_empty() {
        object["value"] = (*taint.value).into();
    }
    object
}
