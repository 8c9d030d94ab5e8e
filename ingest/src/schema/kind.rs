//! One entry of the registry.

use std::fmt;

use super::shape::Shape;

/// A kind of object that bears on a plan.
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub name: &'static str,
    /// Its name in an API server's paths; empty if it is read only from files.
    pub plural: &'static str,
    pub scope: Scope,
    pub shape: Shape,
    /// A live read that may not list it goes on without it. The pods that need it are then refused, or earn a warning.
    pub is_optional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    Namespaced,
    /// Most objects of the kind have no bearing on a plan, so a bad name or a second version of one is no error.
    Unread,
}

pub const fn global(group: &'static str, name: &'static str, plural: &'static str, shape: Shape) -> Kind {
    Kind { group, name, plural, scope: Scope::Cluster, shape, is_optional: false }
}

pub const fn namespaced(group: &'static str, name: &'static str, plural: &'static str, shape: Shape) -> Kind {
    Kind { group, name, plural, scope: Scope::Namespaced, shape, is_optional: false }
}

impl Kind {
    pub const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// No third party owns a group without a dot, so `v1` or `extensions` on a known kind still means that kind.
    pub fn matches(&self, group: &str, name: &str) -> bool {
        self.name == name && (self.group == group || !group.contains('.'))
    }
}

/// As kubectl names a resource, such as `deployments.apps`.
impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.plural, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}
