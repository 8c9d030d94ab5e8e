//! What a change costs.
//!
//! Two plans differ by more than most changes do, so the figure comes from prices instead: `load` pairs the pods of the
//! two sides, `markets` says which nodes each could use, and `prices` gives each pod its share of a node. A DaemonSet
//! is priced node by node in `daemons`. Plans are made only to find the `launches` and the pods that have no place.

mod compare;
mod daemons;
mod launches;
mod load;
mod markets;
mod prices;

pub use compare::check;
