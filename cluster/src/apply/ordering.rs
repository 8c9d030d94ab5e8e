//! Which moves must keep their order, and an order in which the others can be under way at once.

use std::collections::HashMap;

use podpack_model::{Owner, Placement, Plan, Pod, Snapshot, Text, keys};

/// A move is compared with at most this many others, which keeps the time linear in the size of a wave.
const WINDOW: usize = 256;
/// About how many requests can be sent in the time that a replacement takes to be made and scheduled.
const REQUESTS_A_MOVE: usize = 4;

/// How many pods of a controller may be not Ready through us: a quarter, as in a Deployment's default rollout, or one.
pub fn most_unready(replicas: usize) -> usize {
    (replicas / 4).max(1)
}

/// Whether the replacement of either must be bound before the other is evicted.
pub fn are_ordered(one: &Pod, other: &Pod) -> bool {
    // A StatefulSet may make its pods one after another, and a Job backs off longer for each that it has lost.
    let is_serial = |owner: &Owner| !matches!(&*owner.kind, "Deployment" | "ReplicaSet");
    (workload(one) == workload(other) && one.owner.as_deref().is_some_and(is_serial))
        || counts(one, other)
        || counts(other, one)
        || one.volumes.iter().any(|volume| other.volumes.iter().any(|theirs| theirs.claim == volume.claim))
}

/// Whether a hard rule of `pod` may hold or fail by where `counted` is in its move.
fn counts(Pod { spec, .. }: &Pod, counted: &Pod) -> bool {
    // No pod moves to a node that another leaves, so an anti-affinity between hosts holds in any order.
    let terms = spec.anti_affinity.iter().filter(|term| &*term.topology_key != keys::HOSTNAME).chain(&spec.affinity);
    let spreads = spec.spreads.iter().filter(|spread| spread.required);
    let selectors = terms.map(|term| &term.selector).chain(spreads.map(|spread| &spread.selector));
    selectors.flatten().any(|selector| selector.selects(&counted.labels))
}

fn workload(pod: &Pod) -> (&Text, Option<&Owner>) {
    (&pod.spec.namespace, pod.owner.as_deref())
}

/// Within each wave, sorts the moves by how soon they can start. Those of one workload, and those that are ordered,
/// keep their order.
pub fn interleave_moves(plan: &mut Plan, snapshot: &Snapshot) {
    let waves = plan.waves.iter().flatten().enumerate();
    let wave_of: HashMap<_, _> = waves.flat_map(|(at, wave)| wave.drain.iter().map(move |node| (node, at))).collect();
    let drained = snapshot.nodes.iter().filter(|node| wave_of.contains_key(&node.name));
    let pods: HashMap<_, _> = drained.flat_map(|node| &node.pods).map(|pod| (&pod.id, pod)).collect();
    let mut replicas = HashMap::new();
    snapshot.nodes.iter().flat_map(|node| &node.pods).for_each(|pod| *replicas.entry(workload(pod)).or_insert(0) += 1);
    let wave = |placement: &Placement| wave_of.get(placement.from.as_ref()?);
    for moves in plan.placements.chunk_by_mut(|a, b| wave(a) == wave(b)).flat_map(|run| run.chunks_mut(WINDOW)) {
        if let Some(moved) = moves.iter().map(|it| pods.get(&it.pod).copied()).collect::<Option<Vec<&Pod>>>() {
            let starts = earliest_starts(&moved, |pod| replicas[&workload(pod)]);
            let starts: HashMap<_, _> = moved.iter().map(|pod| &pod.id).zip(starts).collect();
            moves.sort_by_key(|placement| starts[&placement.pod]);
        }
    }
}

/// For each pod, how many requests' time it has to wait for the earlier ones.
fn earliest_starts(pods: &[&Pod], replicas: impl Fn(&Pod) -> usize) -> Vec<usize> {
    let mut starts: Vec<usize> = Vec::with_capacity(pods.len());
    for pod in pods {
        let earlier = pods.iter().zip(starts.iter().copied());
        let siblings = earlier.clone().rev().filter(|(other, _)| workload(other) == workload(pod));
        let unready = siblings.clone().nth(most_unready(replicas(pod)) - 1);
        let followed = earlier.filter(|(other, _)| are_ordered(other, pod)).chain(unready);
        let after_moves = followed.map(|(_, start)| start + REQUESTS_A_MOVE);
        starts.push(after_moves.chain(siblings.take(1).map(|(_, start)| start + 1)).max().unwrap_or(0));
    }
    starts
}

#[cfg(test)]
mod tests {
    use podpack_ingest::read_pod;
    use serde_json::json;

    use super::*;

    /// A pod of an application, whose spread may count another.
    fn pod(app: &str, counted: Option<&str>) -> Pod {
        let spread = |app| {
            let selector = json!({"matchLabels": {"app": app}});
            json!({"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector})
        };
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true});
        let metadata = json!({"name": app, "labels": {"app": app}, "ownerReferences": [owner]});
        let spec =
            json!({"containers": [{"name": "main"}], "topologySpreadConstraints": Vec::from_iter(counted.map(spread))});
        read_pod(&json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    #[test]
    fn two_pods_are_ordered_only_if_a_rule_of_one_counts_the_other() {
        let [web, api, db] = [pod("web", Some("web")), pod("api", Some("db")), pod("db", None)];
        let pairs = [(&web, &web), (&api, &db), (&db, &api), (&web, &api), (&web, &db), (&db, &db)];
        assert_eq!(pairs.map(|(a, b)| are_ordered(a, b)), [true, true, true, false, false, false]);
    }

    #[test]
    fn only_the_pods_of_a_deployment_move_side_by_side() {
        let owned =
            |kind: &str| Pod { owner: Some(Owner { kind: kind.into(), name: "db".into() }.into()), ..pod("db", None) };
        let pods = ["Deployment", "StatefulSet", "Job"].map(owned);
        assert_eq!(pods.map(|pod| are_ordered(&pod, &pod)), [false, true, true]);
    }

    #[test]
    fn a_preference_or_an_anti_affinity_between_hosts_sets_no_order() {
        let term = |key| json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": key});
        let required = |key| json!({"requiredDuringSchedulingIgnoredDuringExecution": [term(key)]});
        let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term("zone")}]});
        let affinities = [
            json!({"podAntiAffinity": preferred}),
            json!({"podAntiAffinity": required(keys::HOSTNAME)}),
            json!({"podAntiAffinity": required("zone")}),
            json!({"podAffinity": required(keys::HOSTNAME)}),
        ];
        let read = |affinity| {
            read_pod(
                &json!({"metadata": {"name": "api"}, "spec": {"containers": [{"name": "main"}], "affinity": affinity}}),
            )
        };
        let ordered = affinities.map(|affinity| are_ordered(&read(affinity).unwrap(), &pod("web", None)));
        assert_eq!(ordered, [false, false, true, true]);
    }

    #[test]
    fn a_move_follows_those_that_it_counts_and_a_quarter_of_its_workload() {
        let [web, api, db] = [pod("web", None), pod("api", Some("db")), pod("db", None)];
        let replicas = |pod: &Pod| if pod.id == web.id { 8 } else { 2 };
        assert_eq!(earliest_starts(&[&db, &db, &api, &web, &web, &web], replicas), [0, 4, 8, 0, 1, 4]);
    }
}
