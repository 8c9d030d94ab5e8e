//! Evaluates expressions within a budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use cel::objects::{Key, OptionalValue};
use cel::{Context, ExecutionError, FunctionContext, Value};

use super::parse::{CHARGE, ENVIRONMENT, Expression, with_deep_stack};
use crate::syntax::tape::MAX_DEPTH;

/// Variables by name, over those of an outer scope.
pub type Scope<'a> = Context<'a, 'static>;

pub struct Interpreter {
    root: Scope<'static>,
    /// Roughly the bytes that expressions may still copy.
    budget: Arc<AtomicI64>,
}

impl Default for Interpreter {
    fn default() -> Self {
        let mut interpreter = Self { root: Context::with_env(ENVIRONMENT.clone()), budget: Arc::default() };
        let budget = interpreter.budget.clone();
        interpreter.define(CHARGE, move |args| match args {
            [value, Value::Int(rate)] => pay(&budget, value, *rate).map(|()| value.clone()),
            _ => unreachable!("only the parser calls it"),
        });
        interpreter
    }
}

impl Interpreter {
    /// Adds a function. Called as a method, it gets its receiver first.
    pub fn define(&mut self, name: &str, function: impl Fn(&[Value]) -> Result<Value, String> + Send + Sync + 'static) {
        let adapter = move |call: &FunctionContext| -> Result<Value, ExecutionError> {
            let args = call.this.iter().chain(&call.args).map(|arg| Value::try_from(arg.as_ref()));
            function(&args.collect::<Result<Vec<_>, _>>()?).map_err(|fault| call.error(fault))
        };
        self.root.add_function(name, adapter).expect("the name is not one of the library's");
    }

    /// A scope without variables. The evaluations from now on share this budget.
    pub fn start(&self, budget: i64) -> Scope<'_> {
        self.budget.store(budget, Relaxed);
        self.root.new_inner_scope()
    }

    pub fn evaluate(&self, expression: &Expression, scope: &Scope) -> Result<Value, ExecutionError> {
        with_deep_stack(|| {
            let result = scope.resolve(&expression.0);
            // This also finds a spent budget whose error `||` or `&&` has absorbed.
            let paid = pay(&self.budget, result.as_ref().unwrap_or(&Value::Null), 1);
            paid.map_err(|fault| ExecutionError::function_error(CHARGE, fault)).and(result)
        })
    }
}

/// The error as a phrase that follows the name of the expression.
pub fn describe(error: &ExecutionError) -> String {
    let phrase = match error {
        ExecutionError::FunctionError { function, message } if function == CHARGE => message.clone(),
        ExecutionError::FunctionError { function, message } => format!("calls {function}, which {message}"),
        ExecutionError::NoSuchKey(key) => format!("reads {key}, which is not there"),
        ExecutionError::UndeclaredReference(name) => format!("uses {name}, which is no known variable or function"),
        other => format!("fails: {other}"),
    };
    format!("{phrase:.300}")
}

fn pay(budget: &AtomicI64, value: &Value, rate: i64) -> Result<(), String> {
    let price = size(value, 0).ok_or("builds a value that nests too deeply")?.saturating_mul(rate);
    let left = budget.load(Relaxed).saturating_sub(price);
    budget.store(left, Relaxed);
    if left < 0 { Err("takes more work than podpack allows".into()) } else { Ok(()) }
}

/// About the bytes of a copy; `None` if it nests deeper than any object may.
fn size(value: &Value, depth: usize) -> Option<i64> {
    const OF_ANY_VALUE: i64 = 32;
    let of_member = |member: &Value| (depth < MAX_DEPTH).then(|| size(member, depth + 1)).flatten();
    let of_key = |key: &Key| if let Key::String(text) = key { text.len() as i64 } else { 0 };
    let content = match value {
        Value::String(text) => text.len() as i64,
        Value::Bytes(bytes) => bytes.len() as i64,
        Value::List(items) => items.iter().map(of_member).sum::<Option<i64>>()?,
        Value::Map(map) => {
            map.map.iter().map(|(key, value)| Some(of_key(key) + of_member(value)?)).sum::<Option<i64>>()?
        }
        Value::Opaque(opaque) => {
            opaque.downcast_ref::<OptionalValue>().and_then(OptionalValue::value).map_or(Some(0), of_member)?
        }
        _ => 0,
    };
    Some(OF_ANY_VALUE + content)
}
