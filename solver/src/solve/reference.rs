//! The `reference` strategy: the plan of Karpenter's greedy, valid or not.

use podpack_encoder::Problem;
use podpack_model::{Deadline, Placement, Plan, Text};
use podpack_reference::Passes;

use crate::draft::{Draft, NodeId, Step};
use crate::explain;
use crate::options::Options;
use crate::plan::add_baseline;
use crate::ranking::Incumbent;
use crate::rules::{Substitutes, Tallies, reference_draft};

pub(super) fn reference_plan(problem: &Problem, options: &Options, deadline: &Deadline) -> Plan {
    let passes = Passes::run(problem, options.rounds);
    let baseline = Incumbent::from_greedy(problem, reference_draft(&passes)).baseline;
    let mut plan = write(problem, passes, deadline);
    add_baseline(&mut plan, &baseline);
    plan
}

fn write(problem: &Problem, mut passes: Passes, deadline: &Deadline) -> Plan {
    let pending = &problem.snapshot.pending;
    let mut plan = Plan::default();
    let mut substitutes = Substitutes::new(problem);
    plan.nodes = passes.planned_nodes(|offering| substitutes.of_empty_node(offering));
    let existing = problem.snapshot.nodes.iter().map(|node| &node.name);
    let names: Vec<&Text> = existing.chain(plan.nodes.iter().map(|node| &node.name)).collect();

    // Preferences are judged, and causes found, on the nodes that the strict rules know.
    let (mut draft, mut tallies) = (Draft::default(), Tallies::new(problem));
    let mut known: Vec<Option<NodeId>> = (0..problem.snapshot.nodes.len() as NodeId).map(Some).collect();
    for offering in passes.launches.iter().map(|launch| launch.targets.first().copied()) {
        draft.launches.extend(offering);
        known.push(offering.map(|offering| tallies.launch(offering)));
    }
    let mut placed = vec![false; pending.len()];
    for binding in &passes.bindings {
        let (pod, class) = (passes.pods[binding.place as usize] as usize, binding.class);
        let mut placement = Placement::new(pending[pod].id.clone(), names[binding.host as usize].clone());
        if let Some(node) = known[binding.host as usize] {
            let target = draft.target(problem, node);
            let preferences = problem.classes[class as usize].preferences.iter();
            let given_up = preferences.filter(|preference| !tallies.keeps(preference, node, target));
            placement.relaxed = given_up.map(|preference| preference.kind.name().into()).collect();
            tallies.count(class, Some(node), target, 1);
            draft.steps.push(Step { class, node });
        }
        plan.placements.push(placement);
        placed[pod] = true;
    }
    plan.unschedulable = explain::unschedulable(problem, &draft, &placed, deadline);

    plan.summary.hourly_cost = passes.cost().dollars();
    plan.summary.pods = pending.len();
    plan.summary.placed = plan.placements.len();
    plan.summary.new_nodes = plan.nodes.len();
    plan
}
