//! The kinds of scenario, and their names.

/// A kind of scenario. Unless it says otherwise, its size is its number of pending pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Services with log-normal replica counts, two thirds of them with a placement rule.
    Fleet,
    /// A fleet on nodes of at most 32 vCPUs.
    Capped,
    /// Services with no rules, on one architecture.
    Plain,
    /// A fleet with exactly 20 replicas to a service.
    Even,
    /// Every pod has requests of its own, as under a vertical autoscaler.
    Unique,
    /// Every service has a rule, and half of the rules name another service.
    Rules,
    /// Training and inference services, most of them on GPUs.
    Gpu,
    /// A fleet's pending Pods as `kubectl get -o json` prints them.
    Dump,
    /// A running cluster with slack and nothing pending: `size` pods, daemons included, 30 to a node.
    Running,
    /// 200 pending pods beside `size` running nodes.
    Burst,
    /// A tainted pool for each team of 20 pods.
    Teams,
}

pub(super) const FAMILIES: [(&str, Family); 11] = [
    ("fleet", Family::Fleet),
    ("capped", Family::Capped),
    ("plain", Family::Plain),
    ("even", Family::Even),
    ("unique", Family::Unique),
    ("rules", Family::Rules),
    ("gpu", Family::Gpu),
    ("dump", Family::Dump),
    ("running", Family::Running),
    ("burst", Family::Burst),
    ("teams", Family::Teams),
];
