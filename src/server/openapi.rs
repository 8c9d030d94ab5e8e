//! The OpenAPI document: `openapi.yaml`, with each route's parameters taken from the flags that parse them.

use std::any::TypeId;
use std::sync::LazyLock;

use clap::{Arg, ArgAction};
use serde_json::{Value, json};

use super::jobs::Job;
use super::query::{self, CheckQuery, RepackQuery, SolveQuery, ValidateQuery};

pub fn document() -> &'static Value {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
        let mut document: Value = serde_saphyr::from_str(include_str!("openapi.yaml")).expect("a test reads it");
        document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
        add_parameters::<SolveQuery>(&mut document);
        add_parameters::<RepackQuery>(&mut document);
        add_parameters::<CheckQuery>(&mut document);
        add_parameters::<ValidateQuery>(&mut document);
        document
    });
    &DOCUMENT
}

fn add_parameters<J: Job>(document: &mut Value) {
    let parameters =
        query::definition::<J>().get_arguments().filter(|flag| !flag.is_hide_set()).map(parameter).collect();
    document["paths"][J::PATH]["post"]["parameters"] = parameters;
}

fn parameter(flag: &Arg) -> Value {
    let parsed = flag.get_value_parser().type_id();
    let is_any = |types: &[TypeId]| types.iter().any(|&candidate| parsed == candidate);
    let choices: Vec<String> = flag.get_possible_values().iter().map(|value| value.get_name().into()).collect();
    let mut schema = if is_any(&[TypeId::of::<bool>()]) {
        json!({"type": "boolean"})
    } else if is_any(&[TypeId::of::<u16>(), TypeId::of::<u32>(), TypeId::of::<u64>(), TypeId::of::<usize>()]) {
        json!({"type": "integer", "minimum": 0})
    } else if is_any(&[TypeId::of::<f64>()]) {
        json!({"type": "number", "minimum": 0})
    } else if choices.is_empty() {
        json!({"type": "string"})
    } else {
        json!({"type": "string", "enum": choices})
    };
    if let Some(default) = flag.get_default_values().first().and_then(|default| default.to_str()) {
        schema["default"] = serde_json::from_str(default).unwrap_or_else(|_| default.into());
    }
    if matches!(flag.get_action(), ArgAction::Append) {
        schema = json!({"type": "array", "items": schema});
    }
    let description = flag.get_help().map(ToString::to_string);
    json!({"name": flag.get_long(), "in": "query", "description": description, "schema": schema})
}
