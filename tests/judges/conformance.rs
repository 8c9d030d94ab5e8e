//! `fast` and `optimize` keep their promises in every situation recorded from Karpenter's own test suites.

use std::fs::File;

use anyhow::{Result, bail};
use flate2::read::GzDecoder;
use podpack_model::{MinValuesPolicy, PreferencePolicy, Settings};
use podpack_testbed::objects::snapshot;
use podpack_testbed::shared_path;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Deserializer, Value};

use crate::promises::{OUR_STRATEGIES, check_promises};

#[derive(Deserialize)]
struct Case {
    id: String,
    #[serde(default)]
    args: Vec<String>,
    items: Vec<Value>,
}

impl Case {
    fn check(&self) -> Result<()> {
        let mut settings = Settings::default();
        for flag in self.args.chunks(2) {
            match &*flag.join(" ") {
                "--preferences ignore" => settings.preferences = PreferencePolicy::Ignore,
                "--min-values best-effort" => settings.min_values = MinValuesPolicy::BestEffort,
                other => bail!("this test does not know the flag {other}"),
            }
        }
        check_promises(&snapshot(&self.items), &OUR_STRATEGIES, &settings)
    }
}

#[test]
fn every_recorded_situation_gets_a_plan_that_keeps_the_promises() -> Result<()> {
    let Some(path) = shared_path("conformance/karpenter-v1.14.1.jsonl.gz") else { return Ok(()) };
    let text = std::io::read_to_string(GzDecoder::new(File::open(path)?))?;
    let cases: Vec<Case> = Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?;
    let failure = |case: &Case| case.check().err().map(|error| format!("{}: {error:#}", case.id));
    let failures: Vec<String> = cases.par_iter().filter_map(failure).collect();
    assert!(!cases.is_empty());
    assert!(failures.is_empty(), "{} of {} cases fail:\n{}", failures.len(), cases.len(), failures.join("\n"));
    Ok(())
}
