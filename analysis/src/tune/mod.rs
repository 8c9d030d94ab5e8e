//! NodePool settings under which stock Karpenter buys cheaper nodes.
//!
//! Karpenter fills a node until no allowed type holds one more pod, so the largest types that a pool allows decide what
//! it launches, whatever they cost. `space` lists the ways to narrow a pool, and `needs` what each must leave. `karpenter`
//! prices some settings on one of the `variations` of the load, `search` finds the best, and `run` holds them to
//! variations that the search did not see. `manifest` writes the result.

mod karpenter;
mod manifest;
mod needs;
mod run;
mod search;
mod space;
mod variations;

pub use run::tune;
