//! Questions that take more than one plan: what a change costs (`check`), which NodePool settings are cheapest
//! (`tune`), and what the loss of a zone leaves (`zone_loss`).
//!
//! Whatever needs a plan is given a function that makes one, so this crate does not know the solver. It is an internal
//! crate of `podpack`; its API changes between releases.

mod check;
mod nodes;
mod partition;
mod tune;
mod zone_loss;

pub use check::check;
pub use tune::tune;
pub use zone_loss::lose_zone;
