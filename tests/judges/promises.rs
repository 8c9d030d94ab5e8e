//! The four promises, checked on the solver's own output, before anything could fall back to another plan.

use anyhow::{Result, bail, ensure};
use podpack_model::{MinValuesPolicy, Plan, Settings, Snapshot};
use podpack_solver::{CatalogCache, Options, Strategy};
use podpack_validators::{Rule, check_weights, compare, validate};

pub const OUR_STRATEGIES: [Strategy; 2] = [Strategy::Fast, Strategy::Optimize];

pub fn solve(snapshot: &Snapshot, strategy: Strategy, settings: &Settings) -> Result<Plan> {
    let options = Options { strategy, settings: settings.clone(), ..Options::default() };
    Ok(podpack_solver::solve(snapshot, &options, &CatalogCache::default())?)
}

/// The reference's plan, unless one of Karpenter's quirks makes it invalid and so no yardstick.
pub fn valid_reference(snapshot: &Snapshot, settings: &Settings) -> Result<Option<Plan>> {
    let plan = solve(snapshot, Strategy::Reference, settings)?;
    let violations = validate(snapshot, &plan, settings).violations;
    let is_inexcusable =
        |rule| matches!(rule, Rule::Accounting | Rule::Summary | Rule::Price | Rule::UnknownPod | Rule::UnknownNode);
    if let Some(violation) = violations.iter().find(|violation| is_inexcusable(violation.rule)) {
        bail!("reference: {violation}");
    }
    Ok(violations.is_empty().then_some(plan))
}

pub fn check_promises(snapshot: &Snapshot, strategies: &[Strategy], settings: &Settings) -> Result<()> {
    let reference = valid_reference(snapshot, settings)?;
    strategies.iter().try_for_each(|&strategy| {
        let plan = solve(snapshot, strategy, settings)?;
        check_plan(snapshot, &plan, reference.as_ref(), settings)
            .map_err(|error| error.context(format!("{strategy:?}")))
    })
}

pub fn check_plan(snapshot: &Snapshot, plan: &Plan, reference: Option<&Plan>, settings: &Settings) -> Result<()> {
    let verdict = validate(snapshot, plan, settings);
    let worse = reference.and_then(|reference| compare(snapshot, plan, reference, settings));
    if let Some(violation) = verdict.violations.first().or(worse.as_ref()) {
        bail!("{violation}");
    }
    // Placing more pods may take more of a lighter pool than the reference did.
    if let Some(violation) = check_weights(snapshot, plan, None, settings).first() {
        bail!("{violation}");
    }
    ensure!(plan.summary.pods == snapshot.pending.len(), "the summary counts {} pods", plan.summary.pods);
    let relaxed: usize = plan.placements.iter().map(|placement| placement.relaxed.len()).sum();
    let given_up = verdict.preferences_given_up;
    ensure!(relaxed == given_up, "it lists {relaxed} preferences as relaxed, and gives up {given_up}");
    let bound = plan.summary.lower_bound.unwrap_or(0.0);
    let cost = verdict.hourly_bill.unwrap_or(verdict.hourly_cost);
    ensure!(bound <= cost + 1e-6, "its bound {bound} is above its cost {cost}");
    check_alternatives(snapshot, plan, settings)
}

/// Puts each listed alternative in its node's place and replays the whole plan again.
fn check_alternatives(snapshot: &Snapshot, plan: &Plan, settings: &Settings) -> Result<()> {
    for (at, node) in plan.nodes.iter().enumerate().take(4) {
        for alternative in node.alternatives.iter().take(4) {
            let mut changed = Plan::default();
            (changed.nodes, changed.placements) = (plan.nodes.clone(), plan.placements.clone());
            let stand_in = &mut changed.nodes[at];
            (stand_in.instance_type, stand_in.price, stand_in.reservation_id) = (alternative.clone(), 0.0, None);
            stand_in.alternatives.push(node.instance_type.clone());
            // `minValues` asks for a choice at the launch, and here that choice has been made.
            let launched = Settings { min_values: MinValuesPolicy::BestEffort, ..settings.clone() };
            if let Some(violation) = validate(snapshot, &changed, &launched).violations.first() {
                bail!("with the alternative {alternative} for {}: {violation}", node.name);
            }
        }
    }
    Ok(())
}
