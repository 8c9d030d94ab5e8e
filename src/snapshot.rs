//! The library's input: catalogs, and the snapshot that objects are gathered into.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use podpack_ingest::{ReadOptions, Reader, WhatIf};
use serde::Serialize;

use crate::error::check_fraction;
use crate::{Error, InputError, pipeline};

/// Instance types and their prices. A clone shares them.
#[derive(Clone)]
pub struct Catalog(pub(crate) Arc<podpack_model::Catalog>);

impl Catalog {
    /// A catalog that ships with podpack, such as `aws-us-east-1`.
    pub fn embedded(name: &str) -> Option<Self> {
        podpack_datasets::embedded_catalog(name).map(Self)
    }

    /// Reads the `InstanceCatalog` objects of a JSON or YAML stream, which errors call `source`.
    pub fn read(source: &str, stream: impl Read) -> Result<Vec<Self>, Error> {
        Ok(podpack_ingest::read_catalogs(source, stream)?.into_iter().map(Self).collect())
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Catalog").field(&self.0.name).finish()
    }
}

/// A cluster at one moment: the pods to place, the nodes that exist and the pools that can launch more.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) cluster: podpack_model::Snapshot,
    messages: Vec<String>,
}

impl Snapshot {
    /// Starts an empty snapshot.
    pub fn builder() -> SnapshotBuilder {
        SnapshotBuilder(Reader::default())
    }

    /// Starts an empty snapshot whose objects are read under `options`.
    pub fn builder_with(options: &SnapshotOptions) -> Result<SnapshotBuilder, Error> {
        Ok(SnapshotBuilder(Reader::new(options.for_reader()?)))
    }

    /// What was odd about the input without being wrong, such as a misspelt field. Each plan has them with codes.
    pub fn warnings(&self) -> &[String] {
        &self.messages
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (pending, nodes) = (self.cluster.pending.len(), self.cluster.nodes.len());
        out.debug_struct("Snapshot").field("pending", &pending).field("nodes", &nodes).finish_non_exhaustive()
    }
}

/// How objects become a snapshot. Start from [`SnapshotOptions::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SnapshotOptions {
    /// The clock for budgets, ages and durations; `None` is the present.
    pub now: Option<SystemTime>,
    /// The fraction of each new node's CPU and memory that stays free.
    pub headroom: f64,
    /// Offerings that cannot be had, each written `TYPE[:ZONE[:CAPACITY-TYPE]]` with `*` for any.
    pub sold_out: Vec<String>,
    /// How much of the commitments, or of the one named, is this cluster's, each written `[NAME=]PERCENT`.
    pub commitment_shares: Vec<String>,
    /// Sizes every autoscaled workload at this bound.
    pub replicas: Option<Replicas>,
    /// Takes this zone's nodes and offerings away, and makes their pods pending. Objects without nodes are first
    /// planned under the default options, so building the snapshot then takes as long as a solve.
    pub lose_zone: Option<String>,
    /// The namespace of the objects that state none; `None` is `default`.
    pub namespace: Option<String>,
}

/// One of the bounds of a HorizontalPodAutoscaler or a KEDA ScaledObject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Replicas {
    /// Its minimum.
    Min,
    /// Its maximum.
    Max,
}

impl SnapshotOptions {
    pub(crate) fn for_reader(&self) -> Result<ReadOptions, Error> {
        let invalid = |option: &str, why: &dyn fmt::Display| InputError::new(format!("{option}: {why}"));
        let now = self.now.map(TryInto::try_into).transpose().map_err(|why| invalid("now", &why))?;
        let sold_out = self.sold_out.iter().map(|text| text.parse().map_err(|why| invalid("sold_out", &why)));
        let share = |text: &String| text.parse().map_err(|why| invalid("commitment_shares", &why));
        let what_if = WhatIf {
            commitment_shares: self.commitment_shares.iter().map(share).collect::<Result<_, _>>()?,
            headroom: check_fraction("headroom", self.headroom)?,
            sold_out: sold_out.collect::<Result<_, _>>()?,
            ..WhatIf::default()
        };
        let replicas = self.replicas.map(|bound| match bound {
            Replicas::Min => podpack_ingest::Replicas::Min,
            Replicas::Max => podpack_ingest::Replicas::Max,
        });
        let [lose_zone, namespace] = [&self.lose_zone, &self.namespace].map(|text| text.as_deref().map(Into::into));
        Ok(ReadOptions { now, what_if, replicas, lose_zone, namespace, ..ReadOptions::default() })
    }
}

/// Gathers Kubernetes objects, in any order. Kinds that do not bear on scheduling are skipped.
pub struct SnapshotBuilder(Reader);

impl SnapshotBuilder {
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

    /// Adds the objects of a file, or of every manifest under a folder.
    ///
    /// A kustomization or a Helm chart is rendered by running `kubectl`, `kustomize` or `helm` from `PATH`.
    pub fn path(&mut self, path: impl AsRef<Path>) -> Result<&mut Self, Error> {
        self.0.add_path(path.as_ref())?;
        Ok(self)
    }

    /// Adds a catalog. With none, here or among the objects, the embedded `aws-us-east-1` is used.
    pub fn catalog(&mut self, catalog: &Catalog) -> &mut Self {
        self.0.add_catalog(Arc::clone(&catalog.0));
        self
    }

    /// Relates the objects to each other.
    pub fn build(self) -> Result<Snapshot, Error> {
        let cluster = pipeline::finish_reading(self.0)?;
        Ok(Snapshot { messages: cluster.warnings.iter().map(ToString::to_string).collect(), cluster })
    }
}

impl fmt::Debug for SnapshotBuilder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("SnapshotBuilder").finish_non_exhaustive()
    }
}
