//! Runs one command and reports its time and memory.
//!
//! This takes a process of its own because a child's peak memory starts at its parent's, and the harness holds whole
//! snapshots.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::programs::Programs;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    output: PathBuf,
    #[arg(long)]
    kill_after: f64,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
pub struct Usage {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub timed_out: bool,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
    #[serde(skip)]
    pub stderr: String,
}

/// Runs a command with its standard output in a file.
pub fn watch(programs: &Programs, command: &[OsString], output: &Path, kill_after: f64) -> Result<Usage> {
    let mut watcher = Command::new(programs.harness());
    watcher.args(["watch", "--kill-after", &kill_after.to_string(), "--output"]).arg(output).arg("--").args(command);
    let finished = watcher.stdin(Stdio::null()).output()?;
    let said = String::from_utf8_lossy(&finished.stderr);
    ensure!(finished.status.success(), "{}", said.trim());
    let usage: Usage = serde_json::from_slice(&finished.stdout)?;
    Ok(Usage { stderr: said.into(), ..usage })
}

pub fn run(args: &Args) -> Result<()> {
    // Through a file, since a pipe would stay open for as long as any process that the command leaves behind.
    let errors = tempfile::NamedTempFile::new()?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).stdout(File::create(&args.output)?).stderr(errors.reopen()?);
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("starting {}", args.command[0].display()))?;
    let mut timed_out = false;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed().as_secs_f64() > args.kill_after {
            timed_out = true;
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(2));
    };
    let wall_seconds = start.elapsed().as_secs_f64();
    let (cpu_seconds, peak_bytes) = resources_used(libc::RUSAGE_CHILDREN);
    let usage =
        Usage { status: status.code(), timed_out, wall_seconds, cpu_seconds, peak_bytes, stderr: String::new() };
    std::io::copy(&mut errors.reopen()?, &mut std::io::stderr())?;
    Ok(serde_json::to_writer(std::io::stdout(), &usage)?)
}

/// CPU seconds and peak resident bytes.
pub fn resources_used(whose: libc::c_int) -> (f64, u64) {
    // SAFETY: `rusage` is plain integers, for which zero is valid, and `getrusage` writes only within it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let bytes_per_unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    (seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss as u64 * bytes_per_unit)
}
