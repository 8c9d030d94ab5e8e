//! The long-running applications of Alibaba's Tianchi scheduling contest.

use std::collections::HashMap;
use std::path::Path;

use podpack_model::keys;
use serde::Deserialize;
use serde_json::json;

use super::{Trace, TraceError, read_rows};
use crate::scenarios::objects;

#[derive(Deserialize)]
struct Application {
    app_id: u32,
    nb_instances: usize,
    core: u32,
    memory: u32,
}

/// Reads `TClab_dataset_2D.csv` and `app_interference.csv`.
///
/// A rule `a,b,k` lets a node with a replica of `a` hold at most `k` others of `b`. On the application itself that is
/// a host spread, and with `k` zero an anti-affinity. Kubernetes cannot say the rest, which are left out.
pub fn read_tianchi(applications: &Path, interference: &Path) -> Result<Trace, TraceError> {
    let applications: Vec<Application> = read_rows(applications, csv::ReaderBuilder::new().delimiter(b'\t'))?;
    let rules: Vec<(String, String, u32)> = read_rows(interference, csv::ReaderBuilder::new().has_headers(false))?;
    let mut host_caps = HashMap::new();
    let mut excluded: HashMap<String, Vec<String>> = HashMap::new();
    for (application, other, most) in rules {
        let (application, other) = (application.replace('_', ""), other.replace('_', ""));
        if application == other {
            host_caps.insert(application, u64::from(most) + 1);
        } else if most == 0 {
            excluded.entry(application).or_default().push(other);
        }
    }

    Ok(Trace::on_aws(applications.iter().map(|application| {
        let name = format!("app{}", application.app_id);
        let mut spec = objects::pod_spec(u64::from(application.core) * 1000, u64::from(application.memory) * 1024, 0);
        if let Some(cap) = host_caps.get(&name).filter(|cap| **cap < application.nb_instances as u64) {
            spec["topologySpreadConstraints"] = json!([objects::spread(keys::HOSTNAME, *cap, &name)]);
        }
        if let Some(others) = excluded.get(&name) {
            let others: Vec<_> = others.iter().map(String::as_str).collect();
            objects::require_pods(&mut spec, "podAntiAffinity", keys::HOSTNAME, &others);
        }
        objects::deployment("default", &name, application.nb_instances, spec)
    })))
}
