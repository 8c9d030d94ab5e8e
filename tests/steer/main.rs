//! Slots, the extender and the example controller, against a real control plane.
#![cfg(all(feature = "server", feature = "cluster"))]

mod closed_loop;
mod cluster;
mod extender;
mod slots;
mod unsteered;

const PODPACK: &str = env!("CARGO_BIN_EXE_podpack");
