//! Repacks whose moves must pay for themselves.

use podpack_model::{Plan, RepackSettings, Snapshot};
use podpack_solver::{Charges, Options};
use podpack_testbed::objects::*;

use crate::fixtures::*;

fn charged(snapshot: &Snapshot, eviction: f64, overlap: f64) -> Plan {
    let options = Options { charges: Charges { eviction, overlap }, ..Options::default() };
    repack_with(snapshot, &options, &RepackSettings::default())
}

#[test]
fn each_node_goes_only_if_its_own_moves_pay() {
    // A small node in place of either saves $0.29 an hour, and no node has room for the other's pods.
    let crowd = (0..10).map(|number| pod(&format!("app{number}-0"), "200m").on("crowded").spec(in_zone("b")));
    let pods = crowd.chain([pod("web-0", "2").on("sparse").spec(in_zone("a"))]);
    let snapshot = cluster(&[("crowded", "b", "large"), ("sparse", "a", "large")], pods);
    assert_eq!([0.02, 0.04, 0.28, 0.3].map(|price| moves(&charged(&snapshot, price, 0.0))), [11, 1, 1, 0]);
    assert_stays(&charged(&snapshot, 0.04, 0.0), "crowded", "EvictionPrice", "--eviction-price");
}

#[test]
fn a_full_node_goes_into_idle_room_however_many_wasteful_ones_do_not_pay() {
    // A small node in place of a medium one saves $0.10 an hour.
    assert_eq!(removed(&charged(&full_among_wasteful("1"), 0.105, 0.0)), ["full-0", "full-1"]);
}

#[test]
fn the_time_in_which_old_and_new_nodes_both_run_must_be_paid_back_too() {
    // It saves $0.29 an hour with a node of $0.11.
    assert_eq!([2.6, 2.7].map(|overlap| moves(&charged(&wasteful(web()), 0.0, overlap))), [1, 0]);
}

#[test]
fn a_drifted_node_whose_replacement_does_not_pay_stays() {
    let mut snapshot = cluster(&[("old", "a", "small")], [web()]);
    named(&mut snapshot, "old").drift = Some("AMIDrift".into());
    assert_eq!(moves(&repack(&snapshot)), 1);
    assert_stays(&charged(&snapshot, 0.01, 0.0), "old", "EvictionPrice", "drifted");
}
