//! A running `podpack`.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use podpack_testbed::{Run, run, wait_until};
use tempfile::TempDir;

pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(180);

/// It is killed outright when dropped, and its watchdog lives on.
pub struct Process {
    child: Child,
    folder: TempDir,
}

impl Process {
    pub fn start(args: &[impl AsRef<std::ffi::OsStr>]) -> Result<Self> {
        let (folder, mut command) = (TempDir::new()?, Command::new(env!("CARGO_BIN_EXE_podpack")));
        let [out, err] = ["out", "err"].map(|name| File::create(folder.path().join(name)));
        Ok(Self { child: command.args(args).stdin(Stdio::null()).stdout(out?).stderr(err?).spawn()?, folder })
    }

    /// Waits for its end, which must come with this status and these words.
    #[track_caller]
    pub fn ends_with(mut self, status: i32, words: &str) -> Result<Run> {
        let ended = wait_until("podpack to end", PATIENCE, || Ok(self.child.try_wait()?.is_some()));
        let (stdout, stderr) = (self.output("out")?, self.output("err")?);
        ended.with_context(|| stderr.clone())?;
        assert!(
            self.child.wait()?.code() == Some(status) && (stdout.contains(words) || stderr.contains(words)),
            "no {status} and {words:?}: {stdout}{stderr}"
        );
        Ok(Run { status, stdout, stderr })
    }

    pub fn wait_for_words(&self, words: &str) -> Result<()> {
        self.wait_until(words, || Ok(self.output("err")?.contains(words)))
    }

    pub fn wait_until(&self, what: &str, is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        wait_until(what, PATIENCE, is_done).with_context(|| self.output("err").unwrap_or_default())
    }

    pub fn signal(&self, name: &str) {
        assert_eq!(run("sh", &["-c", &format!("kill -{name} {}", self.child.id())], "").status, 0);
    }

    /// Kills it and its watchdog, as the loss of its machine would.
    pub fn kill_with_watchdog(self) {
        let children = format!("$(cat /proc/{}/task/*/children)", self.child.id());
        assert_eq!(run("sh", &["-c", &format!("kill -KILL {children}")], "").status, 0);
    }

    fn output(&self, stream: &str) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join(stream))?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("{}", self.output("err").unwrap_or_default());
        }
    }
}
