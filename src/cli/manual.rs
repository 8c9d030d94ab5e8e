//! `podpack completion` and `podpack man`, which are made from the definitions of the flags.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use crate::cli::Exit;
use crate::output;

pub fn completion(mut program: Command, shell: Shell) -> Result<Exit> {
    // The generator panics if a write fails, as under `head`.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "podpack", &mut script);
    output::to_stdout(|out| Ok(out.write_all(&script)?))?;
    Ok(Exit::Done)
}

pub fn man_pages(program: Command, folder: &Path) -> Result<Exit> {
    let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(program, folder));
    written.with_context(|| folder.display().to_string())?;
    Ok(Exit::Done)
}
