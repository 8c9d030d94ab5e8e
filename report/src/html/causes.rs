//! Where a repack's saving comes from.

use maud::{Markup, html};
use podpack_model::Plan;

use super::markup::chart_row;
use crate::causes;
use crate::text::monthly;

pub fn section(plan: &Plan) -> Markup {
    let causes = causes::of(plan);
    let largest = causes.iter().map(|cause| cause.saving).fold(0.0, f64::max);
    html! {
        @if !causes.is_empty() {
            section #causes {
                h2 { "Where the saving of " (monthly(causes::total(&causes))) " a month comes from" }
                ul .chart.card {
                    @for cause in &causes {
                        (chart_row("plan", html! { (cause.name) " " small { (cause.remark) } }, cause.saving, largest, None))
                    }
                }
            }
        }
    }
}
