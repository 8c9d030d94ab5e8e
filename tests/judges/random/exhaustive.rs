//! Brute force over every plan for a few pods. It knows nothing of the rules: it asks the validators.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use podpack_model::{Operator, Placement, Plan, PlannedNode, Pod, Price, Settings, Snapshot, Text};
use podpack_validators::{Rule, Verdict, validate};

/// What plans are ranked by; less is better.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    /// The pods without a place at each priority, from the highest down.
    pub unplaced: Vec<usize>,
    pub preferences_given_up: usize,
    pub cost: Price,
}

impl Score {
    pub fn of(snapshot: &Snapshot, plan: &Plan) -> Self {
        let verdict = validate(snapshot, plan, &Settings::default());
        let is_unplaced = |pod: &&Pod| plan.placements.iter().all(|placement| placement.pod != pod.id);
        let unplaced: Vec<&Pod> = snapshot.pending.iter().filter(is_unplaced).collect();
        Self::new(snapshot, &unplaced, verdict.preferences_given_up, &verdict)
    }

    fn new(snapshot: &Snapshot, unplaced: &[&Pod], preferences_given_up: usize, verdict: &Verdict) -> Self {
        let mut counts: BTreeMap<_, _> = snapshot.pending.iter().map(|pod| (Reverse(pod.spec.priority), 0)).collect();
        unplaced.iter().for_each(|pod| *counts.entry(Reverse(pod.spec.priority)).or_default() += 1);
        Self {
            unplaced: counts.into_values().collect(),
            preferences_given_up,
            cost: Price::from_dollars(verdict.hourly_bill.unwrap_or(verdict.hourly_cost)),
        }
    }
}

/// The search stopped before it had seen every plan.
pub struct OutOfBudget;

/// Looks for a valid plan that scores better than `target` and that `is_admissible` accepts.
pub fn find_better(
    snapshot: &Snapshot,
    settings: &Settings,
    target: &Score,
    replays: usize,
    is_admissible: &dyn Fn(&Plan) -> bool,
) -> Result<Option<Plan>, OutOfBudget> {
    let launches = launches(snapshot);
    let mut search = Search {
        snapshot,
        settings,
        target,
        is_admissible,
        launches: &launches,
        replays,
        plan: Plan::default(),
        unplaced: Vec::new(),
    };
    let mut pods: Vec<&Pod> = snapshot.pending.iter().collect();
    pods.sort_by_key(|pod| Reverse(pod.spec.priority));
    search.assign(&pods)
}

/// Every offering of every pool, with every choice of the custom labels that the pool lists.
fn launches(snapshot: &Snapshot) -> Vec<PlannedNode> {
    let mut launches = Vec::new();
    for pool in &snapshot.pools {
        let mut choices = vec![BTreeMap::new()];
        for listing in pool
            .requirements
            .iter()
            .filter(|rule| rule.operator == Operator::In && rule.key.starts_with("example.com/"))
        {
            let extend = |labels: BTreeMap<Text, Text>| {
                listing.values.iter().map(move |value| {
                    labels.clone().into_iter().chain([(listing.key.clone(), value.clone())]).collect()
                })
            };
            choices = choices.into_iter().flat_map(extend).collect();
        }
        for instance_type in &pool.catalog.types {
            for (offering, labels) in
                instance_type.offerings.iter().flat_map(|offering| choices.iter().map(move |labels| (offering, labels)))
            {
                let mut node = PlannedNode::default();
                (node.node_pool, node.instance_type) = (pool.name.clone(), instance_type.name.clone());
                (node.zone, node.capacity_type) = (offering.zone.clone(), offering.capacity_type.clone());
                (node.reservation_id, node.labels) = (offering.reservation_id.clone(), labels.clone());
                let mut alone = Plan::default();
                alone.nodes.push(node);
                if validate(snapshot, &alone, &Settings::default()).is_valid() {
                    launches.append(&mut alone.nodes);
                }
            }
        }
    }
    launches
}

struct Search<'a> {
    snapshot: &'a Snapshot,
    settings: &'a Settings,
    target: &'a Score,
    is_admissible: &'a dyn Fn(&Plan) -> bool,
    launches: &'a [PlannedNode],
    /// How many more plans may be replayed.
    replays: usize,
    plan: Plan,
    unplaced: Vec<&'a Pod>,
}

type Found = Result<Option<Plan>, OutOfBudget>;

impl<'a> Search<'a> {
    fn replay(&mut self) -> Result<Verdict, OutOfBudget> {
        self.replays = self.replays.checked_sub(1).ok_or(OutOfBudget)?;
        Ok(validate(self.snapshot, &self.plan, self.settings))
    }

    fn could_win(&self, preferences_given_up: usize, verdict: &Verdict) -> bool {
        Score::new(self.snapshot, &self.unplaced, preferences_given_up, verdict) < *self.target
    }

    /// Tries every node for each of `pods`, and then every order.
    fn assign(&mut self, pods: &[&'a Pod]) -> Found {
        let verdict = self.replay()?;
        // Only these rules can be mended by more pods, more nodes or another order.
        let is_mendable = |rule| matches!(rule, Rule::TopologySpread | Rule::PodAffinity | Rule::SpotShare);
        if !verdict.violations.iter().all(|violation| is_mendable(violation.rule)) || !self.could_win(0, &verdict) {
            return Ok(None);
        }
        let Some((&pod, rest)) = pods.split_first() else {
            let placements = std::mem::take(&mut self.plan.placements);
            let found = self.order(&placements, 0, &mut HashSet::new());
            self.plan.placements = placements;
            return found;
        };

        let running = self.snapshot.nodes.iter().map(|node| node.name.clone());
        for node in running.chain(self.plan.nodes.iter().map(|node| node.name.clone())).collect::<Vec<_>>() {
            if let Some(plan) = self.place(pod, node, rest)? {
                return Ok(Some(plan));
            }
        }
        let name = Text::from(format!("new-{}", self.plan.nodes.len()));
        for mut node in self.launches.iter().cloned() {
            node.name = name.clone();
            self.plan.nodes.push(node);
            if let Some(plan) = self.place(pod, name.clone(), rest)? {
                return Ok(Some(plan));
            }
            self.plan.nodes.pop();
        }
        self.unplaced.push(pod);
        let found = self.assign(rest);
        self.unplaced.pop();
        found
    }

    fn place(&mut self, pod: &Pod, node: Text, rest: &[&'a Pod]) -> Found {
        self.plan.placements.push(Placement::new(pod.id.clone(), node));
        let found = self.assign(rest);
        self.plan.placements.pop();
        found
    }

    /// Extends the order, in which the bits of `done` are placed. What can follow does not depend on their own order.
    fn order(&mut self, placements: &[Placement], done: u32, seen: &mut HashSet<(u32, usize)>) -> Found {
        if self.plan.placements.len() == placements.len() {
            return Ok((self.is_admissible)(&self.plan).then(|| self.plan.clone()));
        }
        for (at, placement) in placements.iter().enumerate().filter(|(at, _)| done & 1 << at == 0) {
            self.plan.placements.push(placement.clone());
            let verdict = self.replay()?;
            let (done, given_up) = (done | 1 << at, verdict.preferences_given_up);
            if verdict.is_valid()
                && self.could_win(given_up, &verdict)
                && seen.insert((done, given_up))
                && let Some(plan) = self.order(placements, done, seen)?
            {
                return Ok(Some(plan));
            }
            self.plan.placements.pop();
        }
        Ok(None)
    }
}
