//! Public manifests as their projects publish them, and plans that do not depend on the machine.

use podpack_testbed::shared_path;

use crate::fixtures::{SHOP, hard_problem, items, list, podpack_with, without_timing};

fn shared(relative: &str) -> Option<String> {
    shared_path(relative).map(|path| path.to_str().unwrap().into())
}

#[test]
fn each_application_gets_a_valid_plan_alone_and_with_a_nodepool() {
    let Some(manifests) = shared("data/manifests") else { return };
    let pool = format!("{manifests}/karpenter-aws/v1/general-purpose.yaml");
    for name in ["online-boutique.yaml", "sock-shop.yaml", "argo-cd-ha.yaml", "kube-prometheus", "cluster-dump"] {
        let application = format!("{manifests}/{name}");
        for input in [&["-f", &application][..], &["-f", &application, "-f", &pool]] {
            let solved = podpack_with(&[&["solve", "-o", "json"], input].concat(), "");
            assert_eq!(solved.status, 0, "{input:?}: {}{}", solved.stderr, solved.stdout);
            assert!(name == "cluster-dump" || !items(&solved.json()["nodes"]).is_empty(), "{input:?}");
            let judged = podpack_with(&[&["validate", "--plan", "-"], input].concat(), &solved.stdout);
            assert_eq!(judged.status, 0, "{input:?}: {}", judged.stdout);
        }
    }
}

#[test]
fn an_operators_pods_are_planned() {
    let Some(manifests) = shared("data/manifests/kube-prometheus") else { return };
    let plan = podpack_with(&["solve", "-o", "json", "-f", &manifests], "").stdout;
    assert!(plan.contains("monitoring/prometheus-k8s-1") && plan.contains("monitoring/alertmanager-main-2"), "{plan}");
}

#[test]
fn the_same_seed_gives_the_same_plan_on_one_thread_and_on_two() {
    let distinct_pods = list(&hard_problem()[..150]);
    for strategy in ["optimize", "fast", "reference"] {
        for (input, stdin) in [(SHOP, ""), ("-", &distinct_pods)] {
            let [one, two] = ["1", "2"].map(|threads| {
                let args =
                    ["solve", "-f", input, "-o", "json", "--seed", "7", "--strategy", strategy, "--threads", threads];
                without_timing(podpack_with(&args, stdin).json())
            });
            assert!(one == two, "{strategy} differs on {input}: {} and {}", one["summary"], two["summary"]);
        }
    }
}
