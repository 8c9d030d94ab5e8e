//! Vector bin packing with priced bin types and side limits: put every item in a bin, for the least sum of prices.
//!
//! A [`Packing`] is the problem, and a list of [`Bin`]s a solution. [`construct`] finds a first one, an [`Optimizer`]
//! improves it, and [`flow_bound`], [`column_bound`] and [`branching_bound`] say how much cheaper any could be. Where items
//! are few, [`solve_exactly`] finds the cheapest and proves it. Effort is counted in *work*, a count of inner-loop steps, so
//! a result depends on the seed but not on the machine or its threads.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

mod bound;
mod column_generation;
mod construct;
mod exact;
mod flow_lp;
mod knapsack;
mod linear_program;
mod local_search;
mod optimizer;
mod perfect;
mod problem;
mod simd;
mod stop;
mod tuning;

pub use bound::{branching_bound, column_bound, flow_bound, quota_prices};
pub use construct::{construct, construct_within, top_up};
pub use exact::{Answer, Question, SideRow, SideRows, Term, solve_exactly};
pub use optimizer::{Optimizer, Schedule};
pub use problem::{
    Bin, BinType, Catalog, ClassSet, Item, Limit, LimitCount, Load, MOST_AXES, Membership, Packing, Subset,
};
pub use stop::Stop;
pub use tuning::{EXACT_MOST_COPIES, EXACT_MOST_ITEMS};
