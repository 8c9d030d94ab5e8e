//! Public cluster traces, converted to manifests.
