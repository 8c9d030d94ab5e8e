//! A change laid over a base: one reading of the base gives the snapshots before and after it.

use std::sync::Arc;

use ahash::{HashMap, HashSet};
use serde_json::Value;

use crate::assembly::Rollout;
use crate::options::ReadOptions;
use crate::reader::Reader;
use crate::reader::set_aside::{Manifest, Selection, SetAside};
use podpack_model::{Catalog, InputError, Snapshot, Warning, WarningCode};

/// Objects to apply to a base, and objects to delete from it.
pub struct Change {
    /// Each replaces the base's object of its kind, namespace and name, or is added.
    pub applied: Reader,
    /// Each is deleted, unless it is applied too.
    pub deleted: Reader,
}

impl Change {
    pub fn new(options: &ReadOptions) -> Self {
        let [applied, deleted] = [(); 2].map(|()| reader(options, Selection::Everything));
        Self { applied, deleted }
    }

    /// The change that the objects of kind `Change` among `bytes` describe.
    pub fn among(source: &str, bytes: &[u8], options: &ReadOptions) -> Result<Self, InputError> {
        let (mut finder, mut change) = (reader(options, Selection::Changes), Self::new(options));
        finder.add_bytes(source, bytes)?;
        let found = take_manifests(&mut finder);
        if found.is_empty() {
            return Err(InputError::new("holds no object of kind Change, in podpack.dev/v1").in_source(source));
        }
        for Manifest { object, .. } in found {
            let fault = |field: &str, message: &str| {
                InputError::new(message).in_field(field).in_object("Change").in_source(source)
            };
            let spec = object["spec"].as_object().ok_or_else(|| fault("spec", "must hold `apply` or `delete`"))?;
            for (field, objects) in spec {
                match field.as_str() {
                    "apply" => change.applied.add_object("the Change", objects)?,
                    "delete" => change.deleted.add_object("the Change", objects)?,
                    _ => return Err(fault(&format!("spec.{field:.100}"), "is neither `apply` nor `delete`")),
                }
            }
        }
        Ok(change)
    }
}

/// Reads the base of a change.
pub struct Comparison {
    /// Takes the base's objects and the catalogs.
    pub base: Reader,
    applied: Vec<Manifest>,
    /// About the change's files, such as one that is empty.
    warnings: Vec<Warning>,
}

impl Comparison {
    pub fn new(mut change: Change, options: &ReadOptions) -> Self {
        let (applied, deleted) = (take_manifests(&mut change.applied), take_manifests(&mut change.deleted));
        let keys: HashSet<_> = applied.iter().chain(&deleted).map(|manifest| manifest.key.clone()).collect();
        let mut base = reader(options, Selection::Named(keys.clone()));
        let mut twin = reader(options, Selection::Named(keys));
        twin.now = base.now;
        base.twin = Some(Box::new(twin));
        let mut warnings = change.applied.input.warnings.into_list();
        if applied.is_empty() && deleted.is_empty() {
            warnings.push(Warning::new(WarningCode::EmptyInput, "the change holds no objects"));
        }
        Self { base, applied, warnings }
    }

    /// The snapshots before and after the change. `default_catalog` is called only if no catalog was added.
    pub fn finish(self, default_catalog: impl Fn() -> Option<Arc<Catalog>>) -> Result<[Snapshot; 2], InputError> {
        let Self { base: mut before, applied, warnings } = self;
        let mut after = *before.twin.take().expect("the base has a twin");
        let mut replaced = take_manifests(&mut before);
        after.set_aside = None;
        let mut stored = HashMap::default();
        for Manifest { key, source, object } in &mut replaced {
            count_a_run(object);
            before.add_object(source, object)?;
            if object["metadata"]["uid"].is_string() {
                stored.insert(&*key, &*object);
            }
        }
        for Manifest { key, source, mut object } in applied {
            count_a_run(&mut object);
            if let Some(stored) = stored.get(&key).filter(|_| object["metadata"]["uid"].is_null()) {
                keep_what_the_cluster_set(stored, &mut object);
            }
            after.add_object(&source, &object)?;
        }
        let mut rollout = Rollout::before();
        let before = before.finish_rollout(&default_catalog, &mut rollout)?;
        let mut after = after.finish_rollout(&default_catalog, &mut rollout.after())?;
        // An empty file of the base is noticed once, by the reader that was given it.
        let empty =
            before.warnings.iter().filter(|it| it.code == WarningCode::EmptyInput && !after.warnings.contains(it));
        let warnings: Vec<Warning> = warnings.into_iter().chain(empty.cloned()).collect();
        after.warnings.splice(0..0, warnings);
        Ok([before, after])
    }
}

fn reader(options: &ReadOptions, selection: Selection) -> Reader {
    let mut reader = Reader::new(options.clone());
    reader.set_aside = Some(SetAside { selection, manifests: Vec::new() });
    reader
}

/// From here on, the reader reads every object.
fn take_manifests(reader: &mut Reader) -> Vec<Manifest> {
    reader.set_aside.take().map_or_else(Vec::new, |set_aside| set_aside.manifests)
}

/// A CronJob from a cluster adds no pod, so a change to it would be free. As a manifest it is one run.
fn count_a_run(object: &mut Value) {
    if object["kind"] == "CronJob"
        && let Some(metadata) = object["metadata"].as_object_mut()
    {
        metadata.remove("uid");
    }
}

/// Does what applying a manifest to a stored object would: the fields that the cluster has set stay.
fn keep_what_the_cluster_set(stored: &Value, manifest: &mut Value) {
    match stored["kind"].as_str() {
        // A pod is replaced, not changed in place.
        Some("Pod") => return,
        // Nothing that bears on a plan can change once a claim exists.
        Some("PersistentVolumeClaim") => return *manifest = stored.clone(),
        _ => {}
    }
    let kept = [
        ("/metadata", "uid"),
        ("/metadata", "creationTimestamp"),
        ("/metadata", "ownerReferences"),
        ("/spec", "replicas"),
        ("", "status"),
    ];
    for (parent, field) in kept {
        let value = stored.pointer(parent).and_then(|parent| parent.get(field));
        if let (Some(value), Some(Value::Object(parent))) = (value, manifest.pointer_mut(parent)) {
            parent.entry(field).or_insert_with(|| value.clone());
        }
    }
}
