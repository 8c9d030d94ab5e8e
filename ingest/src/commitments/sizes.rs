//! How much of a size-flexible reservation each type takes.

use std::collections::BTreeMap;

use podpack_model::{Catalog, InstanceType, Text, keys};

/// Each type that may stand for `bought`, with how many of those it counts as; `None` if the size of that is unknown.
///
/// An EC2 type stands only for those of its family, by EC2's normalization factors. Any other goes by its vCPUs.
pub fn relative_to(bought: &str, catalogs: &[&Catalog]) -> Option<BTreeMap<Text, f64>> {
    let types = || catalogs.iter().flat_map(|catalog| &catalog.types);
    let family = |name: &str| name.split_once('.').map(|(family, _)| family.to_owned());
    let size = |name: &str, listed: Option<&InstanceType>| {
        let cpus = listed.map(|listed| listed.capacity.get(keys::CPU) as f64 / 1e3).filter(|cpus| *cpus > 0.0);
        // A `large` has two vCPUs and a factor of 4, and a metal size counts as the virtual one with its vCPUs.
        normalization_factor(name).or(cpus.map(|cpus| 2.0 * cpus))
    };
    let unit = size(bought, types().find(|listed| *listed.name == *bought))?;
    let related = types().filter(|listed| family(&listed.name) == family(bought));
    Some(related.filter_map(|listed| Some((listed.name.clone(), size(&listed.name, Some(listed))? / unit))).collect())
}

fn normalization_factor(instance_type: &str) -> Option<f64> {
    Some(match instance_type.split_once('.')? {
        (_, "nano") => 0.25,
        (_, "micro") => 0.5,
        (_, "small") => 1.0,
        (_, "medium") => 2.0,
        (_, "large") => 4.0,
        (_, "xlarge") => 8.0,
        // It has 72 vCPUs, and counts as the 64 of an i3.16xlarge.
        ("i3", "metal") => 128.0,
        (_, size) => {
            let times = size.strip_suffix("xlarge").or_else(|| size.strip_prefix("metal-")?.strip_suffix("xl"))?;
            8.0 * f64::from(times.parse::<u16>().ok().filter(|times| *times > 0)?)
        }
    })
}
