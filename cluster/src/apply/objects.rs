//! What a run needs to know of each pod, node and NodeClaim from moment to moment.

use std::time::Instant;

use podpack_ingest::read_pod;
use podpack_model::{Effect, Labels, Resources, Taint, Text, keys, parse_quantity};
use serde_json::Value;

use super::marks;

const DISRUPTED_TAINT: &str = "karpenter.sh/disrupted";

pub struct Pod {
    pub uid: Text,
    pub namespace: Text,
    pub name: Text,
    /// The uid of the controller that would replace it.
    pub controller: Option<Text>,
    pub controller_kind: Text,
    /// It is a daemon's or a static pod, and so goes with its node.
    pub belongs_to_node: bool,
    pub node: Option<Text>,
    /// The node that a DaemonSet made it for, which it may not be bound to yet.
    pub made_for: Option<Text>,
    pub ready: bool,
    /// When we heard that the scheduler has found no node for it, not even by preemption.
    pub unschedulable_since: Option<Instant>,
    pub terminating: bool,
    /// Its JSON, if it had `do-not-disrupt` in force when it last changed. That may be a duration, which runs out.
    protected: Option<Text>,
    pub has_tolerations: bool,
    /// It tolerates the steering taint of every node.
    pub goes_anywhere: bool,
    /// It does so by a toleration that is not from us, and so will its replacement.
    pub tolerates_all: bool,
    pub priority: i32,
    pub requests: Resources,
}

impl Pod {
    /// `planned` is the same pod as plans are made for it, and `stored` the text of that.
    pub fn read(json: &Value, planned: &Value, stored: &Text) -> Self {
        const NAMED_NODE: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution\
                                  /nodeSelectorTerms/0/matchFields/0/values/0";
        let (metadata, spec) = (&json["metadata"], &json["spec"]);
        let controller = items(&metadata["ownerReferences"]).find(|owner| owner["controller"] == true);
        let model = read_pod(planned).ok();
        Self {
            uid: text(&metadata["uid"]).unwrap_or_default(),
            namespace: text(&metadata["namespace"]).unwrap_or_default(),
            name: text(&metadata["name"]).unwrap_or_default(),
            controller: controller.and_then(|owner| text(&owner["uid"])),
            controller_kind: controller.and_then(|owner| text(&owner["kind"])).unwrap_or_default(),
            belongs_to_node: belongs_to_node(planned),
            node: text(&spec["nodeName"]),
            made_for: json.pointer(NAMED_NODE).and_then(text),
            ready: holds(json, "Ready"),
            unschedulable_since: is_unschedulable(json).then(Instant::now),
            terminating: is_deleting(json),
            protected: model.as_ref().is_none_or(|pod| pod.do_not_disrupt).then(|| stored.clone()),
            has_tolerations: items(&spec["tolerations"]).next().is_some(),
            goes_anywhere: passes_steering(spec),
            tolerates_all: passes_steering(&planned["spec"]),
            priority: model.as_ref().map_or(0, |pod| pod.spec.priority),
            requests: model.map(|pod| pod.spec.requests.clone()).unwrap_or_default(),
        }
    }

    /// A pod that cannot be read is never evicted either.
    pub fn do_not_disrupt(&self) -> bool {
        let read = |json: &Text| read_pod(&serde_json::from_str(json).ok()?).ok();
        self.protected.as_ref().is_some_and(|json| read(json).is_none_or(|pod| pod.do_not_disrupt))
    }

    /// `namespace/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn is_on(&self, node: &str) -> bool {
        self.node.as_deref() == Some(node)
    }
}

pub fn belongs_to_node(pod: &Value) -> bool {
    let is_node_bound = |owner: &Value| owner["kind"] == "DaemonSet" || owner["kind"] == "Node";
    items(&pod["metadata"]["ownerReferences"]).any(is_node_bound)
        || marks::annotation(pod, "kubernetes.io/config.mirror").is_some()
}

fn is_unschedulable(pod: &Value) -> bool {
    condition(pod, "PodScheduled").is_some_and(|scheduled| scheduled["reason"] == "Unschedulable")
        && text(&pod["status"]["nominatedNodeName"]).is_none()
}

#[derive(Clone, Copy, PartialEq)]
pub struct DaemonSet {
    generation: u64,
    /// It makes no pod for a node that has the steering taint.
    pub is_barred: bool,
}

impl DaemonSet {
    pub fn read(json: &Value) -> Self {
        let generation = json["metadata"]["generation"].as_u64().unwrap_or_default();
        Self { generation, is_barred: !passes_steering(&json["spec"]["template"]["spec"]) }
    }
}

/// Whether a pod with this spec tolerates the steering taint of every node.
fn passes_steering(spec: &Value) -> bool {
    items(&spec["tolerations"]).any(|any| {
        let is = |field: &str, wanted: &str| text(&any[field]).is_none_or(|stated| &*stated == wanted);
        any["operator"] == "Exists" && is("key", marks::STEER) && is("effect", "NoSchedule")
    })
}

pub struct Node {
    pub name: Text,
    pub uid: Text,
    pub provider_id: Option<Text>,
    pub pool: Option<Text>,
    pub instance_type: Option<Text>,
    pub initialized: bool,
    pub ready: bool,
    pub cordoned: bool,
    /// It is being deleted, or Karpenter has begun to disrupt it.
    pub leaving: bool,
    /// Karpenter could disrupt it. Until it is initialized, it may yet get its claim's annotations.
    pub needs_hold: bool,
    /// Its owner has asked that it stay.
    pub is_protected: bool,
    pub allocatable: Resources,
    pub labels: Labels,
    /// Those that keep pods out, without ours.
    pub taints: Vec<Taint>,
    #[cfg(feature = "operate")]
    pub created: Option<jiff::Timestamp>,
    /// Its [`marks::excerpt`].
    pub marks: Value,
    /// When something last happened that may make a DaemonSet want a pod on it.
    pub changed_at: Option<Instant>,
}

impl Node {
    pub fn read(json: &Value) -> Self {
        let (metadata, spec) = (&json["metadata"], &json["spec"]);
        let initialized = metadata["labels"][keys::INITIALIZED] == "true";
        let amounts = json["status"]["allocatable"].as_object().into_iter().flatten();
        let amounts =
            amounts.filter_map(|(name, amount)| Some((&**name, parse_quantity(name, amount.as_str()?).ok()?)));
        let labels = metadata["labels"].as_object().into_iter().flatten();
        Self {
            name: text(&metadata["name"]).unwrap_or_default(),
            uid: text(&metadata["uid"]).unwrap_or_default(),
            provider_id: text(&spec["providerID"]),
            pool: text(&metadata["labels"][keys::NODE_POOL]),
            instance_type: text(&metadata["labels"][keys::INSTANCE_TYPE]),
            initialized,
            ready: holds(json, "Ready"),
            cordoned: spec["unschedulable"] == true,
            leaving: is_deleting(json) || items(&spec["taints"]).any(|taint| taint["key"] == DISRUPTED_TAINT),
            needs_hold: initialized && marks::needs_hold(json),
            is_protected: marks::is_protected(json),
            allocatable: amounts.collect(),
            labels: labels.filter_map(|(key, value)| Some((&**key, value.as_str()?))).collect(),
            taints: items(&spec["taints"]).filter_map(barring_taint).collect(),
            #[cfg(feature = "operate")]
            created: metadata["creationTimestamp"].as_str().and_then(|time| time.parse().ok()),
            marks: marks::excerpt(json),
            changed_at: None,
        }
    }
}

fn barring_taint(taint: &Value) -> Option<Taint> {
    let effect = match taint["effect"].as_str()? {
        "NoSchedule" => Effect::NoSchedule,
        "NoExecute" => Effect::NoExecute,
        _ => return None,
    };
    let key = text(&taint["key"]).filter(|key| ![marks::STEER, marks::DRAINING].contains(&&**key))?;
    Some(Taint { key, value: text(&taint["value"]).unwrap_or_default(), effect })
}

pub struct Claim {
    pub name: Text,
    pub uid: Text,
    pub provider_id: Option<Text>,
    pub deleting: bool,
    /// What the first of its launch conditions that does not hold says.
    pub delay: Option<Text>,
    /// Its [`marks::excerpt`].
    pub marks: Value,
}

impl Claim {
    pub fn read(json: &Value) -> Self {
        let unmet = ["Launched", "Registered", "Initialized"].into_iter().find(|kind| !holds(json, kind));
        Self {
            name: text(&json["metadata"]["name"]).unwrap_or_default(),
            uid: text(&json["metadata"]["uid"]).unwrap_or_default(),
            marks: marks::excerpt(json),
            provider_id: text(&json["status"]["providerID"]),
            deleting: is_deleting(json),
            delay: unmet.and_then(|kind| text(&condition(json, kind)?["message"])),
        }
    }
}

pub fn text(value: &Value) -> Option<Text> {
    value.as_str().filter(|text| !text.is_empty()).map(Text::from)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).find(|condition| condition["type"] == kind)
}

fn holds(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|condition| condition["status"] == "True")
}

fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}
