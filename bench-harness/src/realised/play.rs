//! Carrying a plan out, and solving again for the pods that the scheduler strands.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use podpack_model::{Plan, Snapshot, Text, Wave};
use podpack_testbed::Scoring;
use serde_json::Value;

use super::cluster::Cluster;
use super::solver::Solver;
use crate::files;

const MOST_SOLVES: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Scheduling {
    Steered,
    LeastAllocated,
    MostAllocated,
}

pub struct Game<'a> {
    pub solver: &'a Solver<'a>,
    pub scheduling: Scheduling,
    pub seed: u64,
}

pub struct Outcome {
    /// Of the new nodes, or after a repack of all priced ones. Empty nodes are left out, since they would be removed.
    pub hourly_cost: f64,
    /// The pods that the first plan left pending.
    pub stranded: usize,
    pub solves: usize,
}

impl Game<'_> {
    /// `objects` and `snapshot` are what the file `input` holds, and `plan` was made from it.
    pub fn play(&self, input: &Path, objects: &[Value], snapshot: &Snapshot, plan: &Plan) -> Result<Outcome> {
        let scoring =
            if self.scheduling == Scheduling::MostAllocated { Scoring::MostAllocated } else { Scoring::LeastAllocated };
        let steer = (self.scheduling == Scheduling::Steered).then_some(self.solver.podpack.as_path());
        let cluster = &mut Cluster::start(objects, snapshot, plan, scoring, steer, self.seed)?;
        self.carry_out(cluster, plan, input, 1)?;

        let (stranded, mut solves) = (cluster.pending(), 1);
        let state = tempfile::Builder::new().suffix(".json").tempfile()?.into_temp_path();
        while cluster.pending() > 0 {
            ensure!(solves < MOST_SOLVES, "{} pods are still pending after {solves} solves", cluster.pending());
            solves += 1;
            files::write_text(&state, &cluster.to_list())?;
            let plan = self.solver.plan("solve", &state)?;
            ensure!(!plan.placements.is_empty(), "the solver has no place for {} pods", cluster.pending());
            self.carry_out(cluster, &plan, &state, solves)?;
        }
        Ok(Outcome { hourly_cost: cluster.hourly_cost(), stranded, solves })
    }

    fn carry_out(&self, cluster: &mut Cluster, plan: &Plan, input: &Path, solve: usize) -> Result<()> {
        let mut slots = BTreeMap::new();
        if self.scheduling == Scheduling::Steered {
            slots.extend(self.solver.slots(plan, input)?);
            cluster.replace_slots(&slots)?;
        }
        let mut waves = plan.waves.clone().unwrap_or_else(|| vec![all_at_once(plan)]);
        if plan.removals.is_none() {
            // The rest of a plan that launches in steps is solved for again.
            waves.truncate(1);
        }
        for wave in waves {
            let nodes = plan.nodes.iter().filter(|node| wave.launch.contains(&node.name)).map(|node| {
                let mut renamed = node.clone();
                // Every plan numbers its nodes from the start.
                renamed.name = Text::from(format!("solve{solve}-{}", node.name));
                (renamed, slots.get(&*node.name))
            });
            cluster.launch(nodes)?;
            cluster.drain(&wave.drain)?;
            cluster.schedule_pending()?;
        }
        Ok(())
    }
}

fn all_at_once(plan: &Plan) -> Wave {
    let mut wave = Wave::default();
    wave.launch.extend(plan.nodes.iter().map(|node| node.name.clone()));
    wave.drain.extend(plan.removals.iter().flatten().map(|removal| removal.node.clone()));
    wave
}
