//! What commitments cover of a set of nodes, which is the one part of a bill that is not a sum over nodes.

mod accounts;
mod usage;

pub(crate) use accounts::{Basket, Ledger, UsageId};
pub(crate) use usage::Usage;
