//! Splits a snapshot into parts that can be planned apart, as when each team has a tainted pool of its own.
//!
//! It works before encoding, since the masks of a whole problem grow with its pools times its pods. Every test errs
//! towards keeping things together.

mod context;
mod reach;
mod split;
mod ties;

pub use split::independent_parts;
