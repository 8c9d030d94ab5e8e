//! A snapshot as pod classes, offerings, bit masks, integer vectors and topology tallies.
//!
//! A *target* is somewhere a pod can go: an offering, which stands for any number of new nodes, or an existing node.
//! A *mask* is a set of targets, and a *class* is a set of pods that no rule can tell apart.
//!
//! Start at [`Problem::encode`], and at [`Problem::edit`] for changes.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

mod by_value;
mod catalog_index;
mod census;
mod class;
mod columns;
mod dimensions;
mod disjoint_sets;
mod edit;
mod expansion;
mod fit;
mod mask;
mod mask_interner;
mod matching;
mod node_rules;
mod nominations;
mod offerings;
mod open_labels;
mod parts;
mod pod_rules;
mod problem;
mod repriced;
mod restriction;
mod room;
mod selections;
mod selectors;
mod too_large;
mod topology;

pub use catalog_index::{CatalogCache, CatalogIndex, Row, TypeValues};
pub use census::{Census, ClassId, Identity};
pub use class::{Class, Preference, PreferenceKind};
pub use dimensions::{CPU, Dimensions, MEMORY, PODS, Table, UNLIMITED};
pub use disjoint_sets::DisjointSets;
pub use edit::Edit;
pub use fit::FitIndex;
pub use mask::Mask;
pub use mask_interner::{MaskInterner, SharedMask};
pub use matching::{accepts, ports_clash, tolerates};
pub use node_rules::{NodeRules, Tolerated};
pub use offerings::{MinValues, Offering, Offerings, Target};
pub use parts::independent_parts;
pub use problem::Problem;
pub use repriced::Repriced;
pub use restriction::Restriction;
pub use room::DaemonTargets;
pub use selectors::SelectorIndex;
pub use too_large::TooLarge;
pub use topology::{HostCounts, Layout, Region, Rule, Tally, TallyId, Test, Topology};
