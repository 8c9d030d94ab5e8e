//! A seeded day of a fleet: daily scaling, rollouts and batch jobs. It begins at the afternoon's peak.

use std::f64::consts::TAU;

use anyhow::Result;
use fastrand::Rng;
use podpack_testbed::Api;
use podpack_testbed::objects::{Object, object};
use serde_json::{Value, json};

use super::fleet::{Fleet, path_of};

pub const HOURS: usize = 24;
/// From nine to six, in a day that begins at two in the afternoon.
const WORKING_HOURS: [usize; 9] = [0, 1, 2, 3, 19, 20, 21, 22, 23];
/// The share of Deployments that scale with the time of day, and the share that are rolled out once.
const SCALED: f64 = 0.7;
const ROLLED_OUT: f64 = 1.0 / 3.0;
const JOBS: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Create(Value),
    /// An object, and a merge patch for its `spec`.
    Change(Value, Value),
}

impl Step {
    pub fn take(&self, api: &Api) -> Result<()> {
        match self {
            Self::Create(object) => api.create(object),
            Self::Change(object, spec) => api.patch(&path_of(api, object)?, &json!({"spec": spec})),
        }
        .map(drop)
    }
}

/// What happens at the start of each hour.
pub fn day(fleet: &Fleet) -> Vec<Vec<Step>> {
    let rng = &mut Rng::with_seed(fleet.scenario.seed);
    let mut hours = vec![Vec::new(); HOURS];
    for deployment in fleet.workloads.iter().filter(|workload| workload["kind"] == "Deployment") {
        let mut change = |hour: usize, spec| hours[hour].push(Step::Change(deployment.clone(), spec));
        if rng.f64() < SCALED {
            let mut last = deployment["spec"]["replicas"].as_u64().unwrap_or(1);
            for (hour, replicas) in daily_replicas(last, rng).enumerate() {
                if std::mem::replace(&mut last, replicas) != replicas {
                    change(hour, json!({"replicas": replicas}));
                }
            }
        }
        if rng.f64() < ROLLED_OUT {
            let hour = WORKING_HOURS[rng.u8(..WORKING_HOURS.len() as u8) as usize];
            change(hour, json!({"template": {"metadata": {"labels": {"release": "2"}}}}));
        }
    }
    for number in 0..JOBS {
        let (job, start) = (job(number, fleet.scenario.size, rng), rng.u8(..HOURS as u8) as usize);
        // The simulated kubelets finish no pod, so a Job ends by being suspended.
        if let Some(end) = hours.get_mut(start + rng.u8(1..=3) as usize) {
            end.push(Step::Change(job.clone(), json!({"suspend": true})));
        }
        hours[start].push(Step::Create(job));
    }
    hours
}

/// A cosine that peaks within two hours of the day's start, and falls by 30% to 70%.
fn daily_replicas(peak: u64, rng: &mut Rng) -> impl Iterator<Item = u64> + use<> {
    let (depth, peak_hour) = (0.3 + 0.4 * rng.f64(), 4.0 * rng.f64() - 2.0);
    (0..HOURS).map(move |hour| {
        let night = (1.0 - (TAU * (hour as f64 - peak_hour) / HOURS as f64).cos()) / 2.0;
        (peak as f64 * (1.0 - depth * night)).round().max(1.0) as u64
    })
}

/// It has 2% to 6% as many pods as the fleet. They may not be disrupted, since their work would be lost.
fn job(number: usize, fleet_size: usize, rng: &mut Rng) -> Value {
    let (pods, cpus) = ((fleet_size as f64 * (0.02 + 0.04 * rng.f64())).ceil() as u64, rng.u8(1..=2));
    let requests = json!({"cpu": cpus.to_string(), "memory": format!("{}Gi", cpus * rng.u8(2..=4))});
    let container =
        json!({"name": "main", "image": "registry.example.com/batch:1", "resources": {"requests": requests}});
    object("batch/v1", "Job", &format!("batch{number}")).spec(json!({
        "parallelism": pods,
        "completions": pods,
        "template": {
            "metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}},
            "spec": {"restartPolicy": "Never", "containers": [container]},
        },
    }))
}
