//! A repack's saving by cause, in the words that the table and the page share.

use podpack_model::Plan;

use crate::notes::ROUNDING;

pub struct Cause {
    pub name: &'static str,
    /// Dollars an hour; below zero for a cost.
    pub saving: f64,
    pub remark: &'static str,
}

/// The causes that play a part. They add up to the whole saving.
pub fn of(plan: &Plan) -> Vec<Cause> {
    let Some(split) = &plan.summary.saving_by_cause else { return Vec::new() };
    let risk = if split.spot > 0.0 { "a change of risk: see --keep-spot-share" } else { "pods leave spot" };
    let coverage = if split.commitments > 0.0 { "" } else { "they cover less than before" };
    let causes = [
        ("Idle room removed", split.idle_room, ""),
        ("Cheaper types", split.cheaper_types, ""),
        ("Another architecture", split.architecture, "the images must run on it"),
        ("Spot", split.spot, risk),
        ("Commitments used", split.commitments, coverage),
        ("Pending pods", split.pending_pods, "their room is a new cost"),
    ];
    let causes = causes.into_iter().map(|(name, saving, remark)| Cause { name, saving, remark });
    causes.filter(|cause| cause.saving.abs() > ROUNDING).collect()
}

pub fn total(causes: &[Cause]) -> f64 {
    causes.iter().map(|cause| cause.saving).sum()
}
