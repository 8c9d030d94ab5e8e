//! Files that are written whole or not at all.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

/// Replaces `target`, which stays as it was if anything fails.
pub fn write_json(target: &Path, value: &impl Serialize) -> Result<()> {
    let write = || -> Result<()> {
        // Opened as an ordinary file, since a temporary one is private to its owner whatever the umask.
        let mut file = tempfile::Builder::new().make_in(target.with_file_name(""), |path| File::create_new(path))?;
        podpack_report::write_json(&mut file, value)?;
        file.as_file().sync_all()?;
        file.persist(target)?;
        Ok(())
    };
    write().with_context(|| target.display().to_string())
}
