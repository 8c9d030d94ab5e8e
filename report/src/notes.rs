//! The sentences that the table and the page share: what was assumed, and what the costs depend on.
//!
//! Text between backticks is a command or a flag.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use podpack_model::{Operator, Plan, Pool, Requirement, Snapshot, Stay};

use crate::text::{count, counted, monthly};

/// Dollars an hour. Sums of the same prices in another order differ by less than this.
pub const ROUNDING: f64 = 1e-7;

/// The steps of a plan made with `--unsteered`.
pub const UNSTEERED_STEPS: [&str; 3] = [
    "Launch wave 1: run the same solve with `-o nodeclaims | kubectl apply -l podpack.dev/wave=1 -f -`.",
    "Wait until its nodes are ready and pods have stopped binding to them.",
    "Solve again, and repeat until no pod is pending. A later wave is only an estimate of that solve.",
];

/// Only a repack, or a solve with `--unsteered`, has waves.
pub fn is_unsteered(plan: &Plan) -> bool {
    plan.waves.is_some() && plan.removals.is_none()
}

pub fn moves(plan: &Plan) -> usize {
    plan.placements.iter().filter(|placement| placement.from.is_some()).count()
}

/// What must happen for the plan's cost to come true; `None` where kube-scheduler cannot stray from the plan.
pub fn condition(plan: &Plan) -> Option<&'static str> {
    if moves(plan) > 0 {
        Some(
            "This holds only if pods go where the plan puts them, as they do under `podpack apply`, or if you drain \
             under `podpack steer`. Left alone, kube-scheduler puts them elsewhere, and much of a saving can be lost.",
        )
    } else if plan.placements.len() <= 1 {
        None
    } else if plan.removals.is_some() {
        Some("This holds only if pods go where the plan puts them, as they do under `podpack steer`.")
    } else if is_unsteered(plan) {
        Some(
            "kube-scheduler is not steered, so the cost comes near this only if nodes are launched in the steps below.",
        )
    } else {
        Some(
            "This holds only if pods go where the plan puts them, as they do under `podpack steer`. \
             Left alone, kube-scheduler strands some pods of a tight plan; `--unsteered` plans for that.",
        )
    }
}

/// Where the pods to place came from, and what was left out.
pub fn origin_of_pods(snapshot: &Snapshot) -> Vec<String> {
    let mut sentences = Vec::from_iter(snapshot.lost_zone.as_ref().map(|lost| {
        let nodes = counted(lost.nodes, if lost.planned_first { "planned node" } else { "node" });
        let (cost, pods) = (monthly(lost.hourly_cost), counted(lost.pods, "pod"));
        format!("Lost with zone {}: {nodes}, costing {cost} a month, with {pods}.", lost.zone)
    }));
    if snapshot.from_templates > 0 {
        sentences.push(format!("{} came from workload templates.", counted(snapshot.from_templates, "pod")));
    }
    if snapshot.cron_job_pods > 0 {
        sentences
            .push(format!("CronJobs' runs are {}, priced as always running.", counted(snapshot.cron_job_pods, "pod")));
    }
    if snapshot.hooks > 0 {
        sentences.push(format!("Left out: {}.", counted(snapshot.hooks, "Helm or Argo CD hook")));
    }
    sentences
}

/// The pools that were made up because the input has none.
pub fn default_pools(snapshot: &Snapshot, plan: &Plan) -> Vec<String> {
    let (true, [first, others @ ..]) = (snapshot.default_pool, &snapshot.pools[..]) else { return Vec::new() };
    let used = others.iter().filter(|pool| plan.nodes.iter().any(|node| node.node_pool == pool.name));
    let first = format!("The input has no NodePool, so the default pool is used: {}.", describe(first));
    [first]
        .into_iter()
        .chain(used.map(|pool| format!("For pods that need it, {}: {}.", pool.name, describe(pool))))
        .collect()
}

fn describe(pool: &Pool) -> String {
    let describe = |Requirement { key, operator, values, .. }: &Requirement| {
        let key = key.rsplit('/').next().unwrap_or(key);
        match operator {
            Operator::In => format!("{key} {}", values.join(" or ")),
            Operator::NotIn => format!("{key} not {}", values.join(" or ")),
            Operator::Exists => format!("any {key}"),
            Operator::DoesNotExist => format!("no {key}"),
            Operator::AtLeast(floor) => format!("{key} at least {floor}"),
            Operator::AtMost(ceiling) => format!("{key} at most {ceiling}"),
        }
    };
    if pool.requirements.is_empty() {
        return "any type of the catalog".into();
    }
    pool.requirements.iter().map(describe).collect::<Vec<_>>().join(", ")
}

/// Why a repack removes no node.
pub struct NoRemoval {
    pub headline: String,
    /// One for each reason that holds nodes whatever their price, the commonest first.
    pub obstacles: Vec<String>,
}

/// `None` for a solve, and for a repack that removes a node.
pub fn no_removal(plan: &Plan) -> Option<NoRemoval> {
    plan.removals.as_ref().filter(|removals| removals.is_empty())?;
    let mut by_reason = BTreeMap::<&str, Vec<&Stay>>::new();
    for stay in plan.stays.iter().filter(|stay| !matches!(&*stay.reason, "WorthItsPrice" | "SmallSaving")) {
        by_reason.entry(&stay.reason).or_default().push(stay);
    }
    let (held, all) = (by_reason.values().map(Vec::len).sum::<usize>(), plan.stays.len());
    let headline = if held == all || by_reason.contains_key("MoveLimit") {
        "Nothing could be changed".into()
    } else if held == 0 {
        "No change is worth making".into()
    } else {
        format!("{} of {} could not be changed, and the rest are not worth changing", count(held), counted(all, "node"))
    };
    let mut reasons: Vec<_> = by_reason.into_iter().collect();
    reasons.sort_by_key(|(_, stays)| Reverse(stays.len()));
    let obstacles = reasons.into_iter().map(|(reason, stays)| {
        let others = if stays.len() > 1 { format!(" and {} more", count(stays.len() - 1)) } else { String::new() };
        let remedy = match reason {
            "MoveLimit" => " Raise `--max-moves`.",
            "OutOfTime" => " Raise `--time-limit`.",
            "Unmanaged" => " Add the NodePools and their NodeClaims, or the node groups, to the input.",
            "NoPrice" => " Add their prices with `--catalog`.",
            _ => "",
        };
        format!("{}{others}: {}.{remedy}", stays[0].node, stays[0].message)
    });
    Some(NoRemoval { headline, obstacles: obstacles.collect() })
}
