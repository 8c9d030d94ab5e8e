//! Every rule, applied one pod at a time. Each draft is replayed here before it becomes a plan, so the packing search
//! may be approximate about rare rules: a fault there costs money, not validity.

mod alternatives;
mod greedy;
mod node_queue;
mod quotas;
mod replay;
mod substitutes;
mod tallies;
mod weight_repair;
mod weights;

pub(crate) use alternatives::{alternatives, alternatives_up_to, type_names};
pub(crate) use greedy::{QueueOrder, extend};
pub(crate) use quotas::Quotas;
pub(crate) use replay::{Valid, reference_draft, replay, replay_with_retries};
pub(crate) use substitutes::Substitutes;
pub(crate) use tallies::Tallies;
pub(crate) use weight_repair::repair_weights;
pub(crate) use weights::WeightViolations;

use podpack_encoder::Problem;

use crate::draft::Draft;

/// Makes a draft valid, and places as many of the pods that it leaves out as still fit.
pub(crate) fn complete(problem: &Problem, draft: Draft) -> Valid {
    place_the_rest(problem, replay(problem, draft))
}

pub(crate) fn place_the_rest(problem: &Problem, mut valid: Valid) -> Valid {
    // A new node can add a spread domain and so invalidate earlier steps, whose pods then need placing again.
    const ROUNDS: usize = 3;
    for _ in 0..ROUNDS {
        let wanted = valid.draft.unplaced(problem);
        let Some(extended) = extend(problem, &valid, wanted, QueueOrder::PriorityFirst) else { break };
        let extended = replay(problem, extended);
        let undone = extended.rejected > 0;
        if extended.draft.steps.len() <= valid.draft.steps.len() {
            break;
        }
        valid = extended;
        if !undone {
            break;
        }
    }
    valid
}
