//! Says why one pod or node of a finished plan is where it is, pool by pool.

use ahash::AHashMap;
use podpack_encoder::{CPU, ClassId, Mask, PODS, Problem, Target};
use podpack_model::{Plan, Reason, Text};

use super::finder::ObstacleFinder;
use super::first_failure::with_all_offerings;
use super::obstacle::Obstacle;
use super::wording::{self, amount_of, axis_name, join, offering_at, rounded};
use crate::cost;
use crate::draft::{Draft, NodeId, PlanAsDraft};
use crate::rules::Substitutes;

#[derive(Debug, Default)]
pub struct Analysis {
    /// Whole sentences.
    pub findings: Vec<String>,
    /// Heaviest first.
    pub pools: Vec<PoolVerdict>,
}

/// Whether a pool could take a pod alone, or all the pods of a node.
#[derive(Debug)]
pub struct PoolVerdict {
    pub pool: Text,
    /// `None` if it could take them.
    pub reason: Option<Reason>,
    pub message: String,
}

pub struct PlanAnalyzer<'p> {
    problem: &'p Problem,
    all_offerings: Option<Problem>,
    draft: Draft,
    /// The pending pod of each step.
    pods: Vec<usize>,
    nodes: AHashMap<&'p str, NodeId>,
}

impl<'p> PlanAnalyzer<'p> {
    /// Leaves out the plan's nodes that no pool offers, and its pods that are not pending.
    pub fn new(problem: &'p Problem, plan: &'p Plan) -> Self {
        let PlanAsDraft { draft, pods, nodes } = PlanAsDraft::new(problem, plan);
        Self { problem, all_offerings: with_all_offerings(problem), draft, pods, nodes }
    }

    /// `pod` is an index into the snapshot's pending pods.
    pub fn of_pod(&self, pod: usize) -> Analysis {
        let (problem, class) = (self.problem, self.problem.census.pending[pod]);
        let mut analysis = Analysis { findings: self.demands(class), pools: Vec::new() };
        if problem.census.identities[class as usize].refusal.is_some() {
            return analysis;
        }
        let step = self.pods.iter().position(|&placed| placed == pod);
        let mut finder =
            ObstacleFinder::new(problem, self.all_offerings.as_ref(), &self.draft, step.unwrap_or(self.pods.len()));
        let node = step.map(|step| self.draft.steps[step].node);
        match node.map(|node| (node, self.draft.target(problem, node))) {
            Some((_, target)) if problem.node_of(target).is_some() => {
                analysis.findings.push("That node is there already and has room, so the pod adds no cost.".into());
            }
            Some((node, offering)) => {
                finder.refund(offering);
                analysis.findings.push(self.share(class, node, offering));
                analysis.findings.extend(self.existing_nodes(class, &finder));
            }
            None => analysis.findings.extend(self.existing_nodes(class, &finder)),
        }
        analysis.pools = self.verdicts(|pool| match finder.obstacle(class, pool) {
            Obstacle::None(offering) => {
                (None, format!("alone, the pod would need a {}", offering_at(problem, offering)))
            }
            obstacle => (Some(obstacle.reason(problem, class, pool)), finder.put_in_words(class, pool, &obstacle)),
        });
        analysis
    }

    /// `None` for a node that is neither in the snapshot nor among what the pools offer.
    pub fn of_node(&self, name: &str) -> Option<Analysis> {
        let (problem, node) = (self.problem, *self.nodes.get(name)?);
        let (target, load) = (self.draft.target(problem, node), self.load(node));
        let mut analysis = Analysis::default();
        let steps: Vec<usize> = (0..self.pods.len()).filter(|&step| self.draft.steps[step].node == node).collect();
        if steps.is_empty() {
            return Some(analysis);
        }
        let used = (0..load.len()).filter(|&axis| load[axis] > 0 && axis < problem.dimensions.resources.len());
        let fill = used.map(|axis| {
            let (resource, room) = (&problem.dimensions.resources[axis], problem.room.row(target)[axis]);
            let [taken, free] = [load[axis], room].map(|amount| rounded(resource, amount, f64::round));
            format!("{taken} of {free} {resource} ({:.0}%)", 100.0 * load[axis] as f64 / room.max(1) as f64)
        });
        analysis
            .findings
            .push(format!("Of the room that it has free, the pods planned on it take {}.", join(fill, ", ")));
        if problem.node_of(target).is_none() {
            let mut finder = ObstacleFinder::new(problem, self.all_offerings.as_ref(), &self.draft, 0);
            finder.refund(target);
            analysis.pools = self.verdicts(|pool| self.replacement(&mut finder, pool, target, &steps, &load));
        }
        Some(analysis)
    }

    /// The cheapest node of a pool that would hold the pods of these steps, which are on `current`.
    fn replacement(
        &self,
        finder: &mut ObstacleFinder,
        pool: usize,
        current: Target,
        steps: &[usize],
        load: &[i64],
    ) -> (Option<Reason>, String) {
        let problem = self.problem;
        let (mut suiting, mut same_domains) = (Mask::clone(&problem.of_pool[pool]), Mask::all(problem.targets()));
        for &step in steps {
            let class = self.draft.steps[step].class;
            let encoded = &problem.classes[class as usize];
            if problem.of_pool[pool].shared_ones(&encoded.allowed).all(|offering| !encoded.fits.has(offering)) {
                let (obstacle, pod) = (finder.obstacle(class, pool), &problem.snapshot.pending[self.pods[step]].id);
                let words = finder.put_in_words(class, pool, &obstacle);
                return (Some(obstacle.reason(problem, class, pool)), format!("{pod} cannot run there: {words}"));
            }
            suiting.and(&encoded.allowed);
            Substitutes::keep_for_class(problem, &mut same_domains, class, current);
            encoded
                .preferences
                .iter()
                .filter(|it| it.targets.has(current))
                .for_each(|it| same_domains.and(&it.targets));
        }
        if suiting.is_empty() {
            return (Some(Reason::NoPoolMatches), "no one node of it has the labels that all these pods need".into());
        }
        problem.fit.narrow(&mut suiting, load);
        let Some(cheapest) = suiting.first() else {
            return (Some(Reason::NoInstanceTypeFits), "no type that they allow is large enough for them all".into());
        };
        let class = self.draft.steps[steps[0]].class;
        if let Some(obstacle) = finder.exhausted(&suiting) {
            return (Some(Reason::LimitExceeded), finder.put_in_words(class, pool, &obstacle));
        }
        let price = |offering: Target| cost::of_offering(problem, offering);
        let words = offering_at(problem, cheapest);
        if suiting.has(current) && price(cheapest) == price(current) {
            return (None, "no cheaper node of it holds these pods".into());
        }
        let but = if price(cheapest) >= price(current) {
            ""
        } else if problem.weight_of(cheapest) < problem.weight_of(current) {
            ", but its weight is lower"
        } else if !same_domains.has(cheapest) {
            ", but a spread, an affinity or a preference holds the pods where they are"
        } else if !finder.quotas.afford(problem, cheapest) {
            ", but a limit or a reservation leaves no room for it"
        } else if finder.too_few_values(pool, &suiting).is_some() {
            ", but too few types would fit to meet its minValues"
        } else if !problem.snapshot.commitments.is_empty() {
            ", which has a lower list price; the plan goes by the bill under the commitments"
        } else {
            ", which is cheaper"
        };
        (None, format!("its cheapest node that holds these pods is a {words}{but}"))
    }

    fn verdicts(&self, mut judge: impl FnMut(usize) -> (Option<Reason>, String)) -> Vec<PoolVerdict> {
        let pools = &self.problem.snapshot.pools;
        let mut order: Vec<usize> = (0..pools.len()).collect();
        order.sort_by_key(|&pool| std::cmp::Reverse(pools[pool].weight));
        let verdict = |pool: usize| {
            let (reason, message) = judge(pool);
            PoolVerdict { pool: pools[pool].name.clone(), reason, message }
        };
        order.into_iter().map(verdict).collect()
    }

    fn load(&self, node: NodeId) -> Vec<i64> {
        self.loads().row(node as usize).to_vec()
    }

    fn loads(&self) -> podpack_encoder::Table {
        let nodes = self.problem.snapshot.nodes.len() + self.draft.launches.len();
        let mut loads = podpack_encoder::Table::zeroed(nodes, self.problem.dimensions.count());
        for step in &self.draft.steps {
            let amounts = loads.row_mut(step.node as usize).iter_mut().zip(self.problem.requests_of(step.class));
            amounts.for_each(|(load, amount)| *load = load.saturating_add(*amount));
        }
        loads
    }

    /// What the pod asks for, and each hard rule that narrows its choice.
    fn demands(&self, class: ClassId) -> Vec<String> {
        let (identity, requests) = (&self.problem.census.identities[class as usize], self.problem.requests_of(class));
        let spec = &identity.spec;
        let asked = (0..requests.len()).filter(|&axis| axis != PODS && requests[axis] > 0);
        let mut rules = vec![match join(asked.map(|axis| amount_of(self.problem, axis, requests[axis])), ", ") {
            nothing if nothing.is_empty() => "requests no resources".into(),
            amounts => format!("requests {amounts}"),
        }];
        rules.extend(spec.node_selector.iter().map(|each| format!("needs {}", wording::requirement(each))));
        let terms = Some(&spec.required_terms).filter(|terms| !terms.is_empty());
        rules.extend(terms.map(|terms| format!("needs {}", wording::node_terms(terms))));
        rules.extend(spec.host_ports.iter().map(|port| format!("holds host port {}/{}", port.port, port.protocol)));
        rules.extend(
            spec.spreads.iter().filter(|it| it.required).map(|it| format!("keeps the {}", wording::spread(it))),
        );
        rules.extend(spec.affinity.iter().map(|term| format!("must be near {}", wording::pod_term(term))));
        rules.extend(spec.anti_affinity.iter().map(|term| format!("keeps away from {}", wording::pod_term(term))));
        let zonal = identity.volumes.iter().filter(|volume| *volume.topology != Default::default());
        let volumes = zonal.map(|volume| format!("Its {}.", wording::volume(volume)));
        std::iter::once(format!("It {}.", rules.join("; "))).chain(volumes).collect()
    }

    /// A node's price is shared out by the resource that its pods fill most.
    fn share(&self, class: ClassId, node: NodeId, offering: Target) -> String {
        let (problem, load) = (self.problem, self.load(node));
        if load[PODS] == 1 {
            return "No other pod is planned on that node.".into();
        }
        let fill = |axis: usize| load[axis] as f64 / problem.room.row(offering)[axis].max(1) as f64;
        let axis = (0..load.len()).max_by(|&a, &b| fill(a).total_cmp(&fill(b))).unwrap_or(CPU);
        let share = problem.requests_of(class)[axis] as f64 / load[axis] as f64;
        let (cost, name) = (share * problem.offerings.listed(offering).price.dollars(), axis_name(problem, axis));
        let (pods, percent) = (load[PODS], 100.0 * share);
        format!(
            "It is one of {pods} pods there. By {name}, which they fill most, its share is {percent:.0}%, or ${cost:.4} an hour."
        )
    }

    fn existing_nodes(&self, class: ClassId, finder: &ObstacleFinder) -> Option<String> {
        const CAUSES: [&str; 5] = [
            "cordoned or being removed",
            "ruled out by labels, taints or volumes",
            "without room in this plan",
            "ruled out by the pods on or near them",
            "able to take it",
        ];
        let (problem, loads) = (self.problem, self.loads());
        let (encoded, mut counts) = (&problem.classes[class as usize], [0; CAUSES.len()]);
        for (at, node) in problem.snapshot.nodes.iter().enumerate() {
            let (target, mut load) = (problem.target_of_node(at), vec![0; problem.dimensions.count()]);
            finder.tallies.load_with(class, Some(at as NodeId), loads.row(at), &mut load);
            let is_full = load.iter().zip(problem.room.row(target)).any(|(load, room)| load > room);
            let is_barred = !finder.tallies.admits(&encoded.rules, Some(at as NodeId), target);
            let is_refused = !encoded.allowed.has(target) && problem.room.row(target).iter().all(|free| *free >= 0);
            let causes = [node.deleting || node.cordoned, is_refused, is_full, is_barred];
            counts[causes.into_iter().take_while(|applies| !applies).count()] += 1;
        }
        let found = counts.iter().zip(CAUSES).filter(|(count, _)| **count > 0);
        let found = join(found.map(|(count, cause)| format!("{count} {cause}")), "; ");
        (!found.is_empty()).then(|| format!("Existing nodes: {found}."))
    }
}
