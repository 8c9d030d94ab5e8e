//! `podpack catalog`, the embedded catalog, and the check that it fits the cluster.

mod aws;
mod elsewhere;
mod embedded;
mod fetch;
mod list;
mod mock_aws;
mod other_clouds;
mod sheets;

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use podpack_ingest::read_catalogs;
use podpack_model::{Catalog, InstanceType};
use podpack_testbed::{Run, run, shared_path};

fn podpack(args: &[&str], stdin: impl AsRef<[u8]>) -> Run {
    run(env!("CARGO_BIN_EXE_podpack"), args, stdin)
}

/// Runs `catalog import` with `args` on files that hold `contents`, named `0`, `1` and so on.
fn import(args: &[&str], contents: &[impl AsRef<[u8]>]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..contents.len()).map(|at| folder.path().join(at.to_string())).collect();
    paths.iter().zip(contents).for_each(|(path, content)| fs::write(path, content).unwrap());
    let paths: Vec<_> = paths.iter().map(|path| path.to_str().unwrap()).collect();
    podpack(&[&["catalog", "import"], args, &["-f"], &paths].concat(), "")
}

fn printed_catalog(run: &Run) -> Arc<Catalog> {
    assert_eq!(run.status, 0, "{}", run.stderr);
    read_catalogs("output", run.stdout.as_bytes()).unwrap().remove(0)
}

#[track_caller]
fn assert_refused(run: &Run, mentions: &[&str]) {
    assert_eq!((run.status, &*run.stdout), (2, ""), "{}", run.stderr);
    for words in mentions {
        assert!(run.stderr.contains(words), "no {words:?} in {}", run.stderr);
    }
}

fn shared_samples<const N: usize>(names: [&str; N]) -> Option<[Vec<u8>; N]> {
    let folder = shared_path("data/catalogs/raw")?;
    Some(names.map(|name| fs::read(folder.join(name)).unwrap()))
}

fn shared_catalog(name: &str) -> Option<Arc<Catalog>> {
    let path = shared_path(Path::new("data/catalogs").join(name).to_str()?)?;
    Some(read_catalogs(name, File::open(path).unwrap()).unwrap().remove(0))
}

fn find<'a>(catalog: &'a Catalog, name: &str) -> Option<&'a InstanceType> {
    catalog.types.iter().find(|kind| &*kind.name == name)
}

/// Each as `ZONE CAPACITY-TYPE PRICE`.
fn offerings(catalog: &Catalog, name: &str) -> Vec<String> {
    let offerings = find(catalog, name).unwrap().offerings.iter();
    offerings
        .map(|offering| format!("{} {} {}", offering.zone, offering.capacity_type, offering.price.dollars()))
        .collect()
}
