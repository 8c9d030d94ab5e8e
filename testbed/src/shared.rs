//! The data folder that may lie beside the checkout.

use std::io::Write;
use std::path::{Path, PathBuf};

/// The path of a file or folder under `../shared`. Where it is absent, says so and returns `None`.
pub fn shared_path(relative: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(relative);
    if !path.exists() {
        // Not `eprintln!`, which the test runner hides for a test that passes.
        writeln!(std::io::stderr(), "skipped: ../shared/{relative} is absent").ok();
        return None;
    }
    Some(path)
}
