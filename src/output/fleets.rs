//! `-o fleets`.

use std::io::Write;

use anyhow::{Result, bail};

use crate::output::Report;

pub fn write(_out: &mut dyn Write, _report: &Report) -> Result<()> {
    bail!("`-o fleets` is not built yet")
}
