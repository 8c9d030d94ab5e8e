//! Parses an expression, and makes it pay for each value that it copies.
//!
//! The library bounds loops only. Without a charge for size, `cel.bind(b, a + a, ...)` doubles a value at each level.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{Env, IdedExpr, RuntimeOptions, extensions};

/// Kubernetes' limit for a selector.
const MAX_BYTES: usize = 10 << 10;
const MAX_DEPTH: usize = 100;
const MAX_ITERATIONS: u64 = 10_000;
/// Their results can be as large as the product of their arguments.
const UNBOUNDED_FUNCTIONS: [&str; 3] = ["replace", "join", "format"];
/// A pattern is compiled at each call.
const PATTERN_RATE: i64 = 1024;

/// `CHARGE(value, rate)` is the value, once its size times the rate is taken from the budget.
pub(super) const CHARGE: &str = "@charge";

pub(super) static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    for extension in [extensions::bindings, extensions::strings, extensions::sets] {
        environment.add_extension(extension).expect("the library's extensions agree with each other");
    }
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

pub struct Expression(pub(super) IdedExpr);

impl Expression {
    /// `adapt` sees, and may change, each node after its children.
    pub fn parse(text: &str, adapt: &mut dyn FnMut(&mut IdedExpr)) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("is longer than the limit of {MAX_BYTES} bytes"));
        }
        with_deep_stack(|| {
            let mut root = ENVIRONMENT.parser().parse(text).map_err(|faults| match faults.errors.first() {
                Some(first) => format!("is not valid CEL, at {}:{}: {:.200}", first.pos.0, first.pos.1, first.msg),
                None => "is not valid CEL".into(),
            })?;
            prepare(&mut root, 0, adapt)?;
            Ok(Self(root))
        })
    }
}

/// The library recurses with frames too large for the 2 MiB of a spawned thread. Around many expressions, it saves
/// mapping a stack for each.
pub fn with_deep_stack<T>(run: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(32 << 20, 64 << 20, run)
}

pub fn call(function: &str, target: Option<IdedExpr>, args: Vec<IdedExpr>) -> Expr {
    Expr::Call(CallExpr { func_name: function.into(), target: target.map(Box::new), args })
}

/// Replaces a node by what `build` makes of it.
pub fn replace(node: &mut IdedExpr, build: impl FnOnce(IdedExpr) -> Expr) {
    node.expr = build(std::mem::take(node));
}

fn prepare(node: &mut IdedExpr, depth: usize, adapt: &mut dyn FnMut(&mut IdedExpr)) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("nests deeper than the limit of {MAX_DEPTH} levels"));
    }
    children(&mut node.expr).into_iter().try_for_each(|child| prepare(child, depth + 1, adapt))?;
    adapt(node);
    match &mut node.expr {
        Expr::Call(CallExpr { func_name: name, .. }) if UNBOUNDED_FUNCTIONS.contains(&&**name) => {
            return Err(format!("calls {name}, which podpack does not evaluate"));
        }
        Expr::Call(CallExpr { func_name: name, args, .. }) if name == "matches" => {
            args.last_mut().into_iter().for_each(|pattern| charge(pattern, PATTERN_RATE));
        }
        Expr::Call(CallExpr { func_name: name, args, .. })
            if name == operators::ADD || name.starts_with(char::is_alphabetic) =>
        {
            args.iter_mut().for_each(charge_copy);
        }
        collection @ (Expr::List(_) | Expr::Map(_)) => children(collection).into_iter().for_each(charge_copy),
        Expr::Struct(_) | Expr::Unspecified => return Err("builds a message, which podpack does not evaluate".into()),
        _ => {}
    }
    Ok(())
}

/// A collection has paid for its members, and a macro's accumulator for each of its steps.
fn charge_copy(node: &mut IdedExpr) {
    match &node.expr {
        Expr::Literal(_) | Expr::List(_) | Expr::Map(_) => {}
        Expr::Ident(name) if name.starts_with('@') => {}
        _ => charge(node, 1),
    }
}

fn charge(node: &mut IdedExpr, rate: i64) {
    let rate = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Int(rate.into())) };
    replace(node, |value| call(CHARGE, None, vec![value, rate]));
}

fn children(expr: &mut Expr) -> Vec<&mut IdedExpr> {
    match expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(fold) => {
            vec![&mut fold.iter_range, &mut fold.accu_init, &mut fold.loop_cond, &mut fold.loop_step, &mut fold.result]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Select(select) => vec![&mut *select.operand],
        _ => Vec::new(),
    }
}
