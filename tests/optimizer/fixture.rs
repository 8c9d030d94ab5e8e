//! Small clusters written in a line or two, and a solve that checks its own plan.

use podpack_datasets::scenarios::Scenario;
use podpack_datasets::{DEFAULT_CATALOG, embedded_catalog};
use podpack_model::{Plan, Snapshot};
use podpack_solver::{CatalogCache, Options, Strategy};
use serde_json::{Value, json};

pub const GIB: i64 = 1 << 30;
pub const ZONE: &str = "topology.kubernetes.io/zone";

pub struct Cluster {
    types: Vec<Value>,
    objects: Vec<Value>,
}

impl Cluster {
    pub fn new() -> Self {
        Self { types: Vec::new(), objects: Vec::new() }
    }

    /// A type whose name starts with `spot` is offered as spot, and any other on demand.
    pub fn instance_type(mut self, name: &str, cpus: u32, gibibytes: u32, price: f64, zones: &[&str]) -> Self {
        let capacity_type = if name.starts_with("spot") { "spot" } else { "on-demand" };
        let offering = |zone| json!({"zone": zone, "capacityType": capacity_type, "price": price});
        self.types.push(json!({
            "name": name,
            "capacity": {"cpu": cpus, "memory": format!("{gibibytes}Gi"), "pods": 200},
            "offerings": zones.iter().map(offering).collect::<Vec<_>>(),
        }));
        self
    }

    /// `spec` may hold the template's `requirements` beside the pool's own fields.
    pub fn pool(mut self, name: &str, mut spec: Value) -> Self {
        let requirements = spec.as_object_mut().unwrap().remove("requirements").unwrap_or(json!([]));
        let class = json!({"group": "example.com", "kind": "NodeClass", "name": "default"});
        spec["template"] = json!({"spec": {"nodeClassRef": class, "requirements": requirements}});
        self.objects.push(
            json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}),
        );
        self
    }

    pub fn deployment(mut self, name: &str, replicas: u32, millicores: i64, bytes: i64, mut spec: Value) -> Self {
        let requests = json!({"cpu": format!("{millicores}m"), "memory": bytes.to_string()});
        spec["containers"] = json!([{"name": "main", "image": "app", "resources": {"requests": requests}}]);
        let labels = json!({"app": name});
        self.objects.push(json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
        }));
        self
    }

    pub fn solve(&self, strategy: Strategy) -> Plan {
        self.solve_with(&Options { strategy, ..Options::default() })
    }

    pub fn solve_with(&self, options: &Options) -> Plan {
        let catalog = json!({
            "apiVersion": "podpack.dev/v1", "kind": "InstanceCatalog", "metadata": {"name": "test"},
            "spec": {"instanceTypes": self.types},
        });
        let items: Vec<&Value> = self.objects.iter().chain([&catalog]).collect();
        let snapshot =
            podpack_ingest::read_snapshot(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
                .unwrap();
        solve_and_judge(&snapshot, options)
    }
}

fn solve_and_judge(snapshot: &Snapshot, options: &Options) -> Plan {
    let plan = podpack_solver::solve(snapshot, options, &CatalogCache::default()).unwrap();
    let mut violations = podpack_validators::validate(snapshot, &plan, &options.settings).violations;
    // The judge of weights does not know that a full spot market excuses a lighter pool.
    if options.settings.max_spot_share.is_none() {
        violations.extend(podpack_validators::check_weights(snapshot, &plan, None, &options.settings));
    }
    assert!(violations.is_empty(), "{violations:?}");
    assert!(plan.summary.lower_bound <= Some(plan.summary.hourly_cost), "{:?}", plan.summary);
    plan
}

pub fn solve_generated(name: &str) -> Plan {
    let (catalog, mut text) = (embedded_catalog(DEFAULT_CATALOG).unwrap(), Vec::new());
    name.parse::<Scenario>().unwrap().write(&catalog, &mut text).unwrap();
    let mut reader = podpack_ingest::Reader::default();
    reader.add_bytes(name, &text).unwrap();
    solve_and_judge(&reader.finish(|| Some(catalog)).unwrap(), &Options::default())
}

pub fn repelling(app: &str) -> Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

pub fn spread_over_zones(app: &str) -> Value {
    let selector = json!({"matchLabels": {"app": app}});
    json!({"topologySpreadConstraints": [
        {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    ]})
}

/// The large type is dearer for its size, which the greedy finds out too late.
pub fn two_sizes(zones: &[&str]) -> Cluster {
    Cluster::new().instance_type("small", 4, 16, 0.1, zones).instance_type("large", 64, 256, 3.2, zones)
}

pub fn many_services() -> Cluster {
    let mut random = fastrand::Rng::with_seed(5);
    let cluster = two_sizes(&["a", "b", "c"]).instance_type("medium", 16, 128, 0.52, &["a", "b", "c"]);
    (0..60).fold(cluster.pool("general", json!({})), |cluster, service| {
        let name = format!("service-{service}");
        let rule = [json!({}), repelling(&name), spread_over_zones(&name)][service % 3].clone();
        cluster.deployment(&name, random.u32(1..9), random.i64(1..30) * 100, random.i64(1..24) * GIB / 2, rule)
    })
}
