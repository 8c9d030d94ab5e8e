//! Keeps the lists of kinds and fields in step with the RBAC role and with what planning reads.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use podpack_cluster::Collector;
use podpack_ingest::schema::Shape;
use podpack_ingest::{ReadOptions, Reader, decode, read_catalogs, served_kinds};
use podpack_model::{Catalog, PoolOrigin, RepackSettings, Snapshot};
use podpack_solver::{CatalogCache, Options, Strategy};
use podpack_testbed::shared_path;
use serde_json::Value;

const AWS_CATALOG: &str = "data/catalogs/aws-us-east-1.json.gz";

#[test]
fn the_role_grants_the_kinds_that_are_read_and_no_more() {
    let role: Value = serde_saphyr::from_str(include_str!("../../deploy/rbac.yaml")).unwrap();
    let mut granted = BTreeSet::new();
    for rule in role["rules"].as_array().unwrap() {
        assert_eq!(rule["verbs"], serde_json::json!(["list"]));
        let resources = rule["resources"].as_array().unwrap().iter();
        granted.extend(resources.map(|plural| (rule["apiGroups"][0].as_str().unwrap(), plural.as_str().unwrap())));
    }
    assert_eq!(granted, served_kinds().map(|kind| (kind.group, kind.plural)).collect());
}

#[test]
fn trimming_and_anonymizing_change_no_plan_of_the_shared_cases() {
    let Some(folder) = shared_path("cases") else { return };
    let compared = compare_all(manifests_in(&folder), &[]);
    assert!(compared >= 25, "only {compared} cases were compared");
}

#[test]
fn trimming_and_anonymizing_change_no_plan_of_the_shared_faults_and_fleets() {
    let [Some(faults), Some(bench), Some(catalog)] = ["faults", "bench", AWS_CATALOG].map(shared_path) else { return };
    let fleets = ["fleet-200.json.gz", "worn-fleet-200.json.gz"].map(|name| bench.join(name));
    let catalogs = read_catalogs("catalog", File::open(catalog).unwrap()).unwrap();
    assert_eq!(compare_all(fleets, &catalogs), 2);
    assert!(compare_all(manifests_in(&faults), &catalogs) >= 15);
}

fn manifests_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "yaml"))
}

/// Returns how many files were compared: all but those that are bad input on purpose.
fn compare_all(paths: impl IntoIterator<Item = PathBuf>, default_catalogs: &[Arc<Catalog>]) -> usize {
    let (mut compared, mut differences) = (0, Vec::new());
    for path in paths {
        let catalogs =
            read_catalogs("catalog", File::open(&path).unwrap()).unwrap_or_else(|_| default_catalogs.to_vec());
        let (shapes, whole): (Vec<_>, Vec<_>) = served_objects(&path).into_iter().unzip();
        let Some(expected) = read(&whole, &catalogs) else { continue };
        let saved = |anonymize_for| {
            let mut collector = Collector::new(anonymize_for);
            shapes.iter().zip(&whole).for_each(|(shape, object)| collector.add(*shape, object.clone()));
            let objects =
                Vec::from_iter(collector.finish().unwrap().iter().map(|text| serde_json::from_str(text).unwrap()));
            read(&objects, &catalogs).unwrap_or_else(|| panic!("the snapshot of {} cannot be read", path.display()))
        };
        let trimmed = first_difference(&content(&saved(None)), &content(&expected));
        differences.extend(trimmed.map(|difference| format!("{} trimmed: {difference}", path.display())));
        let anonymized = first_difference(&outcome(&saved(Some(&catalogs))), &outcome(&expected));
        differences.extend(anonymized.map(|difference| format!("{} anonymized: {difference}", path.display())));
        compared += 1;
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    compared
}

/// The objects of a file that a live read would give, each with its shape.
fn served_objects(path: &Path) -> Vec<(Shape, Value)> {
    let mut text = String::new();
    decode(File::open(path).unwrap()).unwrap().read_to_string(&mut text).unwrap();
    let objects: Vec<Value> = match serde_json::from_str::<Value>(&text) {
        Ok(mut list) => serde_json::from_value(list["items"].take()).unwrap(),
        Err(_) => serde_saphyr::from_multiple(&text).unwrap(),
    };
    let served = |mut object: Value| {
        let shape = shape_of(&object)?;
        if object["metadata"]["namespace"].is_null() {
            // The API server writes it out, so it is renamed like any other.
            object["metadata"]["namespace"] = "default".into();
        }
        Some((shape, object))
    };
    objects.into_iter().filter_map(served).collect()
}

fn shape_of(object: &Value) -> Option<Shape> {
    let group = object["apiVersion"].as_str()?.rsplit_once('/').map_or("", |(group, _)| group);
    served_kinds().find(|kind| kind.group == group && object["kind"] == kind.name).map(|kind| kind.shape)
}

fn read(objects: &[Value], catalogs: &[Arc<Catalog>]) -> Option<Snapshot> {
    let mut reader = Reader::new(ReadOptions { now: "2026-12-01T00:00:00Z".parse().ok(), ..ReadOptions::default() });
    objects.iter().try_for_each(|object| reader.add_object("input", object)).ok()?;
    catalogs.iter().for_each(|catalog| reader.add_catalog(catalog.clone()));
    reader.finish(|| None).ok()
}

/// All that a plan is made from, warnings included.
fn content(snapshot: &Snapshot) -> String {
    let mut snapshot = snapshot.clone();
    for pool in &mut snapshot.pools {
        if let PoolOrigin::Karpenter(template) = &mut pool.origin {
            // Only `tune` reads the whole NodePool, to print it.
            Arc::make_mut(template).node_pool = None;
        }
    }
    format!("{snapshot:?}")
}

/// All that does not depend on names, of a solve and of a repack.
fn outcome(snapshot: &Snapshot) -> String {
    let (options, cache) = (Options { strategy: Strategy::Fast, ..Options::default() }, CatalogCache::default());
    let solved = podpack_solver::solve(snapshot, &options, &cache);
    let repacked = podpack_solver::repack(snapshot, &options, &RepackSettings::default(), &cache);
    let mut summaries = [solved, repacked].map(|outcome| outcome.unwrap().summary);
    summaries.iter_mut().for_each(|summary| summary.solve_seconds = 0.0);
    format!("{summaries:?}, drift {:?}", Vec::from_iter(snapshot.nodes.iter().map(|node| &node.drift)))
}

/// Both texts around the first place where they differ.
fn first_difference(got: &str, expected: &str) -> Option<String> {
    let same = got.chars().zip(expected.chars()).take_while(|(a, b)| a == b).count();
    let around = |text: &str| String::from_iter(text.chars().skip(same.saturating_sub(80)).take(240));
    (got != expected).then(|| format!("\n  got      {}\n  expected {}", around(got), around(expected)))
}
