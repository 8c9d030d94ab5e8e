//! The part of a plan that is still to be carried out, in terms of the cluster as it is now.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use podpack_model::{DisruptionReason, Plan, PlannedNode, Pod, Pool, Price, Settings, Snapshot, Text, Wave};
use podpack_validators::Rule;
use serde_json::Value;

use super::marks;
use super::narrowing::narrow;
use super::state::State;

/// Rules that judge a plan as a whole, and so say nothing about whether its rest is safe.
const RULES_OF_WHOLE_PLANS: [Rule; 6] =
    [Rule::Summary, Rule::Accounting, Rule::Price, Rule::SpotShare, Rule::Weight, Rule::ConsolidationPolicy];

pub struct Launch {
    pub node: PlannedNode,
    /// Its alternatives that cost no more, which serve as well as its own type.
    pub substitutes: Vec<Text>,
    pub claim: Value,
    pub claim_name: Text,
    /// The uids of the pending pods that it is for.
    pub pending: Vec<Text>,
}

pub struct Drain {
    pub node: Text,
    pub claim: Text,
    pub pool: Text,
    pub reason: DisruptionReason,
}

pub struct Move {
    /// `namespace/name`.
    pub pod: Text,
    pub uid: Text,
    pub from: Text,
    pub to: Text,
    /// What its replacement will ask of a node.
    pub needs: Pod,
}

pub struct Agenda {
    rest: Plan,
    /// By the name of the planned node.
    claims: HashMap<Text, Value>,
    /// The plan that `rest` was narrowed from, if that removes more nodes.
    whole: Option<Plan>,
}

impl Agenda {
    pub fn new(mut plan: Plan, claims: Vec<Value>) -> Result<Self> {
        ensure!(claims.len() == plan.nodes.len(), "the plan has nodes that no NodeClaim can ask for");
        plan.unschedulable.clear();
        let claims = plan.nodes.iter().map(|node| node.name.clone()).zip(claims).collect();
        Ok(Self { claims, rest: plan, whole: None })
    }

    pub fn waves(&self) -> &[Wave] {
        self.rest.waves.as_deref().unwrap_or_default()
    }

    pub fn into_rest(self) -> Plan {
        self.whole.unwrap_or(self.rest)
    }

    /// Whether a new plan has to follow this wave.
    pub fn is_narrowed(&self) -> bool {
        self.whole.is_some()
    }

    /// The pools whose budgets the rest of the plan uses, and the running nodes that it puts pods on.
    pub fn pools_and_targets(&self, state: &State) -> (HashSet<Text>, HashSet<Text>) {
        let drained = self.waves().iter().flat_map(|wave| &wave.drain);
        let pools = drained.filter_map(|node| state.nodes.get(node)?.pool.clone()).collect();
        (pools, self.rest.placements.iter().map(|placement| placement.node.clone()).collect())
    }

    /// Why the rest of the plan cannot be carried out on this snapshot.
    pub fn objection(&mut self, snapshot: &Snapshot, rules: &Settings) -> Option<String> {
        let pending: HashSet<_> = snapshot.pending.iter().map(|pod| &pod.id).collect();
        self.rest.placements.retain(|placement| placement.from.is_some() || pending.contains(&placement.pod));
        objection(snapshot, &self.rest, rules)
    }

    /// Keeps only what still holds of the next wave. Returns whether that is enough to go on with.
    pub fn narrow(&mut self, snapshot: &mut Snapshot, rules: &Settings) -> bool {
        let Some(part) = narrow(&self.rest, snapshot, |snapshot, part| objection(snapshot, part, rules).is_none())
        else {
            return false;
        };
        let whole = std::mem::replace(&mut self.rest, part);
        if whole.removals != self.rest.removals {
            self.whole.get_or_insert(whole);
        }
        true
    }

    /// The next wave's new nodes.
    pub fn launches(&self, snapshot: &Snapshot) -> Result<Vec<Launch>> {
        let pending: HashMap<_, _> =
            snapshot.pending.iter().filter(|pod| pod.leaving.is_none()).map(|pod| (&pod.id, pod)).collect();
        let launch = |node: &PlannedNode| {
            let mut claim = self.claims[&node.name].clone();
            let pool = snapshot.pools.iter().find(|pool| pool.name == node.node_pool);
            marks::adopt(&mut claim, pool);
            let placed = self.rest.placements.iter().filter(|placement| placement.node == node.name);
            Ok(Launch {
                claim_name: claim_name(&claim)?,
                pending: placed.filter_map(|placement| pending.get(&placement.pod)?.uid.clone()).collect(),
                substitutes: pool.map(|pool| substitutes(pool, node)).unwrap_or_default(),
                node: node.clone(),
                claim,
            })
        };
        self.rest.nodes.iter().filter(|node| self.waves()[0].launch.contains(&node.name)).map(launch).collect()
    }

    /// Takes note that a planned node now runs under the name `real`.
    pub fn launched(&mut self, planned: &Text, real: &Text) {
        for plan in self.whole.iter_mut().chain([&mut self.rest]) {
            plan.nodes.retain(|node| node.name != *planned);
            plan.waves.iter_mut().flatten().for_each(|wave| wave.launch.retain(|name| name != planned));
            for placement in plan.placements.iter_mut().filter(|placement| placement.node == *planned) {
                placement.node = real.clone();
            }
        }
    }

    /// Takes the next wave off the agenda, and gives its drains and its moves. The snapshot has drawn no objection.
    pub fn take_wave(&mut self, snapshot: &Snapshot) -> Result<(Vec<Drain>, Vec<Move>)> {
        let wave = self.rest.waves.get_or_insert_default().remove(0);
        let (mut drains, mut pods) = (Vec::new(), HashMap::new());
        for removal in
            self.rest.removals.get_or_insert_default().extract_if(.., |removal| wave.drain.contains(&removal.node))
        {
            let node = snapshot.nodes.iter().find(|node| node.name == removal.node);
            let managed = node.and_then(|node| Some((node, node.claim.clone()?, node.pool?)));
            let (node, claim, pool) = managed.with_context(|| format!("{} has no NodeClaim", removal.node))?;
            let reason = match &*removal.reason {
                "Empty" => DisruptionReason::Empty,
                "Drifted" => DisruptionReason::Drifted,
                _ => DisruptionReason::Underutilized,
            };
            pods.extend(node.pods.iter().map(|pod| (&pod.id, pod)));
            drains.push(Drain { node: removal.node, claim, pool: snapshot.pools[pool].name.clone(), reason });
        }
        let moved = self.rest.placements.extract_if(.., |placement| pods.contains_key(&placement.pod));
        let moves = moved.map(|placement| {
            let needs @ Pod { uid, .. } = pods[&placement.pod];
            Move {
                needs: needs.clone(),
                uid: uid.clone().unwrap_or_default(),
                pod: placement.pod,
                from: placement.from.unwrap_or_default(),
                to: placement.node,
            }
        });
        Ok((drains, moves.collect()))
    }
}

pub fn claim_name(claim: &Value) -> Result<Text> {
    Ok(claim["metadata"]["name"].as_str().context("a NodeClaim has no name")?.into())
}

fn objection(snapshot: &Snapshot, plan: &Plan, rules: &Settings) -> Option<String> {
    let violations = podpack_validators::validate(snapshot, plan, rules).violations;
    violations.iter().find(|violation| !RULES_OF_WHOLE_PLANS.contains(&violation.rule)).map(ToString::to_string)
}

fn substitutes(pool: &Pool, node: &PlannedNode) -> Vec<Text> {
    let offerings = pool.catalog.offerings().filter(|(instance_type, offering)| {
        (&offering.zone, &offering.capacity_type) == (&node.zone, &node.capacity_type)
            && offering.price <= Price::from_dollars(node.price)
            && node.alternatives.contains(&instance_type.name)
    });
    offerings.map(|(instance_type, _)| instance_type.name.clone()).collect()
}
