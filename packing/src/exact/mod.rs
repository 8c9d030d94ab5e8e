//! The optimum of a problem with few distinct items, with its proof.

mod branching;
mod loads;
mod program;
mod question;
mod solve;
mod splits;

pub use question::{Answer, Question, SideRow, SideRows, Term};
pub use solve::solve_exactly;
