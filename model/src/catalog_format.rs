//! The `podpack.dev/v1` InstanceCatalog object.

use serde_json::{Map, Value, json};

use crate::{Catalog, InstanceType, Offering, Resources, format_quantity, keys};

/// The annotation that holds the day of a catalog's prices.
pub(crate) const PRICED_ON: &str = "podpack.dev/priced-on";

/// The catalog as an object that reads back equal.
pub fn catalog_object(catalog: &Catalog) -> Value {
    let carried = |key: &str| {
        let carries = |kind: &InstanceType| kind.offerings.iter().any(|offering| offering.labels.get(key).is_some());
        catalog.types.iter().any(|kind| kind.labels.contains_key(key) || carries(kind))
    };
    let declared: Vec<_> = catalog.well_known.iter().filter(|key| !carried(key)).collect();
    let annotations = catalog.priced_on.as_ref().map(|day| json!({ PRICED_ON: day }));
    json!({
        "apiVersion": "podpack.dev/v1",
        "kind": "InstanceCatalog",
        "metadata": stated([("name", json!(catalog.name)), ("annotations", json!(annotations))]),
        "spec": stated([
            ("nodePools", json!(catalog.node_pools)),
            ("wellKnownLabels", json!(declared)),
            ("instanceTypes", catalog.types.iter().map(type_object).collect()),
        ]),
    })
}

fn type_object(kind: &InstanceType) -> Value {
    let mut overhead = kind.capacity.clone();
    overhead.subtract(&kind.allocatable);
    let overhead = overhead.iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| (name.clone(), amount));
    stated([
        ("name", json!(kind.name)),
        ("labels", json!(kind.labels)),
        ("capacity", quantities(&kind.capacity)),
        ("overhead", quantities(&overhead.collect())),
        ("volumeLimits", kind.volume_limits.iter().map(|(driver, most)| (&**driver, most)).collect()),
        ("offerings", kind.offerings.iter().map(offering_object).collect()),
    ])
}

fn offering_object(offering: &Offering) -> Value {
    let reserved = &*offering.capacity_type == keys::RESERVED;
    stated([
        ("zone", json!(offering.zone)),
        ("capacityType", json!(offering.capacity_type)),
        ("price", json!(offering.price.dollars())),
        ("available", json!((!offering.available).then_some(false))),
        ("reservationId", json!(offering.reservation_id)),
        ("reservationCapacity", json!(reserved.then_some(offering.reservation_capacity))),
        ("labels", offering.labels.iter().map(|(key, value)| (&**key, &**value)).collect()),
    ])
}

fn quantities(resources: &Resources) -> Value {
    resources.iter().map(|(name, amount)| (&**name, format_quantity(name, amount))).collect()
}

/// An object of the fields that are neither null nor empty.
fn stated<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let says_something = |value: &Value| {
        !value.is_null()
            && !value.as_array().is_some_and(Vec::is_empty)
            && !value.as_object().is_some_and(Map::is_empty)
    };
    fields.into_iter().filter(|(_, value)| says_something(value)).collect()
}
