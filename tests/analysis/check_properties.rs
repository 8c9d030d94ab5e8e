//! What makes the figure of `check` a marginal cost, on random loads and through the library.

use fastrand::Rng;
use podpack::{Change, CostCheck, Options, Snapshot, SnapshotOptions, Solver, Strategy};
use podpack_testbed::objects::{
    Object, catalog, daemon_set, deployment, instance_type, pod_term, required, spread, spreading,
};
use serde_json::{Value, json};

use crate::fixtures::on_demand_pool;

const LOADS: u64 = 8;

#[derive(Clone)]
struct Service {
    name: String,
    replicas: usize,
    millicores: u32,
    mebibytes: u32,
    rule: u8,
}

impl Service {
    fn manifest(&self) -> Value {
        let requests = json!({"cpu": format!("{}m", self.millicores), "memory": format!("{}Mi", self.mebibytes)});
        let rule = match self.rule {
            0 => required("podAntiAffinity", &[pod_term(&self.name, "kubernetes.io/hostname")]),
            1 => spreading(&[spread(&self.name, "topology.kubernetes.io/zone")]),
            _ => json!({}),
        };
        let containers = json!({"containers": [{"name": "main", "resources": {"requests": requests}}]});
        deployment(&self.name, self.replicas, "1").template(containers).template(rule)
    }
}

/// Some loads are short of CPU and others of memory.
fn load(seed: u64) -> Vec<Service> {
    let mut random = Rng::with_seed(seed);
    let mebibytes_a_millicore = [1, 3, 6, 12][seed as usize % 4];
    let service = |at: usize| {
        let millicores = random.u32(50..2000);
        let mebibytes = random.u32(1..=2 * mebibytes_a_millicore * millicores);
        Service { name: format!("s{at}"), replicas: random.usize(1..16), millicores, mebibytes, rule: random.u8(..6) }
    };
    (0..25).map(service).collect()
}

/// Three families in four sizes, priced as in the large clouds, and a daemon.
fn objects(load: &[Service]) -> Vec<Value> {
    let types = [(2, 0.038), (4, 0.043), (8, 0.057)].into_iter().flat_map(|(gib, price)| {
        [2, 4, 8, 32].map(|cpu| {
            let capacity = json!({"capacity": {"memory": format!("{}Gi", gib * cpu), "pods": "110"}});
            instance_type(&format!("f{gib}.{cpu}"), cpu, price * f64::from(cpu)).with(capacity)
        })
    });
    let cloud = [catalog(&Vec::from_iter(types)), on_demand_pool("general"), daemon_set("logs", "100m")];
    cloud.into_iter().chain(load.iter().map(Service::manifest)).collect()
}

fn check_under(options: &Options, base: &[Service], changed: &[Service]) -> CostCheck {
    let mut change = Change::new(&SnapshotOptions::default()).unwrap();
    change.applied().object(&Vec::from_iter(changed.iter().map(Service::manifest))).unwrap();
    let mut comparison = change.compare();
    comparison.base().object(&objects(base)).unwrap();
    Solver::new().check(comparison, options).unwrap()
}

fn cost(base: &[Service], changed: &[Service]) -> f64 {
    check_under(&Options::default(), base, changed).summary.hourly_cost_change
}

#[test]
fn no_change_costs_nothing() {
    for base in (0..LOADS).map(load) {
        let check = check_under(&Options::default(), &base, &base);
        assert_eq!((check.summary.hourly_cost_change, check.workloads.len(), check.nodes.len()), (0.0, 0, 0));
        assert_eq!(check.summary.hourly_cost_before, check.summary.hourly_cost_after);
    }
}

#[test]
fn the_cost_rises_with_every_replica_and_request() {
    let steps: [fn(&mut Service); 3] = [|it| it.replicas += 1, |it| it.millicores += 1, |it| it.mebibytes += 1];
    for (seed, base) in (0..LOADS).map(|seed| (seed, load(seed))) {
        let mut random = Rng::with_seed(seed);
        let (mut service, mut last) = (random.choice(&base).unwrap().clone(), 0.0);
        for step in steps.iter().cycle().take(6) {
            let times = *random.choice(&[1, 1, 40]).unwrap();
            (0..times).for_each(|_| step(&mut service));
            let next = cost(&base, std::slice::from_ref(&service));
            assert!(next > last, "load {seed}: {next} after {last}");
            last = next;
        }
    }
}

#[test]
fn the_seed_and_the_strategy_change_nothing() {
    let base = load(1);
    let changed = [Service { replicas: 40, ..base[3].clone() }];
    let under = |seed, strategy| {
        let mut options = Options::default();
        (options.seed, options.strategy) = (seed, strategy);
        check_under(&options, &base, &changed)
    };
    assert_eq!(under(0, Strategy::Optimize), under(7, Strategy::Fast));
    assert_eq!(under(0, Strategy::Optimize).workloads, under(9, Strategy::Reference).workloads);
}

#[test]
fn workloads_add_up_within_a_change_and_across_changes() {
    for (seed, base) in (0..LOADS).map(|seed| (seed, load(seed))) {
        let changed = [
            Service { replicas: base[0].replicas + 2, ..base[0].clone() },
            Service { millicores: base[1].millicores + 100, ..base[1].clone() },
            Service { name: "new".into(), replicas: 2, ..base[2].clone() },
        ];
        let together = check_under(&Options::default(), &base, &changed);
        let parts: Vec<f64> = together.workloads.iter().map(|workload| workload.hourly_cost_change).collect();
        let (total, summary) = (together.summary.hourly_cost_change, &together.summary);
        assert!(parts.len() == 3 && parts.iter().all(|part| *part > 0.0), "load {seed}: {parts:?}");
        assert!((parts.iter().sum::<f64>() - total).abs() < 1e-9);
        assert!((summary.hourly_cost_after - summary.hourly_cost_before - total).abs() < 1e-9);

        let apart: f64 = changed.chunks(1).map(|one| cost(&base, one)).sum();
        assert!((apart / total - 1.0).abs() < 0.05, "load {seed}: {apart} apart, {total} together");
    }
}

#[test]
fn a_revert_saves_what_the_change_cost() {
    for base in (0..LOADS).map(load) {
        let mut changed = base.clone();
        (changed[0].replicas, changed[1].mebibytes) = (60, changed[1].mebibytes * 2);
        assert!((cost(&base, &changed) + cost(&changed, &base)).abs() < 1e-8);
    }
}

#[test]
fn a_large_change_costs_about_what_two_solves_differ_by() {
    let solve = |load: &[Service]| {
        let (mut builder, mut options) = (Snapshot::builder(), Options::default());
        builder.object(&objects(load)).unwrap();
        options.strategy = Strategy::Fast;
        Solver::new().solve(&builder.build().unwrap(), &options).unwrap().plan.summary.hourly_cost
    };
    for (seed, base) in (0..LOADS).map(|seed| (seed, load(seed))) {
        // Another load's services, which are short of another resource.
        let added: Vec<_> =
            load(seed + 1).into_iter().map(|it| Service { name: format!("new{}", it.name), ..it }).collect();
        let (ours, solved) = (cost(&base, &added), solve(&[base.clone(), added].concat()) - solve(&base));
        assert!((ours / solved - 1.0).abs() < 0.12, "load {seed}: {ours}, and {solved} by two solves");
    }
}
