//! The input's objects, made fit for a fresh API server.
//!
//! Pods, DaemonSets and storage go in as the user wrote them, so that Kubernetes and not podpack reads their rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use podpack_model::{Labels, Pod};
use serde_json::{Value, json};

use crate::objects::{Object, name_of, namespace_of, object};

/// Marks planned nodes and the daemon pods made for them; running nodes bring their daemons as pods.
pub(crate) const NEW: &str = "podpack.dev/test-new";
const STORAGE_KINDS: [&str; 5] =
    ["StorageClass", "CSIDriver", "CSIStorageCapacity", "PersistentVolume", "PersistentVolumeClaim"];

/// The objects of the input, by kind and `namespace/name`.
pub struct Manifests<'a>(BTreeMap<&'a str, HashMap<String, &'a Value>>);

impl<'a> Manifests<'a> {
    pub fn new(objects: &'a [Value]) -> Self {
        let mut kinds = BTreeMap::<&str, HashMap<_, _>>::new();
        for object in objects {
            let id = format!("{}/{}", namespace_of(object), name_of(object));
            kinds.entry(object["kind"].as_str().unwrap_or_default()).or_default().insert(id, object);
        }
        Self(kinds)
    }

    fn find(&self, kind: &str, id: &str) -> Option<&'a Value> {
        self.0.get(kind)?.get(id).copied()
    }

    pub(crate) fn of_kind(&self, kind: &str) -> Vec<Value> {
        self.0.get(kind).into_iter().flat_map(HashMap::values).map(|object| afresh(object)).collect()
    }

    pub(crate) fn namespaces(&self) -> Vec<Value> {
        let used = self.0.values().flat_map(HashMap::values).map(|object| namespace_of(object));
        let names: BTreeSet<&str> = used
            .chain(self.0.get("Namespace").into_iter().flat_map(HashMap::values).map(|object| name_of(object)))
            .collect();
        let declared = |name| self.find("Namespace", &format!("default/{name}")).map(afresh);
        names.into_iter().map(|name| declared(name).unwrap_or_else(|| object("v1", "Namespace", name))).collect()
    }

    pub(crate) fn storage(&self) -> Vec<Value> {
        STORAGE_KINDS.iter().flat_map(|kind| self.of_kind(kind)).collect()
    }

    pub(crate) fn daemon_sets(&self) -> Vec<Value> {
        let confine = |mut daemons: Value| {
            let spec = &mut daemons["spec"]["template"]["spec"];
            *spec = schedulable(spec.take()).with(json!({"nodeSelector": {NEW: "true"}}));
            daemons.spec(json!({"selector": {"matchLabels": {NEW: "true"}}, "template": {"metadata": {"labels": {NEW: "true"}}}}))
        };
        self.of_kind("DaemonSet").into_iter().map(confine).collect()
    }

    /// The pod, unbound, and the claims that its StatefulSet would make for it.
    pub fn pod(&self, pod: &Pod) -> Result<(Value, Vec<Value>)> {
        let (namespace, name) = pod.id.split_once('/').context("a pod id without a namespace")?;
        let workload = || {
            let owner = pod.owner.as_ref()?;
            self.find(&owner.kind, &format!("{namespace}/{}", owner.name))
        };
        let (spec, templates) = match self.find("Pod", &pod.id) {
            Some(given) => (&given["spec"], &Value::Null),
            None => {
                let spec = &workload().with_context(|| format!("{} has no manifest", pod.id))?["spec"];
                let of_job = spec.pointer("/jobTemplate/spec").unwrap_or(spec);
                (&of_job["template"]["spec"], &spec["volumeClaimTemplates"])
            }
        };
        let mut spec = schedulable(spec.clone());
        let mut volumes = spec["volumes"].as_array().cloned().unwrap_or_default();
        let mut claims = Vec::new();
        for template in templates.as_array().into_iter().flatten() {
            let claim = format!("{}-{name}", name_of(template));
            volumes.push(json!({"name": name_of(template), "persistentVolumeClaim": {"claimName": claim}}));
            if self.find("PersistentVolumeClaim", &format!("{namespace}/{claim}")).is_none() {
                let blank = object("v1", "PersistentVolumeClaim", &claim).metadata(json!({"namespace": namespace}));
                claims.push(blank.spec(template["spec"].clone()));
            }
        }
        spec["volumes"] = volumes.into();
        let metadata = json!({"namespace": namespace, "labels": label_map(&pod.labels)});
        Ok((object("v1", "Pod", name).metadata(metadata).spec(spec), claims))
    }
}

/// The object without what its earlier cluster gave it.
fn afresh(object: &Value) -> Value {
    let mut object = object.clone().with(json!({"status": null}));
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|field, _| matches!(field.as_str(), "name" | "namespace" | "labels" | "annotations"));
    }
    object
}

/// A pod's spec without its node, and without what would need objects that the filters do not read.
fn schedulable(mut spec: Value) -> Value {
    if let Some(fields) = spec.as_object_mut() {
        let dropped =
            ["nodeName", "schedulerName", "priority", "priorityClassName", "preemptionPolicy", "ephemeralContainers"];
        fields.retain(|field, _| !dropped.contains(&field.as_str()));
    }
    spec
}

pub(crate) fn label_map(labels: &Labels) -> Value {
    labels.iter().map(|(key, value)| (&**key, &**value)).collect()
}
