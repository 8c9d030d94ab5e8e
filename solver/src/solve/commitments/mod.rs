//! Minimises a bill with commitments, by giving the packing problems whose prices stand for them.
//!
//! A unit of each commitment has a price (`unit_prices`): what it would cost to run elsewhere what that unit covers.
//! Nodes at those prices bound the bill from below, whatever the prices are. The packing gets a `guide`, in which each
//! offering that may be covered has a twin that is a little cheaper than that and draws on a quota (`supplies`). Its drafts are then
//! judged by the true bill, and `retype` mends what whole nodes and quotas miss.

mod bound;
mod funds;
mod guide;
mod retype;
mod search;
mod supplies;
mod unit_prices;

pub(crate) use search::{Effort, pack, pack_and_bound};
pub(crate) use unit_prices::UnitPrices;
