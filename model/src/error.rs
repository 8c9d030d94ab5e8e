//! Why input is refused.

use std::fmt;

use crate::Text;

pub(crate) type Fallible<T> = Result<T, InputError>;

/// A fault in the input, with as much of its place as is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputError {
    /// The file or stream; empty where the fault is in no single one.
    pub source: String,
    /// Such as `Deployment shop/web`; empty where the fault is in no single object.
    pub object: String,
    /// Such as `spec.replicas`; empty where the fault is in no single field.
    pub field: String,
    /// What is wrong.
    pub message: String,
    /// The input is past a limit of size, rather than malformed.
    pub too_large: bool,
}

impl InputError {
    /// A fault that has no place yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub(crate) fn over_limit(message: impl Into<String>) -> Self {
        Self { too_large: true, ..Self::new(message) }
    }

    pub(crate) fn two_versions(other_source: &str) -> Self {
        Self::new(format!("differs from the version of it in {other_source}; keep one of the two"))
    }

    pub(crate) fn in_object(mut self, object: impl fmt::Display) -> Self {
        if self.object.is_empty() {
            self.object = object.to_string();
        }
        self
    }

    pub(crate) fn in_source(mut self, source: &str) -> Self {
        if self.source.is_empty() {
            self.source = source.into();
        }
        self
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in [&self.source, &self.object, &self.field] {
            if !place.is_empty() {
                write!(out, "{place}: ")?;
            }
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for InputError {}

/// Where an object was read, kept for what can only be said once all are known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub source: Text,
    pub object: Text,
}

impl Place {
    pub fn fail(&self, field: &str, message: impl Into<String>) -> InputError {
        InputError { field: field.into(), ..InputError::new(message) }.in_object(&self.object).in_source(&self.source)
    }
}

/// A user's value as a message shows it: in quotes, escaped, and not too long.
pub(crate) fn quoted(value: &str) -> String {
    format!("{:?}", format!("{value:.80}"))
}
