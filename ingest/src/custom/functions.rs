//! The functions that a mapping has beyond CEL's own.

use cel::common::ast::{Expr, LiteralValue, operators};
use cel::objects::OptionalValue;
use cel::{IdedExpr, Value};
use podpack_model::{keys, parse_quantity};

use crate::error::quoted;
use crate::expression::values::{self, entries};
use crate::expression::{Interpreter, call};
use crate::kubernetes::fields::pods::POD_SPEC;

const FIRST: &str = "first";

pub fn interpreter() -> Interpreter {
    let mut interpreter = Interpreter::default();
    interpreter.define(FIRST, |args| Ok(args.iter().find_map(present).cloned().unwrap_or_else(values::empty_map)));
    interpreter.define("merge", |layers| Ok(merge_all(layers)));
    interpreter.define("max", |args| Ok(Value::Int(integers(args)?.into_iter().fold(i64::MIN, i64::max))));
    interpreter.define("min", |args| Ok(Value::Int(integers(args)?.into_iter().fold(i64::MAX, i64::min))));
    interpreter.define("podFields", |args| match args {
        [object @ Value::Map(_)] => {
            // Beside a pod's fields, `resources` are those of the operator's main container.
            let is_of_pod = |key: &str| key != "resources" && POD_SPEC.field(key).is_some();
            let of_pod = entries(object).into_iter().filter(|(key, _)| is_of_pod(key));
            Ok(values::map(of_pod.map(|(key, value)| (key, value.clone()))))
        }
        _ => Err("takes one map".into()),
    });
    interpreter.define("javaBytes", |args| {
        let (size, unit) = match args {
            [Value::String(size), Value::String(unit)] => (size.to_string(), unit),
            [Value::Int(size), Value::String(unit)] => (size.to_string(), unit),
            _ => return Err("takes a size and a default unit".into()),
        };
        let fault = || format!("cannot read {} as a size such as 512m or 2g", quoted(&size));
        java_bytes(&size, unit).map(Value::Int).ok_or_else(fault)
    });
    interpreter
}

/// Null, an empty map and an empty optional all mean that a field is not there.
pub fn present(value: &Value) -> Option<&Value> {
    match value {
        Value::Null => None,
        Value::Map(map) if map.map.is_empty() => None,
        Value::Opaque(opaque) => present(opaque.downcast_ref::<OptionalValue>()?.value()?),
        _ => Some(value),
    }
}

/// Lets the paths among the arguments of `first` lead nowhere: `first(a.b, 1)` becomes `first(a.?b, 1)`.
pub fn adapt(node: &mut IdedExpr) {
    if let Expr::Call(first) = &mut node.expr
        && first.func_name == FIRST
    {
        first.args.iter_mut().for_each(make_optional);
    }
}

fn make_optional(path: &mut IdedExpr) {
    match &mut path.expr {
        Expr::Select(select) if !select.test => {
            make_optional(&mut select.operand);
            let field = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::String(select.field.clone().into())) };
            path.expr = call(operators::OPT_SELECT, None, vec![std::mem::take(&mut *select.operand), field]);
        }
        Expr::Call(index) if index.func_name == operators::INDEX => {
            index.func_name = operators::OPT_INDEX.into();
            make_optional(&mut index.args[0]);
        }
        _ => {}
    }
}

/// Lays each value over those before it.
pub fn merge_all<'v>(layers: impl IntoIterator<Item = &'v Value>) -> Value {
    layers.into_iter().filter_map(present).fold(values::empty_map(), |under, over| merge(&under, over, ""))
}

/// Maps merge by key, containers by name, and other lists are joined. `key` is that under which both stand.
fn merge(under: &Value, over: &Value, key: &str) -> Value {
    match (under, over) {
        (Value::Map(_), Value::Map(_)) => {
            let kept = entries(under).into_iter().map(|(key, value)| (key, value.clone()));
            let laid = entries(over).into_iter().map(|(key, value)| {
                (key, values::get(under, key).map_or_else(|| value.clone(), |held| merge(held, value, key)))
            });
            values::map(kept.chain(laid))
        }
        (Value::List(under), Value::List(over)) if matches!(key, "containers" | "initContainers") => {
            let name = |container: &Value| match values::get(container, "name") {
                Some(Value::String(name)) => name.to_string(),
                _ => String::new(),
            };
            let mut unpatched: ahash::HashMap<String, usize> = under.iter().map(name).zip(0..).collect();
            let mut all = under.to_vec();
            for container in over.iter() {
                match unpatched.remove(&name(container)) {
                    Some(at) => all[at] = merge(&under[at], container, ""),
                    None => all.push(container.clone()),
                }
            }
            values::list(all)
        }
        (Value::List(under), Value::List(over)) => values::list(under.iter().chain(over.iter()).cloned()),
        _ => over.clone(),
    }
}

fn integers(args: &[Value]) -> Result<Vec<i64>, String> {
    let integer = |arg: &Value| match arg {
        Value::Int(number) => Some(*number),
        Value::String(text) => text.parse().ok(),
        _ => None,
    };
    let all = args.iter().map(integer).collect::<Option<Vec<_>>>();
    all.filter(|all| !all.is_empty()).ok_or_else(|| "takes whole numbers".into())
}

/// A size as Spark and Flink write one, where `m` and `mb` are both 2²⁰ bytes, or else a Kubernetes quantity.
fn java_bytes(size: &str, default_unit: &str) -> Option<i64> {
    let size = size.trim();
    let (number, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
    let unit = if unit.is_empty() { default_unit } else { unit.trim_start() }.to_ascii_lowercase();
    match ["", "k", "m", "g", "t", "p"].iter().position(|prefix| *prefix == unit.strip_suffix('b').unwrap_or(&unit)) {
        Some(power) => number.parse::<i64>().ok()?.checked_mul(1 << (10 * power)),
        None => parse_quantity(keys::MEMORY, size).ok(),
    }
}
