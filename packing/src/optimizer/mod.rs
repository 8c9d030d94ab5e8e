//! Improves a solution, by local search and column generation in turn.

mod improve;
mod rounding;
mod rounds;
mod schedule;

pub use improve::Optimizer;
pub use schedule::Schedule;
