//! Turns the problem into bin packing, and packed bins back into a draft.
//!
//! Rules wider than a node are settled first, as *pins*. Pins then become items, rules on single nodes become limits,
//! and offerings and existing nodes become bin types.

mod attempt;
mod catalog;
mod domain_rows;
mod from_draft;
mod groups;
mod items;
mod pins;
mod relaxation;
mod scale;
mod simulate;
mod small;

pub(crate) use attempt::Attempt;
pub(crate) use catalog::CatalogOptions;
pub(crate) use groups::PodGroup;
pub(crate) use relaxation::Relaxation;
pub(crate) use small::SmallProblem;
