//! The answer of `validate`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use podpack_validators::{Rule, Verdict};
use serde::Serialize;

use crate::output::text::{count, counted, dollars, printable};
use crate::output::{PlainFormat, write_json, write_yaml};

const EXAMPLES_OF_A_RULE: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct VerdictObject<'a> {
    api_version: &'static str,
    kind: &'static str,
    valid: bool,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

pub fn write(out: &mut dyn Write, format: PlainFormat, verdict: &Verdict) -> Result<()> {
    let object = VerdictObject { api_version: "podpack.dev/v1", kind: "Verdict", valid: verdict.is_valid(), verdict };
    match format {
        PlainFormat::Table => write_text(out, verdict),
        PlainFormat::Json => write_json(out, &object),
        PlainFormat::Yaml => write_yaml(out, &object),
    }
}

fn write_text(out: &mut dyn Write, verdict: &Verdict) -> Result<()> {
    if verdict.is_valid() {
        writeln!(
            out,
            "The plan is valid: {} an hour of new nodes, {} without a place, {} given up.",
            dollars(verdict.hourly_cost, 3),
            counted(verdict.unplaced, "pod"),
            counted(verdict.preferences_given_up, "preference"),
        )?;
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
