//! The section that `nodes.js` fills, and the data that it reads.

use std::borrow::Cow;
use std::io::Write;

use ahash::AHashMap;
use anyhow::Result;
use podpack_model::{Plan, keys};
use serde::Serialize;

use super::fleet::{ACCELERATORS, Arrival, Fleet, FleetNode, State};
use crate::output::text::{HOURS_A_MONTH, printable};

#[derive(Serialize)]
struct Map<'a> {
    nodes: Vec<Tile<'a>>,
    unplaced: Vec<Cow<'a, str>>,
}

#[derive(Serialize)]
struct Tile<'a> {
    name: Cow<'a, str>,
    state: State,
    pool: Cow<'a, str>,
    /// Instance type, zone and capacity type.
    offering: [Cow<'a, str>; 3],
    monthly: Option<f64>,
    /// Why a repack keeps or removes it.
    why: Option<Cow<'a, str>>,
    /// Requested and allocatable.
    cpu: [i64; 2],
    memory: [i64; 2],
    accelerators: [i64; 2],
    /// Each with a remark.
    pods: Vec<[Cow<'a, str>; 2]>,
}

pub fn write(out: &mut dyn Write, plan: &Plan, fleet: &Fleet) -> Result<()> {
    if fleet.nodes.is_empty() {
        return Ok(());
    }
    let removals = plan.removals.iter().flatten().map(|removal| (&*removal.node, &*removal.reason));
    let reasons: AHashMap<_, _> = removals.chain(plan.stays.iter().map(|stay| (&*stay.node, &*stay.message))).collect();
    let mut nodes: Vec<_> = fleet.nodes.iter().collect();
    nodes.sort_by(|a, b| {
        (a.state, a.pool).cmp(&(b.state, b.pool)).then(b.price.unwrap_or(0.0).total_cmp(&a.price.unwrap_or(0.0)))
    });
    let map = Map {
        nodes: nodes.into_iter().map(|node| tile(node, reasons.get(node.name).copied())).collect(),
        unplaced: plan.unschedulable.iter().map(|entry| printable(&entry.pod)).collect(),
    };
    // `<` is the only character that can end a script element, and JSON has it in strings alone.
    let data = serde_json::to_string(&map)?.replace('<', "\\u003c");
    Ok(writeln!(
        out,
        r#"<section id="nodes"><h2>Nodes</h2>
<noscript><p class="note">Open this file in a browser with JavaScript to see the nodes.</p></noscript>
<div class="card" id="node-map" hidden>
<div class="toolbar"><input type="search" id="find" placeholder="Find a pod, node, type or zone" aria-label="Find a pod, node, type or zone">
<output id="found" for="find"></output>
<ul class="legend"><li><i class="cpu"></i>CPU</li><li><i class="memory"></i>Memory</li></ul></div>
<div class="panes"><div id="tiles"></div><aside id="detail" aria-live="polite"></aside></div>
</div>
<script type="application/json" id="node-data">{data}</script></section>"#
    )?)
}

fn tile<'a>(node: &FleetNode<'a>, why: Option<&'a str>) -> Tile<'a> {
    let fill = |resource| [node.requested(resource), node.allocatable.get(resource)];
    let remark = |arrival| match arrival {
        Arrival::Running => "".into(),
        Arrival::Placed => if node.state == State::New { "" } else { "new" }.into(),
        Arrival::MovesFrom(other) => format!("from {}", printable(other)).into(),
        Arrival::MovesTo(other) => format!("to {}", printable(other)).into(),
    };
    Tile {
        name: printable(node.name),
        state: node.state,
        pool: printable(node.pool.unwrap_or("no pool")),
        offering: [node.instance_type, node.zone, node.capacity_type].map(printable),
        monthly: node.price.map(|price| (price * HOURS_A_MONTH * 100.0).round() / 100.0),
        why: why.map(printable),
        cpu: fill(keys::CPU),
        memory: fill(keys::MEMORY),
        accelerators: ACCELERATORS.map(fill).into_iter().max_by_key(|[_, room]| *room).unwrap_or_default(),
        pods: node.pods.iter().map(|&(pod, arrival)| [printable(&pod.id), remark(arrival)]).collect(),
    }
}
