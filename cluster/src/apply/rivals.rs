//! Chooses the nodes to taint, so that a replacement has only its planned node to go to.
//!
//! The tests here may take a node for open that the scheduler would turn down, which costs a patch, but never the
//! reverse.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use podpack_model::{NodeTerm, Pod, PodSpec, Requirement, Snapshot, Taint, Text, Toleration, TolerationOperator};

use super::marks;
use super::objects::Node;
use super::state::State;

/// Up to this many nodes are guarded even against pods of a kind that the cluster has not run yet.
const CHEAP_TO_GUARD: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// The node could take a replacement.
    Rival,
    /// The node is full, and a new pod that found the rivals tainted would preempt on it before we could let it pass.
    Guard,
}

/// The kinds of pods in the cluster that outrank another.
#[derive(Default)]
pub struct Preemptors(Vec<Arc<PodSpec>>);

impl Preemptors {
    pub fn of(snapshot: &Snapshot) -> Self {
        let pods = || snapshot.nodes.iter().flat_map(|node| &node.pods).chain(&snapshot.pending);
        let lowest = pods().map(|pod| pod.spec.priority).min().unwrap_or_default();
        let higher = pods().filter(|pod| pod.spec.priority > lowest && !pod.belongs_to_node());
        Self(HashSet::<_>::from_iter(higher.map(|pod| &pod.spec)).into_iter().cloned().collect())
    }
}

/// The nodes to taint, by name. It only grows, since the next replacement is likely to need the same nodes.
#[derive(Default)]
pub struct Selection(HashMap<Text, Purpose>);

impl Selection {
    pub fn nodes<'a>(&self, state: &'a State) -> impl Iterator<Item = (&'a Node, Purpose)> {
        let nodes = self.0.iter().filter_map(|(name, &purpose)| Some((state.nodes.get(name)?, purpose)));
        nodes.filter(|(node, _)| node.ready)
    }

    pub fn extend<'a>(&mut self, state: &State, replaced: impl Iterator<Item = &'a Pod>, preemptors: &Preemptors) {
        let replaced = Vec::from_iter(replaced);
        let mut open = Vec::new();
        for node in state.nodes.values().filter(|node| node.ready) {
            let purpose = self.0.get(&node.name).copied();
            if purpose != Some(Purpose::Rival) && replaced.iter().any(|pod| could_take(state, node, pod)) {
                self.0.insert(node.name.clone(), Purpose::Rival);
            } else if purpose.is_none() {
                open.push(node);
            }
        }
        if open.len() > CHEAP_TO_GUARD {
            let fits = |node: &Node, spec: &PodSpec| admits(node, spec) && state.has_room(&node.name, &spec.requests);
            let shut_out = Vec::from_iter(preemptors.0.iter().filter(|spec| !open.iter().any(|node| fits(node, spec))));
            open.retain(|node| shut_out.iter().any(|spec| admits(node, spec) && state.could_make_room(node, spec)));
        }
        self.0.extend(open.into_iter().map(|node| (node.name.clone(), Purpose::Guard)));
    }
}

fn could_take(state: &State, node: &Node, pod: &Pod) -> bool {
    // A zone may be written under a key that this node does not carry.
    let is_possible = |rule: &Requirement| node.labels.get(&rule.key).is_none() || rule.is_met_by(&node.labels);
    let reaches = |terms: &[NodeTerm]| terms.is_empty() || terms.iter().any(|term| term.labels.iter().all(is_possible));
    // Such a spread counts the untainted nodes alone, and a few of them would give it a skew that is not there.
    let counts_untainted = pod.spec.spreads.iter().any(|spread| spread.honor_taints);
    // However full a draining node is, the next eviction makes room on it.
    admits(node, &pod.spec)
        && (counts_untainted
            || (marks::is_draining(&node.marks) || state.could_make_room(node, &pod.spec))
                && pod.volumes.iter().all(|volume| reaches(&volume.topology.terms)))
}

/// Whether the node's labels and taints let the pod in.
fn admits(node: &Node, spec: &PodSpec) -> bool {
    let meets = |rules: &[Requirement]| rules.iter().all(|rule| rule.is_met_by(&node.labels));
    meets(&spec.node_selector)
        && (spec.required_terms.is_empty() || spec.required_terms.iter().any(|term| meets(&term.labels)))
        && node.taints.iter().all(|taint| spec.tolerations.iter().any(|toleration| may_tolerate(toleration, taint)))
}

fn may_tolerate(Toleration { key, operator, value, effect }: &Toleration, taint: &Taint) -> bool {
    (key.is_empty() || *key == taint.key)
        && effect.is_none_or(|effect| effect == taint.effect)
        && (*operator != TolerationOperator::Equal || *value == taint.value)
}

#[cfg(test)]
mod tests {
    use podpack_ingest::read_pod;
    use serde_json::{Value, json};

    use super::*;
    use crate::apply::objects;
    use crate::apply::state::Object;

    fn pod(name: &str, cpu: u32, priority: i32) -> Value {
        let containers = json!([{"name": "main", "resources": {"requests": {"cpu": cpu.to_string()}}}]);
        json!({"metadata": {"name": name, "uid": name}, "spec": {"priority": priority, "containers": containers}})
    }

    /// Nodes of 8 CPUs: `full` ones with 1 CPU free, and four with 4 free, of which one is tainted and one is `arm`.
    fn cluster(full: usize) -> State {
        let mut state = State::default();
        let names = (0..full).map(|number| format!("full-{number}"));
        for name in names.chain(["a", "b", "arm", "tainted"].map(String::from)) {
            let taints = if name == "tainted" { json!([{"key": "own", "effect": "NoSchedule"}]) } else { json!([]) };
            let node = json!({
                "metadata": {"name": name, "labels": {"arch": if name == "arm" { "arm" } else { "x86" }}},
                "spec": {"taints": taints},
                "status": {"allocatable": {"cpu": "8", "pods": "9"}, "conditions": [{"type": "Ready", "status": "True"}]},
            });
            state.put(Object::Node(Box::new(Node::read(&node))));
            let mut pod = pod(&name, if name.starts_with("full") { 7 } else { 4 }, 0);
            pod["spec"]["nodeName"] = name.into();
            state.put(Object::Pod(Box::new(objects::Pod::read(&pod, &pod, &"".into()))));
        }
        state
    }

    /// How many rivals and guards a replacement of 2 CPUs for `x86` gets, beside a pod of high priority of this size.
    fn tainted(full: usize, priority: i32, urgent_cpu: u32) -> [usize; 2] {
        let mut moved = pod("moved", 2, priority);
        moved["spec"]["nodeSelector"] = json!({"arch": "x86"});
        let preemptors = Preemptors(vec![read_pod(&pod("urgent", urgent_cpu, 9)).unwrap().spec]);
        let (state, mut selection) = (cluster(full), Selection::default());
        selection.extend(&state, [&read_pod(&moved).unwrap()].into_iter(), &preemptors);
        [Purpose::Rival, Purpose::Guard].map(|purpose| selection.nodes(&state).filter(|node| node.1 == purpose).count())
    }

    #[test]
    fn on_a_large_cluster_only_the_nodes_that_could_take_the_replacement_are_tainted() {
        assert_eq!(tainted(500, 0, 1), [2, 0]);
    }

    #[test]
    fn a_full_node_that_is_being_drained_is_a_rival() {
        let (mut state, mut selection) = (cluster(500), Selection::default());
        let mut draining = Node::read(&json!({"metadata": {"name": "full-0"}}));
        draining.ready = true;
        marks::taint(&mut draining.marks, marks::DRAINING, "true", "PreferNoSchedule");
        state.put(Object::Node(Box::new(draining)));
        selection.extend(&state, [&read_pod(&pod("moved", 2, 0)).unwrap()].into_iter(), &Preemptors::default());
        assert_eq!([selection.0.get("full-0"), selection.0.get("full-1")], [Some(&Purpose::Rival), None]);
    }

    #[test]
    fn a_node_on_which_the_replacement_could_preempt_is_a_rival() {
        assert_eq!(tainted(500, 1, 1), [502, 2]);
    }

    #[test]
    fn full_nodes_are_guarded_where_they_are_few_or_an_urgent_pod_would_have_no_other() {
        assert_eq!([tainted(50, 0, 1), tainted(500, 0, 5)], [[2, 52], [2, 501]]);
    }
}
