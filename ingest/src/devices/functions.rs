//! Kubernetes' CEL functions for quantities and versions.

use std::cmp::Ordering;
use std::sync::Arc;

use cel::Value;
use cel::objects::Opaque;
use podpack_model::{keys, parse_quantity};

use crate::error::quoted;
use crate::expression::Interpreter;

/// In thousandths.
#[derive(Debug, PartialEq, Eq)]
struct Quantity(i128);

/// Without its build, which no comparison reads.
#[derive(Debug, PartialEq, Eq)]
struct Version(semver::Version);

impl Opaque for Quantity {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Quantity"
    }
}

impl Opaque for Version {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Semver"
    }
}

pub fn quantity(text: &str) -> Result<Value, String> {
    let (sign, size) = text.strip_prefix('-').map_or((1, text), |size| (-1, size));
    // CPU is read in thousandths. Past what those can hold, a quantity has no fraction worth keeping.
    let whole = |_| parse_quantity(keys::MEMORY, size).map(|units| i128::from(units) * 1000);
    let amount = parse_quantity(keys::CPU, size).map(i128::from).or_else(whole);
    amount.map(|amount| of_thousandths(sign * amount)).map_err(|_| format!("cannot read {}", quoted(text)))
}

pub fn version(text: &str) -> Result<Value, String> {
    let version = semver::Version::parse(text).map_err(|_| format!("cannot read {}", quoted(text)))?;
    Ok(Value::Opaque(Arc::new(Version(semver::Version { build: semver::BuildMetadata::EMPTY, ..version }))))
}

pub fn interpreter() -> Interpreter {
    let mut interpreter = Interpreter::default();
    interpreter.define("quantity", |args| quantity(&text_of(args)?));
    interpreter.define("isQuantity", |args| Ok(Value::Bool(quantity(&text_of(args)?).is_ok())));
    interpreter.define("semver", |args| version(&text_of(args)?));
    interpreter.define("isSemver", |args| Ok(Value::Bool(version(&text_of(args)?).is_ok())));
    interpreter.define("compareTo", |args| Ok(Value::Int(compare(args)? as i64)));
    interpreter.define("isGreaterThan", |args| Ok(Value::Bool(compare(args)?.is_gt())));
    interpreter.define("isLessThan", |args| Ok(Value::Bool(compare(args)?.is_lt())));
    for (name, sign) in [("add", 1), ("sub", -1)] {
        interpreter.define(name, move |args| {
            let other = match args {
                [_, Value::Int(units)] => i128::from(*units) * 1000,
                _ => argument::<Quantity>(args, 1)?.0,
            };
            let sum =
                other.checked_mul(sign).and_then(|other| argument::<Quantity>(args, 0).ok()?.0.checked_add(other));
            sum.map(of_thousandths).ok_or_else(|| "has no result for these values".into())
        });
    }
    interpreter.define("sign", |args| Ok(Value::Int(argument::<Quantity>(args, 0)?.0.signum() as i64)));
    interpreter.define("asApproximateFloat", |args| Ok(Value::Float(argument::<Quantity>(args, 0)?.0 as f64 / 1e3)));
    interpreter.define("isInteger", |args| Ok(Value::Bool(integer(args)?.is_some())));
    interpreter.define("asInteger", |args| Ok(Value::Int(integer(args)?.ok_or("takes a whole quantity")?)));
    for (part, name) in ["major", "minor", "patch"].into_iter().enumerate() {
        interpreter.define(name, move |args| {
            let Version(version) = argument::<Version>(args, 0)?;
            Ok(Value::Int([version.major, version.minor, version.patch][part] as i64))
        });
    }
    interpreter
}

fn of_thousandths(amount: i128) -> Value {
    Value::Opaque(Arc::new(Quantity(amount)))
}

/// A second argument of `true` asks for a version to be normalized, as from `v1.02` to `1.2.0`.
fn text_of(args: &[Value]) -> Result<String, String> {
    match args {
        [Value::String(text)] | [Value::String(text), Value::Bool(false)] => Ok(text.to_string()),
        [Value::String(text), Value::Bool(true)] => {
            let plain = |part: &str| part.parse::<u64>().map_or(part.into(), |number| number.to_string());
            let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').chain(["0", "0"]);
            Ok(parts.take(3).map(plain).collect::<Vec<_>>().join("."))
        }
        _ => Err("takes text".into()),
    }
}

fn argument<T: Opaque>(args: &[Value], at: usize) -> Result<&T, String> {
    let found = if let Some(Value::Opaque(opaque)) = args.get(at) { opaque.downcast_ref() } else { None };
    found.ok_or_else(|| "is given a value of another type".into())
}

fn compare(args: &[Value]) -> Result<Ordering, String> {
    match argument::<Quantity>(args, 0) {
        Ok(Quantity(left)) => Ok(left.cmp(&argument::<Quantity>(args, 1)?.0)),
        Err(_) => Ok(argument::<Version>(args, 0)?.0.cmp(&argument::<Version>(args, 1)?.0)),
    }
}

fn integer(args: &[Value]) -> Result<Option<i64>, String> {
    let Quantity(amount) = argument::<Quantity>(args, 0)?;
    Ok(i64::try_from(amount / 1000).ok().filter(|_| amount % 1000 == 0))
}
