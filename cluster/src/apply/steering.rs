//! Leaves the stock scheduler one choice for a pod.
//!
//! Each node that could take it gets a taint with a value of its own, so the pod finds no node. A pod that we expect
//! then gets the toleration for its planned node, and any other pod one for every node. The scheduler still runs its
//! filters and binds volumes, and it preempts nothing on a node whose taint the pod does not tolerate.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use podpack_model::Text;
use tokio::sync::Notify;

use super::agenda::Move;
use super::marks::{self, STEER};
use super::objects::{Node, Pod};
use super::rivals::{Preemptors, Purpose, Selection};
use super::session::Session;
use super::state::State;
use super::writes;

/// How long a pod is held to its planned node, once that node can take it, before it may go anywhere.
pub const BINDING_PATIENCE: Duration = Duration::from_secs(8);
/// The scheduler watches nodes and pods apart, so it could see a new pod before an earlier taint.
pub const TAINT_PROPAGATION: Duration = Duration::from_millis(200);
/// How often the nodes are searched for new ones that could take a replacement.
const SELECT_EVERY: Duration = Duration::from_millis(100);

/// Which nodes carry the taint.
#[derive(Default)]
pub enum Scope {
    #[default]
    Nowhere,
    /// The nodes of the NodeClaims with these names, from when they appear until the pods with these uids are bound.
    Claims(Vec<(Text, Vec<Text>)>),
    /// The nodes that could take the replacements.
    Rivals(Selection),
}

/// The replacement of a pod that is about to be evicted.
struct Expectation {
    controller: Option<Text>,
    /// Set where the replacement keeps the name.
    name: Option<Text>,
    /// The controller's pods before the eviction.
    siblings: HashSet<Text>,
    node: Text,
    needs: podpack_model::Pod,
    replacement: Option<Text>,
}

#[derive(Default)]
struct Ledger {
    scope: Scope,
    /// By the node's name.
    tainted: HashMap<Text, Purpose>,
    tainted_at: HashMap<Text, Instant>,
    /// The pods that are to be evicted next, by uid.
    next: HashMap<Text, podpack_model::Pod>,
    selected_at: Option<Instant>,
    /// How often the taints were brought in line with the scope. While the two differ, `tainted` may be behind.
    rounds_begun: u64,
    rounds_ended: u64,
    /// By the evicted pod's uid.
    expected: HashMap<Text, Expectation>,
    /// The uids of all pods that have been taken for replacements. An expectation may outlast its siblings'.
    replacements: HashSet<Text>,
    /// By a pod's uid: the taint value of its planned node, and until when it is held to that.
    guided: HashMap<Text, (Text, Option<Instant>)>,
    /// The tolerations given so far, with `None` for the one that passes every node.
    granted: HashSet<(Text, Option<Text>)>,
}

pub struct Steering<'a> {
    session: &'a Session<'a>,
    preemptors: Preemptors,
    ledger: RefCell<Ledger>,
    scope_changed: Notify,
}

impl<'a> Steering<'a> {
    pub fn new(session: &'a Session<'a>, preemptors: Preemptors) -> Self {
        Self { session, preemptors, ledger: RefCell::default(), scope_changed: Notify::new() }
    }

    /// Runs `work` while taints and tolerations are kept in step with it. If it fails, taints may be left.
    pub async fn during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            Err(error) = self.keep_taints() => Err(error),
            Err(error) = self.keep_tolerations() => Err(error),
        }
    }

    /// Returns once the nodes that exist have the taints that `scope` asks for.
    pub async fn taint(&self, scope: Scope) -> Result<()> {
        self.ledger.borrow_mut().scope = scope;
        self.ledger.borrow_mut().next.clear();
        self.settle().await.map(drop)
    }

    /// Returns once each node that could take a replacement of these is tainted, or is left open for a DaemonSet.
    pub async fn cover(&self, moves: impl Iterator<Item = &Move>) -> Result<()> {
        self.session.cache.with(|state| {
            let ledger = &mut *self.ledger.borrow_mut();
            if !matches!(ledger.scope, Scope::Rivals(_)) {
                ledger.scope = Scope::Rivals(Selection::default());
            }
            ledger.next = moves.map(|step| (step.uid.clone(), step.needs.clone())).collect();
            ledger.selected_at = None;
            ledger.select(state, &self.preemptors);
        });
        if self.settle().await? {
            tokio::time::sleep(TAINT_PROPAGATION).await;
        }
        Ok(())
    }

    /// Whether the taints are up for this pod.
    pub fn covers(&self, uid: &Text) -> bool {
        self.ledger.borrow().next.contains_key(uid)
    }

    /// A node that could take a replacement, and whose taint is off for a moment for the sake of a DaemonSet.
    pub fn node_left_open(&self) -> Option<Text> {
        let Ledger { scope: Scope::Rivals(selection), tainted, tainted_at, .. } = &*self.ledger.borrow() else {
            return None;
        };
        let is_fresh = |name: &Text| tainted_at.get(name).is_some_and(|at| at.elapsed() < TAINT_PROPAGATION);
        self.session.cache.with(|state| {
            let mut rivals = selection.nodes(state).filter(|&(_, purpose)| purpose == Purpose::Rival);
            rivals
                .find(|(node, _)| !tainted.contains_key(&node.name) || is_fresh(&node.name))
                .map(|(node, _)| node.name.clone())
        })
    }

    pub fn tainted_nodes(&self) -> usize {
        self.ledger.borrow().tainted.len()
    }

    /// Waits for the changes that are due now, and says if there were any. On a large cluster, new ones may never cease.
    async fn settle(&self) -> Result<bool> {
        let is_due = self.session.cache.with(|state| {
            let ledger = self.ledger.borrow();
            ledger.rounds_begun > ledger.rounds_ended || !ledger.taint_changes(state).is_empty()
        });
        if is_due {
            let round = self.ledger.borrow().rounds_begun + 1;
            let is_unsettled = || self.ledger.borrow().rounds_ended < round;
            self.scope_changed.notify_one();
            self.session.wait_for(|_| is_unsettled().then(|| "the nodes' taints to change".into())).await?;
        }
        Ok(is_due)
    }

    /// Holds a pending pod to the node of the claim with this uid, which may not exist yet.
    pub fn guide(&self, pod: &Text, claim: &Text) {
        self.ledger.borrow_mut().guided.insert(pod.clone(), (claim.clone(), None));
    }

    /// For each move, guides the next pod that its controller makes to the planned node.
    pub fn expect_replacements(&self, state: &State, moves: &[&Move]) {
        let ledger = &mut *self.ledger.borrow_mut();
        // Or an earlier eviction could take the only pod that is new to a later one.
        ledger.find_replacements(state);
        for (step, pod) in moves.iter().filter_map(|step| Some((step, state.pods.get(&step.uid)?))) {
            let expectation = Expectation {
                controller: pod.controller.clone(),
                name: (&*pod.controller_kind == "StatefulSet").then(|| pod.name.clone()),
                siblings: state.pods_of(pod.controller.as_ref()).map(|sibling| sibling.uid.clone()).collect(),
                node: step.to.clone(),
                needs: step.needs.clone(),
                replacement: None,
            };
            ledger.expected.insert(step.uid.clone(), expectation);
        }
    }

    pub fn replacement_of(&self, evicted: &Text) -> Option<Text> {
        self.ledger.borrow().expected.get(evicted)?.replacement.clone()
    }

    pub fn forget(&self, evicted: &Text) {
        self.ledger.borrow_mut().expected.remove(evicted);
    }

    async fn keep_taints(&self) -> Result<Infallible> {
        let write = async |TaintChange { node, value, purpose, .. }| {
            let change = |node: &mut _| match &value {
                Some(value) => marks::taint(node, STEER, value, "NoSchedule"),
                None => _ = marks::untaint(node, STEER),
            };
            self.session.edit_node(&node, change).await?;
            let ledger = &mut *self.ledger.borrow_mut();
            ledger.tainted_at.insert(node.clone(), Instant::now());
            let _ = if value.is_some() { ledger.tainted.insert(node, purpose) } else { ledger.tainted.remove(&node) };
            Ok(())
        };
        loop {
            let mut changes = self.session.cache.with(|state| {
                let ledger = &mut *self.ledger.borrow_mut();
                ledger.select(state, &self.preemptors);
                ledger.rounds_begun += 1;
                ledger.taint_changes(state)
            });
            for turn in Turn::ALL {
                writes::for_each(changes.extract_if(.., |change| change.turn == turn), &write).await?;
            }
            self.ledger.borrow_mut().rounds_ended += 1;
            tokio::select! {
                () = self.session.cache.changed() => {}
                () = self.scope_changed.notified() => {}
            }
        }
    }

    async fn keep_tolerations(&self) -> Result<Infallible> {
        loop {
            let grants = self.session.cache.with(|state| {
                let ledger = &mut *self.ledger.borrow_mut();
                ledger.find_replacements(state);
                ledger.grant_tolerations(state)
            });
            let write = async |(pod, has_tolerations, value): Grant| {
                writes::tolerate(self.session.client, &pod, has_tolerations, STEER, value.as_ref(), false).await
            };
            writes::for_each(grants, write).await?;
            self.session.cache.changed().await;
        }
    }
}

/// A pod's `namespace/name`, whether it has tolerations yet, and the taint value to add one for.
type Grant = (String, bool, Option<Text>);

/// Taints a node with `value`, or untaints it.
struct TaintChange {
    node: Text,
    value: Option<Text>,
    purpose: Purpose,
    turn: Turn,
}

impl TaintChange {
    fn new(state: &State, node: &Text, value: Option<Text>, purpose: Purpose) -> Self {
        let is_draining = state.nodes.get(node).is_some_and(|node| marks::is_draining(&node.marks));
        let turn = match (purpose, value.is_some()) {
            (Purpose::Rival, _) if is_draining => Turn::Second,
            (Purpose::Guard, true) | (Purpose::Rival, false) => Turn::First,
            (Purpose::Guard, false) | (Purpose::Rival, true) => Turn::Third,
        };
        Self { node: node.clone(), value, purpose, turn }
    }
}

/// The worse a node is for a pod, the sooner it is closed and the later opened, so that no pod is left with only full
/// or draining nodes to choose from.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    First,
    Second,
    Third,
}

impl Turn {
    const ALL: [Self; 3] = [Self::First, Self::Second, Self::Third];
}

impl Ledger {
    /// Adds the nodes that have come to be able to take a replacement that is still to be bound.
    fn select(&mut self, state: &State, preemptors: &Preemptors) {
        let Scope::Rivals(selection) = &mut self.scope else { return };
        if self.selected_at.is_none_or(|at| at.elapsed() > SELECT_EVERY) {
            let is_bound = |uid: &Text| state.pods.get(uid).is_none_or(|pod| pod.node.is_some());
            let open = self.expected.values().filter(|expected| !expected.replacement.as_ref().is_some_and(is_bound));
            let pods = open.map(|expected| &expected.needs).chain(self.next.values());
            selection.extend(state, pods, preemptors);
            self.selected_at = Some(Instant::now());
        }
    }

    fn taint_changes(&self, state: &State) -> Vec<TaintChange> {
        let wanted: Vec<(&Node, Purpose)> = match &self.scope {
            Scope::Nowhere => Vec::new(),
            Scope::Claims(claims) => {
                let awaiting = |(claim, pods): &(Text, Vec<Text>)| {
                    state.node_of(state.claims.get(claim)?).filter(|node| awaits_pods(state, node, pods))
                };
                claims.iter().filter_map(awaiting).map(|node| (node, Purpose::Rival)).collect()
            }
            Scope::Rivals(selection) => selection.nodes(state).filter(|(node, _)| !state.awaits_daemon(node)).collect(),
        };
        let names: HashSet<_> = wanted.iter().map(|(node, _)| &node.name).collect();
        let lifted = self.tainted.iter().filter(|(name, _)| !names.contains(name));
        let lifted = lifted.map(|(name, &purpose)| TaintChange::new(state, name, None, purpose));
        let missing = wanted.iter().filter(|(node, _)| !self.tainted.contains_key(&node.name));
        let put = |&(node, purpose): &(&Node, Purpose)| {
            TaintChange::new(state, &node.name, Some(taint_value(state, node)), purpose)
        };
        lifted.chain(missing.map(put)).collect()
    }

    fn find_replacements(&mut self, state: &State) {
        // While a pod stays, its eviction may yet be refused, and a new sibling replaces another.
        let open = self.expected.iter_mut().filter(|(evicted, _)| state.staying_pod(evicted).is_none());
        for (_, expected) in open.filter(|(_, expected)| expected.replacement.is_none()) {
            let replaces = |pod: &&Pod| {
                !expected.siblings.contains(&pod.uid)
                    && !self.replacements.contains(&pod.uid)
                    && !self.granted.contains(&(pod.uid.clone(), None))
                    && expected.name.as_ref().is_none_or(|name| *name == pod.name)
            };
            let Some(pod) = state.pods_of(expected.controller.as_ref()).find(replaces) else { continue };
            expected.replacement = Some(pod.uid.clone());
            self.replacements.insert(pod.uid.clone());
            // Held to a node that has filled up meanwhile, it could preempt a pod there.
            if state.fault_of(&expected.node).is_none() && state.has_room(&expected.node, &pod.requests) {
                let node = &state.nodes[&expected.node];
                self.guided
                    .insert(pod.uid.clone(), (taint_value(state, node), Some(Instant::now() + BINDING_PATIENCE)));
            }
        }
    }

    fn grant_tolerations(&mut self, state: &State) -> Vec<Grant> {
        let mut grants = Vec::new();
        if matches!(self.scope, Scope::Nowhere) && self.tainted.is_empty() {
            return grants;
        }
        for pod in state.unbound_pods().filter(|pod| !pod.terminating && !pod.goes_anywhere) {
            let guidance =
                self.guided.get(&pod.uid).filter(|(_, until)| until.is_none_or(|until| Instant::now() < until));
            let value = guidance.map(|(value, _)| value.clone());
            if self.granted.insert((pod.uid.clone(), value.clone())) {
                grants.push((pod.id(), pod.has_tolerations, value));
            }
        }
        grants
    }
}

/// Whether a new node stays tainted. It gets no daemon meanwhile, and its pods may need one, such as a device plugin.
fn awaits_pods(state: &State, node: &Node, pods: &[Text]) -> bool {
    let is_filled = !pods.is_empty() && !state.unbound_pods().any(|pod| pods.contains(&pod.uid));
    // One that is still starting is opened now and then, and is most likely closed at the moment that it gets Ready.
    let (waited, patience) = (node.changed_at.map_or(0, |at| at.elapsed().as_secs()), BINDING_PATIENCE.as_secs());
    !is_filled && (if node.ready { waited } else { waited % (patience + 1) }) < patience
}

/// Its claim's uid, which is known before the node exists, or else its own.
fn taint_value(state: &State, node: &Node) -> Text {
    state.claim_of(node).map_or(&node.uid, |claim| &claim.uid).clone()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::apply::state::Object;

    #[test]
    fn a_draining_node_opens_after_those_with_room_and_before_the_full_ones() {
        let mut state = State::default();
        let taints = json!([{"key": marks::DRAINING, "effect": "PreferNoSchedule"}]);
        let draining = json!({"metadata": {"name": "draining"}, "spec": {"taints": taints}});
        state.put(Object::Node(Box::new(Node::read(&draining))));
        let nodes = [("roomy", Purpose::Rival), ("draining", Purpose::Rival), ("full", Purpose::Guard)];
        let turns = |value: Option<Text>| {
            nodes.map(|(name, purpose)| TaintChange::new(&state, &name.into(), value.clone(), purpose).turn as u8)
        };
        assert_eq!([turns(None), turns(Some("uid".into()))], [[0, 1, 2], [2, 1, 0]]);
    }

    #[test]
    fn a_new_pod_replaces_only_one_sibling_and_only_one_that_has_gone() {
        let (mut state, mut ledger) = (State::default(), Ledger::default());
        for uid in ["staying", "new"] {
            let pod = json!({"metadata": {"uid": uid, "ownerReferences": [{"uid": "web", "controller": true}]}});
            state.put(Object::Pod(Box::new(Pod::read(&pod, &pod, &"".into()))));
        }
        let mut replacement_of = |evicted: &str| {
            let (name, node, needs, replacement) = Default::default();
            let (controller, siblings) = (Some("web".into()), ["staying".into()].into());
            ledger
                .expected
                .insert(evicted.into(), Expectation { controller, name, siblings, node, needs, replacement });
            ledger.find_replacements(&state);
            ledger.expected.remove(evicted)?.replacement
        };
        assert_eq!(["staying", "gone", "also-gone"].map(&mut replacement_of), [None, Some("new".into()), None]);
    }
}
