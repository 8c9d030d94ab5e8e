//! The answer of `tune`.

use std::io::Write;

use anyhow::Result;
use podpack_model::{TunedPool, Tuning};
use serde_json::Value;

use crate::document::write_yaml;
use crate::text::{Columns, HOURS_A_MONTH, count, counted, dollars, monthly, share, write_wrapped};

const MOST_NODES: usize = 10;

/// The NodePools, for `kubectl apply`.
pub fn write_node_pools(out: &mut dyn Write, tuning: &Tuning) -> Result<()> {
    tuning.node_pools.iter().try_for_each(|pool| {
        writeln!(out, "---")?;
        write_yaml(out, pool)
    })
}

/// What the tuning gains, and what it disturbs, in two sentences at most.
pub fn verdict(tuning: &Tuning) -> String {
    if tuning.pools.is_empty() {
        return "Tuning gains nothing here: no safe setting is clearly cheaper, so the NodePools are unchanged.".into();
    }
    let (before, after) = (tuning.summary.hourly_cost_before, tuning.summary.hourly_cost_after);
    let drift = match tuning.drifted.len() {
        0 => "No running node would drift.".into(),
        nodes => {
            let pods = counted(tuning.drifted.iter().map(|node| node.pods).sum(), "pod");
            format!("Karpenter would replace {} as drifted, moving {pods}.", counted(nodes, "running node"))
        }
    };
    format!(
        "The tuned NodePools save {}, about {} a month. {drift}",
        share(before - after, before, 1),
        monthly(before - after)
    )
}

pub fn write_table(out: &mut dyn Write, tuning: &Tuning) -> Result<()> {
    write_wrapped(out, "", &verdict(tuning))?;
    if tuning.pools.is_empty() {
        return Ok(());
    }
    tuning.pools.iter().try_for_each(|pool| write_pool(out, pool))?;

    let summary = &tuning.summary;
    let mut costs = Columns::new(&["MONTHLY COST", ">NOW", ">TUNED", ">SAVING"]);
    for (when, before, after) in [
        ("As first launched", summary.first_hourly_cost_before, summary.first_hourly_cost_after),
        ("After consolidation", summary.hourly_cost_before, summary.hourly_cost_after),
    ] {
        let [now, tuned] = [before, after].map(|cost| dollars(cost * HOURS_A_MONTH, 0));
        costs.row([when, &now, &tuned, &share(before - after, before, 1)]);
    }
    writeln!(out)?;
    costs.write(out)?;

    if !tuning.drifted.is_empty() {
        let mut nodes = Columns::new(&["WOULD DRIFT", "POOL", "TYPE", ">PODS"]);
        for node in tuning.drifted.iter().take(MOST_NODES) {
            nodes.row([&*node.node, &*node.node_pool, &*node.instance_type, &count(node.pods)]);
        }
        writeln!(out)?;
        nodes.write(out)?;
        if tuning.drifted.len() > MOST_NODES {
            writeln!(out, "and {} more; -o json lists all", count(tuning.drifted.len() - MOST_NODES))?;
        }
    }
    let [least, most] = [summary.least_saving, summary.most_saving].map(|saving| share(saving, 1.0, 1));
    let basis = format!(
        "The costs are means over {} variations of this load that the search did not see, on a model of Karpenter. \
         One variation saves from {least} to {most}. `-o yaml` prints the NodePools.",
        summary.variations
    );
    writeln!(out)?;
    Ok(write_wrapped(out, "", &basis)?)
}

fn write_pool(out: &mut dyn Write, pool: &TunedPool) -> Result<()> {
    writeln!(out)?;
    let types = counted(pool.types_before, "instance type");
    write_wrapped(out, "", &format!("NodePool {} keeps {} of {types}:", pool.name, count(pool.types_after)))?;
    for requirement in &pool.requirements {
        let [key, operator] = ["key", "operator"].map(|field| requirement[field].as_str().unwrap_or_default());
        let values: Vec<&str> =
            requirement["values"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        write_wrapped(out, "  ", &format!("{key} {operator} {}", values.join(", ")))?;
    }
    Ok(pool.weight.iter().try_for_each(|weight| writeln!(out, "  weight {weight}"))?)
}
