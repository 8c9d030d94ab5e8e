//! The `podpack.dev/v1` InstanceCatalog object.

use std::collections::{BTreeMap, BTreeSet};

use ahash::HashSet;
use serde_json::{Map, Value, json};

use crate::devices::{device_objects, read_devices};
use crate::error::Fallible;
use crate::karpenter::conventions::is_under;
use crate::providers::registry;
use crate::syntax::{Field, Object};
use podpack_model::{Catalog, InstanceType, Labels, Offering, Resources, Text, WarningCode, format_quantity, keys};

/// The annotation that holds the day of a catalog's prices.
const PRICED_ON: &str = "podpack.dev/priced-on";

pub(crate) fn read(object: &Object) -> Fallible<Catalog> {
    let spec = object.spec;
    spec.expect_only(&["nodePools", "wellKnownLabels", "instanceTypes"]);
    let mut names = HashSet::default();
    let types = spec.get("instanceTypes").list(|field| {
        let kind = read_type(field)?;
        if names.insert(kind.name.clone()) { Ok(kind) } else { Err(field.get("name").refuse("is listed twice")) }
    })?;

    let offerings = || types.iter().flat_map(|kind| &kind.offerings);
    let mut carried: HashSet<&Text> = types.iter().flat_map(|kind| kind.labels.keys()).collect();
    carried.extend(offerings().flat_map(|offering| offering.labels.iter().map(|(key, _)| key)));
    let mut well_known: BTreeSet<Text> = carried.into_iter().cloned().collect();
    well_known.extend(spec.get("wellKnownLabels").texts()?);
    well_known.retain(|key| !keys::WELL_KNOWN.contains(&&**key));
    if offerings().any(|offering| offering.reservation_id.is_some()) {
        let providers = registry::all().into_iter().map(|provider| provider.conventions());
        let own = providers.filter(|provider| well_known.iter().any(|key| is_under(key, provider.group)));
        let labels: Vec<_> = own.filter_map(|provider| provider.reservation_label).collect();
        well_known.extend(labels.into_iter().map(Text::from));
    }

    Ok(Catalog {
        name: object.name.into(),
        node_pools: spec.get("nodePools").texts()?,
        reservation_key: well_known.iter().find(|key| key.ends_with("reservation-id")).cloned(),
        well_known,
        priced_on: object.annotation(PRICED_ON).stated()?,
        types,
        warnings: Vec::new(),
    })
}

fn read_type(field: Field) -> Fallible<InstanceType> {
    field.expect_only(&["name", "labels", "capacity", "overhead", "volumeLimits", "devices", "offerings"]);
    let mut labels = BTreeMap::new();
    for (key, values) in field.get("labels").entries()? {
        let key = keys::canonical(key);
        if !matches!(key, keys::INSTANCE_TYPE | keys::ZONE | keys::CAPACITY_TYPE) {
            let single = values.is_set() && !values.is_list();
            labels.insert(field.intern(key), if single { vec![values.text()?] } else { values.texts()? });
        }
    }
    let capacity = field.get("capacity").optional(Field::resources)?.ok_or_else(|| field.get("capacity").absent())?;
    if capacity.stated(keys::PODS).is_none() {
        field.get("capacity").get("pods").warn(WarningCode::MissingField, "is not given, so the type holds no pod");
    }
    let overhead = field.get("overhead").resources()?;
    let less_overhead = |(name, amount): (&Text, i64)| (name.clone(), amount - overhead.get(name));
    let mut allocatable: Resources = capacity.iter().map(less_overhead).collect();
    if capacity.huge_pages() > 0 {
        allocatable.set(keys::MEMORY, allocatable.get(keys::MEMORY).saturating_sub(capacity.huge_pages()).max(0));
    }
    Ok(InstanceType {
        name: field.get("name").required()?,
        labels,
        capacity,
        allocatable,
        volume_limits: field.get("volumeLimits").resources()?,
        devices: read_devices(field.get("devices"))?,
        offerings: field.get("offerings").list(read_offering)?,
        capacity_overlaid: false,
    })
}

fn read_offering(field: Field) -> Fallible<Offering> {
    field.expect_only(&[
        "zone",
        "capacityType",
        "price",
        "available",
        "reservationId",
        "reservationCapacity",
        "labels",
    ]);
    let capacity_type = field.get("capacityType");
    capacity_type.choice(&keys::CAPACITY_TYPES.map(|name| (name, ())))?;
    let reserved = capacity_type.str()? == keys::RESERVED;
    let reservation = field.get("reservationId");
    let labels = field.get("labels").labels()?;
    Ok(Offering {
        zone: field.get("zone").required()?,
        capacity_type: capacity_type.required()?,
        price: field.get("price").price()?.ok_or_else(|| field.get("price").absent())?,
        available: field.get("available").boolean()?.unwrap_or(true),
        reservation_id: if reserved { Some(reservation.required()?) } else { None },
        reservation_capacity: field.get("reservationCapacity").integer()?.unwrap_or(0),
        labels: Labels::canonical(&labels),
        ..Offering::default()
    })
}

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
    overhead.subtract(&Resources::from_iter([(keys::MEMORY, kind.capacity.huge_pages())]));
    let overhead = overhead.iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| (name.clone(), amount));
    stated([
        ("name", json!(kind.name)),
        ("labels", json!(kind.labels)),
        ("capacity", quantities(&kind.capacity)),
        ("overhead", quantities(&overhead.collect())),
        ("volumeLimits", kind.volume_limits.iter().map(|(driver, most)| (&**driver, most)).collect()),
        ("devices", device_objects(&kind.devices)),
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
