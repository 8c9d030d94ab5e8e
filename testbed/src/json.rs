//! Reads a program's JSON output, and fails the test if a value is of another type.

use serde_json::Value;

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}
