//! Which moves must keep their order, and an order in which the others can be under way at once.

use std::collections::HashMap;

use podpack_model::{Placement, Plan, Pod, Snapshot};

/// A move is compared with at most this many others, which keeps the time linear in the size of a wave.
const WINDOW: usize = 256;

/// Whether the pods share a volume, or a spread or an affinity of either may count the other.
pub fn are_ordered(one: &Pod, other: &Pod) -> bool {
    let counts = |pod: &Pod, counted: &Pod| pod.spec.pod_selectors().any(|selector| selector.selects(&counted.labels));
    counts(one, other)
        || counts(other, one)
        || one.volumes.iter().any(|volume| other.volumes.iter().any(|theirs| theirs.claim == volume.claim))
}

/// Within each wave, puts independent moves next to each other. Those of one workload, and those that are ordered,
/// keep their order.
pub fn interleave_moves(plan: &mut Plan, snapshot: &Snapshot) {
    let waves = plan.waves.iter().flatten().enumerate();
    let wave_of: HashMap<_, _> = waves.flat_map(|(at, wave)| wave.drain.iter().map(move |node| (node, at))).collect();
    let drained = snapshot.nodes.iter().filter(|node| wave_of.contains_key(&node.name));
    let pods: HashMap<_, _> = drained.flat_map(|node| &node.pods).map(|pod| (&pod.id, pod)).collect();
    let wave = |placement: &Placement| wave_of.get(placement.from.as_ref()?);
    for moves in plan.placements.chunk_by_mut(|a, b| wave(a) == wave(b)).flat_map(|run| run.chunks_mut(WINDOW)) {
        if let Some(moved) = moves.iter().map(|it| pods.get(&it.pod).copied()).collect::<Option<Vec<&Pod>>>() {
            let rounds: HashMap<_, _> = moved.iter().map(|pod| &pod.id).zip(rounds(&moved)).collect();
            moves.sort_by_key(|placement| rounds[&placement.pod]);
        }
    }
}

/// For each pod, the length of the longest chain of earlier ones that it has to follow.
fn rounds(pods: &[&Pod]) -> Vec<usize> {
    let mut rounds: Vec<usize> = Vec::with_capacity(pods.len());
    for pod in pods {
        let followed =
            pods.iter().zip(&rounds).filter(|(earlier, _)| earlier.owner == pod.owner || are_ordered(earlier, pod));
        rounds.push(followed.map(|(_, round)| round + 1).max().unwrap_or(0));
    }
    rounds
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
    fn a_move_follows_those_of_its_workload_and_those_that_it_counts() {
        let [web, api, db] = [pod("web", None), pod("api", Some("db")), pod("db", None)];
        assert_eq!(rounds(&[&db, &db, &api, &web, &web]), [0, 1, 2, 0, 1]);
    }
}
