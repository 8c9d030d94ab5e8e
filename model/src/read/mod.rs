//! Bytes to objects.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use crate::{Catalog, InputError, Plan, ReadOptions, Snapshot};

/// Gathers objects from any number of sources into one [`Snapshot`].
#[derive(Default)]
pub struct Reader {
    options: ReadOptions,
}

fn unbuilt<T>() -> Result<T, InputError> {
    Err(InputError::new("reading is not built yet"))
}

impl Reader {
    pub fn new(options: ReadOptions) -> Self {
        Self { options }
    }

    /// Reads a file, or every manifest under a folder.
    pub fn add_path(&mut self, _path: &Path) -> Result<(), InputError> {
        unbuilt()
    }

    /// Reads JSON or YAML, compressed or not. Errors call it `source`.
    pub fn add_stream(&mut self, _source: &str, _stream: impl Read) -> Result<(), InputError> {
        unbuilt()
    }

    pub fn add_bytes(&mut self, source: &str, bytes: &[u8]) -> Result<(), InputError> {
        self.add_stream(source, bytes)
    }

    /// Adds one object or list.
    pub fn add_object(&mut self, _source: &str, _object: &impl Serialize) -> Result<(), InputError> {
        unbuilt()
    }

    /// Adds a catalog, which pools share unless something changes it for them.
    pub fn add_catalog(&mut self, _catalog: Arc<Catalog>) {}

    /// Takes the Plan that was among the objects.
    pub fn take_plan(&mut self) -> Option<Plan> {
        None
    }

    /// Relates the objects to each other. `default_catalog` is called only if no catalog was added.
    pub fn finish(self, _default_catalog: impl FnOnce() -> Option<Arc<Catalog>>) -> Result<Snapshot, InputError> {
        unbuilt()
    }
}

impl Snapshot {
    /// Reads YAML or JSON that holds its own catalog.
    pub fn parse(text: &str) -> Result<Self, InputError> {
        let mut reader = Reader::default();
        reader.add_bytes("input", text.as_bytes())?;
        reader.finish(|| None)
    }
}

/// Reads a stream that must hold a Plan.
pub fn read_plan(_source: &str, _stream: impl Read) -> Result<Plan, InputError> {
    unbuilt()
}

/// Reads a stream that must hold at least one InstanceCatalog.
pub fn read_catalogs(_source: &str, _stream: impl Read) -> Result<Vec<Arc<Catalog>>, InputError> {
    unbuilt()
}
