//! Karpenter on AWS.

pub mod capacity;
