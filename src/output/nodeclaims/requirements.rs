//! The labels and requirements that hold a claim to what its plan was proved for.

use std::collections::{BTreeMap, BTreeSet};

use podpack_model::{ClaimTemplate, KarpenterVersion, Labels, Operator, PlannedNode, Pod, Pool, Requirement};
use podpack_model::{Text, keys};
use serde_json::{Value, json};

use crate::output::launch::{Launch, distinct_values};

/// The most that Karpenter's CRD takes.
const MOST_REQUIREMENTS: usize = 100;

pub struct Constraints {
    pub labels: Labels,
    pub requirements: Vec<Value>,
    /// The listed types have fewer distinct values than a `minValues` of the pool asks for.
    pub min_values_relaxed: bool,
}

impl Constraints {
    pub fn of(node: &PlannedNode, pods: &[&Pod], launch: &Launch, template: &ClaimTemplate) -> Self {
        let pool = launch.pool;
        let labels = labels(node, pool, template);
        let pins = pins(node, pods, pool, &labels);

        let mut types = Requirement::one_of(keys::INSTANCE_TYPE, launch.choices.iter().map(|(kind, _)| &*kind.name));
        let on_types = pool.requirements.iter().filter(|requirement| requirement.key == types.key);
        types.min_values = on_types.filter_map(|requirement| requirement.min_values).max();
        // A pin takes the place of the pool's requirements on its key, and of their `minValues`, which one value
        // could not meet.
        let open = pool.requirements.iter().filter(|r| r.key != types.key && !pins.contains_key(&*r.key));
        let mut requirements: BTreeSet<Requirement> = open.cloned().collect();
        requirements.extend(pins.iter().map(|(key, value)| Requirement::one_of(*key, [*value])));
        requirements.insert(types);
        let mut requirements: Vec<Requirement> = requirements.into_iter().collect();

        let mut min_values_relaxed = false;
        for requirement in &mut requirements {
            if let Some(wanted) = &mut requirement.min_values {
                let reached = distinct_values(&launch.choices, &requirement.key).len() as u32;
                min_values_relaxed |= reached < *wanted;
                *wanted = reached.clamp(1, (*wanted).max(1));
            }
        }
        if requirements.len() > MOST_REQUIREMENTS {
            // The labels say the same as their requirements, and the list of types implies those on a type's labels.
            let of_type = |r: &Requirement| launch.choices[0].0.labels.contains_key(&r.key) && r.min_values.is_none();
            requirements.retain(|r| labels.get(&r.key).is_none() && (pins.contains_key(&*r.key) || !of_type(r)));
        }
        let requirements = requirements.iter().map(|requirement| to_object(requirement, template.version)).collect();
        Self { labels, requirements, min_values_relaxed }
    }
}

/// The template's labels, and a value for each custom key that the pool constrains: without one, Karpenter would
/// find the claim drifted from its pool's requirements.
fn labels(node: &PlannedNode, pool: &Pool, template: &ClaimTemplate) -> Labels {
    let is_custom = |key: &str| !keys::WELL_KNOWN.contains(&key) && !pool.catalog.well_known.contains(key);
    let mut labels = template.labels.clone();
    for (key, value) in node.labels.iter().filter(|(key, _)| is_custom(key)) {
        labels.insert(key.clone(), value.clone());
    }
    for key in pool.requirements.iter().map(|requirement| &requirement.key).filter(|key| is_custom(key)) {
        if labels.get(key).is_none()
            && let Some(value) = any_allowed_value(pool, key)
        {
            labels.insert(key.clone(), value);
        }
    }
    labels
}

/// The first listed value that the pool allows, or where it lists none, the least such integer.
fn any_allowed_value(pool: &Pool, key: &Text) -> Option<Text> {
    let on_key: Vec<&Requirement> = pool.requirements.iter().filter(|requirement| requirement.key == *key).collect();
    let allowed = |value: &Text| on_key.iter().all(|requirement| allows(requirement, value));
    if let Some(listed) = on_key.iter().find(|requirement| requirement.operator == Operator::In) {
        return listed.values.iter().find(|value| allowed(value)).cloned();
    }
    let floors = on_key.iter().filter_map(|requirement| match requirement.operator {
        Operator::AtLeast(floor) => Some(floor),
        _ => None,
    });
    let excluded: usize = on_key.iter().map(|requirement| requirement.values.len()).sum();
    (floors.fold(0, i64::max)..=i64::MAX).take(excluded + 1).map(|number| number.to_string().into()).find(allowed)
}

fn allows(requirement: &Requirement, value: &Text) -> bool {
    match requirement.operator {
        Operator::In => requirement.values.contains(value),
        Operator::NotIn => !requirement.values.contains(value),
        Operator::Exists => true,
        Operator::DoesNotExist => false,
        Operator::AtLeast(floor) => value.parse().is_ok_and(|number: i64| number >= floor),
        Operator::AtMost(ceiling) => value.parse().is_ok_and(|number: i64| number <= ceiling),
    }
}

/// The keys that the claim holds to one value.
fn pins<'a>(node: &'a PlannedNode, pods: &[&'a Pod], pool: &'a Pool, labels: &'a Labels) -> BTreeMap<&'a str, &'a str> {
    let selected = pods.iter().flat_map(|pod| &pod.spec.node_selector);
    let selected = selected.filter_map(|selector| Some((&selector.key, selector.values.first()?)));
    let reservation = pool.catalog.reservation_key.as_ref().zip(node.reservation_id.as_ref());
    let pins = selected.chain(labels.iter()).chain(&node.labels).chain(reservation);
    let pins = pins.map(|(key, value)| (keys::canonical(key), &**value));
    let placed = [(keys::ZONE, &*node.zone), (keys::CAPACITY_TYPE, &*node.capacity_type)];
    pins.chain(placed).filter(|(key, _)| *key != keys::INSTANCE_TYPE && !is_restricted(key)).collect()
}

/// Karpenter's CRDs refuse a requirement on these keys.
fn is_restricted(key: &str) -> bool {
    let in_karpenters_domain = key.split_once('/').is_some_and(|(domain, _)| domain.ends_with("karpenter.sh"));
    let allowed = [keys::NODE_POOL, keys::CAPACITY_TYPE, "karpenter.sh/provisioner-name"];
    key == keys::HOSTNAME || (in_karpenters_domain && !allowed.contains(&key))
}

fn to_object(requirement: &Requirement, version: KarpenterVersion) -> Value {
    let inclusive = version == KarpenterVersion::V1;
    let bound = |number: i64| json!([number.to_string()]);
    let (operator, values) = match requirement.operator {
        Operator::In => ("In", json!(requirement.values)),
        Operator::NotIn => ("NotIn", json!(requirement.values)),
        Operator::Exists => ("Exists", Value::Null),
        Operator::DoesNotExist => ("DoesNotExist", Value::Null),
        Operator::AtLeast(floor) if inclusive => ("Gte", bound(floor)),
        Operator::AtMost(ceiling) if inclusive => ("Lte", bound(ceiling)),
        Operator::AtLeast(floor) => ("Gt", bound(floor.saturating_sub(1))),
        Operator::AtMost(ceiling) => ("Lt", bound(ceiling.saturating_add(1))),
    };
    let mut object = json!({"key": requirement.key, "operator": operator});
    if !values.is_null() {
        object["values"] = values;
    }
    if let Some(min_values) = requirement.min_values {
        object["minValues"] = min_values.into();
    }
    object
}
