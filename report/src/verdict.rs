//! The answer of `validate`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use podpack_model::Warning;
use podpack_validators::{Rule, Verdict};
use serde::Serialize;

use crate::document::Document;
use crate::text::{count, counted, dollars, printable};

const EXAMPLES_OF_A_RULE: usize = 5;

#[derive(Serialize)]
struct VerdictFields<'a> {
    valid: bool,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

pub fn document<'a>(verdict: &'a Verdict, warnings: &'a [Warning]) -> impl Serialize {
    Document::new("Verdict", VerdictFields { valid: verdict.is_valid(), verdict }, warnings)
}

pub fn write_text(out: &mut dyn Write, verdict: &Verdict) -> Result<()> {
    if verdict.is_valid() {
        writeln!(
            out,
            "The plan is valid: {} an hour of new nodes, {} without a place, {} given up.",
            dollars(verdict.hourly_cost, 3),
            counted(verdict.unplaced, "pod"),
            counted(verdict.preferences_given_up, "preference"),
        )?;
        if let Some(bill) = verdict.hourly_bill {
            writeln!(out, "With the commitments, the bill of all nodes is {} an hour.", dollars(bill, 3))?;
        }
        return Ok(());
    }
    let mut by_rule: BTreeMap<Rule, Vec<&str>> = BTreeMap::new();
    for violation in &verdict.violations {
        by_rule.entry(violation.rule).or_default().push(&violation.message);
    }
    writeln!(out, "The plan is invalid: {}.", counted(verdict.violations.len(), "violation"))?;
    for (rule, messages) in by_rule {
        for message in messages.iter().take(EXAMPLES_OF_A_RULE) {
            writeln!(out, "  {rule}: {}", printable(message))?;
        }
        if messages.len() > EXAMPLES_OF_A_RULE {
            writeln!(out, "  {rule}: and {} more; -o json lists all", count(messages.len() - EXAMPLES_OF_A_RULE))?;
        }
    }
    Ok(())
}
