//! The `podpack.dev/v1` PodMapping object.

use podpack_model::Text;

use super::template::{CONDITION, Template};
use crate::error::{Fallible, Place};
use crate::syntax::Field;
use crate::syntax::spelling::nearest;

const FIELDS: [&str; 7] = ["group", "kinds", "related", "variables", "suspended", "notModelled", "podSets"];
const COUNTS: [&str; 4] = ["replicas", "minReplicas", "maxReplicas", "size"];
const SET_FIELDS: [&str; 14] = [
    CONDITION,
    "forEach",
    "variables",
    "name",
    "replicas",
    "minReplicas",
    "maxReplicas",
    "size",
    "labels",
    "selector",
    "madeBy",
    "template",
    "workloadRef",
    "volumeClaimTemplates",
];

/// In the order in which they are bound, each by its name.
pub type Variables = Vec<(String, Template)>;

pub struct Mapping {
    pub place: Place,
    pub group: Text,
    pub kinds: Vec<Text>,
    /// Other custom resources, each as a `kind` and a `name`.
    pub related: Variables,
    pub variables: Variables,
    pub suspended: Template,
    /// A list of warnings.
    pub not_modelled: Template,
    pub sets: Vec<SetTemplate>,
}

pub struct SetTemplate {
    /// Such as `spec.podSets[0]`.
    pub path: String,
    pub for_each: Option<Template>,
    pub variables: Variables,
    /// Those of `replicas` and `size` that it states, which must then have a value.
    pub stated_counts: Vec<&'static str>,
    pub body: Template,
}

impl Mapping {
    pub fn read(spec: Field, place: Place) -> Fallible<Self> {
        refuse_unknown_fields(spec, &FIELDS)?;
        let (group, kinds) = (spec.get("group").required()?, spec.get("kinds").list(Field::required)?);
        if !group.contains('.') || group.contains('/') {
            return Err(spec.get("group").refuse("is not the API group of a custom resource, such as example.com"));
        }
        if kinds.is_empty() {
            return Err(spec.get("kinds").absent());
        }
        for (_, related) in spec.get("related").entries()? {
            refuse_unknown_fields(related, &["kind", "name"])?;
        }
        let sets = spec.get("podSets").optional(|sets| sets.list(SetTemplate::read))?;
        Ok(Self {
            place,
            group,
            kinds,
            related: Template::read_entries(spec.get("related"), &[])?,
            variables: Template::read_entries(spec.get("variables"), &[])?,
            suspended: Template::read(spec.get("suspended"))?,
            not_modelled: Template::List(spec.get("notModelled").list(Template::read)?),
            sets: sets.ok_or_else(|| spec.get("podSets").absent())?,
        })
    }

    pub fn covers(&self, group: &str, kind: &str) -> bool {
        *self.group == *group && self.kinds.iter().any(|own| **own == *kind)
    }
}

impl SetTemplate {
    fn read(set: Field) -> Fallible<Self> {
        refuse_unknown_fields(set, &SET_FIELDS)?;
        let template = set.get("template");
        if !template.or(set.get("workloadRef")).is_set() {
            return Err(template.absent());
        }
        // Text here is a path that has lost its `=`.
        for field in COUNTS.into_iter().chain(["forEach", "template", "labels"]).map(|key| set.get(key)) {
            let text = field.str().unwrap_or_default();
            if text.starts_with(char::is_alphabetic) && text != "unlimited" {
                return Err(field.refuse("is plain text; an expression starts with ="));
            }
        }
        Ok(Self {
            path: set.path(),
            for_each: set.get("forEach").optional(Template::read)?,
            variables: Template::read_entries(set.get("variables"), &[])?,
            stated_counts: ["replicas", "size"].into_iter().filter(|key| set.get(key).is_set()).collect(),
            body: Template::read_map(set, &["forEach", "variables"])?,
        })
    }
}

/// A misspelt field of a mapping would lose pods, so it is an error where other objects get a warning.
fn refuse_unknown_fields(map: Field, known: &[&str]) -> Fallible<()> {
    let Some((key, field)) = map.entries()?.find(|(key, _)| !known.contains(key)) else { return Ok(()) };
    Err(field.fail(match nearest(key, known) {
        Some(meant) => format!("is not a known field; did you mean {meant}?"),
        None => format!("is not one of the fields {}", known.join(", ")),
    }))
}
