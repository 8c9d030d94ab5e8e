//! Files, folders and streams to a snapshot.

pub mod budgets;
mod documents;
mod folder;
mod render;
pub(crate) mod set_aside;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

pub use render::Renderer;

use crate::assembly::{self, Rollout};
use crate::error::{Fallible, Place};
use crate::kubernetes::default_spreads::karpenters_constraints;
use crate::kubernetes::fields::workloads::SCHEDULER_CONFIGURATION;
use crate::locations::{self, Location};
use crate::options::ReadOptions;
use crate::registry::Input;
use crate::schema::Shape;
use crate::syntax::field::{Context, Document};
use crate::syntax::stream::{self, decode};
use crate::syntax::tape::{ObjectLimit, Part};
use crate::syntax::{Field, json};
use documents::{DocumentReader, SeenObjects};
use podpack_model::{Catalog, InputError, Plan, Pod, Snapshot, Warning, WarningCode};
use set_aside::SetAside;

/// Gathers objects from any number of sources into one [`Snapshot`].
pub struct Reader {
    options: ReadOptions,
    pub(crate) now: Timestamp,
    bytes_read: u64,
    context: Context,
    seen: SeenObjects,
    pub(crate) input: Input,
    pub(crate) set_aside: Option<SetAside>,
    /// Gets every object and catalog too, so that a source is read once for both sides of a change.
    pub(crate) twin: Option<Box<Reader>>,
}

impl Default for Reader {
    fn default() -> Self {
        Self::new(ReadOptions::default())
    }
}

impl Reader {
    pub fn new(options: ReadOptions) -> Self {
        let now = options.now.unwrap_or_else(Timestamp::now);
        let (context, seen, input) = Default::default();
        Self { options, now, bytes_read: 0, context, seen, input, set_aside: None, twin: None }
    }

    pub fn options(&self) -> &ReadOptions {
        &self.options
    }

    /// Reads a file, or every manifest under a folder. A kustomization or a Helm chart is rendered by its own tool.
    pub fn add_path(&mut self, path: &Path) -> Result<(), InputError> {
        if !path.is_dir() {
            return match Renderer::of_file(path).filter(|_| path.is_file()) {
                Some((renderer, target)) => self.add_rendered(renderer, target),
                None => self.add_file(path, false),
            };
        }
        let contents = folder::list(path).map_err(|fault| fault.in_source(&path.to_string_lossy()))?;
        contents.manifests.iter().try_for_each(|file| self.add_file(file, true))?;
        contents.to_render.map_or(Ok(()), |(renderer, folder)| self.add_rendered(renderer, &folder))
    }

    /// Reads what `kubectl kustomize` makes of a folder.
    pub fn add_kustomization(&mut self, folder: &Path) -> Result<(), InputError> {
        if !Renderer::of_folder(folder).contains(&Renderer::Kustomize) {
            let message = "is not a folder with a kustomization.yaml; give plain manifests and charts with -f";
            return Err(InputError::new(message).in_source(&folder.to_string_lossy()));
        }
        self.add_rendered(Renderer::Kustomize, folder)
    }

    /// Reads JSON or YAML, compressed or not. Errors call it `source`.
    pub fn add_stream(&mut self, source: &str, mut stream: impl Read) -> Result<(), InputError> {
        self.read(source, &mut stream, false)
    }

    pub fn add_bytes(&mut self, source: &str, bytes: &[u8]) -> Result<(), InputError> {
        self.add_stream(source, bytes)
    }

    /// Adds one object or list.
    pub fn add_object(&mut self, source: &str, object: &impl Serialize) -> Result<(), InputError> {
        let json = serde_json::to_vec(object).map_err(|fault| InputError::new(fault.to_string()).in_source(source))?;
        self.add_bytes(source, &json)
    }

    /// Adds a catalog, which pools share unless something changes it for them.
    pub fn add_catalog(&mut self, catalog: Arc<Catalog>) {
        self.twin.iter_mut().for_each(|twin| twin.add_catalog(catalog.clone()));
        self.input.catalogs.push(catalog);
    }

    pub fn has_catalog(&self) -> bool {
        !self.input.catalogs.is_empty()
    }

    pub fn locations(&self) -> Vec<Location> {
        locations::of(&self.input)
    }

    /// Takes the Plan that was among the objects.
    pub fn take_plan(&mut self) -> Option<Plan> {
        self.input.plan.take()
    }

    /// The commitments that were read, as Commitment objects, and the warnings about the input.
    pub fn into_commitment_objects(self) -> Result<(Vec<serde_json::Value>, Vec<Warning>), InputError> {
        let Input { commitments, mut warnings, .. } = self.input;
        Ok((commitments.into_objects(self.now, &mut warnings)?, warnings.into_list()))
    }

    /// Relates the objects to each other. `default_catalog` is called only if no catalog was added.
    pub fn finish(self, default_catalog: impl FnOnce() -> Option<Arc<Catalog>>) -> Result<Snapshot, InputError> {
        self.finish_rollout(default_catalog, &mut Rollout::None)
    }

    pub(crate) fn finish_rollout(
        self,
        default_catalog: impl FnOnce() -> Option<Arc<Catalog>>,
        rollout: &mut Rollout,
    ) -> Fallible<Snapshot> {
        let Self { options, now, mut input, context, seen, .. } = self;
        if seen.is_empty() {
            input.warnings.add(WarningCode::EmptyInput, "the input holds no objects");
        }
        drop((context, seen));
        let default_catalog = if input.catalogs.is_empty() { default_catalog() } else { None };
        assembly::assemble(input, default_catalog, &options, now, rollout)
    }

    fn add_rendered(&mut self, renderer: Renderer, path: &Path) -> Fallible<()> {
        let rendered = renderer.render(path, &self.options);
        let mut manifests = rendered.map_err(|fault| fault.in_source(&path.to_string_lossy()))?;
        self.read(&format!("the output of `{}`", renderer.command_line(path)), &mut manifests, false)
    }

    fn add_file(&mut self, path: &Path, in_folder: bool) -> Fallible<()> {
        let source = path.to_string_lossy();
        let mut file = File::open(path).map_err(|fault| stream::error(fault).in_source(&source))?;
        self.read(&source, &mut file, in_folder)
    }

    fn documents(&mut self, source: &str, in_folder: bool) -> DocumentReader<'_> {
        DocumentReader {
            source: source.into(),
            in_folder,
            now: self.now,
            max_pods: self.options.max_pods,
            namespace: self.options.namespace.as_deref().unwrap_or("default"),
            set_aside: self.set_aside.as_mut(),
            context: &self.context,
            seen: &mut self.seen,
            input: &mut self.input,
            list: Default::default(),
        }
    }

    fn read(&mut self, source: &str, stream: &mut dyn Read, in_folder: bool) -> Fallible<()> {
        let (options, read_before, mut twin) = (self.options.clone(), self.bytes_read, self.twin.take());
        let mut total = read_before;
        let mut readers = vec![self.documents(source, in_folder)];
        readers.extend(twin.as_mut().map(|twin| twin.documents(source, in_folder)));
        let read = decode(stream).map_err(stream::error).and_then(|stream| {
            let stream = &mut stream::Limited { stream, total: &mut total, options: &options };
            json::read(stream, ObjectLimit::MANIFEST, &mut |part, parsed, at| {
                readers.iter_mut().try_for_each(|documents| documents.take(part, parsed, at))
            })
        });
        let read = read.and_then(|()| readers.iter_mut().try_for_each(DocumentReader::finish));
        drop(readers);
        (self.bytes_read, self.twin) = (total, twin);
        read.map_err(|fault| fault.in_source(source))?;
        // A failed export leaves an empty file, and the other files alone would give a plausible plan.
        if self.bytes_read == read_before {
            self.input.warnings.about(
                WarningCode::EmptyInput,
                &Place { source: source.into(), object: "".into() },
                "",
                "is empty",
            );
        }
        Ok(())
    }
}

/// Reads YAML or JSON that holds its own catalog.
pub fn read_snapshot(text: &str) -> Result<Snapshot, InputError> {
    let mut reader = Reader::default();
    reader.add_bytes("input", text.as_bytes())?;
    reader.finish(|| None)
}

/// Reads a stream that must hold a Plan. Another solver's may leave out its `kind`.
pub fn read_plan(source: &str, stream: impl Read) -> Result<Plan, InputError> {
    let mut plans = Vec::new();
    let read = each_part(stream, ObjectLimit::PLAN, |part, root| {
        let kind = root.get("kind").str().unwrap_or("other");
        let has_content = ["nodes", "placements", "removals"].iter().any(|key| root.get(key).is_set());
        if part != Part::ListHead && (kind == "Plan" || kind.is_empty() && has_content) {
            plans.push(root.decode().map_err(|fault| fault.in_object("Plan"))?);
        }
        Ok(())
    });
    let only = read.and_then(|()| match plans.pop() {
        Some(plan) if plans.is_empty() => Ok(plan),
        Some(_) => Err(InputError::new("holds more than one Plan")),
        None => Err(InputError::new("holds no Plan; write one with `podpack solve -o json`")),
    });
    only.map_err(|fault| fault.in_source(source))
}

/// Reads a stream that must hold at least one InstanceCatalog.
pub fn read_catalogs(source: &str, stream: impl Read) -> Result<Vec<Arc<Catalog>>, InputError> {
    let mut reader = Reader::default();
    reader.add_stream(source, stream)?;
    let Input { mut catalogs, warnings, .. } = reader.input;
    match (catalogs.first_mut(), warnings.into_list()) {
        (Some(first), warnings) => Arc::make_mut(first).warnings = warnings,
        (None, warnings) => {
            let misspelt = warnings.into_iter().find(|warning| warning.code == WarningCode::UnknownKind);
            let remedy = "`podpack catalog import` makes one from a provider's own files";
            let cause = misspelt.map_or(remedy.into(), |warning| warning.message);
            return Err(InputError::new(format!("holds no InstanceCatalog; {cause}")).in_source(source));
        }
    }
    Ok(catalogs)
}

/// Reads one stored Pod on its own. It has no volumes, since those need its claims.
pub fn read_pod(pod: &serde_json::Value) -> Result<Pod, InputError> {
    let list = serde_json::json!({"apiVersion": "v1", "kind": "PodList", "items": [pod]});
    let mut reader = Reader::default();
    reader.add_object("", &list)?;
    assembly::only_pod(reader.input).ok_or_else(|| InputError::new("the object is not a Pod"))
}

/// If this is Karpenter's Deployment, its default spreads as a KubeSchedulerConfiguration, with the shape of one.
///
/// A snapshot keeps no container's arguments or variables, so it holds that object in their place.
pub fn scheduler_configuration_in(object: &serde_json::Value) -> Option<(Shape, serde_json::Value)> {
    let (text, mut found) = ((object["kind"] == "Deployment").then(|| object.to_string())?, None);
    each_part(text.as_bytes(), ObjectLimit::MANIFEST, |_, root| {
        karpenters_constraints(root, |list| list.decode::<serde_json::Value>()).map(|list| found = list)
    })
    .ok()?;
    let plugin = serde_json::json!({"name": "PodTopologySpread", "args": {"defaultConstraints": found?}});
    let configuration = serde_json::json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"pluginConfig": [plugin]}],
    });
    Some((SCHEDULER_CONFIGURATION, configuration))
}

fn each_part(stream: impl Read, limit: ObjectLimit, mut take: impl FnMut(Part, Field) -> Fallible<()>) -> Fallible<()> {
    let context = Context::default();
    json::read(&mut decode(stream).map_err(stream::error)?, limit, &mut |part, parsed, at| {
        take(part, Field::root(&Document { parsed, context: &context }, at))
    })
}
