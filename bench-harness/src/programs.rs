//! Where the measured programs are: podpack beside the harness, and the peers in `target/peers`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

#[derive(Clone)]
pub struct Programs {
    harness: PathBuf,
}

impl Programs {
    pub fn locate() -> Result<Self> {
        Ok(Self { harness: std::env::current_exe().context("finding the harness's own path")? })
    }

    pub fn harness(&self) -> PathBuf {
        self.harness.clone()
    }

    pub fn podpack(&self) -> Result<PathBuf> {
        self.built("podpack", "cargo build --release --workspace")
    }

    pub fn karpenter(&self) -> Result<PathBuf> {
        self.built("../peers/karpenter", "bench-harness/peers/build karpenter")
    }

    /// A Python that has OR-Tools.
    pub fn python(&self) -> Result<PathBuf> {
        self.built("../peers/venv/bin/python", "bench-harness/peers/build cp-sat")
    }

    fn built(&self, relative: &str, remedy: &str) -> Result<PathBuf> {
        let path = self.harness.with_file_name("").join(relative);
        ensure!(path.exists(), "not built: run `{remedy}`");
        Ok(path)
    }
}
