//! Instance catalogs: the embedded one and the importers that make others. Also the benchmarks' scenarios and traces.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

mod elsewhere;
mod embedded;
pub mod import;
pub mod scenarios;
pub mod traces;

pub use elsewhere::{aws_region_among, check_embedded_fits, is_aws_region};
pub use embedded::{DEFAULT_CATALOG, embedded_catalog};
