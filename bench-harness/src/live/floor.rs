//! What a day costs at the least: the lower bound of each hour's load, as if moves were free and took no time.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use podpack_encoder::CatalogCache;
use podpack_ingest::read_snapshot;
use podpack_solver::Options;
use podpack_testbed::objects::{list, name_of, namespace_of};
use serde_json::Value;

use super::fleet::Fleet;
use super::load::{self, Step};

/// In dollars, hour by hour.
pub fn hourly_bounds(fleet: &Fleet) -> Result<Vec<f64>> {
    let id = |object: &Value| format!("{}/{}", namespace_of(object), name_of(object));
    let mut workloads = BTreeMap::from_iter(fleet.workloads.iter().map(|it| (id(it), it.clone())));
    let bound = |steps: Vec<Step>| {
        for step in steps {
            match step {
                Step::Create(job) => drop(workloads.insert(id(&job), job)),
                Step::Change(job, spec) if spec["suspend"] == true => drop(workloads.remove(&id(&job))),
                Step::Change(mut scaled, spec) if spec["replicas"].is_u64() => {
                    scaled["spec"]["replicas"] = spec["replicas"].clone();
                    workloads.insert(id(&scaled), scaled);
                }
                Step::Change(..) => {}
            }
        }
        let items = workloads.values().chain(&fleet.pools).chain(&fleet.platform).chain([&fleet.catalog]);
        let snapshot = read_snapshot(&list(&Vec::from_iter(items.cloned())))?;
        let options = Options { gap: Some(0.05), ..Options::default() };
        let plan = podpack_solver::solve(&snapshot, &options, &CatalogCache::default())?;
        plan.summary.lower_bound.context("an hour's load has no lower bound")
    };
    load::day(fleet).into_iter().map(bound).collect()
}
