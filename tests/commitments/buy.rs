//! Advice on what to buy.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::fixtures::*;

/// Each period is its hours and its objects beyond [`two_types`].
fn buy(flags: &str, periods: &[(u32, Vec<Value>)]) -> podpack_testbed::Run {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: String, objects: &[Value]| {
        std::fs::write(folder.path().join(&name), list(objects)).unwrap();
        folder.path().join(name).display().to_string()
    };
    let mut args = format!("buy {flags} -f {}", save("shared.json".into(), &two_types()));
    for (at, (hours, objects)) in periods.iter().enumerate() {
        args += &format!(" --at {}={hours}", save(format!("{at}.json"), objects));
    }
    podpack(&args, &[])
}

/// After repacking, 2, 5 and 10 nodes of `new`.
fn day() -> [(u32, Vec<Value>); 3] {
    [(4, running(4, "new", "2")), (16, running(5, "new", "3")), (4, running(10, "new", "3"))]
}

#[test]
fn it_pays_to_cover_the_nodes_that_run_for_long_enough() {
    // At 30% off, a node is worth covering if it runs for 70% of the hours. Five do.
    let advice = buy("--offer 30 -o json", &day()).json();
    assert_near(&advice["hourlyCommitment"], 5.0 * 0.63);
    assert_near(&advice["hourlyBillWithout"], 0.9 * (8.0 + 80.0 + 40.0) / 24.0);
    assert_near(&advice["hourlyBill"], 3.15 + 5.0 * 0.9 * 4.0 / 24.0);
    assert_near(&advice["snapshots"][0]["currentHourlyBill"], 3.6);
    assert_near(&advice["snapshots"][0]["unusedHourly"], 3.0 * 0.63);
    // With 1.6, 4 and 8 nodes, the fifth is paid for all day and used for 4 hours.
    assert_near(&advice["lowerLoad"]["bestHourlyCommitment"], 4.0 * 0.63);
    assert_near(&advice["lowerLoad"]["hourlyLoss"], 0.63 - 0.9 * 4.0 / 24.0);
    // At 10% off, it must run for 90% of them.
    assert_near(&buy("--offer 10 -o json", &day()).json()["hourlyCommitment"], 2.0 * 0.81);
    assert!(buy("--offer 30", &day()).stdout.starts_with("Commit $3.150 an hour at 30% off."));
}

#[test]
fn an_offer_for_a_dearer_type_is_judged_after_moving_onto_it() {
    let steady = [(24, running(4, "new", "3"))];
    let for_old =
        |discount| buy(&format!("--offer {discount} --covers node.kubernetes.io/instance-type=old -o json"), &steady);
    assert_near(&for_old(40).json()["hourlyCommitment"], 2.4);
    assert_near(&for_old(5).json()["hourlyCommitment"], 0.0);
}

#[test]
fn what_is_held_already_is_not_bought_again() {
    let held = commitment("held", json!({"hourly": 1, "nodes": 3}));
    let advice = buy("--offer 30 -o json", &[(24, [running(4, "new", "3"), vec![held]].concat())]).json();
    assert_near(&advice["hourlyCommitment"], 0.63);
    assert_near(&advice["lowerLoad"]["bestHourlyCommitment"], 0.2 * 0.63);
}

#[test]
fn bad_flags_are_refused() {
    for flags in ["--offer 100", "--offer 30 --at night.json", "--offer 30 --at night.json=0", "--offer 30 -f -"] {
        assert_eq!(buy(flags, &day()).status, 2, "{flags}");
    }
}
