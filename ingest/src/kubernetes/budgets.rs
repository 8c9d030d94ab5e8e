//! PodDisruptionBudgets, and the disruption budgets of a pool, as they stand at the clock.

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::index::PodIndex;
use super::rules;
use crate::error::Fallible;
use crate::syntax::{Field, Object, parse_duration};
use podpack_model::{Allowance, Budget, DisruptionReason, Node, Pod, PodBudget, WarningCode};

pub struct PodBudgetRecord {
    pub budget: PodBudget,
    min_available: Option<Allowance>,
    max_unavailable: Option<Allowance>,
    has_status: bool,
}

impl PodBudgetRecord {
    /// It can never let a pod go.
    pub fn blocks_for_good(&self) -> bool {
        matches!(self.max_unavailable, Some(Allowance::Nodes(0) | Allowance::Percent(0)))
            || self.min_available == Some(Allowance::Percent(100))
    }
}

fn amount(text: &str) -> Option<Allowance> {
    match text.strip_suffix('%') {
        Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(Allowance::Percent),
        None => text.parse().ok().map(Allowance::Nodes),
    }
}

pub fn read_pod_budget(object: &Object) -> Fallible<PodBudgetRecord> {
    let spec = object.spec;
    spec.expect_only(&["selector", "minAvailable", "maxUnavailable", "unhealthyPodEvictionPolicy"]);
    let read = |field: Field| amount(field.str()?).ok_or_else(|| field.refuse("is not a count or a percentage"));
    let allowed = object.status.get("disruptionsAllowed").integer::<i32>()?;
    // Generators write a status of zeros into plain manifests.
    let is_blank = object.status.get("expectedPods").str()? == "0" && allowed == Some(0) && !object.is_stored()?;
    let selector = rules::selector(spec.get("selector"))?;
    Ok(PodBudgetRecord {
        budget: PodBudget {
            namespace: object.namespace(),
            name: object.name()?,
            selector: selector.filter(|selector| !selector.0.is_empty() || object.version != "v1beta1"),
            disruptions_allowed: allowed.unwrap_or(0).max(0).unsigned_abs(),
            always_allow_unready: spec.get("unhealthyPodEvictionPolicy").str()? == "AlwaysAllow",
        },
        min_available: spec.get("minAvailable").optional(read)?,
        max_unavailable: spec.get("maxUnavailable").optional(read)?,
        has_status: allowed.is_some() && !is_blank,
    })
}

/// The budgets, with the disruptions worked out for those that have no status.
pub fn resolve(mut records: Vec<PodBudgetRecord>, nodes: &[Node], pending: &[Pod]) -> Vec<PodBudget> {
    if records.iter().any(|record| !record.has_status) {
        let bound = nodes.iter().flat_map(|node| &node.pods).map(|pod| (pod, !pod.unready));
        let pods: Vec<_> =
            bound.chain(pending.iter().map(|pod| (pod, false))).filter(|(pod, _)| !pod.terminating).collect();
        let index =
            PodIndex::new(pods.iter().enumerate().map(|(at, (pod, _))| (at, &*pod.spec.namespace, &*pod.labels)));
        for record in records.iter_mut().filter(|record| !record.has_status) {
            let budget = &mut record.budget;
            let selected = budget.selector.as_ref().map(|s| index.selected(&budget.namespace, s)).unwrap_or_default();
            let (expected, healthy) = (selected.len() as u32, selected.iter().filter(|&&at| pods[at].1).count() as u32);
            let of_expected = |amount| match amount {
                Allowance::Nodes(pods) => pods,
                Allowance::Percent(percent) => (expected * percent).div_ceil(100),
            };
            let needed = match record.max_unavailable {
                Some(most) => expected.saturating_sub(of_expected(most)),
                None => record.min_available.map_or(0, of_expected),
            };
            budget.disruptions_allowed = healthy.saturating_sub(needed);
        }
    }
    let mut budgets: Vec<_> = records.into_iter().map(|record| record.budget).collect();
    budgets.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    budgets
}

/// Those of a NodePool's budgets that are active.
pub fn active_pool_budgets(list: Field, now: Timestamp) -> Fallible<Vec<Budget>> {
    use DisruptionReason::{Drifted, Empty, Underutilized};
    const DEFAULT: Allowance = Allowance::Percent(10);
    if !list.is_set() {
        return Ok(vec![Budget { allowance: DEFAULT, reasons: Vec::new() }]);
    }
    let mut active = Vec::new();
    for field in list.items()? {
        field.expect_only(&["nodes", "reasons", "schedule", "duration"]);
        let reason =
            |reason: Field| reason.choice(&[("Empty", Empty), ("Drifted", Drifted), ("Underutilized", Underutilized)]);
        let reasons = field.get("reasons").list(reason)?.into_iter().flatten().collect();
        let allowance = field.get("nodes").stated()?.map_or(Some(DEFAULT), |nodes| amount(&nodes));
        match (is_active(field.get("schedule").str()?, field.get("duration").str()?, now), allowance) {
            (Some(false), _) => {}
            (Some(true), Some(allowance)) => active.push(Budget { allowance, reasons }),
            _ => {
                field.warn(
                    WarningCode::InvalidField,
                    "has a malformed schedule, duration or number of nodes, so it allows no disruption",
                );
                active.push(Budget { allowance: Allowance::Nodes(0), reasons: Vec::new() });
            }
        }
    }
    Ok(active)
}

/// Whether `now` is within `duration` after a time that the cron `schedule` names. `None` if either cannot be read.
pub fn is_active(schedule: &str, duration: &str, now: Timestamp) -> Option<bool> {
    if schedule.is_empty() && duration.is_empty() {
        return Some(true);
    }
    let five_fields = schedule.starts_with('@') || schedule.split_whitespace().count() == 5;
    let cron: Cron = schedule.replace("@midnight", "@daily").parse().ok().filter(|_| five_fields)?;
    let window_opens = TimeZone::UTC.to_datetime(now.checked_sub(parse_duration(duration)?).ok()?);
    Some(cron.find_next_occurrence(&window_opens, false).is_ok_and(|hit| hit <= TimeZone::UTC.to_datetime(now)))
}
