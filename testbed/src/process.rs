//! Running other programs: to their end, or as servers that stop when dropped.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

const INSTALL_HINT: &str = "`scripts/test` installs the programs that tests need and puts them on PATH";

/// What a finished program left behind.
#[derive(Debug)]
pub struct Run {
    /// Its exit status, or -1 if a signal ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Standard output as JSON. Panics, showing standard error, if it is anything else.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("no JSON on standard output ({error}); status {}: {}", self.status, self.stderr),
        }
    }
}

/// Runs a program to its end with `stdin` as its standard input. Panics if it cannot be started.
pub fn run(program: impl AsRef<OsStr>, args: &[impl AsRef<OsStr>], stdin: impl AsRef<[u8]>) -> Run {
    finish(Command::new(program).args(args), stdin.as_ref()).unwrap_or_else(|error| panic!("{error:#}"))
}

pub(crate) fn finish(command: &mut Command, stdin: &[u8]) -> Result<Run> {
    let mut child = spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let mut pipe = child.stdin.take().context("no pipe to standard input")?;
    let output = thread::scope(|scope| {
        // A program may refuse its input without reading all of it, so a broken pipe is no failure.
        scope.spawn(move || pipe.write_all(stdin).ok());
        child.wait_with_output()
    })?;
    Ok(Run {
        status: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| format!("cannot start {}; {INSTALL_HINT}", command.get_program().display()))
}

/// A loopback port that nothing listens on. For a minute, the kernel gives it only to a server that asks for it.
pub fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let _client = TcpStream::connect(listener.local_addr()?)?;
    // The side that closes first is left in TIME_WAIT, which holds the port.
    drop(listener.accept()?);
    Ok(listener.local_addr()?.port())
}

/// Asks `is_done` again and again until it says yes, fails or `patience` runs out.
pub fn wait_until(what: &str, patience: Duration, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !is_done()? {
        ensure!(started.elapsed() < patience, "waited {patience:?} in vain for {what}");
        thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(250)));
    }
    Ok(())
}

/// A running program whose output goes to a log file.
pub struct Server {
    child: Child,
    pub log: PathBuf,
}

impl Server {
    /// Starts `program` in `folder`, which also gets its log.
    pub fn start(program: impl AsRef<Path>, args: &[&str], folder: &Path) -> Result<Self> {
        let program = program.as_ref();
        let log = folder.join(program.file_name().unwrap_or_default()).with_extension("log");
        let file = File::options().create(true).append(true).open(&log)?;
        let mut command = Command::new(program);
        command.args(args).current_dir(folder).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        Ok(Self { child: spawn(&mut command)?, log })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Fails, with the end of the log, if the program has ended.
    pub fn check(&mut self) -> Result<()> {
        if let Some(status) = self.child.try_wait()? {
            let log = fs::read_to_string(&self.log)?;
            let lines: Vec<&str> = log.lines().collect();
            bail!("{} ends with {status}:\n{}", self.log.display(), lines[lines.len().saturating_sub(10)..].join("\n"));
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_port_is_given_twice_and_each_can_be_listened_on() {
        let ports: HashSet<u16> = (0..500).map(|_| free_port().unwrap()).collect();
        assert_eq!(ports.len(), 500);
        assert!(ports.iter().all(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()));
    }
}
