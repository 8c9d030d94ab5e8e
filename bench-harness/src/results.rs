//! What a run stores in `results.json`. Costs are dollars an hour.

use serde::{Deserialize, Serialize};

use crate::solver::Task;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Results {
    pub date: String,
    pub hardware: Hardware,
    pub sections: Vec<Section>,
    pub measurements: Vec<Measurement>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hardware {
    pub processor: String,
    pub cores: usize,
    pub memory_gib: u64,
    pub system: String,
}

impl Hardware {
    pub fn detect() -> Self {
        let field = |file: &str, name: &str| {
            let text = std::fs::read_to_string(file).ok()?;
            Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim().to_string())
        };
        let memory_kib = field("/proc/meminfo", "MemTotal").and_then(|text| text.split(' ').next()?.parse().ok());
        Self {
            processor: field("/proc/cpuinfo", "model name").unwrap_or_else(|| "an unknown processor".into()),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            memory_gib: memory_kib.map_or(0, |kib: u64| kib.div_ceil(1 << 20)),
            system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        }
    }
}

impl std::fmt::Display for Hardware {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} cores of {}, {} GiB, {}", self.cores, self.processor, self.memory_gib, self.system)
    }
}

/// The outcome of one row of the suite.
#[derive(Default, Serialize, Deserialize)]
pub struct Section {
    pub row: String,
    /// The scenarios of the row that this run left out.
    pub skipped: Vec<String>,
    pub findings: Vec<Finding>,
    pub table: Table,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<String>,
    pub lines: Vec<Vec<String>>,
}

impl Table {
    pub fn new(columns: &[&str]) -> Self {
        Self { columns: columns.iter().map(ToString::to_string).collect(), lines: Vec::new() }
    }
}

/// A target, and how the run did against it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub target: String,
    pub measured: String,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Met,
    Missed,
    /// A peer was absent or stopped too early to tell.
    Undecided,
}

impl Status {
    pub fn of(met: bool) -> Self {
        if met { Self::Met } else { Self::Missed }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::Missed => "missed",
            Self::Undecided => "undecided",
        }
    }
}

/// The repeats of one solver on one scenario.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Measurement {
    pub scenario: String,
    pub solver: String,
    pub task: Task,
    pub by_podpack: bool,
    /// Pending pods, or running ones where none is pending.
    pub pods: usize,
    pub samples: Vec<Sample>,
    /// Why a repeat gave no plan. There are then no samples.
    pub failure: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Sample {
    /// Of the new nodes, at the catalog's prices; after a repack, of the whole cluster. `None` if stopped with no plan.
    pub cost: Option<f64>,
    pub cost_before: Option<f64>,
    pub lower_bound: Option<f64>,
    pub gap: Option<f64>,
    pub reference_cost: Option<f64>,
    pub moves: usize,
    pub unplaced: usize,
    pub preferences_given_up: usize,
    pub violations: usize,
    pub first_violation: Option<String>,
    pub warnings: Vec<String>,
    /// A peer was cut off at the limit, so it needs more than `solve_seconds`.
    pub stopped: bool,
    pub solve_seconds: f64,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let (least, most) = (*values.first()?, *values.last()?);
        Some(Self { least, median: (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0, most })
    }
}

impl Measurement {
    pub fn is_of(&self, scenario: &str, solver: &str) -> bool {
        self.scenario == scenario && self.solver == solver
    }

    pub fn spread(&self, value: impl Fn(&Sample) -> Option<f64>) -> Option<Spread> {
        Spread::of(self.samples.iter().filter_map(value))
    }

    pub fn median(&self, value: impl Fn(&Sample) -> Option<f64>) -> Option<f64> {
        Some(self.spread(value)?.median)
    }

    pub fn most(&self, count: impl Fn(&Sample) -> usize) -> usize {
        self.samples.iter().map(count).max().unwrap_or(0)
    }

    pub fn cost(&self) -> Option<f64> {
        self.median(|sample| sample.cost)
    }

    /// The cost, if it may be compared: a plan that breaks a rule or leaves pods out is cheap for the wrong reason.
    pub fn sound_cost(&self) -> Option<f64> {
        self.cost().filter(|_| self.is_valid() && self.most(|sample| sample.unplaced) == 0)
    }

    /// The share by which the cost is over the solver's own bound.
    pub fn gap(&self) -> Option<f64> {
        self.median(|sample| sample.gap)
    }

    pub fn seconds(&self) -> Option<f64> {
        self.median(|sample| Some(sample.solve_seconds))
    }

    pub fn peak_bytes(&self) -> Option<f64> {
        self.median(|sample| Some(sample.peak_bytes as f64))
    }

    pub fn stopped(&self) -> bool {
        self.samples.iter().any(|sample| sample.stopped)
    }

    pub fn is_valid(&self) -> bool {
        self.cost().is_some() && self.most(|sample| sample.violations) == 0
    }

    /// Why it has no valid plan.
    pub fn fault(&self) -> Option<&str> {
        self.failure.as_deref().or_else(|| self.samples.iter().find_map(|sample| sample.first_violation.as_deref()))
    }
}
