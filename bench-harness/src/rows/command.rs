//! Runs a command of podpack's whose result is not a plan, and makes variants of a scenario for it.

use std::ffi::OsString;
use std::fs::File;

use anyhow::{Context, Result};
use podpack_testbed::objects;
use serde_json::Value;

use crate::bench::{Bench, check_exit};
use crate::files;
use crate::scenario::Input;
use crate::watch::{Usage, watch};

const HUNG: f64 = 900.0;

/// The JSON that `podpack WORDS` prints for a scenario, and what it took.
pub fn run(bench: &mut Bench, scenario: &str, words: &[OsString]) -> Result<(Value, Usage)> {
    let input = bench.load(scenario)?.input.clone();
    let mut command = vec![bench.programs.podpack()?.into_os_string()];
    command.extend(words.iter().cloned().chain(["-o".into(), "json".into()]));
    for (flag, paths) in [("-f", &input.paths), ("--catalog", &input.catalogs)] {
        command.extend(paths.iter().flat_map(|path| [flag.into(), path.into()]));
    }
    let output = bench.scratch("result.json");
    let usage = watch(&bench.programs, &command, &output, HUNG)?;
    check_exit(&usage)?;
    Ok((files::read_json(&output)?, usage))
}

/// Makes a scenario of another's objects as `edit` leaves them, and returns its name and files.
pub fn variant(
    bench: &mut Bench,
    scenario: &str,
    suffix: &str,
    edit: impl FnOnce(&mut Vec<Value>),
) -> Result<(String, Input)> {
    let original = bench.load(scenario)?.input.clone();
    let text = std::io::read_to_string(podpack_ingest::decode(File::open(&original.paths[0])?)?)?;
    let mut list: Value = serde_json::from_str(&text)?;
    let items = list["items"].as_array_mut().context("the scenario is not a List")?;
    edit(items);
    let name = format!("{scenario} {suffix}");
    let input = Input { paths: vec![bench.scratch(&format!("{name}.json"))], catalogs: original.catalogs };
    files::write_text(&input.paths[0], &objects::list(items))?;
    bench.give(&name, input.clone());
    Ok((name, input))
}
