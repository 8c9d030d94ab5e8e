//! What a caller decides about how objects become a snapshot.

use std::str::FromStr;

use jiff::Timestamp;

use podpack_model::{Deadline, InputError, Offering, Price, Text};

#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// The clock for budgets, ages and durations; `None` is the present.
    pub now: Option<Timestamp>,
    pub what_if: WhatIf,
    /// Holds every autoscaled workload at this bound.
    pub replicas: Option<Replicas>,
    /// Gives a replica to each workload that has none now, such as a CronJob between its runs.
    pub wake_idle_workloads: bool,
    /// The zone to take away. That can take a plan, so it is left to the caller.
    pub lose_zone: Option<Text>,
    /// For the objects that state none; `None` is `default`.
    pub namespace: Option<Text>,
    /// The most bytes read in all, counted after decompression.
    pub max_bytes: u64,
    /// The most pods, given or made from templates.
    pub max_pods: usize,
    /// Reading fails once this passes, since a part of the input gives no plan.
    pub deadline: Deadline,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            now: None,
            what_if: WhatIf::default(),
            replicas: None,
            wake_idle_workloads: false,
            lose_zone: None,
            namespace: None,
            max_bytes: 16 << 30,
            max_pods: 10_000_000,
            deadline: Deadline::default(),
        }
    }
}

impl ReadOptions {
    pub(crate) fn check_deadline(&self) -> Result<(), InputError> {
        match (self.deadline.has_passed(), self.deadline.is_cancelled()) {
            (false, _) => Ok(()),
            (true, true) => Err(InputError::new("interrupted before the input was read, so there is no plan")),
            (true, false) => {
                Err(InputError::new("the time limit passed before the input was read, so there is no plan"))
            }
        }
    }

    /// For a loop of cheap steps, which reading the clock each time would slow.
    pub(crate) fn poll_deadline(&self, step: usize) -> Result<(), InputError> {
        if step.is_multiple_of(4096) { self.check_deadline() } else { Ok(()) }
    }
}

/// One of an autoscaler's bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replicas {
    Min,
    Max,
}

/// Changes to the cluster as it was read. Shares are fractions, not percentages.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WhatIf {
    /// Multiplies every workload's replicas, rounding up.
    pub scale: Option<f64>,
    /// The share of each new node's allocatable CPU and memory that stays free.
    pub headroom: f64,
    /// The most pods on a new node, daemons included.
    pub max_pods_per_node: Option<u32>,
    /// The share taken off every price.
    pub discount: f64,
    /// Added to the price of every node, after the discount.
    pub node_fee: Price,
    pub sold_out: Vec<SoldOut>,
    pub commitment_shares: Vec<CommitmentShare>,
}

/// How much of a commitment is this cluster's, written `[NAME=]PERCENT`.
#[derive(Clone, Debug, PartialEq)]
pub struct CommitmentShare {
    /// `None` for every commitment that is given no share of its own.
    pub name: Option<Text>,
    pub fraction: f64,
}

impl FromStr for CommitmentShare {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, number) = text.rsplit_once('=').map_or((None, text), |(name, number)| (Some(name.into()), number));
        match number.strip_suffix('%').unwrap_or(number).parse::<f64>() {
            Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(Self { name, fraction: percent / 100.0 }),
            _ => Err("expected a percentage from 0 to 100, alone or after a commitment's name, as in NAME=40".into()),
        }
    }
}

/// Offerings that are unavailable, written `TYPE[:ZONE[:CAPACITY-TYPE]]` with `*` or nothing for any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SoldOut {
    pub instance_type: Option<Text>,
    pub zone: Option<Text>,
    pub capacity_type: Option<Text>,
}

impl SoldOut {
    pub(crate) fn covers(&self, instance_type: &str, offering: &Offering) -> bool {
        let allows = |wanted: &Option<Text>, value: &str| wanted.as_deref().is_none_or(|wanted| wanted == value);
        allows(&self.instance_type, instance_type)
            && allows(&self.zone, &offering.zone)
            && allows(&self.capacity_type, &offering.capacity_type)
    }
}

impl FromStr for SoldOut {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.split(':').count() > 3 {
            return Err("expected TYPE[:ZONE[:CAPACITY-TYPE]], such as m5.large:us-east-1a or *:*:spot".into());
        }
        let mut parts = text.split(':').map(|part| (!matches!(part, "" | "*")).then(|| Text::from(part)));
        let mut next = || parts.next().flatten();
        Ok(Self { instance_type: next(), zone: next(), capacity_type: next() })
    }
}

impl std::fmt::Display for SoldOut {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [&self.instance_type, &self.zone, &self.capacity_type];
        out.write_str(&parts.map(|part| part.as_deref().unwrap_or("*")).join(":"))
    }
}
