//! Vector bin packing instances in VPSolver's format, as pods and one instance type that costs a dollar an hour.

use std::io::read_to_string;
use std::path::Path;

use podpack_model::keys;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Trace, TraceError, open, read_rows};
use crate::scenarios::objects;

/// What the literature knows of an instance, in bins.
#[derive(Clone, Debug, Deserialize)]
pub struct PublishedPacking {
    pub file: String,
    pub lower_bound: u32,
    pub optimum: Option<u32>,
    pub best_heuristic: u32,
}

pub fn read_published_packings(path: &Path) -> Result<Vec<PublishedPacking>, TraceError> {
    read_rows(path, &csv::ReaderBuilder::new())
}

/// Reads a `.vbp` file. A few published items have a size just below zero, which no pod can ask for. It is taken as
/// zero: every plan is then a packing of the original, but the original's optimum may be out of reach.
pub fn read_vector_packing(path: &Path) -> Result<Trace, TraceError> {
    let text = read_to_string(open(path)?).map_err(|error| TraceError::new(path, error))?;
    convert(&text).map_err(|message| TraceError::new(path, message))
}

fn convert(text: &str) -> Result<Trace, String> {
    let number = |word: &str| word.parse::<i32>().map_err(|_| format!("{word:?} is not a whole number"));
    let numbers = text.split_whitespace().map(|word| Ok(number(word)?.max(0) as usize));
    let numbers = numbers.collect::<Result<Vec<_>, String>>()?;
    let header = numbers.split_first().and_then(|(dimensions, rest)| rest.split_at_checked(*dimensions));
    let Some((capacities, [lines, items @ ..])) = header else {
        return Err("expected the dimensions, as many capacities, and the number of item lines".into());
    };
    let width = capacities.len() + 1;
    if items.len() != lines * width {
        return Err(format!("expected {lines} item lines of {width} numbers, but found {} numbers", items.len()));
    }

    let mut capacity = resources(capacities);
    capacity[keys::PODS] = json!(items.chunks(width).map(|item| item[width - 1]).sum::<usize>().to_string());
    let offering = json!({"zone": "zone", "capacityType": keys::ON_DEMAND, "price": 1});
    let catalog = json!({
        "apiVersion": "podpack.dev/v1", "kind": "InstanceCatalog", "metadata": {"name": "bins"},
        "spec": {"instanceTypes": [{"name": "bin", "capacity": capacity, "offerings": [offering]}]},
    });
    let deployments = items.chunks(width).enumerate().map(|(line, item)| {
        let sizes = resources(&item[..width - 1]);
        let container = json!({"name": "main", "image": "item", "resources": {"requests": sizes, "limits": sizes}});
        objects::deployment("default", &format!("item{line}"), item[width - 1], json!({"containers": [container]}))
    });
    Ok(Trace([catalog, objects::pool("bins", &[])].into_iter().chain(deployments).collect()))
}

fn resources(sizes: &[usize]) -> Value {
    let resource = |(dimension, size)| match dimension {
        0 => (keys::CPU.to_string(), format!("{size}m")),
        1 => (keys::MEMORY.to_string(), format!("{size}Mi")),
        _ => (format!("example.com/dimension-{}", dimension + 1), format!("{size}")),
    };
    sizes.iter().enumerate().map(resource).collect()
}
