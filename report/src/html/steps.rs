//! What to do: the node groups to resize, what fewer moves would save, and the waves.

use maud::{Markup, html};
use podpack_model::{Plan, Wave};

use super::markup::{chart_row, node_link, offering, prose, text};
use crate::loads::Loads;
use crate::notes;
use crate::text::{count, counted};

const WAVES_SHOWN: usize = 12;

pub fn sections(plan: &Plan, loads: &Loads) -> Markup {
    html! { (scale(plan)) (trade_offs(plan)) (waves(plan, loads)) }
}

fn scale(plan: &Plan) -> Markup {
    html! {
        @if !plan.scale.is_empty() {
            section #scale {
                h2 { "Node groups to resize" }
                ul .card.lines {
                    @for group in &plan.scale {
                        li { (text(&group.kind)) " " code { (text(&group.name)) } " from " (group.from) " to " b { (group.to) } }
                    }
                }
            }
        }
    }
}

fn trade_offs(plan: &Plan) -> Markup {
    let summary = &plan.summary;
    let whole = summary.paid_before_and_after().map_or(0.0, |(now, after)| now - after);
    let row = |class, moves, saving| chart_row(class, html! { (counted(moves, "move")) }, saving, whole, None);
    html! {
        @if whole > 0.0 && !summary.trade_offs.is_empty() {
            section #trade-offs {
                h2 { "What fewer moves would save a month" }
                ul .chart.card {
                    @for part in &summary.trade_offs { (row("greedy", part.moves, part.hourly_saving)) }
                    (row("plan", notes::moves(plan), whole))
                }
            }
        }
    }
}

fn waves(plan: &Plan, loads: &Loads) -> Markup {
    let waves: Vec<_> = (1..).zip(plan.waves.iter().flatten()).collect();
    let (shown, folded) = waves.split_at(waves.len().min(WAVES_SHOWN));
    html! {
        @if !waves.is_empty() {
            section #waves {
                h2 { "Waves" }
                @if notes::is_unsteered(plan) {
                    ol .steps { @for step in notes::UNSTEERED_STEPS { li { (prose(step)) } } }
                } @else {
                    p .steps { "They run in order. Each launches its nodes, waits until they are ready, then drains its old ones." }
                }
                div .card {
                    @for (number, one) in shown { (wave(*number, one, loads)) }
                    @if !folded.is_empty() {
                        details .later {
                            summary { (count(folded.len())) " more" }
                            @for (number, one) in folded { (wave(*number, one, loads)) }
                        }
                    }
                }
                p .note { (prose("A new node has its name only in this plan. Its NodeClaim carries it as `podpack.dev/node`.")) }
            }
        }
    }
}

fn wave(number: usize, wave: &Wave, loads: &Loads) -> Markup {
    html! {
        details .wave {
            summary {
                b { "Wave " (number) } " "
                span { "launch " (counted(wave.launch.len(), "node")) } " "
                @if !wave.drain.is_empty() {
                    span { "drain " (counted(wave.drain.len(), "node")) } " "
                    span { "move " (counted(loads.moves_off(&wave.drain), "pod")) }
                }
            }
            ul id={ "wave-" (number) } tabindex="-1" {
                @for (verb, names) in [("Launch", &wave.launch), ("Drain", &wave.drain)] {
                    @for node in names.iter().filter_map(|name| loads.get(name)) {
                        li { (verb) " " (node_link(loads, node.name)) " " span .muted { (offering(node)) } }
                    }
                }
            }
        }
    }
}
