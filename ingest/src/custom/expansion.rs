//! Applies each mapping to the resources of its kinds.

use std::sync::LazyLock;

use ahash::{HashMap, RandomState};
use cel::Value;
use jiff::Timestamp;
use podpack_model::{InputError, Owner, Text, WarningCode};

use super::functions::{self, merge_all};
use super::mapping::{Mapping, SetTemplate, Variables};
use super::pod_set::PodSet;
use super::resources::{CustomResources, Resource};
use super::template::Rendered;
use crate::error::{Fallible, Place};
use crate::expression::{Interpreter, Scope, values, with_deep_stack};
use crate::kubernetes::kinds::Objects;
use crate::options::ReadOptions;
use crate::syntax::Field;
use crate::syntax::field::{Context, Document};
use crate::syntax::tape::Tape;
use crate::warnings::Warnings;

/// What the expressions for one resource may copy in all. An API server stores no object over 3 MiB.
const BUDGET: i64 = 64 << 20;
const MAX_SETS: usize = 10_000;

#[derive(Default)]
pub struct Expansion {
    /// The resources that have a mapping.
    pub resources: Vec<Expanded>,
    /// The owner of each custom resource, mapped or not, by its namespace, kind and name.
    pub owners: HashMap<(Text, Owner), Owner>,
}

pub struct Expanded {
    pub place: Place,
    pub namespace: Text,
    pub this: Owner,
    /// It was exported from a cluster.
    pub stored: bool,
    pub sets: Vec<PodSet>,
}

pub fn expand(
    mut custom: CustomResources,
    objects: &mut Objects,
    options: &ReadOptions,
    now: Timestamp,
    warnings: &mut Warnings,
) -> Fallible<Expansion> {
    custom.check_none_dropped()?;
    custom.kept.sort_by(|a, b| identity(a).cmp(&identity(b)));
    let (interpreter, mut expansion) = (LazyLock::new(functions::interpreter), Expansion::default());
    for versions in custom.kept.chunk_by(|a, b| identity(a) == identity(b)) {
        let resource @ Resource { place, namespace, this, .. } = &versions[0];
        expansion.owners.extend(resource.owner.clone().map(|owner| ((namespace.clone(), this.clone()), owner)));
        let Some(mapping) = custom.mapping(&resource.group, &this.kind) else { continue };
        options.check_deadline()?;
        check_sound(versions)?;

        let rendering = Rendering { interpreter: &interpreter, mapping, all: &custom.kept };
        let (rendered, notes) = with_deep_stack(|| rendering.resource(resource)).map_err(|fault| {
            let Place { source, object } = &mapping.place;
            place.fail("", format!("under {object}{}{source}, {fault}", if source.is_empty() { "" } else { " of " }))
        })?;
        notes.iter().for_each(|note| warnings.about(WarningCode::NotModelled, place, "", note));
        let mut sets = Vec::new();
        for set in &rendered {
            sets.extend(read_set(set, resource, objects, now, warnings)?);
        }
        let stored = resource.read(|root| root.get("metadata").get("uid").is_set());
        let (place, namespace, this) = (place.clone(), namespace.clone(), this.clone());
        expansion.resources.push(Expanded { place, namespace, this, stored, sets });
    }
    Ok(expansion)
}

fn identity(resource: &Resource) -> (&str, &str, &str, &str) {
    (&resource.this.kind, &resource.this.name, &resource.namespace, &resource.group)
}

/// The same resource may be given twice, but not two versions of it.
fn check_sound(versions: &[Resource]) -> Fallible<()> {
    let (first, hasher) = (&versions[0], RandomState::new());
    if first.this.name.is_empty() {
        return Err(first.place.fail("metadata.name", "is required"));
    }
    let fingerprint = |resource: &Resource| resource.read(|root| root.fingerprint(&hasher));
    let differing = versions[1..].iter().find(|other| fingerprint(other) != fingerprint(first));
    differing.map_or(Ok(()), |other| Err(other.place.locate(InputError::two_versions(&first.place.source))))
}

fn read_set(
    set: &Value,
    of: &Resource,
    objects: &mut Objects,
    now: Timestamp,
    warnings: &mut Warnings,
) -> Fallible<Option<PodSet>> {
    let (mut tape, context) = (Tape::default(), Context::default());
    values::write(set, &mut tape);
    let document = Document { parsed: tape.over(""), context: &context };
    let set = Field::root(&document, 0);
    let name = set.get("name").stated().ok().flatten().unwrap_or_else(|| of.this.name.clone());
    let within = |field: &str| format!("pod set {name:.253}: {field}");
    let read = PodSet::read(set, of, objects, now).map_err(|fault| of.place.fail(&within(&fault.field), fault.message));
    for (code, field, message) in context.notes.take() {
        warnings.about(code, &of.place, &within(&field), message);
    }
    read
}

struct Rendering<'a> {
    interpreter: &'a Interpreter,
    mapping: &'a Mapping,
    /// In order of [`identity`].
    all: &'a [Resource],
}

impl Rendering<'_> {
    /// Its sets, and what is not modelled of it.
    fn resource(&self, resource: &Resource) -> Rendered<(Vec<Value>, Vec<String>)> {
        let (mut scope, object) = (self.interpreter.start(BUDGET), resource.read(values::of_field));
        for part in ["metadata", "spec", "status"] {
            scope.add_variable_from_value(part, values::get(&object, part).cloned().unwrap_or_else(values::empty_map));
        }
        scope.add_variable_from_value("kind", values::text(&resource.this.kind));
        scope.add_variable_from_value("name", values::text(&resource.this.name));
        for (name, reference) in &self.mapping.related {
            let found = reference.render(self.interpreter, &scope)?.and_then(|found| self.related(&found, resource));
            scope.add_variable_from_value(name, found.unwrap_or_else(values::empty_map));
        }
        self.bind(&self.mapping.variables, &mut scope)?;
        let is_deleting = resource.read(|root| root.get("metadata").get("deletionTimestamp").is_set());
        if is_deleting || self.mapping.suspended.holds(self.interpreter, &scope)? {
            return Ok(Default::default());
        }

        let mut sets = Vec::new();
        for template in &self.mapping.sets {
            let items = self.items(template, &scope)?;
            if sets.len() + items.len() > MAX_SETS {
                return Err(format!("{} makes more than the limit of {MAX_SETS} pod sets", template.path));
            }
            for item in items {
                let mut scope = scope.new_inner_scope();
                scope.add_variable_from_value("item", item);
                self.bind(&template.variables, &mut scope)?;
                sets.extend(self.set(template, &scope)?);
            }
        }
        let mut notes = Vec::new();
        if let Some(Value::List(rendered)) = self.mapping.not_modelled.render(self.interpreter, &scope)? {
            for note in rendered.iter() {
                let Some(Value::String(message)) = values::get(note, "message") else {
                    return Err("each of spec.notModelled needs a message".into());
                };
                notes.push(format!("{message:.300}"));
            }
        }
        Ok((sets, notes))
    }

    /// The resource of this kind and name in the same namespace, or else one that has no namespace.
    fn related(&self, reference: &Value, from: &Resource) -> Option<Value> {
        let [Some(Value::String(kind)), Some(Value::String(name))] =
            ["kind", "name"].map(|key| values::get(reference, key))
        else {
            return None;
        };
        let order = |other: &Resource| (&*other.this.kind, &*other.this.name).cmp(&(kind.as_str(), name.as_str()));
        let start = self.all.partition_point(|other| order(other).is_lt());
        let mut named = self.all[start..].iter().take_while(|other| order(other).is_eq());
        let is_global = |other: &&Resource| other.read(|root| !root.get("metadata").get("namespace").is_set());
        let found = named.clone().find(|other| other.namespace == from.namespace).or_else(|| named.find(is_global));
        Some(found?.read(values::of_field))
    }

    fn bind(&self, variables: &Variables, scope: &mut Scope) -> Rendered<()> {
        for (name, template) in variables {
            let value = template.render(self.interpreter, scope)?.unwrap_or_else(values::empty_map);
            scope.add_variable_from_value(name, value);
        }
        Ok(())
    }

    fn items(&self, template: &SetTemplate, scope: &Scope) -> Rendered<Vec<Value>> {
        let Some(for_each) = &template.for_each else { return Ok(vec![values::empty_map()]) };
        let pair = |(key, value): (&str, &Value)| values::map([("key", values::text(key)), ("value", value.clone())]);
        match for_each.render(self.interpreter, scope)? {
            None => Ok(Vec::new()),
            Some(Value::List(items)) => Ok(items.to_vec()),
            Some(map @ Value::Map(_)) => Ok(values::entries(&map).into_iter().map(pair).collect()),
            Some(_) => Err(format!("{}.forEach is neither a list nor a map", template.path)),
        }
    }

    /// The set, with the layers of its template merged.
    fn set(&self, template: &SetTemplate, scope: &Scope) -> Rendered<Option<Value>> {
        let Some(set) = template.body.render(self.interpreter, scope)? else { return Ok(None) };
        let path = &template.path;
        if let Some(count) = template.stated_counts.iter().find(|count| values::get(&set, count).is_none()) {
            return Err(format!(
                "{path}.{count} reads a field that is not there; first(spec.count, 1) gives a default"
            ));
        }
        let has_reference = values::get(&set, "workloadRef").is_some_and(|to| values::get(to, "name").is_some());
        let merged = match values::get(&set, "template") {
            Some(Value::List(layers)) => merge_all(layers.iter()),
            None if !has_reference => return Err(format!("{path}.template reads a field that is not there")),
            _ => return Ok(Some(set)),
        };
        let fields = values::entries(&set).into_iter().map(|(key, value)| (key, value.clone()));
        Ok(Some(values::map(fields.chain([("template", merged)]))))
    }
}
