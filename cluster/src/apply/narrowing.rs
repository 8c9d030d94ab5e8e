//! Cuts an outdated plan down to what still holds of its first wave.
//!
//! On a busy cluster some pod comes or goes while any plan is made, so no whole plan is ever valid when it is due.

use std::collections::{HashMap, HashSet, VecDeque};

use podpack_model::{Node, Plan, Pod, Snapshot, Text};

/// The most parts of a wave that are validated, each of which takes a replay.
const MOST_TRIALS: usize = 16;
/// With less of the wave left, its new nodes may cost more than its drains save.
const LEAST_SHARE: f64 = 0.75;

/// A plan of one wave that `is_valid`, with only moves. `None` if too little of the wave is left.
///
/// New pods on its nodes are taken out of the snapshot, unless they may not be moved. They are left to the next plan.
pub fn narrow(plan: &Plan, snapshot: &mut Snapshot, is_valid: impl Fn(&Snapshot, &Plan) -> bool) -> Option<Plan> {
    let planned = &plan.waves.as_ref()?.first()?.drain;
    let drained: HashSet<&Text> = planned.iter().collect();
    let sources: HashMap<&Text, &Text> =
        plan.placements.iter().filter_map(|step| Some((&step.pod, step.from.as_ref()?))).collect();
    let mut moved = HashSet::new();
    for Node { name, pods, .. } in snapshot.nodes.iter_mut().filter(|node| drained.contains(&node.name)) {
        let is_planned = |pod: &Pod| sources.get(&pod.id) == Some(&&*name);
        pods.retain(|pod| is_planned(pod) || pod.belongs_to_node() || pod.do_not_disrupt || pod.owner.is_none());
        moved.extend(pods.iter().filter(|pod| is_planned(pod)).map(|pod| pod.id.clone()));
    }
    let mut wave = plan.clone();
    wave.placements.retain(|step| moved.contains(&step.pod));

    let candidates = Vec::from_iter(planned);
    let (mut kept, mut untried) = (Vec::new(), VecDeque::from([&candidates[..]]));
    for _ in 0..MOST_TRIALS {
        let Some(part) = untried.pop_front() else { break };
        let trial = [&kept, part].concat();
        if is_valid(snapshot, &draining(&wave, &trial)) {
            kept = trial;
        } else if part.len() > 1 {
            untried.extend(part.chunks(part.len().div_ceil(2)));
        }
    }
    (kept.len() as f64 >= (LEAST_SHARE * planned.len() as f64).max(1.0)).then(|| draining(&wave, &kept))
}

/// The first wave with only these drains, their moves, and the new nodes that those go to.
fn draining(plan: &Plan, drains: &[&Text]) -> Plan {
    let (mut plan, drains) = (plan.clone(), HashSet::<&Text>::from_iter(drains.iter().copied()));
    plan.placements.retain(|step| step.from.as_ref().is_some_and(|from| drains.contains(from)));
    let targets: HashSet<&Text> = plan.placements.iter().map(|step| &step.node).collect();
    plan.nodes.retain(|node| targets.contains(&node.name));
    plan.removals.iter_mut().for_each(|removals| removals.retain(|removal| drains.contains(&removal.node)));
    for waves in plan.waves.iter_mut() {
        waves.truncate(1);
        waves[0].launch.retain(|node| targets.contains(node));
        waves[0].drain.retain(|node| drains.contains(node));
    }
    plan
}

#[cfg(test)]
mod tests {
    use podpack_model::Settings;
    use podpack_testbed::objects::{Object, catalog, instance_type, managed, node, pod, pool, snapshot};
    use serde_json::{Value, json};

    use super::super::agenda::Agenda;

    /// Nine nodes, with a pod each. The first wave moves seven of them to `kept` and one to a new node.
    fn agenda() -> Agenda {
        let old = Vec::from_iter((0..9).map(|at| format!("old-{at}")));
        let step = |at: usize| json!({"pod": format!("default/web-{at}"), "from": old[at], "node": if at == 7 { "new" } else { "kept" }});
        let plan = json!({
            "nodes": [{"name": "new", "nodePool": "main", "instanceType": "large", "zone": "a", "capacityType": "on-demand"}],
            "placements": Value::from_iter((0..9).map(step)),
            "removals": Value::from_iter(old.iter().map(|name| json!({"node": name}))),
            "waves": [{"launch": ["new"], "drain": old[..8]}, {"drain": old[8..]}],
        });
        Agenda::new(serde_json::from_value(plan).unwrap(), vec![Value::Null]).unwrap()
    }

    /// The numbers of the nodes that are still drained, and how many are launched, once pods have come and gone.
    fn narrowed(come: &[Value], gone: &[usize]) -> Option<(String, usize)> {
        let mut objects = vec![pool("main"), catalog(&[instance_type("large", 10, 1.0)])];
        let names = (0..9).map(|at| format!("old-{at}")).chain(["kept".into()]);
        objects.extend(names.flat_map(|name| managed(node(&name, "a", 10), "main", "large")));
        let staying = (0..9).filter(|at| !gone.contains(at));
        objects.extend(staying.map(|at| pod(&format!("web-{at}"), "1").on(&format!("old-{at}"))));
        let (mut snapshot, mut agenda, rules) = (snapshot(&[&objects, come].concat()), agenda(), Settings::default());
        assert!(agenda.objection(&snapshot, &rules).is_some());
        agenda.narrow(&mut snapshot, &rules).then_some(())?;
        assert_eq!((agenda.objection(&snapshot, &rules), agenda.waves().len()), (None, 1));
        let wave = agenda.waves()[0].clone();
        assert_eq!(agenda.into_rest().placements.len(), 9, "the next plan starts from the whole");
        Some((wave.drain.iter().map(|name| &name[4..]).collect(), wave.launch.len()))
    }

    #[test]
    fn a_change_to_a_later_wave_or_a_pod_that_has_gone_costs_this_wave_nothing() {
        assert_eq!(narrowed(&[pod("late", "1").on("old-8")], &[2]), Some(("01234567".into(), 1)));
    }

    #[test]
    fn a_new_pod_that_can_be_moved_is_left_to_the_next_plan() {
        assert_eq!(narrowed(&[pod("late", "1").on("old-7")], &[]), Some(("01234567".into(), 1)));
    }

    #[test]
    fn a_node_with_a_pod_that_must_stay_does_too_and_what_only_it_needed_is_not_launched() {
        let pinned = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
        for change in [pinned, json!({"ownerReferences": []})] {
            assert_eq!(narrowed(&[pod("late", "1").on("old-7").metadata(change)], &[]), Some(("0123456".into(), 0)));
        }
    }

    #[test]
    fn a_node_stays_if_its_pod_no_longer_fits_where_it_was_to_go() {
        assert_eq!(narrowed(&[pod("late", "4").on("kept")], &[]), Some(("0123457".into(), 1)));
    }

    #[test]
    fn a_wave_of_which_too_little_holds_is_given_up() {
        assert_eq!(narrowed(&[pod("late", "6").on("kept")], &[]), None);
    }
}
