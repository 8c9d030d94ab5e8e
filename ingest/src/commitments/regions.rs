//! The regions that a cluster is in, which not every node or catalog has a label for.

use std::collections::BTreeSet;

use podpack_model::{Catalog, Node, Operator, Requirement, Text, keys};

#[derive(Default)]
pub struct Regions {
    labelled: BTreeSet<Text>,
    zones: BTreeSet<Text>,
}

impl Regions {
    pub fn of(catalogs: &[&Catalog], nodes: &[Node]) -> Self {
        let mut regions = Self::default();
        for instance_type in catalogs.iter().flat_map(|catalog| &catalog.types) {
            regions.labelled.extend(instance_type.label(keys::REGION).iter().cloned());
            regions.zones.extend(instance_type.offerings.iter().map(|offering| offering.zone.clone()));
        }
        for labels in nodes.iter().map(|node| &node.billed_labels) {
            regions.labelled.extend(labels.get(keys::REGION).cloned());
            regions.zones.extend(labels.get(keys::ZONE).cloned());
        }
        regions
    }

    /// What keeps out the nodes that are known to be elsewhere; `None` if the whole cluster is.
    pub fn confining_to(&self, region: Option<&str>) -> Option<Vec<Requirement>> {
        let Some(region) = region else { return Some(Vec::new()) };
        let of_zones = self.zones.iter().filter_map(|zone| aws_region_of(zone));
        let known: Vec<&str> = self.labelled.iter().map(|label| &**label).chain(of_zones).collect();
        if !known.is_empty() && !known.contains(&region) {
            return None;
        }
        let regions = self.labelled.iter().filter(|other| ***other != *region);
        let zones = self.zones.iter().filter(|zone| aws_region_of(zone).is_some_and(|other| other != region));
        let both = [none_of(keys::REGION, regions.cloned()), none_of(keys::ZONE, zones.cloned())];
        Some(both.into_iter().filter(|requirement| !requirement.values.is_empty()).collect())
    }
}

pub fn none_of(key: &str, values: impl IntoIterator<Item = impl Into<Text>>) -> Requirement {
    Requirement { operator: Operator::NotIn, ..Requirement::one_of(key, values) }
}

/// `eu-west-1` for `eu-west-1a`, and `us-west-2` for the Local Zone `us-west-2-lax-1a`.
pub fn aws_region_of(zone: &str) -> Option<&str> {
    let digit = zone.find(|letter: char| letter.is_ascii_digit())?;
    let words: Vec<&str> = zone[..digit].strip_suffix('-')?.split('-').collect();
    let is_aws = words.len() >= 2 && (words[0].len() == 2 || words[0] == "eusc");
    is_aws.then(|| &zone[..=digit])
}
