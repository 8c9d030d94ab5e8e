//! The command line: one module for each command, and one for each group of flags that commands share.

#[cfg(feature = "cluster")]
pub mod apply;
pub mod batch;
pub mod buy;
pub mod catalog;
pub mod catalog_cache;
pub mod check;
#[cfg(feature = "cluster")]
pub mod cluster_flags;
pub mod cost;
pub mod diff;
pub mod drift;
pub mod explain;
mod foreground;
pub mod input;
pub mod manual;
#[cfg(all(feature = "server", feature = "cluster"))]
pub mod operate;
pub mod provenance;
#[cfg(feature = "cluster")]
pub mod run_flags;
pub mod scenario_flags;
mod signals;
#[cfg(feature = "cluster")]
pub mod snapshot;
pub mod solve;
pub mod solver_flags;
#[cfg(all(feature = "server", feature = "cluster"))]
pub mod steer;
pub mod tune;
pub mod units;
pub mod validate;
mod whole_file;

use std::path::Path;

/// The stack of each worker thread. It equals the main thread's, so that deeply nested input parses on either.
pub const STACK_BYTES: usize = 8 << 20;

/// How a command ended. An `Err` from a command is `BadInput`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    InvalidPlan = 1,
    BadInput = 2,
    PodsUnplaced = 3,
    #[cfg(feature = "cluster")]
    Stopped = 4,
}

impl Exit {
    /// A change adds more than `--max-increase`.
    pub const OVER_LIMIT: Self = Self::InvalidPlan;
}

/// kubectl runs any program on the PATH that is named `kubectl-podpack`, such as a link to this one.
pub fn is_kubectl_plugin() -> bool {
    std::env::args_os().next().is_some_and(|path| Path::new(&path).file_stem().is_some_and(|n| n == "kubectl-podpack"))
}
