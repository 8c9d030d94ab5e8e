//! Properties of plans for seeded random clusters. `JUDGE_SEEDS=1000..5000` tries other seeds than the usual ones.

pub mod cluster;
mod exhaustive;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use anyhow::{Result, anyhow, bail, ensure};
use fastrand::Rng;
use podpack_encoder::{Census, independent_parts};
use podpack_model::keys::{INSTANCE_TYPE, ZONE};
use podpack_model::{Effect, Plan, Price, RepackSettings, Settings, Snapshot};
use podpack_solver::{CatalogCache, Options, Progress, Strategy};
use podpack_testbed::objects::*;
use podpack_validators::{check_weights, compare, validate};
use rayon::prelude::*;
use serde_json::{Value, json};

use self::cluster::{Size, cluster};
use self::exhaustive::{OutOfBudget, Score, find_better};
use crate::promises::{OUR_STRATEGIES, check_plan, check_promises, solve, valid_reference};

/// The most plans that one brute-force search replays.
const REPLAYS: usize = 50_000;
/// The most attempts at cutting a failing cluster down.
const CUTS: usize = 60;

fn tiny(rng: &mut Rng) -> Size {
    Size {
        pending: rng.usize(1..=6),
        apps: rng.usize(1..=3),
        types: rng.usize(2..=3),
        zones: 2,
        nodes: 2,
        strictness: 0.18,
    }
}

fn medium(rng: &mut Rng) -> Size {
    let pending = 10 + rng.usize(..=290) * rng.usize(..=290) / 290;
    let strictness = [0.04, 0.1, 0.2][rng.usize(..3)];
    Size { pending, apps: rng.usize(2..=2 + pending / 8), types: rng.usize(3..=8), zones: 3, nodes: 8, strictness }
}

fn running(rng: &mut Rng) -> Size {
    Size {
        pending: rng.usize(..4),
        apps: rng.usize(2..=8),
        types: rng.usize(2..=5),
        zones: 3,
        nodes: 20,
        strictness: 0.12,
    }
}

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let parse = |text: &str| text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    env::var("JUDGE_SEEDS").map_or(usual, |text| parse(&text).expect("JUDGE_SEEDS is written FROM..TO"))
}

/// Checks a property on the cluster of each seed. The first few that fail are cut down and saved.
fn for_each_cluster(
    name: &str,
    usual: Range<u64>,
    size: fn(&mut Rng) -> Size,
    property: impl Fn(&[Value]) -> Result<()> + Sync,
) {
    let check = |objects: &[Value]| {
        catch_unwind(AssertUnwindSafe(|| property(objects))).unwrap_or_else(|_| Err(anyhow!("a panic")))
    };
    let failing = |seed| {
        let mut rng = Rng::with_seed(seed);
        let size = size(&mut rng);
        let objects = cluster(&mut rng, size);
        check(&objects).err().map(|error| (seed, objects, error))
    };
    let failures: Vec<_> = seeds(usual).into_par_iter().filter_map(failing).collect();
    let count = failures.len();
    let report = |(seed, mut objects, mut error): (u64, Vec<Value>, anyhow::Error)| {
        let total = objects.len();
        // The catalog and the first pool stay, or podpack's defaults would take their place.
        let runs =
            [32, 8, 1].into_iter().flat_map(|length| (2..total).step_by(length).rev().map(move |at| at..at + length));
        let mut cuts = 0;
        for run in runs {
            if cuts == CUTS || run.end > objects.len() {
                continue;
            }
            cuts += 1;
            let smaller = [&objects[..run.start], &objects[run.end..]].concat();
            if let Err(same) = check(&smaller) {
                (objects, error) = (smaller, same);
            }
        }
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{seed}.json"));
        fs::write(&path, list(&objects)).expect("the target folder can be written");
        format!("{}: {error:#}", path.display())
    };
    let reports: Vec<String> = failures.into_iter().take(8).map(report).collect();
    assert!(count == 0, "{count} seeds fail, among them:\n{}", reports.join("\n"));
}

fn optimize(snapshot: &Snapshot) -> Result<Plan> {
    solve(snapshot, Strategy::Optimize, &Settings::default())
}

fn keeps_promises(snapshot: &Snapshot, plan: &Plan, reference: &Plan) -> bool {
    let settings = Settings::default();
    compare(snapshot, plan, reference, &settings).is_none()
        && check_weights(snapshot, plan, Some(reference), &settings).is_empty()
}

fn outline(plan: &Plan) -> String {
    let nodes = plan.nodes.iter().map(|node| {
        format!(
            "{}={}/{}/{}/{}{:?}",
            node.name, node.node_pool, node.instance_type, node.zone, node.capacity_type, node.labels
        )
    });
    let placements = plan.placements.iter().map(|placement| format!("{} on {}", placement.pod, placement.node));
    nodes.chain(placements).collect::<Vec<_>>().join(", ")
}

/// Counts searches, so that a test cannot pass by giving up on most of them.
#[derive(Default)]
struct Searches {
    finished: AtomicUsize,
    abandoned: AtomicUsize,
}

impl Searches {
    fn find_better(
        &self,
        snapshot: &Snapshot,
        settings: &Settings,
        target: &Score,
        is_admissible: &dyn Fn(&Plan) -> bool,
    ) -> Option<Plan> {
        let found = find_better(snapshot, settings, target, REPLAYS, is_admissible);
        if matches!(found, Err(OutOfBudget)) { &self.abandoned } else { &self.finished }
            .fetch_add(1, Ordering::Relaxed);
        found.ok().flatten()
    }

    fn assert_most_finished(self) {
        let (finished, abandoned) = (self.finished.into_inner(), self.abandoned.into_inner());
        println!("{finished} searches saw every plan, and {abandoned} ran out of budget");
        assert!(finished > 4 * abandoned);
    }
}

#[test]
fn tiny_clusters_get_plans_that_keep_the_promises() {
    for_each_cluster("tiny", 0..400, tiny, |objects| {
        check_promises(&snapshot(objects), &OUR_STRATEGIES, &Settings::default())
    });
}

#[test]
fn medium_clusters_get_fast_plans_that_keep_the_promises() {
    let check = |objects: &[Value]| check_promises(&snapshot(objects), &[Strategy::Fast], &Settings::default());
    for_each_cluster("medium-fast", 0..100, medium, check);
}

/// In these, moving every pod that a heavier pool could take would cost some pod its place.
#[test]
fn a_light_node_is_emptied_although_other_pods_cannot_move() {
    let check = |objects: &[Value]| check_promises(&snapshot(objects), &OUR_STRATEGIES, &Settings::default());
    for seed in [5782, 6375, 11330, 11409] {
        for_each_cluster("weights", seed..seed + 1, medium, check);
    }
}

#[test]
fn medium_clusters_get_optimized_plans_that_keep_the_promises() {
    let check = |objects: &[Value]| check_promises(&snapshot(objects), &[Strategy::Optimize], &Settings::default());
    for_each_cluster("medium-optimized", 0..30, medium, check);
}

#[test]
fn no_plan_for_a_few_pods_beats_optimize() {
    let (searches, settings) = (Searches::default(), Settings::default());
    for_each_cluster("optimum", 0..150, tiny, |objects| {
        let snapshot = snapshot(objects);
        // What a plan may do is measured against the greedy, which is only to be had where its own plan is valid.
        let Some(reference) = valid_reference(&snapshot, &settings)? else { return Ok(()) };
        let keeps_promises = |plan: &Plan| keeps_promises(&snapshot, plan, &reference);
        let plan = optimize(&snapshot)?;
        let score = Score::of(&snapshot, &plan);
        if let Some(better) = searches.find_better(&snapshot, &settings, &score, &keeps_promises) {
            bail!(
                "{score:?} of [{}] loses to {:?} of [{}]",
                outline(&plan),
                Score::of(&snapshot, &better),
                outline(&better)
            );
        }
        Ok(())
    });
    searches.assert_most_finished();
}

/// Holds the bound of each tiny cluster, as `change` leaves it, against brute force. So that it tries what its name
/// says, `matters` must be true of the plans of one cluster in ten, and the LP over whole loads must run as often.
fn check_bounds(name: &str, options: Options, change: fn(&mut Vec<Value>), matters: fn(&Snapshot, &Plan) -> bool) {
    const CLUSTERS: usize = 100;
    let (searches, mattered, by_columns) = (Searches::default(), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let counter = by_columns.clone();
    let count =
        move |progress: Progress| _ = counter.fetch_add((progress.step == "bounding").into(), Ordering::Relaxed);
    let options = Options { on_progress: Some(Arc::new(count)), ..options };
    for_each_cluster(name, 0..CLUSTERS as u64, tiny, |objects| {
        let mut objects = objects.to_vec();
        change(&mut objects);
        let (mut snapshot, settings) = (snapshot(&objects), &options.settings);
        let plan = podpack_solver::solve(&snapshot, &options, &CatalogCache::default())?;
        ensure!(validate(&snapshot, &plan, settings).is_valid(), "[{}] is invalid", outline(&plan));
        let bound = plan.summary.lower_bound.ok_or_else(|| anyhow!("[{}] has no bound", outline(&plan)))?;
        ensure!(bound <= plan.summary.hourly_cost, "the bound is {bound}, above its own [{}]", outline(&plan));
        mattered.fetch_add(matters(&snapshot, &plan).into(), Ordering::Relaxed);
        snapshot.pending.retain(|pod| plan.placements.iter().any(|placement| placement.pod == pod.id));
        let target = Score { cost: Price::from_dollars(bound - 1e-8), ..Score::of(&snapshot, &plan) };
        let respects_weights = |other: &Plan| {
            settings.max_spot_share.is_some() || check_weights(&snapshot, other, Some(&plan), settings).is_empty()
        };
        let refutes = |other: &Plan| Score::of(&snapshot, other).cost < target.cost && respects_weights(other);
        if let Some(cheaper) = searches.find_better(&snapshot, settings, &target, &refutes) {
            bail!("the bound is {bound}, above [{}]", outline(&cheaper));
        }
        let same = plan.summary.same_preferences_lower_bound.unwrap_or(-1.0);
        ensure!(
            (bound..=plan.summary.hourly_cost).contains(&same),
            "the second bound is {same} for [{}]",
            outline(&plan)
        );
        let target = Score { cost: Price::from_dollars(same - 1e-8), ..target.clone() };
        let refutes = |other: &Plan| {
            Score::of(&snapshot, other).cost < target.cost
                && keeps_the_same(&snapshot, other, &plan)
                && respects_weights(other)
        };
        if let Some(cheaper) =
            (same > bound).then(|| searches.find_better(&snapshot, settings, &target, &refutes)).flatten()
        {
            bail!("the second bound is {same}, above [{}]", outline(&cheaper));
        }
        Ok(())
    });
    searches.assert_most_finished();
    let (mattered, by_columns) = (mattered.into_inner(), by_columns.load(Ordering::Relaxed));
    println!("it mattered in {mattered} clusters, and {by_columns} were bounded by columns");
    assert!(10 * mattered >= CLUSTERS && (10 * by_columns >= CLUSTERS || !options.skip_exact_methods));
}

/// Whether each pod surely keeps in `other` what it keeps in `plan`. The validators only count preferences, so it must
/// give up none in `other`, or all in `plan`.
fn keeps_the_same(snapshot: &Snapshot, other: &Plan, plan: &Plan) -> bool {
    let (mut start, mut before) = (other.clone(), 0);
    start.placements.clear();
    other.placements.iter().all(|placement| {
        start.placements.push(placement.clone());
        let so_far = validate(snapshot, &start, &Settings::default()).preferences_given_up;
        let spec = &snapshot.pending.iter().find(|pod| pod.id == placement.pod).expect("it is pending").spec;
        let taints =
            snapshot.pools.iter().flat_map(|it| &it.taints).chain(snapshot.nodes.iter().flat_map(|it| &it.taints));
        let soft = spec.preferred_terms.len()
            + spec.preferred_affinity.len()
            + spec.preferred_anti_affinity.len()
            + spec.spreads.iter().filter(|spread| !spread.required).count()
            + taints.filter(|taint| taint.effect == Effect::PreferNoSchedule).take(1).count();
        let keeps_none = plan.placements.iter().any(|it| it.pod == placement.pod && it.relaxed.len() == soft);
        std::mem::replace(&mut before, so_far) == so_far || keeps_none
    })
}

fn by_exact_methods() -> Options {
    Options { skip_exhaustive_search: true, ..Options::default() }
}

fn by_linear_programs() -> Options {
    Options { skip_exact_methods: true, ..by_exact_methods() }
}

/// Changes each pod that has no node, given its place among them.
fn change_pending(objects: &mut [Value], change: impl Fn(usize, Value) -> Value) {
    let pending = objects.iter_mut().filter(|it| it["kind"] == "Pod" && it["spec"]["nodeName"].is_null());
    pending.enumerate().for_each(|(at, pod)| *pod = change(at, pod.take()));
}

/// Leaves one pool and four pending pods, so that brute force sees every plan although `change` adds choices.
fn cut_down(objects: &mut Vec<Value>) {
    let (mut pools, mut pods) = (0.., 0..);
    objects.retain(|object| match object["kind"].as_str() {
        Some("NodePool") => pools.next() < Some(1),
        Some("Pod") if object["spec"]["nodeName"].is_null() => pods.next() < Some(4),
        _ => true,
    });
}

/// Each application gets one rule, on its own pods or on those of the first.
fn with_rules_on_zones(objects: &mut [Value]) {
    let salt = objects.len();
    change_pending(objects, |_, pod| {
        let own = pod["metadata"]["labels"]["app"].as_str().unwrap_or_default().to_owned();
        let choice = salt + usize::from(own.as_bytes()[own.len() - 1]);
        let app = if choice.is_multiple_of(3) { "app0" } else { &own };
        pod.spec(match choice % 5 {
            0 => required("podAffinity", &[pod_term(app, ZONE)]),
            1 => required("podAntiAffinity", &[pod_term(app, ZONE)]),
            2 => spreading(&[spread(app, ZONE).with(json!({"minDomains": 2 + salt % 2}))]),
            _ => spreading(&[spread(app, ZONE)]),
        })
    });
}

#[test]
fn no_plan_under_rules_on_zones_costs_less_than_the_bound() {
    let raises_it = |snapshot: &Snapshot, plan: &Plan| {
        let zones_free = podpack_solver::solve(snapshot, &by_linear_programs(), &CatalogCache::default());
        zones_free.is_ok_and(|free| free.summary.lower_bound < plan.summary.lower_bound)
    };
    check_bounds("zone-bound", by_exact_methods(), |objects| with_rules_on_zones(objects), raises_it);
}

#[test]
fn no_plan_costs_less_than_the_bound_that_caps_a_node_by_its_zone() {
    // One node would hold all the pods, but for their rules.
    let on_large_nodes = |objects: &mut Vec<Value>| {
        with_rules_on_zones(objects);
        for kind in objects[0]["spec"]["instanceTypes"].as_array_mut().into_iter().flatten() {
            kind["capacity"] = kind["capacity"].take().with(json!({"cpu": "32", "memory": "128Gi"}));
        }
    };
    let raises_it = |snapshot: &Snapshot, plan: &Plan| {
        let mut free = snapshot.clone();
        free.pending.retain(|pod| plan.placements.iter().any(|placement| placement.pod == pod.id));
        for spec in free.pending.iter_mut().map(|pod| Arc::make_mut(&mut pod.spec)) {
            spec.spreads.retain(|spread| *spread.topology_key != *ZONE);
            spec.anti_affinity.retain(|term| *term.topology_key != *ZONE);
        }
        let free = podpack_solver::solve(&free, &by_linear_programs(), &CatalogCache::default());
        free.is_ok_and(|free| free.summary.lower_bound < plan.summary.lower_bound)
    };
    check_bounds("zone-cap-bound", by_linear_programs(), on_large_nodes, raises_it);
}

#[test]
fn no_plan_that_keeps_each_pods_preferences_costs_less_than_the_second_bound() {
    let preferring = |objects: &mut Vec<Value>| {
        cut_down(objects);
        let wishes =
            [term(INSTANCE_TYPE, "In", &["type1"]), term(ZONE, "In", &["nowhere"]), term(ZONE, "In", &["zone1"])];
        change_pending(objects, |at, pod| pod.spec(preferred_nodes(wishes[at % 3].clone())));
    };
    let is_higher = |_: &Snapshot, plan: &Plan| plan.summary.same_preferences_lower_bound > plan.summary.lower_bound;
    check_bounds("second-bound", by_exact_methods(), preferring, is_higher);
    check_bounds("second-lp-bound", by_linear_programs(), preferring, is_higher);
}

#[test]
fn no_plan_on_several_heavy_pools_costs_less_than_the_bound() {
    // Two heavy pools of the first two types, which are dear, and of which each has room for about one node.
    let weigh = |objects: &mut Vec<Value>| {
        cut_down(objects);
        for number in 0..2 {
            let kind = &mut objects[0]["spec"]["instanceTypes"][number];
            kind["capacity"]["cpu"] = (2 + number).to_string().into();
            kind["offerings"] = json!([offering("zone0", 0.5), offering("zone1", 0.5)]);
            let only = requirement(INSTANCE_TYPE, "In", &[&format!("type{number}")]);
            let limits = json!({"cpu": 3 + objects.len() % 2});
            let heavy = pool(&format!("heavy{number}")).spec(json!({"weight": 50 + number, "limits": limits}));
            objects.push(heavy.template(json!({"requirements": [only]})));
        }
        objects[0]["spec"]["instanceTypes"].as_array_mut().expect("a list").truncate(2);
        let cheap = instance_type("cheap", 4, 0.1).with(json!({"offerings": [offering("zone0", 0.1)]}));
        objects[0]["spec"]["instanceTypes"].as_array_mut().expect("a list").push(cheap);
    };
    let uses_both = |_: &Snapshot, plan: &Plan| {
        ["heavy0", "heavy1"].iter().all(|heavy| plan.nodes.iter().any(|node| *node.node_pool == **heavy))
    };
    check_bounds("heavy-bound", by_linear_programs(), weigh, uses_both);
}

/// Gives the pods of the first application a tainted pool of their own.
fn with_a_team(objects: &mut Vec<Value>) {
    let labelled = json!({"template": {"metadata": {"labels": {"team": "first"}}}});
    objects.push(pool("team").template(tainted("team", "NoSchedule")).spec(labelled));
    let of_team = tolerating("team").with(json!({"nodeSelector": {"team": "first"}}));
    change_pending(
        objects,
        |_, pod| if pod["metadata"]["labels"]["app"] == "app0" { pod.spec(of_team.clone()) } else { pod },
    );
}

#[test]
fn no_plan_for_the_whole_costs_less_than_the_sum_of_the_parts_bounds() {
    let is_split = |snapshot: &Snapshot, _: &Plan| {
        independent_parts(snapshot, &Census::of(snapshot), &Settings::default(), &CatalogCache::default())
            .is_some_and(|parts| parts.len() > 1)
    };
    check_bounds("parts-bound", by_exact_methods(), with_a_team, is_split);
}

#[test]
fn plans_made_in_parts_keep_the_promises_of_the_whole() {
    for (name, seeds, size) in [("tiny-parts", 0..300, tiny as fn(&mut Rng) -> Size), ("medium-parts", 0..60, medium)] {
        for_each_cluster(name, seeds, size, |objects| {
            let mut objects = objects.to_vec();
            with_a_team(&mut objects);
            check_promises(&snapshot(&objects), &[Strategy::Fast], &Settings::default())
        });
    }
}

#[test]
fn plans_that_start_from_an_earlier_one_keep_the_promises() {
    for_each_cluster("from", 0..40, medium, |objects| {
        let (now, settings) = (snapshot(objects), Settings::default());
        let mut before = now.clone();
        before.pending = now.pending.iter().enumerate().filter(|(at, _)| at % 9 > 0).map(|it| it.1.clone()).collect();
        let earlier = Some(Arc::new(solve(&before, Strategy::Fast, &settings)?));
        let options = Options { earlier, gap: Some(0.3), ..Options::default() };
        let plan = podpack_solver::solve(&now, &options, &CatalogCache::default())?;
        check_plan(&now, &plan, valid_reference(&now, &settings)?.as_ref(), &settings)
    });
}

#[test]
fn no_plan_for_the_same_pods_and_preferences_costs_less_than_the_bound() {
    let is_positive = |_: &Snapshot, plan: &Plan| plan.summary.lower_bound > Some(0.0);
    check_bounds("bound", Options::default(), |_| (), is_positive);
    check_bounds("exact-bound", by_exact_methods(), |_| (), is_positive);
    check_bounds("lp-bound", by_linear_programs(), |_| (), is_positive);
}

#[test]
fn no_plan_that_respects_the_weights_costs_less_than_the_bound() {
    // The first pool is the heavier, has the first type alone, and soon reaches its limit.
    let weigh = |objects: &mut Vec<Value>| {
        let only = requirement(INSTANCE_TYPE, "In", &["type0"]);
        let limits = json!({"cpu": 4 + objects.len() % 8});
        objects[1] =
            objects[1].clone().spec(json!({"weight": 50, "limits": limits})).template(json!({"requirements": [only]}));
    };
    let has_a_choice = |snapshot: &Snapshot, plan: &Plan| {
        snapshot.pools.len() > 1 && plan.nodes.iter().any(|node| &*node.node_pool == "pool0")
    };
    check_bounds("weighted-exact-bound", by_exact_methods(), weigh, has_a_choice);
    check_bounds("weighted-bound", by_linear_programs(), weigh, has_a_choice);
}

#[test]
fn no_plan_within_the_spot_share_costs_less_than_the_bound() {
    // Small nodes, so that a plan needs several, and one spot market for each type, at prices that differ.
    let on_spot = |objects: &mut Vec<Value>| {
        for (cents, kind) in (1..).zip(objects[0]["spec"]["instanceTypes"].as_array_mut().into_iter().flatten()) {
            kind["offerings"].as_array_mut().expect("a list").truncate(2);
            let spot = json!({"capacityType": "spot", "price": f64::from(cents) / 100.0});
            kind["offerings"][0] = kind["offerings"][0].clone().with(spot);
            kind["capacity"]["cpu"] = "3".into();
        }
    };
    let share_binds = |snapshot: &Snapshot, plan: &Plan| {
        optimize(snapshot).is_ok_and(|free| free.summary.hourly_cost < plan.summary.hourly_cost)
    };
    for mut options in [Options::default(), by_exact_methods(), by_linear_programs()] {
        options.settings.max_spot_share = Some(0.5);
        check_bounds("spot-bound", options, on_spot, share_binds);
    }
}

#[test]
fn the_order_of_the_objects_does_not_change_the_plan() {
    for_each_cluster("reordered", 0..100, tiny, |objects| {
        let reversed: Vec<Value> = objects.iter().rev().cloned().collect();
        let (plan, other) = (optimize(&snapshot(objects))?, optimize(&snapshot(&reversed))?);
        ensure!(outline(&plan) == outline(&other), "[{}] becomes [{}]", outline(&plan), outline(&other));
        Ok(())
    });
}

/// Checks that two clusters that admit the same plans, under the names that `rename` swaps, have the same optimum.
/// The one excuse is a promise: a plan may be better in one only if it is worse than the other's greedy plan.
fn check_same_optimum(objects: &[Value], changed: &[Value], rename: fn(&str) -> String) -> Result<()> {
    let mut solved = Vec::new();
    for snapshot in [snapshot(objects), snapshot(changed)] {
        let plan = optimize(&snapshot)?;
        solved.push((Score::of(&snapshot, &plan), plan, snapshot));
    }
    solved.sort_by(|a, b| a.0.cmp(&b.0));
    let [(better_score, better, _), (score, plan, snapshot)] = &solved[..] else { bail!("there are two") };
    let better: Plan = serde_json::from_str(&rename(&serde_json::to_string(better)?))?;
    // Where Karpenter's own plan is invalid, the summary is all that is known of the greedy.
    let is_excused = match valid_reference(snapshot, &Settings::default())? {
        Some(reference) => !keeps_promises(snapshot, &better, &reference),
        None => better.summary.reference_hourly_cost != plan.summary.reference_hourly_cost,
    };
    ensure!(score == better_score || is_excused, "{better_score:?} becomes {score:?}");
    Ok(())
}

/// Swaps the numbers 0 and 2 in names, which reverses every order by name.
fn swap_names(text: &str) -> String {
    let mut text = text.to_owned();
    for kind in ["app", "pool", "node", "type", "zone"] {
        for (from, to) in [("0", "#"), ("2", "0"), ("#", "2")] {
            text = text.replace(&format!("{kind}{from}"), &format!("{kind}{to}"));
        }
    }
    text
}

#[test]
fn renaming_does_not_change_the_optimum() {
    for_each_cluster("renamed", 0..150, tiny, |objects| {
        let renamed: Vec<Value> = serde_json::from_str(&swap_names(&serde_json::to_string(objects)?))?;
        check_same_optimum(objects, &renamed, swap_names)
    });
}

/// Why the invariance needs its excuse. The greedy takes equal pods in the order of their names, and every pod that it
/// places must be placed.
#[test]
fn names_decide_the_cost_where_the_greedy_gives_out_scarce_room() {
    let cost = |on_cheap: &str, on_dear: &str| {
        let held_to = |name, kind| pod(name, "1").spec(json!({"nodeSelector": {INSTANCE_TYPE: kind}}));
        let types = catalog(&[instance_type("cheap", 2, 1.0), instance_type("dear", 2, 2.0)]);
        let one_node = pool("general").spec(json!({"limits": {"cpu": 2}}));
        let objects = [types, one_node, held_to(on_cheap, "cheap"), held_to(on_dear, "dear")];
        optimize(&snapshot(&objects)).unwrap().summary.hourly_cost
    };
    assert_eq!((cost("a", "b"), cost("b", "a")), (1.0, 2.0));
}

#[test]
fn a_dearer_offering_in_an_existing_zone_does_not_change_the_optimum() {
    for_each_cluster("dearer", 0..150, tiny, |objects| {
        // To a rule that reads the names of types, a twin under another name is a new choice.
        let rules = objects.iter().map(|object| object["spec"].to_string());
        if rules.into_iter().any(|rules| rules.contains("instance-type")) {
            return Ok(());
        }
        let mut changed = objects.to_vec();
        let types = changed[0]["spec"]["instanceTypes"].as_array_mut().expect("the catalog comes first");
        let dearer = types[0]["offerings"][0].clone().with(json!({"price": 0.9}));
        types.push(types[0].clone().with(json!({"name": "twin", "offerings": [dearer]})));
        check_same_optimum(objects, &changed, str::to_owned)
    });
}

#[test]
fn running_clusters_get_valid_repacks() {
    for_each_cluster("repack", 0..60, running, |objects| {
        let snapshot = snapshot(objects);
        let plan = podpack_solver::repack(
            &snapshot,
            &Options::default(),
            &RepackSettings::default(),
            &CatalogCache::default(),
        )?;
        ensure!(plan.waves.is_some(), "it has no waves");
        let (bound, cost) = (plan.summary.resulting_lower_bound, plan.summary.resulting_hourly_cost);
        ensure!(bound <= cost, "the bound {bound:?} is above the cost {cost:?}");
        validate(&snapshot, &plan, &Settings::default())
            .violations
            .first()
            .map_or(Ok(()), |violation| bail!("{violation}"))
    });
}

/// With a zonal count, a plan for one type and a plan for any, each worth a few nodes.
fn committed(objects: &[Value]) -> Snapshot {
    let price = objects[0]["spec"]["instanceTypes"][0]["offerings"][0]["price"].as_f64().expect("the catalog is first");
    let hourly = price * (1 + objects.len() % 4) as f64 / 2.0;
    let specs = [
        json!({"hourly": hourly, "nodes": 1, "requirements": [requirement(ZONE, "In", &["zone1"])]}),
        json!({"hourly": hourly, "discount": "45%", "requirements": [requirement(INSTANCE_TYPE, "In", &["type1"])]}),
        json!({"hourly": hourly, "discount": "20%"}),
    ];
    let commitments =
        (0..).zip(specs).map(|(at, spec)| object("podpack.dev/v1", "Commitment", &format!("c{at}")).spec(spec));
    snapshot(&objects.iter().cloned().chain(commitments).collect::<Vec<_>>())
}

#[test]
fn with_commitments_plans_keep_the_promises() {
    let check = |objects: &[Value]| check_promises(&committed(objects), &OUR_STRATEGIES, &Settings::default());
    for_each_cluster("committed-tiny", 0..150, tiny, check);
    for_each_cluster("committed-medium", 0..12, medium, check);
}

#[test]
fn with_commitments_no_plan_for_a_few_pods_beats_optimize_or_the_bound() {
    let (searches, settings) = (Searches::default(), Settings::default());
    for_each_cluster("committed-optimum", 0..60, tiny, |objects| {
        let mut snapshot = committed(objects);
        if let Some(reference) = valid_reference(&snapshot, &settings)? {
            let (score, is_admissible) = (Score::of(&snapshot, &optimize(&snapshot)?), |plan: &Plan| {
                keeps_promises(&snapshot, plan, &reference)
            });
            if let Some(better) = searches.find_better(&snapshot, &settings, &score, &is_admissible) {
                bail!("{score:?} loses to [{}]", outline(&better));
            }
        }
        let plan = podpack_solver::solve(&snapshot, &by_linear_programs(), &CatalogCache::default())?;
        let bound = plan.summary.lower_bound.ok_or_else(|| anyhow!("[{}] has no bound", outline(&plan)))?;
        snapshot.pending.retain(|pod| plan.placements.iter().any(|placement| placement.pod == pod.id));
        let target = Score { cost: Price::from_dollars(bound - 1e-8), ..Score::of(&snapshot, &plan) };
        let refutes = |other: &Plan| {
            Score::of(&snapshot, other).cost < target.cost
                && check_weights(&snapshot, other, Some(&plan), &settings).is_empty()
        };
        match searches.find_better(&snapshot, &settings, &target, &refutes) {
            Some(cheaper) => bail!("the bound is {bound}, above [{}]", outline(&cheaper)),
            None => Ok(()),
        }
    });
    searches.assert_most_finished();
}

#[test]
fn with_commitments_running_clusters_get_valid_repacks() {
    for_each_cluster("committed-repack", 0..30, running, |objects| {
        let (snapshot, settings) = (committed(objects), RepackSettings::default());
        let plan = podpack_solver::repack(&snapshot, &Options::default(), &settings, &CatalogCache::default())?;
        let (bound, bill) = (plan.summary.resulting_lower_bound, plan.summary.resulting_hourly_bill);
        ensure!(bill.is_some() && bound <= bill, "the bound {bound:?} is above the bill {bill:?}");
        let verdict = validate(&snapshot, &plan, &Settings::default());
        verdict.violations.first().map_or(Ok(()), |violation| bail!("{violation}"))
    });
}
