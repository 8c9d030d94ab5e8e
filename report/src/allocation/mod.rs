//! `podpack cost`: what the running nodes cost today, shared out among their pods.

mod csv;
mod lines;
mod table;

pub use self::csv::write_csv;
pub(crate) use lines::price_per_cpu;
pub use lines::{Allocation, Grouping};
pub use table::write_table;
