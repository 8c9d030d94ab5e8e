//! The `podpack.dev/v1` Commitment object.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::record::{Record, Terms};
use crate::error::Fallible;
use crate::kubernetes::rules::requirements;
use crate::schema::Shape::{self, Condition, Fields, Plain};
use crate::schema::common::METADATA;
use crate::syntax::{Field, Object};
use podpack_model::{Operator, Price, RateTable, Requirement, Text};

const RATE_TABLE: Shape = Fields(&[("requirements", Condition), ("region", Plain), ("rates", Plain)]);
const SPEC: Shape = Fields(&[
    ("..", RATE_TABLE),
    ("hourly", Plain),
    ("discount", Plain),
    ("rateTables", RATE_TABLE),
    ("nodes", Plain),
    ("sizeOf", Plain),
    ("appliesFirst", Plain),
    ("share", Plain),
    ("start", Plain),
    ("end", Plain),
]);
pub const SHAPE: Shape = Fields(&[("metadata", METADATA), ("spec", SPEC)]);

pub const MOST_NODES: f64 = 1e7;

pub fn read(object: &Object) -> Fallible<Record> {
    let spec = object.spec;
    spec.expect_only(&SPEC.names());
    let (hourly, start, end) = (spec.get("hourly"), time(spec.get("start"))?, time(spec.get("end"))?);
    if start.zip(end).is_some_and(|(start, end)| end <= start) {
        return Err(spec.get("end").refuse("is not after the start"));
    }
    Ok(Record {
        place: object.place(),
        name: object.name()?,
        requirements: requirements(spec.get("requirements"))?,
        region: spec.get("region").stated()?,
        hourly: hourly.price()?.ok_or_else(|| hourly.absent())?,
        terms: terms(spec)?,
        applies_first: spec.get("appliesFirst").is_true()?,
        share: spec.get("share").optional(percentage)?,
        start,
        end,
    })
}

fn terms(spec: Field) -> Fallible<Terms> {
    let all @ [discount, rates, tables, nodes] = ["discount", "rates", "rateTables", "nodes"].map(|key| spec.get(key));
    if all.iter().filter(|field| field.is_set()).count() != 1 {
        return Err(spec.fail("must have exactly one of discount, rates, rateTables and nodes"));
    }
    let size_of = spec.get("sizeOf").stated()?;
    if let Some(count) = nodes.number()? {
        return match (0.0..=MOST_NODES).contains(&count) {
            true => Ok(Terms::Nodes { count, size_of }),
            false => Err(nodes.refuse(format_args!("is not between 0 and {MOST_NODES}"))),
        };
    }
    if size_of.is_some() {
        return Err(spec.get("sizeOf").fail("goes only with nodes"));
    }
    if let Some(off) = discount.optional(percentage)? {
        return if off < 1.0 { Ok(Terms::Discount(off)) } else { Err(discount.refuse("must be under 100%")) };
    }
    if rates.is_set() {
        return Ok(Terms::Rates(vec![(None, RateTable { requirements: Vec::new(), rates: rates_by_type(rates)? })]));
    }
    let table = |field: Field| {
        field.expect_only(&RATE_TABLE.names());
        let (requirements, rates) = (requirements(field.get("requirements"))?, rates_by_type(field.get("rates"))?);
        Ok((field.get("region").stated()?, RateTable { requirements, rates }))
    };
    Ok(Terms::Rates(tables.list(table)?))
}

fn rates_by_type(map: Field) -> Fallible<BTreeMap<Text, Price>> {
    let rate = |(name, field): (&str, Field)| match field.price()? {
        Some(rate) if rate.0 > 0 => Ok((map.intern(name), rate)),
        _ => Err(field.refuse("must be over 0 dollars an hour")),
    };
    let rates: BTreeMap<_, _> = map.entries()?.map(rate).collect::<Fallible<_>>()?;
    if rates.is_empty() { Err(map.fail("must give a rate for at least one instance type")) } else { Ok(rates) }
}

/// As a fraction. The sign is required, since 0.4 could mean 40% or 0.4%.
fn percentage(field: Field) -> Fallible<f64> {
    match field.str()?.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok()) {
        Some(percent) if (0.0..=100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err(field.refuse("is not a percentage from 0% to 100%, such as 40%")),
    }
}

/// A day stands for its start in UTC.
fn time(field: Field) -> Fallible<Option<Timestamp>> {
    format!("{}T00:00:00Z", field.str()?).parse().map_or_else(|_| field.time(), |midnight| Ok(Some(midnight)))
}

/// The record as an object that reads back equal.
pub fn object(record: &Record) -> Value {
    let percentage = |fraction: f64| format!("{}%", (fraction * 1e12).round() / 1e10);
    let mut spec = json!({
        "requirements": requirement_objects(&record.requirements),
        "region": record.region,
        "hourly": record.hourly.dollars(),
        "appliesFirst": record.applies_first.then_some(true),
        "share": record.share.map(percentage),
        "start": record.start.map(|time| time.to_string()),
        "end": record.end.map(|time| time.to_string()),
    });
    let table = |(region, table): &(Option<Text>, RateTable)| {
        let rates: Value = table.rates.iter().map(|(name, rate)| (&**name, rate.dollars())).collect();
        without_nulls(
            json!({"region": region, "requirements": requirement_objects(&table.requirements), "rates": rates}),
        )
    };
    match &record.terms {
        Terms::Discount(off) => spec["discount"] = percentage(*off).into(),
        Terms::Rates(tables) => spec["rateTables"] = tables.iter().map(table).collect(),
        Terms::Nodes { count, size_of } => {
            spec["nodes"] = json!(count);
            spec["sizeOf"] = json!(size_of);
        }
    }
    let (metadata, spec) = (json!({"name": record.name}), without_nulls(spec));
    json!({"apiVersion": "podpack.dev/v1", "kind": "Commitment", "metadata": metadata, "spec": spec})
}

fn requirement_objects(requirements: &[Requirement]) -> Value {
    let object = |Requirement { key, operator, values, .. }: &Requirement| match operator {
        Operator::In => json!({"key": key, "operator": "In", "values": values}),
        Operator::NotIn => json!({"key": key, "operator": "NotIn", "values": values}),
        Operator::Exists => json!({"key": key, "operator": "Exists"}),
        Operator::DoesNotExist => json!({"key": key, "operator": "DoesNotExist"}),
        Operator::AtLeast(least) => json!({"key": key, "operator": "Gte", "values": [least.to_string()]}),
        Operator::AtMost(most) => json!({"key": key, "operator": "Lte", "values": [most.to_string()]}),
    };
    requirements.iter().map(object).collect()
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
