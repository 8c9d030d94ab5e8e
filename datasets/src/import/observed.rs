//! The figures of real nodes, which know better than any formula.

use podpack_model::{InstanceType, Node, NodeStage, keys};

/// Gives the type the least that any running node of it offers. Returns whether there was such a node.
pub(super) fn apply(kind: &mut InstanceType, nodes: &[Node]) -> bool {
    let is_example = |node: &&Node| {
        let runs = |os| kind.labels.get(keys::OS).is_some_and(|systems| systems.contains(os));
        node.stage == NodeStage::Initialized
            && node.labels.get(keys::INSTANCE_TYPE) == Some(&kind.name)
            && node.labels.get(keys::OS).is_none_or(runs)
    };
    let examples: Vec<_> = nodes.iter().filter(is_example).collect();
    // Devices stay as listed: a node shows none until their plug-in has started.
    for resource in [keys::CPU, keys::MEMORY, keys::PODS, keys::EPHEMERAL_STORAGE] {
        let reporting = examples.iter().filter(|node| node.allocatable.get(resource) > 0);
        if let Some(least) = reporting.min_by_key(|node| node.allocatable.get(resource)) {
            let allocatable = least.allocatable.get(resource);
            kind.allocatable.set(resource, allocatable);
            kind.capacity.set(resource, least.capacity.get(resource).max(allocatable));
        }
    }
    let mut limits: Vec<_> = examples.iter().flat_map(|node| node.volume_limits.iter()).collect();
    limits.sort_by_key(|&(_, limit)| std::cmp::Reverse(limit));
    for (driver, limit) in limits {
        kind.volume_limits.set(driver.clone(), limit);
    }
    !examples.is_empty()
}
