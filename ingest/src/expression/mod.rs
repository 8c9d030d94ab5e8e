//! CEL, the language of device selectors and pod mappings, with bounds on the work that an expression may cause.

mod interpreter;
mod parse;
pub mod values;

pub use interpreter::{Interpreter, Scope, describe};
pub use parse::{Expression, call, replace, with_deep_stack};
