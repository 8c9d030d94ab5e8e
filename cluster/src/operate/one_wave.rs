//! Takes a large repack one wave at a time, each as a plan of its own.
//!
//! A plan's first wave launches most of its nodes, which the later waves fill. Where the load changes before those are
//! due, the nodes stay half empty, and the next plan moves their pods again.

use std::collections::HashSet;

use podpack_model::{Plan, Snapshot, Text};

/// The pods of fewer nodes pack too badly by themselves.
const LEAST_NODES: usize = 6;

/// The only nodes that a run may remove.
pub struct OneWave(HashSet<Text>);

impl OneWave {
    /// Those of the plan's first wave, if it is large and more follow.
    pub fn of(plan: &Plan) -> Option<Self> {
        let [first, _, ..] = plan.waves.as_deref()? else { return None };
        (first.drain.len() >= LEAST_NODES).then(|| Self(first.drain.iter().cloned().collect()))
    }

    pub fn restrict(&self, snapshot: &mut Snapshot) {
        snapshot.nodes.iter_mut().for_each(|node| node.do_not_disrupt |= !self.0.contains(&node.name));
    }
}

#[cfg(test)]
mod tests {
    use podpack_testbed::objects::{node, snapshot};
    use serde_json::{Value, json};

    use super::*;

    /// How many of 20 nodes a run may remove, of a plan with waves of these sizes. `None` if it is taken whole.
    fn removable(sizes: &[usize]) -> Option<usize> {
        let mut names = (0..).map(|at| format!("old-{at}"));
        let mut snapshot = snapshot(&Vec::from_iter(names.clone().take(20).map(|name| node(&name, "a", 4))));
        let waves = sizes.iter().map(|&size| json!({"drain": Value::from_iter(names.by_ref().take(size))}));
        OneWave::of(&serde_json::from_value(json!({"waves": Value::from_iter(waves)})).unwrap())?
            .restrict(&mut snapshot);
        Some(snapshot.nodes.iter().filter(|node| !node.do_not_disrupt).count())
    }

    #[test]
    fn only_a_plan_of_several_large_waves_is_cut_down_to_its_first() {
        assert_eq!([&[7, 6, 2][..], &[7], &[3, 3, 3], &[]].map(removable), [Some(7), None, None, None]);
    }
}
