//! Generated benchmark scenarios.
