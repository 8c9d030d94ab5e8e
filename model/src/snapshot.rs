//! Everything that a plan depends on.

use crate::{Commitment, Daemon, DriftReport, LostZone, Node, Pod, PodBudget, Pool, Price, SharedVec, Text, Warning};

/// A cluster at one moment. Every list is sorted by name or id, so the order of the input changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The pods to place.
    pub pending: SharedVec<Pod>,
    pub nodes: SharedVec<Node>,
    /// Including those that can launch nothing.
    pub pools: Vec<Pool>,
    pub daemons: Vec<Daemon>,
    pub pod_budgets: Vec<PodBudget>,
    /// In the order in which they apply, not by name.
    pub commitments: SharedVec<Commitment>,
    /// The part of every price that no commitment covers.
    pub node_fee: Price,
    /// How many of the pending pods stand for a workload's missing replicas.
    pub from_templates: usize,
    /// How many of those are the runs of CronJobs.
    pub cron_job_pods: usize,
    /// How many Helm and Argo CD hooks would make pods. They run briefly if at all, so they are left out.
    pub hooks: usize,
    /// The input held no pool, so the default one is used.
    pub default_pool: bool,
    /// The input held no catalog, so the embedded one is used.
    pub default_catalog: bool,
    /// The resources that restate device claims rule out some plans that the scheduler could bind.
    pub devices_are_stricter: bool,
    /// One object for each cloud and region that the input names.
    pub sites: Vec<Site>,
    pub lost_zone: Option<LostZone>,
    pub drift: DriftReport,
    pub warnings: Vec<Warning>,
}

impl Snapshot {
    /// The least share of any ranking price that is billed. It turns a bound on ranking prices into one on the bill.
    pub fn least_billed_share(&self) -> f64 {
        let offerings = self.pools.iter().flat_map(|pool| pool.catalog.offerings());
        let of_nodes = self.nodes.iter().filter_map(|node| Some((node.price?, node.penalty)));
        let prices = offerings.map(|(_, offering)| (offering.price, offering.penalty)).chain(of_nodes);
        let penalized = prices.filter(|(_, penalty)| penalty.0 > 0);
        penalized.map(|(price, penalty)| price.dollars() / (price.dollars() + penalty.dollars())).fold(1.0, f64::min)
    }
}

/// A field that says where the cluster runs.
#[derive(Clone, Debug)]
pub struct Site {
    pub source: Text,
    pub object: Text,
    pub field: String,
    /// `aws`, `azure`, `gcp` or `ibm`.
    pub cloud: &'static str,
    pub region: Option<Text>,
}
