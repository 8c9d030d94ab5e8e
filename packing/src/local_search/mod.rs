//! Local search: swap a few bins for cheaper ones, let items overflow, and trade items until everything fits again.
//!
//! Small items leave a little room in every bin. No single move can use it, but overflow passed from bin to bin can.

mod anneal;
mod exchange;
mod recreate;
mod repair;
mod state;

pub use anneal::improve;
pub use exchange::Allowances;
pub use recreate::ruin_and_recreate;
