//! An integer program on OR-Tools CP-SAT, through its Python package.

use std::io::Seek;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::json;

use super::program::{Answer, Program};
use crate::programs::Programs;

const SCRIPT: &str = include_str!("../../peers/cp-sat/solve.py");

pub fn minimise(program: &Program, seconds: f64) -> Result<Answer> {
    let python = Programs::locate()?.python()?;
    let mut request = tempfile::tempfile()?;
    let text = json!({"variables": program.variables, "rows": program.rows, "seconds": seconds}).to_string();
    std::io::copy(&mut text.as_bytes(), &mut request)?;
    request.rewind()?;
    let output = Command::new(python).args(["-c", SCRIPT]).stdin(request).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "CP-SAT ended with {}", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}
