//! The flow LP, in which items flow fractionally onto fractional bins. It gives a bound, and a good mix of bin types.

mod program;
mod proof;
mod relaxation;
mod rounding;
mod solve;

pub use relaxation::FlowRelaxation;
pub use rounding::round_flow;
