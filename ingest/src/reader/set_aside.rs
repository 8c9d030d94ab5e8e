//! Objects that a reader keeps whole instead of reading them, so that a change can be laid over a base.

use ahash::HashSet;
use serde_json::Value;

use crate::error::Fallible;
use crate::schema::Kind;
use crate::syntax::Object;
use podpack_model::Text;

/// What makes two objects versions of one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    group: Text,
    kind: Text,
    namespace: Option<Text>,
    /// Its name, or else its `generateName`.
    name: Text,
}

pub(crate) struct Manifest {
    pub key: Key,
    pub source: Text,
    pub object: Value,
}

pub(crate) enum Selection {
    Everything,
    /// The objects of kind `Change`. The others are passed over.
    Changes,
    /// These objects. The others are read.
    Named(HashSet<Key>),
}

pub(crate) struct SetAside {
    pub selection: Selection,
    pub manifests: Vec<Manifest>,
}

impl SetAside {
    /// Keeps the object if it is selected. Returns whether the reader is done with it.
    pub fn take(&mut self, kind: &Kind, api_version: &str, object: &Object) -> Fallible<bool> {
        let metadata = |field| object.metadata.get(field).stated().ok().flatten();
        let key = Key {
            group: if kind.name == object.kind { kind.group } else { object.group }.into(),
            kind: object.kind.into(),
            namespace: object.namespace.map(Text::from),
            name: metadata("name").or_else(|| metadata("generateName")).unwrap_or_default(),
        };
        let is_change = (object.group, object.kind) == ("podpack.dev", "Change");
        let (is_selected, is_passed_over) = match &self.selection {
            Selection::Everything => (true, false),
            Selection::Changes => (is_change, true),
            Selection::Named(keys) => (keys.contains(&key), is_change),
        };
        if is_selected {
            let mut whole: Value = object.root.decode().map_err(|fault| fault.in_object(object.place().object))?;
            // The items of a typed list have neither.
            (whole["apiVersion"], whole["kind"]) = (api_version.into(), object.kind.into());
            self.manifests.push(Manifest { key, source: object.source.clone(), object: whole });
        }
        Ok(is_selected || is_passed_over)
    }
}
