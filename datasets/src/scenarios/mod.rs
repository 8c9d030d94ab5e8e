//! Seeded benchmark scenarios, written as one Kubernetes `List` each. They are sized for the embedded AWS catalog.

mod dump;
mod family;
pub(crate) mod list;
pub(crate) mod objects;
mod pending;
mod running;
mod service;
mod teams;

use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;

use fastrand::Rng;
use podpack_model::Catalog;

use family::FAMILIES;
pub use family::Family;
use list::ListWriter;
pub use objects::ZONES;
pub use running::claim_and_node;

const MAX_SIZE: usize = 10_000_000;
const BURST_PODS: usize = 200;

/// One generated input, written `FAMILY-SIZE@SEED`, as in `fleet-2000@1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub family: Family,
    pub size: usize,
    pub seed: u64,
}

impl Scenario {
    /// Writes the same bytes for the same scenario and catalog. Running nodes take their types from the catalog.
    pub fn write(&self, catalog: &Catalog, out: &mut dyn Write) -> io::Result<()> {
        let rng = &mut Rng::with_seed(self.seed);
        let mut list = ListWriter::new(out, self.family == Family::Dump)?;
        let max_cpus = (self.family == Family::Capped).then_some(32);
        let architectures: &[&str] = if self.family == Family::Plain { &["amd64"] } else { &["amd64", "arm64"] };
        list.extend([objects::general_pool(architectures, max_cpus), objects::gpu_pool()])?;
        list.extend(objects::daemon_sets())?;
        match self.family {
            Family::Unique => pending::write_unique_pods(self.size, rng, &mut list)?,
            Family::Teams => teams::write_teams(self.size, rng, &mut list)?,
            Family::Dump => dump::write_pods(self.size, rng, &mut list)?,
            Family::Running => {
                let nodes = self.size.div_ceil(30);
                running::write_cluster(nodes, self.size, catalog, rng, &mut list)?;
            }
            Family::Burst => {
                pending::write_services(Family::Fleet, BURST_PODS, rng, &mut list)?;
                running::write_cluster(self.size, self.size * 13, catalog, rng, &mut list)?;
            }
            family => pending::write_services(family, self.size, rng, &mut list)?,
        }
        list.finish()
    }
}

impl FromStr for Scenario {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (name, rest) = text.split_once('-')?;
            let (size, seed) = rest.split_once('@')?;
            let family = FAMILIES.iter().find(|(known, _)| *known == name)?.1;
            let size = size.parse().ok().filter(|size| (1..=MAX_SIZE).contains(size))?;
            Some(Self { family, size, seed: seed.parse().ok()? })
        };
        parse().ok_or_else(|| {
            let families = FAMILIES.map(|(name, _)| name).join(", ");
            format!("{text:?} is not FAMILY-SIZE@SEED with a size from 1 to {MAX_SIZE} and a family among {families}")
        })
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, _) = FAMILIES.iter().find(|(_, family)| *family == self.family).expect("every family is listed");
        write!(out, "{name}-{}@{}", self.size, self.seed)
    }
}

#[cfg(test)]
mod tests {
    use podpack_ingest::Reader;
    use podpack_model::Snapshot;

    use super::*;
    use crate::{DEFAULT_CATALOG, embedded_catalog};

    fn bytes(name: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        name.parse::<Scenario>().unwrap().write(&embedded_catalog(DEFAULT_CATALOG).unwrap(), &mut bytes).unwrap();
        bytes
    }

    fn snapshot(name: &str) -> Snapshot {
        let mut reader = Reader::default();
        reader.add_bytes(name, &bytes(name)).unwrap();
        reader.finish(|| embedded_catalog(DEFAULT_CATALOG)).unwrap()
    }

    #[test]
    fn the_size_is_the_number_of_pending_pods() {
        for family in ["fleet", "capped", "plain", "even", "unique", "rules", "gpu", "dump", "teams"] {
            let snapshot = snapshot(&format!("{family}-700@3"));
            assert_eq!(snapshot.pending.len(), 700, "{family}");
            assert!(snapshot.pending.iter().all(|pod| pod.refusal.is_none()), "{family}");
        }
    }

    #[test]
    fn only_the_seed_changes_a_scenario() {
        assert!(bytes("fleet-300@1") == bytes("fleet-300@1"));
        assert!(bytes("fleet-300@1") != bytes("fleet-300@2"));
    }

    #[test]
    fn running_nodes_are_priced_and_hold_their_pods() {
        let snapshot = snapshot("running-900@1");
        assert_eq!((snapshot.pending.len(), snapshot.nodes.len()), (0, 30));
        assert_eq!(snapshot.nodes.iter().map(|node| node.pods.len()).sum::<usize>(), 900);
        for node in &snapshot.nodes {
            assert!(node.price.is_some() && node.pool.is_some(), "{}", node.name);
            for resource in ["cpu", "memory", "pods"] {
                let used: i64 = node.pods.iter().map(|pod| pod.spec.requests.get(resource)).sum();
                assert!(used <= node.allocatable.get(resource), "{resource} of {}", node.name);
            }
        }
    }

    #[test]
    fn a_burst_meets_as_many_nodes_as_its_size() {
        let snapshot = snapshot("burst-12@1");
        assert_eq!((snapshot.pending.len(), snapshot.nodes.len()), (BURST_PODS, 12));
    }

    #[test]
    fn names_read_back_and_bad_ones_are_refused() {
        assert_eq!("gpu-50@7".parse::<Scenario>().unwrap().to_string(), "gpu-50@7");
        for name in ["fleet", "fleet-0@1", "fleet-10", "armada-10@1"] {
            assert!(name.parse::<Scenario>().unwrap_err().contains("FAMILY-SIZE@SEED"), "{name}");
        }
    }
}
