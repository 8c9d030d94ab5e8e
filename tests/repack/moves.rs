//! Each move is valid when it happens, while the pods that have yet to move still count where they run.

use podpack_model::keys::{HOSTNAME, ZONE};
use podpack_testbed::objects::*;
use serde_json::Value;

use crate::fixtures::*;

const TWO_ZONES: [(&str, &str, &str); 2] = [("left", "a", "large"), ("right", "b", "large")];

fn spread_out(name: &str, cpu: &str, node: &str) -> Value {
    pod(name, cpu).spec(spreading(&[spread("web", ZONE)])).on(node)
}

#[test]
fn an_uneven_spread_is_evened_on_the_way() {
    let pods = (0..4).map(|number| spread_out(&format!("web-{number}"), "1", "left"));
    let plan = repack(&cluster(&TWO_ZONES[..1], pods));
    let mut zones: Vec<&str> = plan.nodes.iter().map(|node| &*node.zone).collect();
    zones.sort_unstable();
    assert_eq!((zones, cost(&plan)), (vec!["a", "b"], 0.22));
}

#[test]
fn unlike_pods_under_one_even_spread_keep_their_zones() {
    for (one, other) in [("left", "right"), ("right", "left")] {
        let plan = repack(&cluster(&TWO_ZONES, [spread_out("web-0", "1", one), spread_out("web-1", "3", other)]));
        assert_eq!(cost(&plan), 0.32);
    }
}

#[test]
fn a_group_that_is_drawn_to_its_zone_moves_within_it() {
    let drawn = |name| pod(name, "1").spec(required("podAffinity", &[pod_term("web", ZONE)])).on("right");
    let plan = repack(&cluster(&TWO_ZONES[1..], [drawn("web-0"), drawn("web-1")]));
    assert_eq!((&*plan.nodes[0].zone, cost(&plan)), ("b", 0.11));
}

#[test]
fn a_group_that_is_drawn_to_its_host_cannot_leave() {
    let drawn = |name| pod(name, "1").spec(required("podAffinity", &[pod_term("web", HOSTNAME)])).on("left");
    let plan = repack(&cluster(&TWO_ZONES[..1], [drawn("web-0"), drawn("web-1")]));
    assert_stays(&plan, "left", "PlacementRule", "pod affinity");
}

#[test]
fn a_pod_follows_the_one_that_it_is_drawn_to() {
    let follower = pod("api-0", "1").spec(required("podAffinity", &[pod_term("web", HOSTNAME)])).on("old");
    let plan = repack(&cluster(&[("old", "a", "large")], [follower, web()]));
    let order: Vec<&str> = plan.placements.iter().map(|placed| &*placed.pod).collect();
    assert_eq!(order, ["default/web-0", "default/api-0"]);
}

#[test]
fn no_saving_is_bought_with_a_preference() {
    let apart = |name, node| pod(name, "1").spec(preferred("podAntiAffinity", pod_term("web", HOSTNAME))).on(node);
    let nodes = [("one", "a", "small"), ("two", "a", "small")];
    let mut snapshot = cluster(&nodes, [apart("web-0", "one"), apart("web-1", "two")]);
    assert_eq!(cost(&repack(&snapshot)), 0.22);
    snapshot.pools[0].closed = Some("it is paused".into());
    assert_eq!(cost(&repack(&snapshot)), 0.22);
}

#[test]
fn pods_move_onto_running_nodes_when_no_pool_launches() {
    let mut snapshot = sparse(16);
    snapshot.pools[0].closed = Some("it is paused".into());
    assert_eq!(cost(&repack(&snapshot)), 0.8);
}
