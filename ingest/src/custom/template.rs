//! YAML in which any text that starts with `=` is a CEL expression.

use cel::{ExecutionError, Value};

use super::functions::{adapt, present};
use crate::error::Fallible;
use crate::expression::{Expression, Interpreter, Scope, describe, values};
use crate::syntax::Field;

/// A map with this key is left out unless the key's value is true.
pub const CONDITION: &str = "if";

pub enum Template {
    Literal(Value),
    /// With the path of its field.
    Expression(Expression, String),
    List(Vec<Template>),
    Map {
        condition: Option<Box<Template>>,
        entries: Vec<(String, Template)>,
    },
}

/// What is wrong, after the path of the mapping's field.
pub type Rendered<T> = Result<T, String>;

impl Template {
    pub fn read(field: Field) -> Fallible<Self> {
        if field.is_list() {
            return field.list(Self::read).map(Self::List);
        }
        if field.is_map() {
            return Self::read_map(field, &[]);
        }
        Ok(match field.str()?.strip_prefix('=') {
            Some(text) => {
                Self::Expression(Expression::parse(text, &mut adapt).map_err(|fault| field.fail(fault))?, field.path())
            }
            None => Self::Literal(values::of_field(field)),
        })
    }

    pub fn read_map(field: Field, left_out: &[&str]) -> Fallible<Self> {
        let mut entries = Self::read_entries(field, left_out)?;
        let condition = entries.iter().position(|(key, _)| key == CONDITION).map(|at| Box::new(entries.remove(at).1));
        Ok(Self::Map { condition, entries })
    }

    /// In the order in which they are written.
    pub fn read_entries(field: Field, left_out: &[&str]) -> Fallible<Vec<(String, Self)>> {
        let kept = field.entries()?.filter(|(key, _)| !left_out.contains(key));
        kept.map(|(key, value)| Ok((key.into(), Self::read(value)?))).collect()
    }

    /// `None` if it reads a field that is not there. A map or list leaves out such a member.
    pub fn render(&self, interpreter: &Interpreter, scope: &Scope) -> Rendered<Option<Value>> {
        Ok(match self {
            Self::Literal(Value::Null) => None,
            Self::Literal(value) => Some(value.clone()),
            Self::Expression(expression, path) => match interpreter.evaluate(expression, scope) {
                Ok(value) => present(&value).cloned(),
                Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_)) => None,
                Err(error) => return Err(format!("{path} {}", describe(&error))),
            },
            Self::List(items) => {
                let rendered = items.iter().filter_map(|item| item.render(interpreter, scope).transpose());
                Some(values::list(rendered.collect::<Rendered<Vec<_>>>()?))
            }
            Self::Map { condition: Some(condition), .. } if !condition.holds(interpreter, scope)? => None,
            Self::Map { entries, .. } => {
                let mut rendered = Vec::new();
                for (key, template) in entries {
                    rendered.extend(template.render(interpreter, scope)?.map(|value| (&**key, value)));
                }
                Some(values::map(rendered))
            }
        })
    }

    /// A condition that reads a field that is not there is false.
    pub fn holds(&self, interpreter: &Interpreter, scope: &Scope) -> Rendered<bool> {
        match (self.render(interpreter, scope)?, self) {
            (None, _) => Ok(false),
            (Some(Value::Bool(truth)), _) => Ok(truth),
            (_, Self::Expression(_, path)) => Err(format!("{path} is neither true nor false")),
            _ => Err("a condition is neither true nor false; an expression starts with =".into()),
        }
    }
}
