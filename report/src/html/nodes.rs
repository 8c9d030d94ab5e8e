//! The map of nodes: a tile for each, and its details, of which `page.js` shows one at a time.

use std::collections::BTreeMap;

use ahash::AHashMap;
use maud::{Markup, html};
use podpack_model::size::ACCELERATORS;
use podpack_model::{Plan, keys};

use super::markup::{bar, node_id, node_link, offering, text};
use crate::loads::{Change, Load, Loads, State, cost};
use crate::text::{counted, monthly, percent};

const MOST_LABELLED_TILES: usize = 120;
const MOST_SMALL_TILES: usize = 1200;

/// What the plan says of each node, by its name.
struct Context<'a> {
    loads: &'a Loads<'a>,
    /// Why a repack keeps or removes it.
    reasons: AHashMap<&'a str, &'a str>,
    /// The wave that launches or drains it, from 1.
    waves: AHashMap<&'a str, usize>,
}

pub fn section(plan: &Plan, loads: &Loads) -> Markup {
    let removals = plan.removals.iter().flatten().map(|removal| (&*removal.node, &*removal.reason));
    let waves = (1..).zip(plan.waves.iter().flatten());
    let context = Context {
        loads,
        reasons: removals.chain(plan.stays.iter().map(|stay| (&*stay.node, &*stay.message))).collect(),
        waves: waves
            .flat_map(|(at, wave)| wave.launch.iter().chain(&wave.drain).map(move |node| (&**node, at)))
            .collect(),
    };
    let mut nodes: Vec<_> = loads.nodes.iter().enumerate().collect();
    nodes.sort_by(|(_, a), (_, b)| (a.state, a.pool).cmp(&(b.state, b.pool)).then(cost([*b]).total_cmp(&cost([*a]))));
    let size = match nodes.len() {
        0 => return Markup::default(),
        all if all <= MOST_LABELLED_TILES => "labelled",
        all if all <= MOST_SMALL_TILES => "small",
        _ => "tiny",
    };
    let search = "Find a pod, node, type or cost";
    html! {
        section #nodes {
            h2 { "Nodes" }
            div .card {
                div .toolbar {
                    input #find type="search" placeholder=(search) aria-label=(search);
                    output #found for="find" {}
                    ul .legend { li { i .cpu {} "CPU" } li { i .memory {} "Memory" } }
                }
                ol #found-costs .accounts aria-label="Costs found" {}
                div .panes {
                    div #tiles role="toolbar" aria-label="Nodes; the arrow keys move between them" {
                        @for group in nodes.chunk_by(|(_, a), (_, b)| (a.state, a.pool) == (b.state, b.pool)) {
                            (tiles(group, size))
                        }
                    }
                    aside #detail aria-label="The selected node" aria-live="polite" {
                        p #hint .muted { "Select a node to see its pods. The arrow keys move between nodes." }
                        button #close aria-label="Close the details" { "×" }
                        @for (position, node) in &nodes { (details(*position, node, &context)) }
                    }
                }
            }
        }
    }
}

/// The CSS class and the label.
fn state_names(state: State) -> (&'static str, &'static str) {
    match state {
        State::New => ("new", "New"),
        State::Kept => ("kept", "Running"),
        State::Removed => ("removed", "Removed"),
        State::Deleting => ("deleting", "Already being deleted"),
    }
}

fn badge(node: &Load) -> Markup {
    html! { span .badge { (state_names(node.state).1) } " " }
}

/// Nodes of one state and pool.
fn tiles(group: &[(usize, &Load)], size: &str) -> Markup {
    let (first, hourly) = (group[0].1, cost(group.iter().map(|(_, node)| *node)));
    html! {
        div class=(state_names(first.state).0) {
            h3 {
                (badge(first)) (text(first.pool.unwrap_or("no pool"))) " "
                span .muted { (counted(group.len(), "node")) @if hourly > 0.0 { ", " (monthly(hourly)) " a month" } }
            }
            div class={ "grid " (size) } {
                @for (position, node) in group {
                    @let fill = |name| percent(node.requested(name) as f64, node.allocatable.get(name) as f64).min(100.0).round();
                    @let (cpu, memory) = (fill(keys::CPU), fill(keys::MEMORY));
                    button .tile tabindex="-1" aria-controls=(node_id(*position)) style={ "--c:" (cpu) "%;--m:" (memory) "%" }
                        title={ (text(node.name)) ", " (text(node.instance_type)) ", CPU " (cpu) "%, memory " (memory) "%" } {
                        @if size == "labelled" {
                            (text(if node.instance_type.is_empty() { node.name } else { node.instance_type }))
                        }
                    }
                }
            }
        }
    }
}

fn details(position: usize, node: &Load, context: &Context) -> Markup {
    let mut pods = BTreeMap::<Change, Vec<&str>>::new();
    node.pods.iter().for_each(|(pod, change)| pods.entry(*change).or_default().push(&pod.id));
    html! {
        article id=(node_id(position)) class=(state_names(node.state).0) {
            h3 { (badge(node)) span .key { (text(node.name)) } }
            p .muted.offering { span .word { (text(node.pool.unwrap_or("no pool"))) } " · " (offering(node)) }
            @if let Some(wave) = context.waves.get(node.name) {
                p {
                    @if node.state == State::New { "Launched in " } @else { "Drained in " }
                    a href={ "#wave-" (wave) } { "wave " (wave) }
                }
            }
            @if let Some(reason) = context.reasons.get(node.name) {
                p { @if node.state == State::Removed { "Removed: " } @else { "Stays: " } (text(reason)) }
            }
            div .gauges {
                (gauge(node, keys::CPU, "CPU", "cpu", (1e3, " vCPUs")))
                (gauge(node, keys::MEMORY, "Memory", "memory", (1024f64.powi(3), " GiB")))
                @for name in ACCELERATORS.into_iter().filter(|name| node.allocatable.get(name) > 0) {
                    (gauge(node, name, name, "accelerators", (1.0, "")))
                }
            }
            @for (change, names) in pods {
                div .pod-group {
                    h4 {
                        (counted(names.len(), "pod"))
                        @match change {
                            Change::Placed => " placed",
                            Change::MovesFrom(other) => { " from " (node_link(context.loads, other)) }
                            Change::MovesTo(other) => { " to " (node_link(context.loads, other)) }
                            Change::Stays => " running",
                        }
                    }
                    // A line for each pod, not an element: a million elements would take a browser long to load.
                    p .pods { @for name in names { (text(name)) "\n" } }
                }
            }
        }
    }
}

fn gauge(node: &Load, resource: &str, label: &str, class: &str, (scale, unit): (f64, &str)) -> Markup {
    let [requested, room] =
        [node.requested(resource), node.allocatable.get(resource)].map(|amount| amount as f64 / scale);
    let tenths = |amount: f64| (amount * 10.0).round() / 10.0;
    html! {
        div .gauge {
            (label) " "
            span .muted { (tenths(requested)) " of " (tenths(room)) (unit) }
            (bar(&[(class, requested.min(room))], room))
        }
    }
}
