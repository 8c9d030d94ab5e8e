//! Where the objects say that the cluster is. It is asked before they are related, so that a catalog can be chosen.

use crate::registry::Input;
use podpack_model::{Labels, Operator, Text, keys};

/// The places that one object allows.
pub enum Location {
    Regions(Vec<Text>),
    Zones(Vec<Text>),
}

pub(crate) fn of(input: &Input) -> Vec<Location> {
    let located = |key: &str, values: &[Text]| match keys::canonical(key) {
        keys::REGION => Some(Location::Regions(values.into())),
        keys::ZONE => Some(Location::Zones(values.into())),
        _ => None,
    };
    let of_labels = |labels: &Labels| {
        labels.iter().filter_map(|(key, value)| located(key, std::slice::from_ref(value))).collect::<Vec<_>>()
    };
    let karpenter = &input.providers.karpenter;
    let nodes = input.kubernetes.nodes.iter().map(|record| &record.node.labels);
    let claims = karpenter.claims.iter().map(|record| &record.node.labels);
    let pools = || karpenter.pools.iter().map(|record| &record.pool);
    let mut locations: Vec<_> =
        nodes.chain(claims).chain(pools().map(|pool| &pool.labels)).flat_map(of_labels).collect();
    let listed = pools().flat_map(|pool| &pool.requirements).filter(|rule| rule.operator == Operator::In);
    locations.extend(listed.filter_map(|rule| located(&rule.key, &rule.values)));
    locations.extend(input.providers.regions().map(|region| Location::Regions(vec![region])));
    locations.push(Location::Zones(input.providers.zones()));
    locations
}
