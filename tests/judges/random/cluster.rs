//! Seeded random clusters in which every rule turns up.
//!
//! Names end in a number after `app`, `pool`, `node`, `type` or `zone`, so that a test can rename them as text.

use fastrand::Rng;
use podpack_model::keys::{ARCH, CAPACITY_TYPE, HOSTNAME, INSTANCE_TYPE, NODE_POOL, ZONE};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

const ZONES: [&str; 3] = ["zone0", "zone1", "zone2"];
const RACK: &str = "example.com/rack";
const GPU: &str = "nvidia.com/gpu";

/// How much a cluster holds.
#[derive(Clone, Copy)]
pub struct Size {
    pub pending: usize,
    pub apps: usize,
    pub types: usize,
    pub zones: usize,
    /// The most running nodes.
    pub nodes: usize,
    /// The chance that an application has any one rule.
    pub strictness: f64,
}

pub fn cluster(rng: &mut Rng, size: Size) -> Vec<Value> {
    let pools = rng.usize(1..=2 + usize::from(size.pending > 6));
    let mut maker = Maker { rng, size, pools, types: Vec::new(), objects: Vec::new() };
    maker.add_catalog();
    (0..pools).for_each(|number| maker.add_pool(number));
    (0..maker.rng.usize(0..=2)).for_each(|number| maker.add_daemon(number));
    let apps: Vec<App> = (0..size.apps).map(|number| maker.app(number)).collect();
    (0..maker.rng.usize(0..=size.nodes)).for_each(|number| maker.add_node(number, &apps));
    for number in 0..size.pending {
        let app = &apps[maker.rng.usize(..apps.len())];
        let pod = maker.replica(app, &number.to_string(), None);
        maker.objects.push(pod);
    }
    maker.objects.extend([storage_class("anywhere", &[]), storage_class("zonal", &ZONES[1..])]);
    maker.objects
}

struct App {
    name: String,
    millicores: u32,
    spec: Value,
    has_volumes: bool,
}

struct Maker<'r> {
    rng: &'r mut Rng,
    size: Size,
    pools: usize,
    /// The CPUs of each type.
    types: Vec<u32>,
    objects: Vec<Value>,
}

impl Maker<'_> {
    fn chance(&mut self, chance: f64) -> bool {
        self.rng.f64() < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn zone(&mut self) -> &'static str {
        self.pick(&ZONES[..self.size.zones])
    }

    fn name(&mut self, kind: &str, count: usize) -> String {
        format!("{kind}{}", self.rng.usize(..count))
    }

    /// The patch now and then, and otherwise one that changes nothing.
    fn maybe(&mut self, chance: f64, patch: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.chance(chance) { patch(self) } else { json!({}) }
    }

    fn add_catalog(&mut self) {
        let types: Vec<Value> = (0..self.size.types).map(|number| self.instance_type(number)).collect();
        self.objects.push(catalog(&types));
    }

    fn instance_type(&mut self, number: usize) -> Value {
        let cpu = if self.size.pending > 6 { self.pick(&[2, 4, 8, 16]) } else { self.pick(&[2, 3, 4, 8]) };
        self.types.push(cpu);
        let price = f64::from(cpu * self.rng.u32(30..60)) / 1000.0;
        let mut offerings = Vec::new();
        for zone in &ZONES[..self.size.zones] {
            let surcharge = self.pick(&[0.0, 0.0, 0.01]);
            offerings.push(offering(zone, price + surcharge).with(json!({"available": !self.chance(0.1)})));
        }
        if self.chance(0.2) {
            offerings.push(offering(self.zone(), price / 2.0).with(json!({"capacityType": "spot"})));
        }
        if self.chance(0.1) {
            let (id, count) = (format!("reservation-{number}"), self.rng.u32(1..=2));
            let reserved = json!({"capacityType": "reserved", "reservationId": id, "reservationCapacity": count});
            offerings.push(offering(self.zone(), 0.001).with(reserved));
        }
        instance_type(&format!("type{number}"), cpu, price)
            .with(json!({"offerings": offerings}))
            .with(self.maybe(0.25, |_| json!({"labels": {ARCH: ["arm64"]}})))
            .with(self.maybe(0.3, |maker| json!({"capacity": {"memory": format!("{}Gi", cpu * maker.pick(&[1, 4]))}})))
            .with(self.maybe(0.2, |maker| json!({"capacity": {"pods": maker.pick(&["3", "8"])}})))
            .with(self.maybe(0.2, |_| json!({"capacity": {GPU: "2"}})))
            .with(self.maybe(0.3, |_| json!({"overhead": {"cpu": "100m", "memory": "256Mi"}})))
            .with(self.maybe(0.3, |maker| json!({"volumeLimits": {DRIVER: maker.rng.u32(1..=3)}})))
    }

    fn add_pool(&mut self, number: usize) {
        let choices = [
            (0.15, requirement(ZONE, "NotIn", &[self.zone()])),
            (0.15, requirement(CAPACITY_TYPE, "In", &["on-demand"])),
            (0.15, requirement(RACK, "In", &["1", "2"])),
            (0.08, requirement(ARCH, "In", &["amd64"])),
            (0.08, requirement(INSTANCE_TYPE, "Exists", &[]).with(json!({"minValues": 2}))),
        ];
        let requirements: Value =
            choices.into_iter().filter_map(|(chance, rule)| self.chance(chance).then_some(rule)).collect();
        let most = self.size.pending.max(2);
        let pool = pool(&format!("pool{number}"))
            .template(json!({"requirements": requirements}))
            .template(self.maybe(if number == 0 { 0.05 } else { 0.35 }, Self::taint))
            .spec(self.maybe(0.3, |maker| json!({"weight": maker.pick(&[10, 20])})))
            .spec(self.maybe(0.15, |maker| json!({"limits": {"cpu": maker.rng.usize(2..=2 * most).to_string()}})))
            .spec(self.maybe(0.1, |maker| json!({"limits": {"nodes": maker.rng.usize(1..=most / 2).to_string()}})))
            .spec(self.maybe(0.3, |maker| json!({"disruption": {"budgets": [{"nodes": maker.pick(&["1", "30%"])}]}})));
        self.objects.push(pool);
    }

    fn taint(&mut self) -> Value {
        tainted("dedicated", self.pick(&["NoSchedule", "PreferNoSchedule"]))
    }

    fn add_daemon(&mut self, number: usize) {
        let daemon = daemon_set(&format!("agent{number}"), self.pick(&["100m", "500m"]))
            .template(self.maybe(0.5, |_| tolerating("dedicated")))
            .template(self.maybe(0.3, |maker| node_affinity(&[maker.node_term()])))
            .template(self.maybe(0.15, |_| listening("100m", 80 + number as u16, "TCP")));
        self.objects.push(daemon);
    }

    fn add_node(&mut self, number: usize, apps: &[App]) {
        let (name, zone, kind) = (format!("node{number}"), self.zone(), self.rng.usize(..self.types.len()));
        let node = node(&name, zone, self.types[kind])
            .labels(self.maybe(0.2, |maker| json!({RACK: maker.pick(&["1", "3"])})))
            .spec(self.maybe(0.15, Self::taint))
            .spec(self.maybe(0.05, |_| {
                tainted("node.kubernetes.io/unschedulable", "NoSchedule").with(json!({"unschedulable": true}))
            }));
        if self.chance(0.7) {
            let pool = self.name("pool", self.pools);
            self.objects.extend(managed(node, &pool, &format!("type{kind}")));
        } else {
            self.objects.push(node);
        }
        if self.chance(0.3) {
            self.objects.push(attach_limit(&name, self.rng.u32(1..=3)));
        }
        let mut free = self.types[kind] * 1000;
        for slot in 0..self.rng.usize(0..=3) {
            let app = &apps[self.rng.usize(..apps.len())];
            if let Some(left) = free.checked_sub(app.millicores) {
                free = left;
                let pod = self.replica(app, &format!("{slot}-on-{name}"), Some(zone)).on(&name);
                self.objects.push(pod);
            }
        }
    }

    fn app(&mut self, number: usize) -> App {
        let (name, often) = (format!("app{number}"), self.size.strictness);
        let millicores = self.pick(&[100, 250, 500, 700, 1000, 1500, 1900, 3000]);
        let port = self.pick(&[80, 90]);
        let container = container(&format!("{millicores}m"))
            .with(json!({"resources": {"requests": {"memory": self.pick(&["128Mi", "1Gi", "3Gi"])}}}))
            .with(self.maybe(often / 3.0, |_| json!({"resources": {"limits": {GPU: "1"}}})))
            .with(self.maybe(often / 2.0, |_| json!({"ports": [{"containerPort": port, "hostPort": port}]})));
        let mut spreads = Vec::new();
        for key in [ZONE, HOSTNAME] {
            if self.chance(often * 1.3) {
                spreads.push(self.spread(&name, key));
            }
        }
        let spec =
            json!({"containers": [container]})
                .with(spreading(&spreads))
                .with(self.maybe(0.4, |_| tolerating("dedicated")))
                .with(self.maybe(often, |maker| json!({"priority": maker.pick(&[10, 20])})))
                .with(self.maybe(often / 2.0, |maker| json!({"nodeSelector": {ZONE: maker.zone()}})))
                .with(self.maybe(often, |maker| {
                    node_affinity(&[maker.node_term(), maker.node_term()][..maker.rng.usize(1..=2)])
                }))
                .with(self.maybe(often, |maker| preferred_nodes(maker.node_term())))
                .with(self.maybe(often * 0.7, |maker| required("podAffinity", &[maker.pod_term(&name, 0.5)])))
                .with(self.maybe(often * 1.3, |maker| required("podAntiAffinity", &[maker.pod_term(&name, 0.6)])))
                .with(self.maybe(often / 2.0, |maker| preferred("podAffinity", maker.pod_term(&name, 0.5))))
                .with(self.maybe(often, |maker| preferred("podAntiAffinity", maker.pod_term(&name, 0.7))));
        App { name, millicores, spec, has_volumes: self.chance(often) }
    }

    /// A pod of the application, whose volume, if it has one, is added to the objects.
    fn replica(&mut self, app: &App, suffix: &str, runs_in: Option<&str>) -> Value {
        let name = format!("{}-{suffix}", app.name);
        let pod = pod(&name, "").spec(app.spec.clone());
        if !app.has_volumes {
            return pod;
        }
        if runs_in.is_some() || self.chance(0.5) {
            let zone = runs_in.unwrap_or_else(|| self.zone());
            self.objects.extend(bound_claim(&name, &[zone]));
        } else {
            let class = self.pick(&["anywhere", "zonal"]);
            self.objects.push(claim(&name, class));
        }
        pod.spec(mounting(&name))
    }

    fn node_term(&mut self) -> Value {
        let operator = self.pick(&["In", "In", "NotIn"]);
        match self.rng.usize(..8) {
            0 | 1 => term(ZONE, operator, &[self.zone()]),
            2 => term(ARCH, operator, &["amd64"]),
            3 => term(CAPACITY_TYPE, operator, &["on-demand"]),
            4 => term(INSTANCE_TYPE, operator, &[&self.name("type", self.size.types)]),
            5 => term(NODE_POOL, operator, &[&self.name("pool", self.pools)]),
            6 => term(RACK, self.pick(&["In", "NotIn", "Gt"]), &["1"]),
            _ => term(RACK, self.pick(&["Exists", "DoesNotExist"]), &[]),
        }
    }

    fn pod_term(&mut self, own: &str, chance_of_own: f64) -> Value {
        let key = self.pick(&[HOSTNAME, HOSTNAME, HOSTNAME, ZONE, ZONE]);
        let key = if self.chance(0.05) { RACK } else { key };
        json!({"topologyKey": key, "labelSelector": self.selector(own, chance_of_own)})
    }

    fn selector(&mut self, own: &str, chance_of_own: f64) -> Value {
        let other = self.name("app", self.size.apps);
        match self.rng.usize(..10) {
            _ if self.chance(chance_of_own) => selector(own),
            0 => selector("agent0"),
            1..=3 => term("app", "In", &[own, &other]),
            _ => selector(&other),
        }
    }

    fn spread(&mut self, own: &str, key: &str) -> Value {
        let key = if key == ZONE && self.chance(0.1) { self.pick(&[RACK, CAPACITY_TYPE]) } else { key };
        let hardness = if self.chance(0.3) {
            json!({"whenUnsatisfiable": "ScheduleAnyway"})
        } else {
            self.maybe(0.1, |maker| json!({"minDomains": maker.rng.u32(2..=3)}))
                .with(json!({"whenUnsatisfiable": "DoNotSchedule"}))
        };
        json!({"topologyKey": key, "maxSkew": self.pick(&[1, 1, 2]), "labelSelector": self.selector(own, 0.8)})
            .with(hardness)
            .with(self.maybe(0.15, |_| json!({"nodeAffinityPolicy": "Ignore"})))
            .with(self.maybe(0.15, |_| json!({"nodeTaintsPolicy": "Honor"})))
    }
}
