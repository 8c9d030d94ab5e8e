//! Runs CEL selectors on devices, each selector once for each profile.

use std::collections::BTreeMap;

use ahash::{HashMap, HashSet};
use cel::common::ast::{Expr, LiteralValue, MapExpr, operators};
use cel::{IdedExpr, Value};
use podpack_model::{Attribute, Device, InputError, Profile, Text};

use super::catalog_devices::SHARED;
use super::functions;
use crate::error::Fallible;
use crate::expression::{Expression, Interpreter, call, describe, replace, values};
use crate::options::ReadOptions;

/// What one selector may copy on one device.
const BUDGET: i64 = 1 << 20;
const MAX_EVALUATIONS: usize = 1_000_000;

pub struct Selectors<'a> {
    parsed: HashMap<Text, Result<Expression, String>>,
    reads: Reads,
    interpreter: Interpreter,
    outcomes: HashMap<(Text, Profile), Result<bool, String>>,
    options: &'a ReadOptions,
}

/// What the selectors may read of a device. Leaving out the rest, such as its UUID, makes like devices one profile.
#[derive(Default)]
struct Reads {
    words: HashSet<String>,
    /// One of them loops over names or computes one.
    anything: bool,
}

impl<'a> Selectors<'a> {
    pub fn new<'t>(texts: impl Iterator<Item = &'t Text>, options: &'a ReadOptions) -> Fallible<Self> {
        let (mut parsed, mut reads) = (HashMap::default(), Reads::default());
        for text in texts.collect::<HashSet<_>>() {
            options.check_deadline()?;
            let mut adapt = |node: &mut IdedExpr| {
                reads.note(&node.expr);
                default_to_empty_domain(node);
            };
            parsed.insert(text.clone(), Expression::parse(text, &mut adapt));
        }
        Ok(Self { parsed, reads, interpreter: functions::interpreter(), outcomes: HashMap::default(), options })
    }

    pub fn may_read(&self, qualified_name: &str) -> bool {
        let (domain, name) = qualified_name.split_once('/').unwrap_or_default();
        let Reads { words, anything } = &self.reads;
        *anything || words.contains(name) && words.contains(domain)
    }

    /// Why a selector is no expression that can be run.
    pub fn fault(&self, text: &Text) -> Option<&String> {
        self.parsed[text].as_ref().err()
    }

    /// Whether the device passes all of them, or why the first that it does not pass has no answer.
    pub fn select<'t>(
        &mut self,
        texts: impl IntoIterator<Item = &'t Text>,
        profile: Profile,
        device: &Device,
    ) -> Fallible<Result<bool, String>> {
        for text in texts {
            let key = (text.clone(), profile);
            if !self.outcomes.contains_key(&key) {
                self.options.check_deadline()?;
                if self.outcomes.len() >= MAX_EVALUATIONS {
                    let message = format!("selectors times distinct devices are over the limit of {MAX_EVALUATIONS}");
                    return Err(InputError::over_limit(message));
                }
                self.outcomes.insert(key.clone(), self.evaluate(text, device));
            }
            if self.outcomes[&key] != Ok(true) {
                return Ok(self.outcomes[&key].clone());
            }
        }
        Ok(Ok(true))
    }

    fn evaluate(&self, text: &Text, device: &Device) -> Result<bool, String> {
        let mut scope = self.interpreter.start(BUDGET);
        scope.add_variable_from_value("device", value_of(device)?);
        match self.interpreter.evaluate(self.parsed[text].as_ref()?, &scope).map_err(|error| describe(&error))? {
            Value::Bool(passes) => Ok(passes),
            _ => Err("is neither true nor false".into()),
        }
    }
}

impl Reads {
    fn note(&mut self, expr: &Expr) {
        let is_literal = |node: &IdedExpr| matches!(node.expr, Expr::Literal(_));
        let is_list = |node: &IdedExpr| matches!(node.expr, Expr::List(_));
        match expr {
            Expr::Select(select) => drop(self.words.insert(select.field.clone())),
            Expr::Literal(LiteralValue::String(text)) => drop(self.words.insert(text.inner().into())),
            // `cel.bind` is a loop over an empty list.
            Expr::Comprehension(fold) => {
                self.anything |= !matches!(&fold.iter_range.expr, Expr::List(list) if list.elements.is_empty())
            }
            Expr::Map(_) => self.anything = true,
            Expr::Call(call) => {
                self.anything |= match (&*call.func_name, &call.args[..]) {
                    (operators::INDEX | operators::OPT_INDEX, [_, key]) => !is_literal(key),
                    (operators::IN, [_, within]) if is_list(within) => false,
                    // Whether a domain is there depends on all its names.
                    (operators::IN, [key, within]) => !is_literal(key) || is_map_of_domains(within),
                    (name, _) => name == "size",
                }
            }
            _ => {}
        }
        self.anything |= matches!(expr, Expr::Select(select) if select.test && is_map_of_domains(&select.operand));
    }
}

fn is_map_of_domains(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Select(select) if matches!(&*select.field, "attributes" | "capacity")
        && matches!(&select.operand.expr, Expr::Ident(name) if name == "device"))
}

/// In Kubernetes a domain of which the device has nothing is an empty map, and not an error.
fn default_to_empty_domain(node: &mut IdedExpr) {
    let Expr::Call(index) = &mut node.expr else { return };
    if index.func_name == operators::INDEX && is_map_of_domains(&index.args[0]) {
        index.func_name = operators::OPT_INDEX.into();
        let empty = IdedExpr { id: 0, expr: Expr::Map(MapExpr::default()) };
        replace(node, |optional| call("orValue", Some(optional), vec![empty]));
    }
}

fn value_of(device: &Device) -> Result<Value, String> {
    let attribute = |attribute: &Attribute| match attribute {
        Attribute::Bool(value) => Ok(Value::Bool(*value)),
        Attribute::Int(value) => Ok(Value::Int(*value)),
        Attribute::Text(value) => Ok(values::text(value)),
        Attribute::Version(value) => functions::version(value),
    };
    Ok(values::map([
        ("driver", values::text(&device.driver)),
        ("attributes", by_domain(&device.attributes, attribute)?),
        ("capacity", by_domain(&device.capacity, |amount| functions::quantity(amount))?),
        ("allowMultipleAllocations", Value::Bool(device.unplanned.as_deref() == Some(SHARED))),
    ]))
}

fn by_domain<T>(named: &BTreeMap<Text, T>, convert: impl Fn(&T) -> Result<Value, String>) -> Result<Value, String> {
    let mut domains = BTreeMap::<&str, Vec<(&str, Value)>>::new();
    for (qualified, value) in named {
        let (domain, name) = qualified.split_once('/').unwrap_or_default();
        domains.entry(domain).or_default().push((name, convert(value)?));
    }
    Ok(values::map(domains.into_iter().map(|(domain, members)| (domain, values::map(members)))))
}
