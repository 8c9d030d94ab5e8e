//! The pods that operators make from custom resources. A PodMapping says, as data, which sets of pods a kind stands for.

mod built_in;
mod expansion;
mod functions;
mod mapping;
mod pod_set;
mod resources;
mod template;

pub use expansion::{Expanded, Expansion, expand};
pub use pod_set::{Maker, Maximum, PodSet};
pub use resources::CustomResources;
