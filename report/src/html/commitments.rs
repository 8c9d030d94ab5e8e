//! How much of each commitment the plan uses.

use maud::{Markup, html};
use podpack_model::Plan;

use super::markup::{bar, text};
use crate::commitments::{by_urgency, end, sentences};
use crate::text::monthly;

pub fn section(plan: &Plan) -> Markup {
    let Some(coverage) = &plan.coverage else { return html! {} };
    let dearest = coverage.commitments.iter().map(|used| used.hourly).fold(0.0, f64::max);
    html! {
        section #commitments {
            h2 { "Commitments, a month" }
            ul .chart.card {
                @for used in by_urgency(coverage) {
                    li {
                        span .label {
                            (text(&used.name)) " "
                            small {
                                "covers " (monthly(used.covered_hourly_cost))
                                @if used.end.is_some() { ", ends " (end(used)) }
                            }
                        }
                        " "
                        (bar(&[("workloads", used.hourly - used.unused_hourly), ("idle", used.unused_hourly)], dearest))
                        span .number { (monthly(used.hourly)) " " small { (monthly(used.unused_hourly)) " unused" } }
                    }
                }
            }
            @for sentence in sentences(plan) { p .note { (text(&sentence)) } }
        }
    }
}
