//! One measure for CPU, memory and accelerators together, by which a node's price is shared among its pods.

use crate::{Resources, keys};

pub const ACCELERATORS: [&str; 4] = ["nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "aws.amazon.com/neuron"];

/// What is worth as much as one vCPU, roughly as clouds price them.
pub const GIB_PER_CPU: f64 = 8.0;
pub const CPUS_PER_ACCELERATOR: f64 = 32.0;

pub fn in_cpus(resources: &Resources) -> f64 {
    let amount = |name| resources.get(name).max(0) as f64;
    amount(keys::CPU) / 1000.0
        + amount(keys::MEMORY) / 1024f64.powi(3) / GIB_PER_CPU
        + ACCELERATORS.map(amount).iter().sum::<f64>() * CPUS_PER_ACCELERATOR
}
