//! The catalogs that ship inside the binary.

use std::sync::Arc;

use podpack_model::Catalog;

/// The catalog used when the input has none.
pub const DEFAULT_CATALOG: &str = "aws-us-east-1";

/// The embedded catalog of this name, parsed once.
pub fn embedded_catalog(_name: &str) -> Option<Arc<Catalog>> {
    None
}
