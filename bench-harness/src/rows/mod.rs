//! The rows of the suite. Each measures some scenarios and judges the result against its targets.

mod applied;
mod check;
mod command;
mod commitments;
mod earlier;
mod exact;
mod mock_api;
mod operate;
mod proofs;
pub mod reading;
mod repack;
mod scaling;
mod service;
mod strategies;
mod survey;
mod target;
mod tune;

use anyhow::Result;
use clap::ValueEnum;

use crate::bench::Bench;
use crate::results::Section;
use crate::scenario::{CLUSTER_DUMP, TRACES};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Row {
    /// Validity and cost on small generated scenarios.
    Quick,
    /// `optimize` at default effort, beside Karpenter.
    Optimize,
    /// `fast`, beside Karpenter.
    Fast,
    /// Small clusters whose optimum is known.
    Small,
    /// A pool for each team, weighted pools, and preferences that cannot all be kept.
    Shapes,
    /// `--from`, after one service in fifty has grown.
    From,
    /// `optimize` under the long time limit.
    Limit,
    /// `optimize` under a limit of one second.
    Deadline,
    /// Karpenter's first answer beside its cost after its own consolidation.
    Consolidated,
    /// CP-SAT, HiGHS and first-fit decreasing at equal time.
    Exact,
    /// The published vector packing instances.
    Packing,
    /// One thread against two.
    Threads,
    /// Time and memory from 15,000 to 1.5 million pods.
    Growth,
    /// Time and memory from 200 to 2,000 pools.
    Pools,
    /// A million pods in 50,000 workloads, and the whole Tianchi trace.
    Large,
    /// Reading a 150,000-pod kubectl dump.
    Reading,
    /// Repacking worn clusters, beside Karpenter's consolidation.
    Repack,
    /// Repacking 5,000 nodes, and a real cluster that has no cloud labels.
    LargeRepack,
    /// A solve and a repack with three commitments, beside the same without.
    Commitments,
    /// The latency of `podpack serve`.
    Service,
    /// The memory of `podpack operate` on 5,000 nodes.
    Operate,
    /// The time and the accuracy of `podpack check`.
    Check,
    /// Karpenter under the NodePools of `podpack tune`, after its own consolidation.
    Tune,
    /// Other seeds, the other generators and the public traces.
    Unseen,
    #[value(skip)]
    Survey,
}

pub fn full_suite() -> Vec<Row> {
    Row::value_variants().iter().copied().filter(|row| *row != Row::Quick).collect()
}

impl Row {
    pub fn name(self) -> String {
        self.to_possible_value().map_or("survey".into(), |value| value.get_name().into())
    }

    /// Without those that need the shared folder, where it is absent.
    pub fn scenarios(self, bench: &Bench) -> Result<Vec<String>> {
        let known = |keep: fn(&crate::scenario::Known) -> bool| -> Vec<&str> {
            bench.known.iter().filter(|(_, known)| keep(known)).map(|(name, _)| name.as_str()).collect()
        };
        let has_shared = !bench.known.is_empty();
        let names = match self {
            Self::Quick => survey::QUICK.into(),
            Self::Optimize | Self::Fast | Self::Limit | Self::Deadline => known(|known| known.current.is_none()),
            Self::Consolidated => known(|known| known.current.is_none() && known.karpenter_consolidated.is_some()),
            Self::Repack => known(|known| known.current.is_some()),
            Self::Exact => vec!["plain-50@1", "plain-200@1", "unique-200@1", "plain-500@1", "plain-2000@1"],
            Self::Packing if has_shared => return Ok(exact::published()?.into_iter().map(|(name, _)| name).collect()),
            Self::Small if has_shared => return Ok(proofs::small_clusters()?.into_iter().map(|it| it.name).collect()),
            Self::Shapes => proofs::SHAPES.into(),
            Self::Pools => vec!["teams-4000@1", "teams-40000@1"],
            Self::From => vec!["fleet-2000@1", "capped-2000@1", "rules-2000@1", "fleet-20000@1"],
            Self::Threads if has_shared => {
                known(|known| known.current.is_none()).into_iter().filter(|name| *name != "fleet-200").collect()
            }
            Self::Threads => vec!["fleet-2000@1", "unique-5000@1", "fleet-20000@1"],
            Self::Growth => vec!["fleet-15000@1", "fleet-150000@1", "fleet-1500000@1"],
            Self::Large => vec![scaling::MILLION, "tianchi"],
            Self::Reading => vec!["dump-150000@1"],
            Self::LargeRepack => vec!["running-150000@1", CLUSTER_DUMP],
            Self::Commitments => vec!["fleet-2000", "worn-fleet-2000"],
            Self::Service => vec![if has_shared { "fleet-200" } else { "fleet-200@1" }, "burst-3000@1"],
            Self::Operate => vec!["running-150000@1"],
            Self::Check | Self::Tune if has_shared => vec!["fleet-2000", "capped-2000", "plain-2000"],
            Self::Check | Self::Tune => vec!["fleet-2000@1", "capped-2000@1", "plain-2000@1"],
            Self::Unseen => survey::UNSEEN.into_iter().chain(TRACES).collect(),
            Self::Packing | Self::Small | Self::Survey => Vec::new(),
        };
        Ok(names.into_iter().filter(|name| has_shared || name.contains('@')).map(String::from).collect())
    }

    pub fn run(self, bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
        let measure = match self {
            Self::Quick => survey::quick,
            Self::Optimize => strategies::optimize,
            Self::Fast => strategies::fast,
            Self::From => earlier::earlier,
            Self::Limit => strategies::limit,
            Self::Deadline => strategies::deadline,
            Self::Consolidated => repack::consolidated,
            Self::Exact => exact::exact,
            Self::Packing => exact::packing,
            Self::Threads => scaling::threads,
            Self::Growth | Self::Pools => scaling::growth,
            Self::Small => proofs::small,
            Self::Shapes => proofs::shapes,
            Self::Large => scaling::large,
            Self::Reading => reading::reading,
            Self::Repack => repack::worn,
            Self::LargeRepack => repack::large,
            Self::Commitments => commitments::commitments,
            Self::Service => service::latency,
            Self::Operate => operate::watching,
            Self::Check => check::check,
            Self::Tune => tune::tune,
            Self::Unseen => survey::unseen,
            Self::Survey => survey::survey,
        };
        Ok(Section { row: self.name(), ..measure(bench, scenarios)? })
    }
}
