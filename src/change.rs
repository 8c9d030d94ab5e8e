//! The library's input to a cost check: a change, and the base that it is laid over.

use std::fmt;
use std::io::Read;
use std::path::Path;

use podpack_ingest::{ReadOptions, Reader};
use serde::Serialize;

use crate::error::Error;
use crate::snapshot::{Catalog, SnapshotOptions};

/// Objects to apply to a cluster, and objects to delete from it.
///
/// ```
/// use podpack::{Change, Options, SnapshotOptions, Solver};
///
/// let web = |replicas: u32| serde_json::json!({
///     "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
///     "spec": {"replicas": replicas, "template": {"spec": {"containers": [
///         {"name": "web", "resources": {"requests": {"cpu": "1", "memory": "2Gi"}}},
///     ]}}},
/// });
/// let mut change = Change::new(&SnapshotOptions::default())?;
/// change.applied().object(&web(5))?;
/// let mut comparison = change.compare();
/// comparison.base().object(&web(4))?;
///
/// let check = Solver::new().check(comparison, &Options::default())?;
/// assert!(check.summary.hourly_cost_change > 0.0);
/// # Ok::<(), podpack::Error>(())
/// ```
pub struct Change {
    change: podpack_ingest::Change,
    options: ReadOptions,
}

impl Change {
    /// Starts an empty change. The options hold for its base too.
    pub fn new(options: &SnapshotOptions) -> Result<Self, Error> {
        let options = options.for_reader()?;
        Ok(Self { change: podpack_ingest::Change::new(&options), options })
    }

    /// Each of these replaces the base's object of its kind, namespace and name, or is added.
    pub fn applied(&mut self) -> Objects<'_> {
        Objects(&mut self.change.applied)
    }

    /// Each of these is deleted from the base, unless it is applied too.
    pub fn deleted(&mut self) -> Objects<'_> {
        Objects(&mut self.change.deleted)
    }

    /// Ends the change, and starts its base.
    pub fn compare(self) -> Comparison {
        Comparison(podpack_ingest::Comparison::new(self.change, &self.options))
    }
}

/// A [`Change`] with its base, for [`Solver::check`](crate::Solver::check).
pub struct Comparison(pub(crate) podpack_ingest::Comparison);

impl Comparison {
    /// The manifests or the cluster before the change.
    pub fn base(&mut self) -> Objects<'_> {
        Objects(&mut self.0.base)
    }

    /// Adds a catalog. With none, here or among the objects, the embedded `aws-us-east-1` is used.
    pub fn catalog(&mut self, catalog: &Catalog) -> &mut Self {
        self.0.base.add_catalog(catalog.0.clone());
        self
    }
}

/// Takes objects as a [`SnapshotBuilder`](crate::SnapshotBuilder) does.
pub struct Objects<'a>(&'a mut Reader);

impl Objects<'_> {
    /// Adds an object or a list. It must serialize with its `apiVersion` and `kind`.
    pub fn object(&mut self, object: &impl Serialize) -> Result<&mut Self, Error> {
        self.0.add_object("", object)?;
        Ok(self)
    }

    /// Adds the objects of a JSON or YAML stream, compressed or not, which errors call `source`.
    pub fn read(&mut self, source: &str, stream: impl Read) -> Result<&mut Self, Error> {
        self.0.add_stream(source, stream)?;
        Ok(self)
    }

    /// Adds the objects of a file, a folder, a kustomization or a Helm chart.
    pub fn path(&mut self, path: impl AsRef<Path>) -> Result<&mut Self, Error> {
        self.0.add_path(path.as_ref())?;
        Ok(self)
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Change").finish_non_exhaustive()
    }
}

impl fmt::Debug for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Comparison").finish_non_exhaustive()
    }
}

impl fmt::Debug for Objects<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Objects").finish_non_exhaustive()
    }
}
