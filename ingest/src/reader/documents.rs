//! Parsed documents to objects: lists are opened, and each object is read once.

use ahash::{HashMap, RandomState};
use jiff::Timestamp;

use super::set_aside::SetAside;
use crate::error::{Fallible, Place};
use crate::kubernetes::hooks;
use crate::registry::{self, Input};
use crate::schema::{Kind, Scope};
use crate::syntax::field::{Context, Document};
use crate::syntax::tape::{Parsed, Part, Tape};
use crate::syntax::{Field, Object};
use podpack_model::{InputError, Text, WarningCode};

/// Besides pods, which have their own limit.
const MAX_OBJECTS: usize = 10_000_000;
const MAX_WAITING_BYTES: usize = 512 << 20;
const MAX_NAME_BYTES: usize = 253;

/// Detects an object that is given twice.
#[derive(Default)]
pub(super) struct SeenObjects {
    /// The fingerprint and source of each object but the pods, whose records are compared instead.
    versions: HashMap<(&'static str, Text), (u64, Text)>,
    hasher: RandomState,
    count: usize,
}

impl SeenObjects {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether the object is new; an error if another version of it has been read.
    fn admit(&mut self, kind: &Kind, object: &Object) -> Fallible<bool> {
        if self.versions.len() >= MAX_OBJECTS {
            return Err(InputError::over_limit(format!("the input is over the limit of {MAX_OBJECTS} objects")));
        }
        let fingerprint = object.root.fingerprint(&self.hasher);
        let key = (kind.group, object.place().object);
        match self.versions.get(&key) {
            None => Ok(self.versions.insert(key, (fingerprint, object.source.clone())).is_none()),
            Some((first, _)) if *first == fingerprint => Ok(false),
            Some((_, source)) => Err(InputError::two_versions(source)),
        }
    }
}

/// The typed list whose items are arriving. The API server leaves the kind off each item.
#[derive(Default)]
pub(super) struct OpenList {
    item_type: Option<ItemType>,
    /// Items without a kind that came before the list's own.
    waiting: Vec<Tape>,
    waiting_bytes: usize,
}

#[derive(Clone)]
struct ItemType {
    api_version: Text,
    kind: Text,
}

impl ItemType {
    fn of(list: Field) -> Option<Self> {
        let kind = list.get("kind").str().ok()?.strip_suffix("List")?;
        Some(Self { api_version: list.get("apiVersion").str().ok()?.into(), kind: kind.into() })
    }
}

/// Turns what the parser finds in one file or stream into records.
pub(super) struct DocumentReader<'a> {
    pub source: Text,
    /// It was found in a folder, where files that are not manifests are to be expected.
    pub in_folder: bool,
    pub now: Timestamp,
    pub max_pods: usize,
    /// For the objects that state none.
    pub namespace: &'a str,
    pub set_aside: Option<&'a mut SetAside>,
    pub context: &'a Context,
    pub seen: &'a mut SeenObjects,
    pub input: &'a mut Input,
    pub list: OpenList,
}

impl DocumentReader<'_> {
    pub fn take(&mut self, part: Part, parsed: Parsed, at: usize) -> Fallible<()> {
        let document = Document { parsed, context: self.context };
        let root = Field::root(&document, at);
        match part {
            Part::ListHead => self.list.item_type = ItemType::of(root),
            Part::Item if self.list.item_type.is_none() && root.is_map() && !root.get("kind").is_set() => {
                self.item_without_kind(root)?
            }
            Part::Item => {
                let item_type = self.list.item_type.take();
                self.value(root, item_type.as_ref())?;
                self.list.item_type = item_type;
            }
            Part::Document => {
                self.list.item_type = ItemType::of(root);
                self.finish()?;
                self.value(root, None)?;
            }
        }
        Ok(())
    }

    /// Holds back an item that came before its list's `kind`. Pods are most of any dump, so they are recognised by
    /// their containers and read at once.
    fn item_without_kind(&mut self, item: Field) -> Fallible<()> {
        if item.get("spec").get("containers").is_list() {
            return self.object(item, "v1", "Pod");
        }
        let (mut copy, (parsed, at)) = (Tape::default(), item.position());
        copy.append(parsed, at);
        self.list.waiting_bytes += copy.bytes() + 2 * size_of::<Tape>();
        if self.list.waiting_bytes > MAX_WAITING_BYTES {
            return Err(InputError::over_limit("too many items come before their list's `kind`; put that first"));
        }
        self.list.waiting.push(copy);
        Ok(())
    }

    /// Reads the items that were waiting for their list's kind.
    pub fn finish(&mut self) -> Fallible<()> {
        let OpenList { item_type, waiting, .. } = std::mem::take(&mut self.list);
        waiting.into_iter().try_for_each(|item| {
            self.value(Field::root(&Document { parsed: item.over(""), context: self.context }, 0), item_type.as_ref())
        })
    }

    fn value(&mut self, root: Field, listed_as: Option<&ItemType>) -> Fallible<()> {
        if root.is_list() {
            return root.items()?.try_for_each(|item| self.value(item.detached(), listed_as));
        }
        if !root.is_map() {
            let complaint = match root.str().is_ok_and(|text| text.contains(":\u{a0}")) {
                true => "has a no-break space (U+00A0) after a key, where YAML needs a plain space",
                false => "holds something that is not an object",
            };
            return if root.is_set() { self.not_a_manifest(root, complaint) } else { Ok(()) };
        }
        let (mut kind, mut api_version, mut is_list) = (None, None, false);
        for (key, value) in root.entries()? {
            let repeated = match key {
                "kind" => kind.replace(value.str()?).is_some(),
                "apiVersion" => api_version.replace(value.str()?).is_some(),
                "items" => std::mem::replace(&mut is_list, value.is_list() || !value.is_set()),
                _ => false,
            };
            if repeated {
                return Err(value.fail("is given twice in one document; is a `---` missing between two objects?"));
            }
        }
        if is_list {
            return self.value(root.get("items"), ItemType::of(root).as_ref());
        }
        let api_version = api_version.or(listed_as.map(|item| &*item.api_version)).unwrap_or_default();
        match kind.or(listed_as.map(|item| &*item.kind)).unwrap_or_default() {
            "" if self.input.commitments.read_api_output(root, &self.source)? => {
                self.seen.count += 1;
                Ok(())
            }
            "" if self.input.providers.read_api_output(root)? || root.entries()?.next().is_none() => Ok(()),
            "" => self.not_a_manifest(root, "holds an object without a `kind`"),
            kind => self.object(root, api_version, kind),
        }
    }

    fn not_a_manifest(&mut self, root: Field, complaint: &str) -> Fallible<()> {
        let meant_as_manifest = root.is_map() && (root.get("metadata").is_set() || root.get("spec").is_set());
        if self.in_folder && !meant_as_manifest {
            let place = Place { source: self.source.clone(), object: "".into() };
            self.input.warnings.about(
                WarningCode::FileSkipped,
                &place,
                "",
                "is not a Kubernetes manifest, and is skipped",
            );
            return Ok(());
        }
        Err(InputError::new(complaint).in_object(root.get("metadata").get("name").str().unwrap_or_default()))
    }

    fn object(&mut self, root: Field, api_version: &str, kind_name: &str) -> Fallible<()> {
        self.seen.count += 1;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let metadata = root.get("metadata");
        let (kind, layer) = registry::find(group, kind_name, root);
        let namespace = metadata.get("namespace").str().ok().filter(|namespace| !namespace.is_empty());
        let generated_name;
        let mut object = Object {
            root,
            metadata,
            spec: root.get("spec"),
            status: root.get("status"),
            group,
            version,
            kind: kind_name,
            name: metadata.get("name").str().unwrap_or_default(),
            namespace: (kind.scope != Scope::Cluster).then(|| namespace.unwrap_or(self.namespace)),
            source: &self.source,
            now: self.now,
        };
        if object.name.is_empty()
            && let Ok(Some(prefix)) = metadata.get("generateName").stated()
        {
            generated_name = format!("{prefix:.240}{}", self.seen.count);
            object.name = &generated_name;
        }
        if let Some(set_aside) = &mut self.set_aside
            && set_aside.take(kind, api_version, &object)?
        {
            return Ok(());
        }
        if hooks::is_hook(&object) {
            self.input.hooks.insert(object.place().object);
            return Ok(());
        }
        let read = (|| {
            if kind.scope != Scope::Unread {
                for field in [metadata.get("name"), metadata.get("namespace")] {
                    if field.str()?.len() > MAX_NAME_BYTES {
                        return Err(field.fail(format_args!("is longer than {MAX_NAME_BYTES} characters")));
                    }
                }
            }
            let compared = kind.scope != Scope::Unread && kind.name != "Pod" && !object.name.is_empty();
            if compared && !self.seen.admit(kind, &object)? {
                return Ok(());
            }
            self.input.read(layer, &object)
        })();
        for (code, field, message) in self.context.notes.take() {
            self.input.warnings.about(code, &object.place(), &field, message);
        }
        read.map_err(|fault| fault.in_object(object.place().object))?;
        if self.input.kubernetes.pods.len() > self.max_pods {
            return Err(InputError::over_limit(format!("the input is over the limit of {} pods", self.max_pods)));
        }
        Ok(())
    }
}
