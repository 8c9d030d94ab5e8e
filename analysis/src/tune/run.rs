//! The steps of `tune`: split the load, search each part, choose among the best, and test the choice.

use std::collections::BTreeMap;

use fastrand::Rng;
use podpack_encoder::{CatalogCache, ClassId, Problem};
use podpack_model::{
    Deadline, HOURS_A_MONTH, InputError, MinValuesPolicy, Pod, Pool, Resources, Settings, Snapshot, Tuning,
    TuningSummary, Warning, WarningCode,
};
use rayon::prelude::*;

use super::karpenter::{Karpenter, Outcome, plan_of};
use super::manifest::{self, manifest_of};
use super::search::{Search, Setting, Spaces, may_raise};
use super::space::Space;
use super::variations::Part;
use crate::nodes::{needs_a_node, pool_of};
use crate::partition::connected;

/// Only the pools that cost the most are searched, which bounds the time.
const MOST_POOLS: usize = 12;
/// A search sees variations with about this many pods between them: small loads vary more, and are quicker to price.
const PODS_SEEN: usize = 10_000;
const SEEN: (usize, usize) = (5, 18);
/// The best few of a search are consolidated on as many further variations, and the best of those is chosen.
const FINALISTS: usize = 4;
/// The choice is then tested on these.
const UNSEEN: usize = 8;
/// A smaller saving is not worth a pool's choice of types.
const LEAST_SAVING: f64 = 0.02;

/// Searches the settings of the input's NodePools. The `deadline` ends the search, and what it found is still tested.
pub fn tune(snapshot: &Snapshot, settings: &Settings, seed: u64, deadline: &Deadline) -> Result<Tuning, InputError> {
    if snapshot.pools.iter().all(|pool| manifest_of(pool).is_none()) {
        return Err(InputError::new(
            "the input holds no NodePool to tune; add them with `kubectl get nodepools -o yaml`",
        ));
    }
    let (load, cache) = (all_pending(snapshot), CatalogCache::default());
    load.pools.iter().for_each(|pool| cache.prepare(&pool.catalog));
    let settings = &Settings { min_values: MinValuesPolicy::Strict, ..settings.clone() };
    let problem = Problem::encode(&load, settings, &cache).map_err(|it| InputError::over_limit(it.to_string()))?;
    let karpenter = Karpenter { settings, cache: &cache };
    let (order, mut warnings) = pools_to_search(&load, &karpenter);

    let mut parts = parts(&problem);
    parts.retain(|part| part.pools.iter().any(|pool| order.contains(pool)));
    let tuner = |(part, number): (Part<'_>, u64)| {
        let random = Rng::with_seed(seed.wrapping_mul(MOST_POOLS as u64).wrapping_add(number));
        tune_part(&part, &order, &karpenter, random, deadline)
    };
    let mut results: Vec<PartResult> = Vec::from_iter(parts.into_iter().zip(0..)).into_par_iter().map(tuner).collect();

    let mut tuned = load.clone();
    results.iter().flat_map(|result| &result.pools).for_each(|(at, pool)| tuned.pools[*at] = pool.clone());
    // Parts can be linked by rules between their pods, and a large one has only been sampled.
    let is_changed = results.iter().flat_map(|result| &result.tests).any(|[before, after]| before.cost != after.cost);
    if is_changed
        && !(places_as_many(&karpenter, &load, &tuned) && lowers_bill(&karpenter, [&load, &tuned], &mut warnings))
    {
        tuned = load.clone();
        results.iter_mut().flat_map(|result| &mut result.tests).for_each(|test| test[1] = test[0]);
    }
    let mut tuning = Tuning { summary: summarize(&results), warnings, ..Tuning::default() };
    let tuned = Problem::encode(&tuned, settings, &cache).map_err(|it| InputError::over_limit(it.to_string()))?;
    manifest::describe(&mut tuning, snapshot, [&problem, &tuned]);
    Ok(tuning)
}

/// A static pool has the nodes that it is told to have, and a closed one launches none.
fn is_tunable(pool: &Pool) -> bool {
    manifest_of(pool).is_some() && pool.closed.is_none()
}

/// The pods that the tunable pools run or would run, pending on an empty cluster.
fn all_pending(snapshot: &Snapshot) -> Snapshot {
    let vacated = snapshot
        .nodes
        .iter()
        .filter(|node| pool_of(&snapshot.pools, node).is_some_and(|pool| is_tunable(&snapshot.pools[pool])));
    let running = vacated.flat_map(|node| &node.pods).filter(|pod| needs_a_node(pod));
    // One that Karpenter would refuse today must still find a node once it is put right.
    let afresh = |pod: &Pod| Pod { leaving: None, nominated: false, terminating: false, refusal: None, ..pod.clone() };
    let mut pending: Vec<Pod> = snapshot.pending.iter().chain(running).map(afresh).collect();
    pending.sort_by(|a, b| a.id.cmp(&b.id));
    let mut load = Snapshot { pending: pending.into(), nodes: Default::default(), ..snapshot.clone() };
    load.pools.iter_mut().filter(|pool| is_tunable(pool)).for_each(|pool| pool.usage = Resources::default());
    load
}

/// The tunable pools that the load uses, the dearest first, and a warning about each kind that is left out.
fn pools_to_search(load: &Snapshot, karpenter: &Karpenter) -> (Vec<usize>, Vec<Warning>) {
    let mut spent = BTreeMap::new();
    for node in karpenter.with_passes(load, plan_of).into_iter().flat_map(|plan| plan.nodes) {
        *spent.entry(node.node_pool).or_insert(0.0) += node.price;
    }
    let spent = |at: usize| spent.get(&load.pools[at].name).copied().unwrap_or(0.0);
    let mut order: Vec<usize> =
        (0..load.pools.len()).filter(|&at| is_tunable(&load.pools[at]) && spent(at) > 0.0).collect();
    order.sort_by(|&a, &b| spent(b).total_cmp(&spent(a)));

    let mut warnings = Vec::new();
    if let Some(other) = load.pools.iter().find(|pool| manifest_of(pool).is_none()) {
        let message = format!("Provisioners and node groups, such as {}, are neither tuned nor printed", other.name);
        warnings.push(Warning::new(WarningCode::PoolNotTuned, message));
    }
    if order.is_empty() {
        let message = "no pod of the input uses a NodePool that can launch nodes, so there is no load to tune for";
        warnings.push(Warning::new(WarningCode::PoolNotTuned, message));
    }
    if let Some(&next) = order.get(MOST_POOLS) {
        let (others, name) = (order.len() - MOST_POOLS, &load.pools[next].name);
        let message = format!(
            "only the {MOST_POOLS} dearest NodePools are searched; to tune the other {others}, such as {name}, give them alone"
        );
        warnings.push(Warning::new(WarningCode::PoolNotTuned, message));
    }
    order.truncate(MOST_POOLS);
    (order, warnings)
}

fn parts(problem: &Problem) -> Vec<Part<'_>> {
    let pools_of = |class: &podpack_encoder::Class| -> Vec<usize> {
        let usable = class.allowed.intersection(&class.fits);
        class
            .pools
            .iter()
            .map(|&pool| pool as usize)
            .filter(|&pool| usable.intersects(&problem.of_pool[pool]))
            .collect()
    };
    let usable: Vec<Vec<usize>> = problem.classes.iter().map(pools_of).collect();
    let roots = connected(problem.snapshot.pools.len(), usable.iter().map(|pools| pools.iter().copied()));
    let mut parts = BTreeMap::new();
    for (pool, &root) in roots.iter().enumerate() {
        parts.entry(root).or_insert_with(|| Part { problem, pools: Vec::new(), classes: Vec::new() }).pools.push(pool);
    }
    for (class, pools) in (0..).zip(&usable) {
        pools
            .first()
            .and_then(|&pool| parts.get_mut(&roots[pool]))
            .into_iter()
            .for_each(|part| part.classes.push(class));
    }
    parts.into_values().collect()
}

struct PartResult {
    /// The pools as tuned, by index.
    pools: Vec<(usize, Pool)>,
    /// For each unseen variation, its outcomes before and after, scaled to the whole load.
    tests: Vec<[Outcome; 2]>,
}

fn tune_part(part: &Part, order: &[usize], karpenter: &Karpenter, mut random: Rng, deadline: &Deadline) -> PartResult {
    let all = &part.problem.snapshot.pools;
    let pools: Vec<&Pool> = part.pools.iter().map(|&at| &all[at]).collect();
    let may_raise: Vec<bool> = pools.iter().map(|pool| may_raise(pool, &pools, all)).collect();
    let mut order: Vec<usize> = order.iter().filter_map(|pool| part.pools.binary_search(pool).ok()).collect();
    // A pool that loses every tie has no load yet, and may be the better one.
    let is_passed_over = |at: &usize| may_raise[*at] && is_tunable(pools[*at]) && !order.contains(at);
    let passed_over = Vec::from_iter((0..pools.len()).filter(is_passed_over).take(MOST_POOLS - order.len()));
    order.extend(passed_over);
    let space = |(at, &pool): (usize, &usize)| order.contains(&at).then(|| Space::new(part.problem, pool));
    let spaces = Spaces(part.pools.iter().enumerate().map(space).collect());
    let seen = (PODS_SEEN / part.pods().max(1)).clamp(SEEN.0, SEEN.1);
    let mut draw = |count: usize| -> Vec<Snapshot> { (0..count).map(|_| part.vary(&mut random)).collect() };
    let (training, mut choosing, unseen) = (draw(seen), draw(seen - 2), draw(UNSEEN));

    let with_baseline = |load: Snapshot| karpenter.first_answer(&load).map(|outcome| (load, outcome));
    let search = Search {
        karpenter,
        spaces: &spaces,
        loads: training.into_iter().filter_map(with_baseline).collect(),
        may_raise,
        deadline,
    };
    let ranked = search.run(&order);

    let untuned: Setting = vec![Default::default(); pools.len()];
    let outcomes = |setting: &Setting, loads: &[Snapshot]| -> Option<Vec<Outcome>> {
        loads.par_iter().map(|load| karpenter.consolidated(&spaces.load_under(setting, load))).collect()
    };
    let has_own_load = part.unvaried().map(|own| choosing.insert(0, own)).is_some();
    let baseline = if ranked.is_empty() { None } else { outcomes(&untuned, &choosing) };
    let judge = |setting: Setting| {
        let (before, after) = (baseline.as_deref()?, outcomes(&setting, &choosing)?);
        let is_dearer_today = has_own_load && after[0].cost > before[0].cost;
        let share = cost_share(before, &after).filter(|share| *share <= 1.0 - LEAST_SAVING && !is_dearer_today)?;
        Some((share * spaces.handicap(&setting), setting))
    };
    let judged: Vec<(f64, Setting)> = finalists(ranked, &search).into_par_iter().filter_map(judge).collect();
    let chosen = judged.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, setting)| setting);

    let before = outcomes(&untuned, &unseen).unwrap_or_default();
    let tested = chosen.and_then(|setting| Some((outcomes(&setting, &unseen)?, setting)));
    let holds =
        |(after, _): &(Vec<Outcome>, Setting)| cost_share(&before, after).is_some_and(|it| it <= 1.0 - LEAST_SAVING);
    let (after, setting) = tested.filter(holds).unwrap_or_else(|| (before.clone(), untuned));

    let mut tuned: Vec<Pool> = pools.into_iter().cloned().collect();
    spaces.apply(&setting, &mut tuned);
    let share = part.sampled_share();
    let scaled = |it: Outcome| Outcome { first_cost: it.first_cost / share, cost: it.cost / share, ..it };
    let tests = before.into_iter().zip(after).map(|(before, after)| [before, after].map(scaled)).collect();
    PartResult { pools: part.pools.iter().copied().zip(tuned).collect(), tests }
}

/// The best settings that differ in their first answer. Those that do not are mostly the same types under other names.
fn finalists(ranked: Vec<Setting>, search: &Search) -> Vec<Setting> {
    let mut costs = Vec::new();
    let is_new = |setting: &Setting| {
        let outcome = search.karpenter.first_answer(&search.spaces.load_under(setting, &search.loads[0].0));
        let cost = outcome.map(|outcome| outcome.cost);
        !costs.contains(&cost) && {
            costs.push(cost);
            true
        }
    };
    ranked.into_iter().filter(is_new).take(FINALISTS).collect()
}

/// What `after` costs as a share of `before`; `None` if it leaves out a pod.
fn cost_share(before: &[Outcome], after: &[Outcome]) -> Option<f64> {
    let total = |outcomes: &[Outcome]| outcomes.iter().map(|outcome| outcome.cost).sum::<f64>();
    before.iter().zip(after).all(|(before, after)| after.placed >= before.placed).then(|| total(after) / total(before))
}

/// Whether Karpenter places as many pods of each class. The two have the same pods, and so the same classes.
fn places_as_many(karpenter: &Karpenter, before: &Snapshot, after: &Snapshot) -> bool {
    let placed = |load| {
        karpenter.with_passes(load, |problem, passes| {
            let mut counts = vec![0usize; problem.classes.len()];
            passes.bindings.iter().map(|it| it.class).for_each(|class: ClassId| counts[class as usize] += 1);
            counts
        })
    };
    placed(before)
        .zip(placed(after))
        .is_some_and(|(before, after)| before.iter().zip(after).all(|(was, is)| is >= *was))
}

/// Narrowing a pool can leave a commitment unused, or save only what a commitment has paid for already.
fn lowers_bill(karpenter: &Karpenter, loads: [&Snapshot; 2], warnings: &mut Vec<Warning>) -> bool {
    if loads[0].commitments.is_empty() {
        return true;
    }
    let [before, after] = loads.map(|load| {
        let plan = karpenter.with_passes(load, plan_of).unwrap_or_default();
        podpack_validators::bill(load, [], &plan.nodes).total * HOURS_A_MONTH
    });
    let message = format!(
        "the search is at list prices; under the commitments, its best setting takes the bill for this load as first \
         launched from ${before:.0} to ${after:.0} a month"
    );
    warnings.push(Warning::new(WarningCode::ListPrices, message));
    after < before
}

fn summarize(results: &[PartResult]) -> TuningSummary {
    let of_variation = |number: usize, cost: fn(&Outcome) -> f64| {
        let tests = || results.iter().filter_map(|result| result.tests.get(number));
        [0, 1].map(|side| tests().fold(0.0, |sum, test| sum + cost(&test[side])))
    };
    let mean =
        |cost| [0, 1].map(|side| (0..UNSEEN).map(|at| of_variation(at, cost)[side]).sum::<f64>() / UNSEEN as f64);
    let saving = |[before, after]: [f64; 2]| if before > 0.0 { 1.0 - after / before } else { 0.0 };
    let savings = || (0..UNSEEN).map(|at| saving(of_variation(at, |it| it.cost)));
    let [hourly_cost_before, hourly_cost_after] = mean(|it| it.cost);
    let [first_hourly_cost_before, first_hourly_cost_after] = mean(|it| it.first_cost);
    TuningSummary {
        variations: UNSEEN,
        hourly_cost_before,
        hourly_cost_after,
        first_hourly_cost_before,
        first_hourly_cost_after,
        least_saving: savings().fold(f64::INFINITY, f64::min),
        most_saving: savings().fold(f64::NEG_INFINITY, f64::max),
    }
}
