//! Fields as CEL values, and back.

use std::collections::HashMap;
use std::sync::Arc;

use cel::Value;
use cel::objects::{Key, Map};

use crate::syntax::Field;
use crate::syntax::tape::{Tape, TokenType};

pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    let entries = entries.into_iter().map(|(key, value)| (Key::String(Arc::new(key.into())), value));
    Value::Map(Map { map: Arc::new(HashMap::from_iter(entries)) })
}

pub fn empty_map() -> Value {
    map::<String>([])
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    Value::List(Arc::new(items.into_iter().collect()))
}

pub fn text(text: &str) -> Value {
    Value::String(Arc::new(text.into()))
}

/// The entries of a map that have text for a key, in its order.
pub fn entries(value: &Value) -> Vec<(&str, &Value)> {
    let Value::Map(map) = value else { return Vec::new() };
    let with_text = map.map.iter().filter_map(|(key, value)| match key {
        Key::String(key) => Some((key.as_str(), value)),
        _ => None,
    });
    let mut entries: Vec<_> = with_text.collect();
    entries.sort_by_key(|(key, _)| *key);
    entries
}

pub fn get<'v>(value: &'v Value, key: &str) -> Option<&'v Value> {
    if let Value::Map(map) = value { map.map.get(&Key::String(Arc::new(key.into()))) } else { None }
}

/// Null members are left out. A scalar is a number only if it is spelt as one is printed, so `1.30` stays as it is.
pub fn of_field(field: Field) -> Value {
    let spelling = field.str().unwrap_or_default();
    match field.token_type().unwrap_or(TokenType::Null) {
        TokenType::Null => Value::Null,
        TokenType::Quoted => text(spelling),
        TokenType::Plain => {
            let integer = spelling.parse().ok().filter(|number: &i64| number.to_string() == spelling);
            let float = || field.number().ok().flatten().filter(|number| format!("{number:?}") == spelling);
            let boolean = || spelling.parse().ok().map(Value::Bool);
            let typed = integer.map(Value::Int).or_else(|| float().map(Value::Float)).or_else(boolean);
            typed.unwrap_or_else(|| text(spelling))
        }
        TokenType::List => list(field.items().into_iter().flatten().map(of_field)),
        TokenType::Map => {
            let stated = field.entries().into_iter().flatten().filter(|(_, value)| value.is_set());
            map(stated.map(|(key, value)| (key, of_field(value))))
        }
    }
}

/// What JSON has no form for is written as null.
pub fn write(value: &Value, tape: &mut Tape) {
    match value {
        Value::String(text) => tape.push_text(TokenType::Quoted, text),
        Value::Int(number) => tape.push_text(TokenType::Plain, &number.to_string()),
        Value::UInt(number) => tape.push_text(TokenType::Plain, &number.to_string()),
        Value::Float(number) => tape.push_text(TokenType::Plain, &format!("{number:?}")),
        Value::Bool(truth) => tape.push_text(TokenType::Plain, &truth.to_string()),
        Value::List(items) => {
            let at = tape.open(TokenType::List);
            items.iter().for_each(|item| write(item, tape));
            tape.close(at);
        }
        Value::Map(_) => {
            let at = tape.open(TokenType::Map);
            for (key, member) in entries(value) {
                tape.push_text(TokenType::Quoted, key);
                write(member, tape);
            }
            tape.close(at);
        }
        _ => tape.push_text(TokenType::Null, ""),
    }
}
