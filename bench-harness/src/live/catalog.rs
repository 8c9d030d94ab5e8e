//! What the simulated cloud sells: the part of the embedded catalog that is worth a fleet's pools buying.
//!
//! Karpenter's CPU time grows with the number of types, and a cluster shares its cores with the others of a comparison.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use podpack_datasets::scenarios::ZONES;
use podpack_model::{InstanceType, Pool, Price, keys};
use podpack_testbed::objects::name_of;
use serde_json::Value;

/// The labels by which the generated pods choose among types.
const CHOSEN_BY: [&str; 2] = [keys::ARCH, "karpenter.k8s.aws/instance-gpu-name"];
const REQUESTED: [&str; 4] = [keys::CPU, keys::MEMORY, keys::PODS, "nvidia.com/gpu"];

/// An InstanceCatalog of the on-demand types that a pool allows, less each one that another type of the pool beats.
pub fn for_pools(pools: &[Pool], podpack: &Path) -> Result<Value> {
    let mut kept = HashSet::new();
    for pool in pools {
        let allowed = Vec::from_iter(pool.catalog.types.iter().filter(|kind| allows(pool, kind)));
        let is_beaten = |kind| allowed.iter().any(|other| is_as_good(other, kind) && !is_as_good(kind, other));
        kept.extend(allowed.iter().filter(|kind| !is_beaten(kind)).map(|kind| &*kind.name));
    }
    let listing = ["catalog", "list", "--output=json", "--capacity-type", keys::ON_DEMAND];
    let listed = Command::new(podpack).args(listing).output().with_context(|| podpack.display().to_string())?;
    ensure!(listed.status.success(), "listing the catalog: {}", String::from_utf8_lossy(&listed.stderr));
    let mut catalog: Value = serde_json::from_slice(&listed.stdout)?;
    let types = catalog["spec"]["instanceTypes"].as_array_mut();
    let types = types.with_context(|| format!("the catalog {} lists no types", podpack.display()))?;
    types.retain(|kind| kind["name"].as_str().is_some_and(|name| kept.contains(name)));
    for offerings in types.iter_mut().filter_map(|kind| kind["offerings"].as_array_mut()) {
        offerings.retain(|offering| ZONES.iter().any(|zone| offering["zone"] == *zone));
    }
    Ok(catalog)
}

/// The hourly price of the offering that a NodeClaim's labels name.
pub fn price_of(claim: &Value, catalog: &Value) -> Result<f64> {
    let labels = &claim["metadata"]["labels"];
    let find = || {
        let types = catalog["spec"]["instanceTypes"].as_array()?;
        let offerings =
            types.iter().find(|kind| kind["name"] == labels[keys::INSTANCE_TYPE])?["offerings"].as_array()?;
        offerings.iter().find(|offering| offering["zone"] == labels[keys::ZONE])?["price"].as_f64()
    };
    find().with_context(|| format!("NodeClaim {} is not in the catalog", name_of(claim)))
}

fn allows(pool: &Pool, kind: &InstanceType) -> bool {
    pool.requirements.iter().all(|requirement| {
        let values = kind.labels.get(&requirement.key);
        values.is_none_or(|values| values.iter().any(|value| requirement.admits(Some(value))))
    })
}

/// `one` has as many CPUs as `other`, takes whatever that takes, and costs no more in any zone.
fn is_as_good(one: &InstanceType, other: &InstanceType) -> bool {
    one.capacity.get(keys::CPU) == other.capacity.get(keys::CPU)
        && CHOSEN_BY.iter().all(|key| one.labels.get(*key) == other.labels.get(*key))
        && REQUESTED.iter().all(|resource| one.allocatable.get(resource) >= other.allocatable.get(resource))
        && ZONES.iter().all(|zone| price_in(zone, one) <= price_in(zone, other))
}

fn price_in(zone: &str, kind: &InstanceType) -> Price {
    let mut offerings = kind.offerings.iter().filter(|offering| offering.available && &*offering.zone == zone);
    let on_demand = offerings.find(|offering| &*offering.capacity_type == keys::ON_DEMAND);
    on_demand.map_or(Price(i64::MAX), |offering| offering.price)
}
