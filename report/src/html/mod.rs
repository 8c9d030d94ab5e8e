//! `-o html`: one page that needs no network.
//!
//! All of its content is in the markup, so that it prints whole and shows in a mail preview. `page.js` only searches,
//! and shows one node's details at a time.

mod causes;
mod commitments;
mod headline;
mod markup;
mod nodes;
mod spend;
mod steps;

use std::collections::BTreeSet;
use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::markup::{prose, text};
use crate::loads::Loads;
use crate::notes;
use crate::report::Report;
use crate::text::HOURS_A_MONTH;

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let &Report { snapshot, plan, provenance, .. } = report;
    let loads = Loads::new(snapshot, plan);
    let title = if plan.removals.is_some() { "Repack plan" } else { "Node plan" };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
            title { (title) " for " (text(&provenance.input)) " · podpack" }
            style { (PreEscaped(include_str!("page.css"))) }
            main {
                p #masthead { b { "podpack" } " " (title) " for " (text(&provenance.input)) ", " (provenance.time) }
                (headline::header(report, &loads))
                (headline::unplaced(report))
                (headline::figures(plan, &loads))
                (headline::comparison(plan, &loads))
                (commitments::section(plan))
                (causes::section(plan))
                (warnings(report))
                (spend::section(&loads))
                (steps::sections(plan, &loads))
                (nodes::section(plan, &loads))
                (assumptions(report))
                footer { "Made by podpack " (env!("CARGO_PKG_VERSION")) "." }
            }
            script { (PreEscaped(include_str!("page.js"))) }
        }
    };
    writeln!(out, "{}", page.into_string())
}

fn warnings(report: &Report) -> Markup {
    html! {
        @if !report.plan.warnings.is_empty() {
            section #warnings {
                h2 { "Warnings" }
                ul .card.lines {
                    @for warning in &report.plan.warnings {
                        li { (text(&warning.message.replace('\n', " "))) " " small { (format!("({:?})", warning.code)) } }
                    }
                }
            }
        }
    }
}

fn assumptions(&Report { snapshot, plan, provenance, .. }: &Report) -> Markup {
    let catalogs: BTreeSet<_> =
        snapshot.pools.iter().map(|pool| (&pool.catalog.name, &pool.catalog.priced_on)).collect();
    html! {
        section #assumptions {
            h2 { "What was assumed" }
            ul .card.lines {
                @for flag in &provenance.flags {
                    li { code { (text(&flag.typed)) } " " (text(&flag.meaning)) "." }
                }
                @for (name, day) in catalogs {
                    li { "Prices are from the catalog " (text(name)) @if let Some(day) = day { ", as of " (text(day)) } "." }
                }
                @for sentence in [notes::origin_of_pods(snapshot), notes::default_pools(snapshot, plan)].concat() {
                    li { (prose(&sentence)) }
                }
                li { "A month is " (HOURS_A_MONTH) " hours. Costs are for nodes alone, without disks or traffic." }
            }
        }
    }
}
