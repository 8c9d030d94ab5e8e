//! One device as a ResourceSlice lists it, and the `devices` of an InstanceCatalog's type, which have the same form.

use std::collections::BTreeMap;
use std::sync::Arc;

use podpack_model::{Attribute, Device, Text};
use serde_json::{Value, json};

use super::fields::DEVICE;
use crate::error::{Fallible, quoted};
use crate::syntax::Field;

pub const TAINTED: &str = "has a device taint";
pub const SHARED: &str = "has shared capacity (allowMultipleAllocations)";
const MAX_DEVICES_OF_A_TYPE: usize = 1024;
const CATALOG_FIELDS: [&str; 3] = ["driver", "count", "resource"];

/// `other_fields` are those that the caller reads.
pub fn read_device(field: Field, driver: &Text, other_fields: &[&str]) -> Fallible<Device> {
    let qualified = |name: &str| match name.contains('/') {
        true => field.intern(name),
        false => field.intern(&format!("{driver}/{name}")),
    };
    let mut unplanned = why_unplanned(field, other_fields)?;
    let mut attributes = BTreeMap::new();
    for (name, value) in field.get("attributes").entries()? {
        match attribute(value)? {
            Some(attribute) => drop(attributes.insert(qualified(name), attribute)),
            None => unplanned = Some(format!("has an attribute that is not one value ({})", quoted(name))),
        }
    }
    let mut capacity = BTreeMap::new();
    for (name, amount) in field.get("capacity").entries()? {
        let amount = amount.get("value");
        amount.quantity(name)?;
        capacity.insert(qualified(name), amount.required()?);
    }
    Ok(Device {
        driver: driver.clone(),
        attributes: Arc::new(attributes),
        capacity: Arc::new(capacity),
        unplanned: unplanned.map(|why| field.intern(&why)),
        ..Device::default()
    })
}

/// Whether a taint keeps claims off its device.
pub fn bars_claims(taint: Field) -> Fallible<bool> {
    Ok(matches!(taint.get("effect").str()?, "NoSchedule" | "NoExecute"))
}

fn why_unplanned(device: Field, other_fields: &[&str]) -> Fallible<Option<String>> {
    let is_known = |key: &str| DEVICE.field(key).is_some() || DEVICE.is_harmless(key) || other_fields.contains(&key);
    let unknown = device.entries()?.find(|(key, value)| value.is_set() && !is_known(key));
    let causes = [
        (device.get("consumesCounters").items()?.next().is_some(), "is a partition (consumesCounters)"),
        (device.get("allowMultipleAllocations").is_true()?, SHARED),
        (device.get("taints").list(bars_claims)?.contains(&true), TAINTED),
        (device.get("nodeAllocatableResources").is_set(), "takes CPU or memory (nodeAllocatableResources)"),
    ];
    let cause = causes.into_iter().find_map(|(applies, why)| applies.then(|| why.into()));
    Ok(cause.or_else(|| unknown.map(|(key, _)| format!("has the unknown field {}", quoted(key)))))
}

fn attribute(field: Field) -> Fallible<Option<Attribute>> {
    let version = field.get("version").optional(|version| match semver::Version::parse(version.str()?) {
        Ok(_) => version.text().map(Attribute::Version),
        Err(_) => Err(version.refuse("is not a version such as 8.9.0")),
    })?;
    let text = field.get("string").optional(Field::text)?.map(Attribute::Text);
    let (int, bool) = (field.get("int").integer()?, field.get("bool").boolean()?);
    Ok(version.or(text).or(int.map(Attribute::Int)).or(bool.map(Attribute::Bool)))
}

/// Each entry stands for `count` like devices.
pub fn read_devices(list: Field) -> Fallible<Vec<Device>> {
    let mut devices = Vec::new();
    for entry in list.items()? {
        let mut device = read_device(entry, &entry.get("driver").required()?, &CATALOG_FIELDS)?;
        if let Some(why) = device.unplanned {
            return Err(entry.fail(format_args!("{why}; a catalog lists only whole devices")));
        }
        device.resource = entry.get("resource").stated()?;
        let count = entry.get("count").integer::<u32>()?.unwrap_or(1) as usize;
        if devices.len() + count > MAX_DEVICES_OF_A_TYPE {
            return Err(entry.fail(format_args!("takes the type over the limit of {MAX_DEVICES_OF_A_TYPE} devices")));
        }
        devices.extend(std::iter::repeat_n(device, count));
    }
    Ok(devices)
}

/// What [`read_devices`] reads back equal.
pub fn device_objects(devices: &[Device]) -> Value {
    let attribute = |attribute: &Attribute| match attribute {
        Attribute::Bool(value) => json!({"bool": value}),
        Attribute::Int(value) => json!({"int": value}),
        Attribute::Text(value) => json!({"string": value}),
        Attribute::Version(value) => json!({"version": value}),
    };
    let entry = |like: &[Device]| {
        let Device { driver, attributes, capacity, resource, .. } = &like[0];
        let mut entry = json!({"driver": driver, "count": like.len()});
        attributes.iter().for_each(|(name, value)| entry["attributes"][&**name] = attribute(value));
        capacity.iter().for_each(|(name, amount)| entry["capacity"][&**name] = json!({"value": amount}));
        resource.iter().for_each(|resource| entry["resource"] = json!(resource));
        entry
    };
    devices.chunk_by(|a, b| a == b).map(entry).collect()
}
