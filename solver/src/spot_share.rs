//! Keeps any one spot market, a type in a zone, from holding too much of a plan's spot CPU.
//!
//! A share of a total that the plan itself decides is no limit that a packing can watch, so it is turned into a cap in
//! millicores, lowered until a quick plan meets the share.

use ahash::AHashMap;
use podpack_encoder::Problem;
use podpack_model::keys;

use crate::attempt::Attempt;
use crate::clock::Clock;
use crate::draft::Draft;
use crate::{Options, Strategy, strategy};

/// The cap that a draft's own spot CPU allows, if some market of several nodes is over it.
pub(crate) fn exceeded(problem: &Problem, draft: &Draft) -> Option<i64> {
    let share = problem.settings.max_spot_share?;
    let mut markets = AHashMap::<_, (i64, u32)>::new();
    for &offering in &draft.launches {
        let (described, listed) = (problem.offerings.instance_type(offering), problem.offerings.listed(offering));
        if *listed.capacity_type == *keys::SPOT {
            let (cpu, nodes) = markets.entry((&described.name, &listed.zone)).or_default();
            (*cpu, *nodes) = (*cpu + described.capacity.get(keys::CPU), *nodes + 1);
        }
    }
    let allowed = (markets.values().map(|market| market.0).sum::<i64>() as f64 * share) as i64;
    markets.values().any(|&(cpu, nodes)| nodes > 1 && cpu > allowed).then_some(allowed)
}

pub(crate) fn impose(problem: &mut Problem, options: &Options, clock: Clock) {
    let quick = Options { strategy: Strategy::Fast, ..options.clone() };
    let mut cap = i64::MAX;
    while problem.settings.max_spot_share.is_some() && cap > 0 {
        // A dear plan that happens to meet the share would win the contest, so the cheap one is asked first.
        let cheap = exceeded(problem, &Attempt::afresh(problem).draft());
        let winner = || exceeded(problem, &strategy::pack(problem, &quick, clock).best.draft);
        let Some(allowed) = cheap.or_else(winner) else { return };
        // The margin leaves the optimizer room to shrink the total.
        cap = cap.min(allowed) / 10 * 9;
        problem.offerings.cap_spot_markets(cap);
    }
}
