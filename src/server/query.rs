//! Query parameters, which are the command line's flags parsed by the same definitions.
//!
//! No flag that names a file is among them, so no request can name one.

use clap::{Args, Command, FromArgMatches, ValueEnum};

use super::refusal::Refusal;
use crate::cli::check::CheckFlags;
use crate::cli::input::WhatIfFlags;
use crate::cli::scenario_flags::ScenarioFlags;
use crate::cli::solver_flags::{RepackFlags, RuleFlags, SolverFlags};

#[derive(Args)]
pub struct InputQuery {
    /// The name of an embedded catalog or of one given at start, never a file; repeatable
    #[arg(long, value_name = "NAME")]
    pub catalog: Vec<String>,
    /// Use at most this many of the server's threads
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub threads: Option<u16>,
    #[command(flatten)]
    pub what_if: WhatIfFlags,
    #[command(flatten)]
    pub scenario: ScenarioFlags,
}

#[derive(Args)]
pub struct SolveQuery {
    /// The Plan, or a List of NodeClaims that also holds it
    #[arg(long, alias = "o", value_enum, default_value = "json")]
    pub output: Output,
    /// Launch in steps, which keeps the saving where kube-scheduler is not steered; not for a repack
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, default_value = "false")]
    pub unsteered: bool,
    /// Start from the Plan that is among the objects: its placements stay unless moving them saves over gap, or else 1%
    #[arg(long, value_name = "BOOL", action = clap::ArgAction::Set, default_value = "false")]
    pub from: bool,
    #[command(flatten)]
    pub input: InputQuery,
    #[command(flatten)]
    pub solver: SolverFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Output {
    Json,
    Nodeclaims,
}

#[derive(Args)]
pub struct RepackQuery {
    #[command(flatten)]
    pub solve: SolveQuery,
    #[command(flatten)]
    pub repack: RepackFlags,
}

#[derive(Args)]
#[command(mut_arg("lose_zone", |flag| flag.hide(true)))]
pub struct CheckQuery {
    #[command(flatten)]
    pub check: CheckFlags,
    #[command(flatten)]
    pub input: InputQuery,
    #[command(flatten)]
    pub solver: SolverFlags,
}

#[derive(Args)]
pub struct ValidateQuery {
    #[command(flatten)]
    pub input: InputQuery,
    #[command(flatten)]
    pub rules: RuleFlags,
}

pub fn definition<Q: Args>() -> Command {
    Q::augment_args(Command::new("query")).no_binary_name(true).disable_help_flag(true)
}

pub fn parse<Q: Args + FromArgMatches>(query: &str) -> Result<Q, Refusal> {
    let flags = form_urlencoded::parse(query.as_bytes()).map(|(name, value)| format!("--{name}={value}"));
    let parsed = definition::<Q>().try_get_matches_from(flags).and_then(|matches| Q::from_arg_matches(&matches));
    parsed.map_err(|error| {
        // What follows the first paragraph is advice on calling a program.
        let text = error.to_string();
        let words: Vec<_> = text.split("\n\n").take(1).flat_map(str::split_whitespace).skip(1).collect();
        Refusal::bad_request(format!("query: {}", words.join(" ").replace("'--", "'")))
    })
}
