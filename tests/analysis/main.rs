//! `check`, `tune`, `--lose-zone` and `--replicas`, the CI integrations, and the guides.

mod check;
mod check_properties;
mod fixtures;
mod guides;
mod integrations;
mod replicas;
mod tune;
mod zone_loss;
