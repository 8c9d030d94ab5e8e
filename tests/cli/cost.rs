//! `podpack cost`.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::fixtures::{items, number, on};

/// A node whose 8 CPUs and 16 GiB count as 10 vCPUs, at $0.10 each.
fn cluster(pods: &[Value]) -> Vec<Value> {
    let fixed = [catalog(&[instance_type("big", 8, 1.0)]), pool("general")];
    [&fixed[..], &managed(node("one", "a", 8), "general", "big"), pods].concat()
}

fn teams() -> Vec<Value> {
    let of_shop =
        |name, cpu| pod(name, cpu).on("one").owned_by("StatefulSet", "db").metadata(json!({"namespace": "shop"}));
    let paying = json!({"team": "payments"});
    cluster(&[
        of_shop("db-0", "2").labels(paying.clone()),
        of_shop("db-1", "2"),
        pod("web", "1").on("one").labels(paying),
    ])
}

fn lines(by: &str, objects: &[Value]) -> Vec<String> {
    let result = on(&format!("cost -o json --by {by}"), objects).json();
    let sum: f64 = items(&result["lines"]).iter().map(|line| number(&line["hourlyCost"])).sum();
    assert!((sum - number(&result["summary"]["hourlyCost"])).abs() < 1e-8, "{result:#}");
    items(&result["lines"])
        .iter()
        .map(|line| format!("{} {}", line["name"].as_str().unwrap(), line["hourlyCost"]))
        .collect()
}

#[test]
fn every_grouping_adds_up_to_the_cluster_with_idle_room_on_its_own_line() {
    assert_eq!(lines("namespace", &teams()), ["shop 0.4", "default 0.1", "(idle room) 0.5"]);
    assert_eq!(lines("workload", &teams())[0], "shop/db 0.4");
    assert_eq!(lines("pool", &teams()), ["general 0.5", "(idle room) 0.5"]);
    assert_eq!(lines("label:team", &teams()), ["payments 0.3", "(none) 0.2", "(idle room) 0.5"]);
    let table = on("cost", &teams()).stdout;
    assert!(table.contains("$365  50.0%") || table.contains("$365   50.0%"), "{table}");
}

#[test]
fn with_commitments_the_lines_add_up_to_the_bill() {
    let committed = |hourly: f64| {
        let commitment =
            object("podpack.dev/v1", "Commitment", "plan").spec(json!({"hourly": hourly, "discount": "50%"}));
        let second = [pod("job", "4").on("two").metadata(json!({"namespace": "batch"})), commitment];
        [&teams()[..], &managed(node("two", "a", 8), "general", "big"), &second].concat()
    };
    let one_covered = ["batch 0.3", "shop 0.3", "default 0.075", "(idle room) 0.825", "(unused commitment) 0.0"];
    assert_eq!(lines("namespace", &committed(0.5)), one_covered);
    assert_eq!(lines("pool", &committed(1.25)), ["general 0.45", "(idle room) 0.55", "(unused commitment) 0.25"]);
}

#[test]
fn pods_that_wait_cost_nothing_and_an_overcommitted_node_has_no_idle_room() {
    let objects = cluster(&[pod("web", "12").on("one"), pod("waiting", "1").metadata(json!({"namespace": "late"}))]);
    assert_eq!(lines("namespace", &objects), ["default 1.0", "(idle room) 0.0"]);
}

#[test]
fn what_cannot_be_priced_or_grouped_is_said() {
    let run = on("cost --by label:tema", &[teams(), vec![node("unknown", "a", 2)]].concat());
    assert!(run.stderr.contains("no price for 1 node") && run.stderr.contains("has the label tema"), "{}", run.stderr);
    let manifests = on("cost", &[deployment("web", 2, "1")]);
    assert!(manifests.status == 2 && manifests.stderr.contains("holds no Node"), "{}", manifests.stderr);
    assert!(on("cost --by team", &teams()).stderr.contains("label:KEY"));
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let names = ["=1+1", "@SUM(A1)", "-2", "1.10", "007", "mar-1", "TRUE", "a,\"b\"", "marketing", "v1"];
    let labelled = |(at, name): (usize, &&str)| pod(&format!("p-{at}"), "100m").on("one").labels(json!({"team": name}));
    let sheet =
        on("cost -o csv --by label:team", &cluster(&Vec::from_iter(names.iter().enumerate().map(labelled)))).stdout;
    assert!(sheet.starts_with(r#""label:team","type","pods","cpu","memoryGiB","hourlyCost","monthlyCost""#), "{sheet}");
    let cells =
        names[..7].iter().map(|name| format!("'{name}")).chain([r#"a,""b"""#, "marketing", "v1"].map(String::from));
    for cell in cells {
        assert!(sheet.contains(&format!("\n\"{cell}\",\"group\",1,0.1,0.0,0.010000,7.30\n")), "{cell} in {sheet}");
    }
}
