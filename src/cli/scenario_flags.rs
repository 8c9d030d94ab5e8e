//! The what-if flags that no live cluster may be changed by, and that `apply` and `operate` therefore lack.

use podpack_ingest::{ReadOptions, Replicas};

#[derive(clap::Args)]
#[command(next_help_heading = "What if")]
pub struct ScenarioFlags {
    /// Size every autoscaled workload at one of its autoscaler's bounds
    #[arg(long, value_enum)]
    replicas: Option<Bound>,
    /// Take this zone's nodes and offerings away, and plan their pods again
    #[arg(long, value_name = "ZONE")]
    lose_zone: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Bound {
    /// Every autoscaled workload is at its minimum
    Min,
    /// Every autoscaled workload is at its maximum
    Max,
}

impl ScenarioFlags {
    pub fn add_to(&self, options: ReadOptions) -> ReadOptions {
        let replicas = self.replicas.map(|bound| match bound {
            Bound::Min => Replicas::Min,
            Bound::Max => Replicas::Max,
        });
        ReadOptions { replicas, lose_zone: self.lose_zone.as_deref().map(Into::into), ..options }
    }
}
