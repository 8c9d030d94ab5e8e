//! A first solution, by a greedy that buys the most value for a dollar.

mod fill;
mod greedy;
mod parts;
mod pass;
mod top_up;
mod urgency;
mod values;

pub use parts::{construct, construct_within, stripes};
pub use top_up::top_up;
pub use values::ItemValues;
