//! What `repack` prints.

use serde_json::json;

use crate::fixtures::{items, on, wasteful_cluster};
use crate::table::row;

#[test]
fn the_table_has_the_saving_and_the_waves() {
    let table = on("repack", &wasteful_cluster()).stdout;
    assert_eq!(row(&table, "Remove"), "Remove 2 of 2 nodes, launch 1 new node and move 2 running pods.");
    assert_eq!(row(&table, "The cluster now"), "The cluster now $1.200 $876");
    assert_eq!(row(&table, "After this"), "After this plan $0.100 $73 the plan saves 91.7%, $803 a month");
    // The default budget lets one of the two nodes go at a time.
    assert!(row(&table, "1 ").starts_with("1 1 1 1 old-"), "{table}");
    assert!(row(&table, "2 ").starts_with("2 0 1 1 old-"), "{table}");
    assert!(table.contains("WITH --max-moves"), "{table}");
}

#[test]
fn max_moves_and_min_saving_hold_it_back() {
    let one_move = on("repack -o json --max-moves 1", &wasteful_cluster()).json();
    assert_eq!(items(&one_move["placements"]).len(), 1);
    assert_eq!(on("repack -o json --min-saving 95", &wasteful_cluster()).json()["removals"], json!([]));
}

#[test]
fn why_nodes_stay_is_told_on_request() {
    let mut cluster = wasteful_cluster();
    cluster[4]["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
    assert!(row(&on("repack --stays", &cluster).stdout, "old-1").contains("default/on-old-1"));
    assert!(!on("repack", &cluster).stdout.contains("default/on-old-1"));
    assert_eq!(on("repack -o json", &cluster).json().get("stays"), None);
}
