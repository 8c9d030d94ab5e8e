//! Savings Plans and Reserved Instances: how they are read, billed, planned for and bought.

mod aws;
mod brute_force;
mod buy;
mod fixtures;
mod input;
mod plans;
mod reports;
