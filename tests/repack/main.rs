//! Repacking: a small case for each rule, seeded random clusters, and the shared cases.

mod blockers;
mod charges;
mod earlier;
mod fixtures;
mod moves;
mod random;
mod savings;
mod shared;
mod waves;
