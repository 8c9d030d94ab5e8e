//! How the moves are cut into steps.

use podpack_model::{Allowance, Budget, LabelSelector, Plan, PodBudget};

use crate::fixtures::*;

fn drains(plan: &Plan) -> Vec<usize> {
    plan.waves.iter().flatten().map(|wave| wave.drain.len()).collect()
}

#[test]
fn a_percentage_follows_the_pool_as_it_shrinks() {
    let mut snapshot = sparse(8);
    snapshot.pools[0].disruption.budgets = vec![Budget { allowance: Allowance::Percent(50), reasons: Vec::new() }];
    assert_eq!(drains(&repack(&snapshot)), [4, 2, 1]);
}

#[test]
fn a_wave_evicts_no_more_pods_than_their_budget_allows() {
    let mut snapshot = sparse(8);
    let selector = Some(LabelSelector::default());
    snapshot.pod_budgets =
        vec![PodBudget { namespace: "default".into(), selector, disruptions_allowed: 3, ..PodBudget::default() }];
    assert_eq!(drains(&repack(&snapshot)), [3, 3, 1]);
}

#[test]
fn a_node_is_launched_only_when_a_wave_needs_it() {
    let mut snapshot = sparse(16);
    snapshot.nodes.iter_mut().for_each(|node| node.drift = Some("AMIDrift".into()));
    snapshot.pools[0].disruption.budgets = vec![Budget { allowance: Allowance::Nodes(4), reasons: Vec::new() }];
    let launches: Vec<usize> = repack(&snapshot).waves.iter().flatten().map(|wave| wave.launch.len()).collect();
    assert_eq!(launches, [1, 0, 1, 0]);
}
