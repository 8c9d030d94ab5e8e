//! Custom resources and mappings as they are read. A mapping may come after its resources, so these are kept whole.

use std::collections::BTreeSet;

use podpack_model::{InputError, Owner, Text};

use super::built_in;
use super::mapping::Mapping;
use crate::error::{Fallible, Place};
use crate::expression::with_deep_stack;
use crate::syntax::field::{Context, Document};
use crate::syntax::tape::Tape;
use crate::syntax::{Field, Object};

/// For the resources that show no sign of pods, which a dump may hold any number of.
const MAX_SPARE_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct CustomResources {
    mappings: Vec<Mapping>,
    pub(super) kept: Vec<Resource>,
    spare_bytes: usize,
    /// The groups and kinds of those that were not kept.
    dropped: BTreeSet<(Text, Text)>,
}

pub struct Resource {
    pub place: Place,
    pub group: Text,
    pub namespace: Text,
    pub this: Owner,
    pub owner: Option<Owner>,
    tape: Tape,
}

impl Resource {
    pub fn read<T>(&self, read: impl FnOnce(Field) -> T) -> T {
        read(Field::root(&Document { parsed: self.tape.over(""), context: &Context::default() }, 0))
    }
}

impl CustomResources {
    pub fn add_mapping(&mut self, object: &Object) -> Fallible<()> {
        let mapping = with_deep_stack(|| Mapping::read(object.spec, object.place()))?;
        for kind in &mapping.kinds {
            if let Some(Mapping { place, .. }) = self.own_mapping(&mapping.group, kind) {
                let message = format_args!("{kind} is also mapped by {} in {}; keep one", place.object, place.source);
                return Err(object.spec.get("kinds").fail(message));
            }
        }
        self.mappings.push(mapping);
        Ok(())
    }

    /// Takes an object of a kind that nothing else reads.
    pub fn add(&mut self, object: &Object, shows_pods: bool) {
        if !object.group.contains('.') || object.group == "apiextensions.k8s.io" {
            return;
        }
        let (group, kind) = (object.root.intern(object.group), object.root.intern(object.kind));
        let (mut tape, (parsed, at)) = (Tape::default(), object.root.position());
        tape.append(parsed, at);
        if !shows_pods && self.own_mapping(&group, &kind).is_none() {
            self.spare_bytes += 2 * tape.bytes() + size_of::<Resource>();
            if self.spare_bytes > MAX_SPARE_BYTES {
                self.dropped.insert((group, kind));
                return;
            }
        }
        let (this, owner) = (Owner { kind, name: object.name.into() }, object.owner().ok().flatten());
        self.kept.push(Resource { place: object.place(), group, namespace: object.namespace(), this, owner, tape });
    }

    /// The input's own mapping of a kind overrules the built-in one.
    pub(super) fn mapping(&self, group: &str, kind: &str) -> Option<&Mapping> {
        self.own_mapping(group, kind).or_else(|| built_in::find(group, kind))
    }

    pub(super) fn check_none_dropped(&self) -> Fallible<()> {
        let Some((_, kind)) = self.dropped.iter().find(|(group, kind)| self.mapping(group, kind).is_some()) else {
            return Ok(());
        };
        Err(InputError::over_limit(format!(
            "a {kind} came after {} MiB of custom resources that no mapping covers; put it, or its PodMapping, first",
            MAX_SPARE_BYTES >> 20
        )))
    }

    fn own_mapping(&self, group: &str, kind: &str) -> Option<&Mapping> {
        self.mappings.iter().find(|mapping| mapping.covers(group, kind))
    }
}
