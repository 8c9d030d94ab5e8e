//! Public cluster traces and packing instances, converted to one Kubernetes `List` each.

mod alibaba_gpu;
mod tianchi;
mod vector_packing;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use alibaba_gpu::{read_alibaba_2023, read_alibaba_2025};
pub use tianchi::read_tianchi;
pub use vector_packing::{PublishedPacking, read_published_packings, read_vector_packing};

use crate::scenarios::list::ListWriter;
use crate::scenarios::objects;

#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", path.display())]
pub struct TraceError {
    path: PathBuf,
    message: String,
}

impl TraceError {
    fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.into(), message: cause.to_string() }
    }
}

/// The objects that stand for a trace.
#[derive(Debug)]
pub struct Trace(Vec<Value>);

impl Trace {
    /// Adds the pools and DaemonSets of the generated fleets, for the embedded AWS catalog.
    fn on_aws(workloads: impl IntoIterator<Item = Value>) -> Self {
        let pools = [objects::general_pool(&["amd64"], None), objects::gpu_pool()];
        Self(pools.into_iter().chain(objects::daemon_sets()).chain(workloads).collect())
    }

    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let mut list = ListWriter::new(out, false)?;
        list.extend(self.0)?;
        list.finish()
    }
}

fn open(path: &Path) -> Result<Box<dyn Read>, TraceError> {
    let file = File::open(path).map_err(|error| TraceError::new(path, error))?;
    let zipped = path.extension().is_some_and(|extension| extension == "gz");
    Ok(if zipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

fn read_rows<Row: DeserializeOwned>(path: &Path, format: &csv::ReaderBuilder) -> Result<Vec<Row>, TraceError> {
    let rows: Result<_, _> = format.from_reader(open(path)?).into_deserialize().collect();
    rows.map_err(|error| TraceError::new(path, error))
}
