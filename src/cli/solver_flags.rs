//! The flags that say how to plan.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use podpack_model::{Deadline, MinValuesPolicy, Plan, PreferencePolicy, RepackSettings, Settings};
use podpack_solver::{Options, Strategy};

use crate::cli::units;

#[derive(clap::Args)]
#[command(next_help_heading = "Solver")]
pub struct SolverFlags {
    /// The algorithm
    #[arg(long, value_enum, default_value = "optimize")]
    strategy: StrategyName,
    /// Keep improving for this long, such as 10s [default: effort is counted in work, which is repeatable]
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    pub time_limit: Option<Duration>,
    /// Stop once the plan is proven this near the cheapest [default: when more work stops paying]
    #[arg(long, value_name = "PERCENT", value_parser = units::percent)]
    gap: Option<f64>,
    /// Seeds the search
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The most passes of Karpenter's greedy [default: until a pass places nothing]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// The most that a node's alternative types may cost, as a multiple of its planned price
    #[arg(long, value_name = "FACTOR", default_value_t = Settings::DEFAULT_PRICE_RATIO, value_parser = price_ratio)]
    max_price_ratio: f64,
    #[command(flatten)]
    rules: RuleFlags,
}

fn price_ratio(text: &str) -> Result<f64, &'static str> {
    units::amount(text).ok().filter(|ratio| *ratio >= 1.0).ok_or("expected a number from 1 to 1000000, such as 1.5")
}

#[derive(Clone, Copy, ValueEnum)]
enum StrategyName {
    /// Column generation and local search, with a proven lower bound
    Optimize,
    /// A price-aware heuristic
    Fast,
    /// Karpenter's greedy, quirks included
    Reference,
}

impl SolverFlags {
    /// The time limit starts now.
    pub fn options(&self) -> Options {
        Options {
            strategy: match self.strategy {
                StrategyName::Optimize => Strategy::Optimize,
                StrategyName::Fast => Strategy::Fast,
                StrategyName::Reference => Strategy::Reference,
            },
            settings: Settings { max_price_ratio: Some(self.max_price_ratio), ..self.rules.settings() },
            deadline: Deadline {
                at: self.time_limit.and_then(|limit| Instant::now().checked_add(limit)),
                cancel: None,
            },
            gap: self.gap,
            seed: self.seed,
            rounds: self.rounds,
            ..Options::default()
        }
    }
}

/// The flags that change which plans are valid.
#[derive(clap::Args)]
#[command(next_help_heading = "Rules")]
pub struct RuleFlags {
    /// Whether preferred terms and ScheduleAnyway spreads count
    #[arg(long, value_enum, default_value = "respect")]
    preferences: PreferencesName,
    /// Whether a pool may launch a node that too few types fit to meet its minValues
    #[arg(long, value_enum, default_value = "strict")]
    min_values: MinValuesName,
    /// The most of the new spot CPU that one type in one zone may hold
    #[arg(long, value_name = "PERCENT", value_parser = units::percent)]
    max_spot_share: Option<f64>,
    /// Move no running pod onto spot unless it is on spot already
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(action = clap::ArgAction::Set, default_value = "false", default_missing_value = "true")]
    keep_spot_share: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum PreferencesName {
    Respect,
    Ignore,
}

#[derive(Clone, Copy, ValueEnum)]
enum MinValuesName {
    Strict,
    BestEffort,
}

impl RuleFlags {
    pub fn settings(&self) -> Settings {
        Settings {
            preferences: match self.preferences {
                PreferencesName::Respect => PreferencePolicy::Respect,
                PreferencesName::Ignore => PreferencePolicy::Ignore,
            },
            min_values: match self.min_values {
                MinValuesName::Strict => MinValuesPolicy::Strict,
                MinValuesName::BestEffort => MinValuesPolicy::BestEffort,
            },
            max_spot_share: self.max_spot_share,
            keep_spot_share: self.keep_spot_share,
            ..Settings::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Repack")]
pub struct RepackFlags {
    /// The most running pods to move
    #[arg(long, value_name = "N")]
    max_moves: Option<usize>,
    /// Move only what must move, unless this share of the cluster's cost is saved
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = units::percent)]
    min_saving: f64,
    /// Say why each node that is kept stays
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(action = clap::ArgAction::Set, default_value = "false", default_missing_value = "true")]
    pub stays: bool,
}

impl RepackFlags {
    pub fn settings(&self) -> RepackSettings {
        RepackSettings { max_moves: self.max_moves, min_saving: self.min_saving }
    }

    /// Drops the reason that each node stays, which the solver always gives, unless `--stays` asked for it.
    pub fn drop_unasked(&self, plan: &mut Plan) {
        if !self.stays {
            plan.stays.clear();
        }
    }
}
