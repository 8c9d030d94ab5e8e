//! The summary that `batch` prints: a row for each cluster, and their total.

use podpack_model::Summary;
use serde::Serialize;

use crate::text::{Columns, count, dollars};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchReport {
    pub total: Total,
    clusters: Vec<ClusterResult>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Total {
    pub failed: usize,
    pub pods: usize,
    pub placed: usize,
    new_nodes: usize,
    hourly_cost: f64,
    hourly_saving: f64,
}

#[derive(Serialize)]
pub struct ClusterResult {
    name: String,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl ClusterResult {
    pub fn planned(name: String, summary: Summary) -> Self {
        Self { name, status: "planned", summary: Some(summary), error: None }
    }

    pub fn skipped(name: String, summary: Summary) -> Self {
        Self { status: "skipped", ..Self::planned(name, summary) }
    }

    pub fn failed(name: String, error: String) -> Self {
        Self { name, status: "failed", summary: None, error: Some(error) }
    }
}

impl Total {
    fn of(clusters: &[ClusterResult]) -> Self {
        let mut total = Self::default();
        for cluster in clusters {
            let Some(summary) = &cluster.summary else {
                total.failed += 1;
                continue;
            };
            total.pods += summary.pods;
            total.placed += summary.placed;
            total.new_nodes += summary.new_nodes;
            total.hourly_cost += summary.hourly_cost;
            total.hourly_saving += match summary.paid_before_and_after() {
                Some((current, resulting)) => current - resulting,
                None => summary.paid_by_reference().map_or(0.0, |reference| reference - summary.paid()),
            };
        }
        total
    }

    fn row(&self, name: &str, status: &str) -> [String; 7] {
        [
            name.into(),
            status.into(),
            count(self.placed),
            count(self.pods.saturating_sub(self.placed)),
            count(self.new_nodes),
            dollars(self.hourly_cost, 2),
            dollars(self.hourly_saving, 2),
        ]
    }
}

impl BatchReport {
    pub fn new(clusters: Vec<ClusterResult>) -> Self {
        Self { total: Total::of(&clusters), clusters }
    }

    pub fn table(&self) -> Columns {
        let mut table =
            Columns::new(&["CLUSTER", "STATUS", ">PLACED", ">UNPLACED", ">NEW NODES", ">COST/HOUR", ">SAVING/HOUR"]);
        for cluster in &self.clusters {
            match cluster.summary {
                Some(_) => table.row(Total::of(std::slice::from_ref(cluster)).row(&cluster.name, cluster.status)),
                None => table.row([&cluster.name, cluster.status]),
            }
        }
        table.row(self.total.row("Total", ""));
        table
    }
}
