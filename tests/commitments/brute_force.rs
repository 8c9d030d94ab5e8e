//! Plans and bounds for small random clusters, against every way to place their pods. The validators price each way.

use fastrand::Rng;
use podpack_model::{Plan, PlannedNode, RepackSettings, Snapshot, keys};
use podpack_solver::{CatalogCache, Options};
use podpack_testbed::objects::*;
use podpack_validators::{bill, validate};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::{commitment, of_types};

const TYPES: [(&str, u32); 4] = [("m5.large", 2), ("m5.xlarge", 4), ("c5.xlarge", 4), ("c5.2xlarge", 8)];
const SAME: f64 = 1e-6;

fn cents(rng: &mut Rng, from: f64, to: f64) -> f64 {
    ((from + rng.f64() * (to - from)) * 100.0).round() / 100.0
}

fn random_commitment(rng: &mut Rng, name: usize, prices: &[f64]) -> Value {
    let some: Vec<&str> = TYPES.iter().map(|it| it.0).filter(|_| rng.bool()).collect();
    let requirements = match rng.usize(..4) {
        0 => json!([requirement(keys::ZONE, "In", &["a"])]),
        1 | 2 if !some.is_empty() => of_types(&some),
        _ => json!([]),
    };
    let terms = match rng.usize(..4) {
        0 => json!({"discount": format!("{}%", 10 * rng.u32(1..7))}),
        1 => {
            json!({"rates": TYPES.iter().zip(prices).map(|(it, price)| (it.0, price * cents(rng, 0.4, 0.9))).collect::<Value>()})
        }
        2 => json!({"nodes": rng.u32(1..3)}),
        _ => json!({"nodes": rng.u32(1..4), "sizeOf": TYPES[rng.usize(..3)].0}),
    };
    commitment(&format!("c{name}"), json!({"requirements": requirements, "hourly": cents(rng, 0.1, 1.6)}).with(terms))
}

fn cluster(seed: u64, pending: usize, nodes: usize) -> Snapshot {
    let rng = &mut Rng::with_seed(seed);
    let prices = TYPES.map(|(_, cpu)| f64::from(cpu) * cents(rng, 0.2, 0.3));
    let types = TYPES.iter().zip(prices).map(|(&(name, cpu), price)| {
        let spot = json!({"zone": "b", "capacityType": "spot", "price": price * cents(rng, 0.3, 0.9)});
        let offerings =
            [offering("a", price), offering("b", price)].into_iter().chain((rng.u8(..4) == 0).then_some(spot));
        instance_type(name, cpu, price).with(json!({"offerings": offerings.collect::<Value>()}))
    });
    let mut objects = vec![catalog(&types.collect::<Vec<_>>()), pool("general")];
    objects.extend((0..rng.usize(1..=3)).map(|name| random_commitment(rng, name, &prices)));
    objects.extend((0..pending).map(|at| pod(&format!("p{at}"), &rng.u32(1..=5).to_string())));
    for at in 0..nodes {
        let (name, (instance_type, cpu)) = (format!("n{at}"), TYPES[rng.usize(..TYPES.len())]);
        objects.extend(managed(node(&name, ["a", "b"][rng.usize(..2)], cpu), "general", instance_type));
        objects.push(pod(&format!("r{at}"), &rng.u32(1..=cpu).to_string()).on(&name));
    }
    snapshot(&objects)
}

/// Every way to put some pods on the kept nodes and on new ones. Only CPU counts in these clusters.
struct Ways<'s> {
    snapshot: &'s Snapshot,
    offerings: Vec<(PlannedNode, i64)>,
    /// The free CPU of each kept node and then of each new one.
    free: Vec<i64>,
    launches: Vec<usize>,
    found: std::collections::BTreeSet<Vec<usize>>,
}

impl Ways<'_> {
    fn place(&mut self, pods: &[i64]) {
        let Some((&cpu, rest)) = pods.split_first() else {
            let mut launches = self.launches.clone();
            launches.sort_unstable();
            self.found.insert(launches);
            return;
        };
        for at in 0..self.free.len() {
            if self.free[at] >= cpu {
                self.free[at] -= cpu;
                self.place(rest);
                self.free[at] += cpu;
            }
        }
        for at in 0..self.offerings.len() {
            if self.offerings[at].1 >= cpu {
                self.free.push(self.offerings[at].1 - cpu);
                self.launches.push(at);
                self.place(rest);
                self.free.pop();
                self.launches.pop();
            }
        }
    }
}

/// With the nodes whose bits are in `removed` gone, and their pods placed too.
fn least_bill(snapshot: &Snapshot, removed: usize) -> f64 {
    let nodes =
        |gone: usize| (snapshot.nodes.iter().enumerate()).filter(move |it| removed >> it.0 & 1 == gone).map(|it| it.1);
    let cpu = |pod: &podpack_model::Pod| pod.spec.requests.get(keys::CPU);
    let offerings = snapshot.pools[0].catalog.offerings().map(|(instance_type, offering)| {
        let mut node = PlannedNode::default();
        (node.node_pool, node.instance_type) = ("general".into(), instance_type.name.clone());
        (node.zone, node.capacity_type) = (offering.zone.clone(), offering.capacity_type.clone());
        (node, instance_type.allocatable.get(keys::CPU))
    });
    let free = nodes(0).map(|node| node.allocatable.get(keys::CPU) - node.pods.iter().map(cpu).sum::<i64>()).collect();
    let mut ways =
        Ways { snapshot, offerings: offerings.collect(), free, launches: Vec::new(), found: Default::default() };
    ways.place(&snapshot.pending.iter().chain(nodes(1).flat_map(|node| &node.pods)).map(cpu).collect::<Vec<_>>());
    let total = |launches: &Vec<usize>| {
        let mut new: Vec<PlannedNode> = launches.iter().map(|&at| ways.offerings[at].0.clone()).collect();
        new.iter_mut().enumerate().for_each(|(at, node)| node.name = format!("new-{at}").into());
        bill(ways.snapshot, nodes(0), &new).total
    };
    ways.found.iter().map(total).fold(f64::MAX, f64::min)
}

/// The validators' bill, which is the plan's own if the plan is valid.
#[track_caller]
fn judged(snapshot: &Snapshot, plan: &Plan, seed: u64) -> f64 {
    let verdict = validate(snapshot, plan, &Default::default());
    assert!(verdict.is_valid() && plan.unschedulable.is_empty(), "seed {seed}: {:?}", verdict.violations);
    verdict.hourly_bill.expect("there are commitments")
}

/// A plan's bill over the least, for each seed.
#[track_caller]
fn assert_mostly_best(excess: &[f64], most_missed: f64, most_on_average: f64) {
    let missed = excess.iter().filter(|excess| **excess > SAME).count() as f64 / excess.len() as f64;
    let mean = excess.iter().sum::<f64>() / excess.len() as f64;
    println!("{missed} of the plans are not the best, and the mean excess is {mean}");
    assert!(missed <= most_missed && mean <= most_on_average, "{missed} missed, by {mean} on average");
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("COMMITMENT_SEEDS").map_or(usual, |count| count.parse().expect("a number"))
}

#[test]
fn a_solve_has_the_least_bill_and_a_true_bound() {
    let check = |seed: u64| {
        let snapshot = cluster(seed, 1 + seed as usize % 4, seed as usize / 4 % 3);
        let least = least_bill(&snapshot, 0);
        let [exact, heuristic] = [false, true].map(|skip_exhaustive_search| {
            let options = Options { skip_exhaustive_search, ..Options::default() };
            let plan = podpack_solver::solve(&snapshot, &options, &CatalogCache::default()).unwrap();
            let (bill, bound) = (judged(&snapshot, &plan, seed), plan.summary.lower_bound.expect("a bound"));
            assert!(bound <= least + SAME && least <= bill + SAME, "seed {seed}: {bound} <= {least} <= {bill}");
            (bill, bound)
        });
        assert!(exact.0 <= least + SAME && exact.1 >= least - SAME, "seed {seed}: {exact:?} is not {least}");
        heuristic.0 / least - 1.0
    };
    assert_mostly_best(&seeds(200).into_par_iter().map(check).collect::<Vec<_>>(), 0.05, 0.003);
}

#[test]
fn a_repack_has_the_least_bill_and_a_true_bound() {
    let check = |seed: u64| {
        let snapshot = cluster(seed, seed as usize % 2, 2 + seed as usize / 2 % 2);
        let least =
            (0..1 << snapshot.nodes.len()).map(|removed| least_bill(&snapshot, removed)).fold(f64::MAX, f64::min);
        let [exact, heuristic] = [false, true].map(|skip_exhaustive_search| {
            let options = Options { skip_exhaustive_search, ..Options::default() };
            let settings = RepackSettings { min_saving: 0.0, ..RepackSettings::default() };
            let plan = podpack_solver::repack(&snapshot, &options, &settings, &CatalogCache::default()).unwrap();
            let (bill, bound) = (judged(&snapshot, &plan, seed), plan.summary.resulting_lower_bound.expect("a bound"));
            assert!(bound <= least + SAME && least <= bill + SAME, "seed {seed}: {bound} <= {least} <= {bill}");
            bill
        });
        assert!(exact <= least + SAME, "seed {seed}: {exact} is not {least}");
        heuristic / least - 1.0
    };
    assert_mostly_best(&seeds(100).into_par_iter().map(check).collect::<Vec<_>>(), 0.05, 0.003);
}
