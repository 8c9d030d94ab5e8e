//! The solvers that can be measured, each as a command that takes podpack's arguments and prints a Plan.

use std::ffi::OsString;
use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::programs::Programs;
use crate::scenario::Input;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    Solve,
    Repack,
}

#[derive(Clone, PartialEq)]
enum Program {
    Podpack(&'static str),
    Karpenter,
    Classic(&'static str),
    Shell(String),
}

#[derive(Clone)]
pub struct Solver {
    name: String,
    program: Program,
    pub task: Task,
    pub time_limit: Option<f64>,
    flags: Vec<String>,
}

impl Solver {
    fn new(name: &str, program: Program) -> Self {
        Self { name: name.into(), program, task: Task::Solve, time_limit: None, flags: Vec::new() }
    }

    pub fn podpack(strategy: &'static str) -> Self {
        Self::new(strategy, Program::Podpack(strategy))
    }

    pub fn karpenter() -> Self {
        Self::new("karpenter", Program::Karpenter)
    }

    /// A method of `podpack-bench peer`.
    pub fn classic(method: &'static str) -> Self {
        Self::new(method, Program::Classic(method))
    }

    pub fn doing(self, task: Task) -> Self {
        Self { task, ..self }
    }

    pub fn within(self, seconds: f64) -> Self {
        Self { time_limit: Some(seconds), ..self }
    }

    pub fn with_flag(mut self, flag: &str, value: impl ToString) -> Self {
        self.flags.extend([flag.into(), value.to_string()]);
        self
    }

    pub fn is_podpack(&self) -> bool {
        matches!(self.program, Program::Podpack(_))
    }

    /// Its name with whatever changes its answer, as in `optimize repack --max-moves 64`.
    pub fn label(&self) -> String {
        let task = (self.task == Task::Repack).then(|| "repack".to_string());
        [self.name.clone()].into_iter().chain(task).chain(self.all_flags()).collect::<Vec<_>>().join(" ")
    }

    fn all_flags(&self) -> impl Iterator<Item = String> {
        let limit = self.time_limit.map(|seconds| ["--time-limit".into(), format!("{seconds}s")]);
        limit.into_iter().flatten().chain(self.flags.iter().cloned())
    }

    /// When the process is killed. Only a user's command is not trusted to stop by itself.
    pub fn patience(&self, peer_limit: f64) -> f64 {
        const HUNG: f64 = 900.0;
        match self.program {
            Program::Shell(_) => peer_limit,
            Program::Karpenter => peer_limit + HUNG,
            _ => self.time_limit.unwrap_or(0.0) + HUNG,
        }
    }

    pub fn command(&self, programs: &Programs, input: &Input, peer_limit: f64) -> Result<Vec<OsString>> {
        let task = if self.task == Task::Repack { "repack" } else { "solve" };
        let (program, words) = match &self.program {
            Program::Podpack(strategy) => (programs.podpack()?, format!("{task} -o json --strategy {strategy}")),
            Program::Karpenter => (programs.karpenter()?, format!("{task} -o json --time-limit {peer_limit}s")),
            Program::Classic(method) => (programs.harness(), format!("peer {method}")),
            Program::Shell(_) => ("sh".into(), format!("{task} -o json")),
        };
        let mut command = vec![program.into_os_string()];
        if let Program::Shell(line) = &self.program {
            command.extend(["-c", &format!("exec {line} \"$@\""), "sh"].map(OsString::from));
        }
        command.extend(words.split(' ').map(OsString::from).chain(self.all_flags().map(OsString::from)));
        for (flag, paths) in [("-f", &input.paths), ("--catalog", &input.catalogs)] {
            command.extend(paths.iter().flat_map(|path| [flag.into(), path.into()]));
        }
        Ok(command)
    }
}

/// A user's `NAME=COMMAND`.
impl FromStr for Solver {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const TAKEN: [&str; 7] = ["optimize", "fast", "reference", "karpenter", "ffd", "highs", "cp-sat"];
        match text.split_once('=') {
            Some((name, _)) if TAKEN.contains(&name) => Err("a built-in solver has that name"),
            Some((name, line)) if !name.is_empty() && !name.contains(' ') && !line.trim().is_empty() => {
                Ok(Self::new(name, Program::Shell(line.into())))
            }
            _ => Err("expected NAME=COMMAND, with a name of one word"),
        }
    }
}
