//! The language in which the tables of fields are written.

use serde_json::Value;

use super::annotations::is_read_annotation;

/// What a value is. A list of such values has the same shape.
///
/// The scalar shapes differ only in how a snapshot anonymizes them.
#[derive(Clone, Copy)]
pub enum Shape {
    /// A number, a time, or a word of Kubernetes' or a cloud's own.
    Plain,
    /// Text that a user chose, or that identifies something of theirs.
    Name,
    Uid,
    /// A name, unless it is one of Kubernetes' built-in `system-` ones.
    PriorityClass,
    ProviderId,
    /// An IP address.
    Address,
    /// The key of a label or taint, or the name of a resource or CSI driver.
    Key,
    /// An API group or a condition's type: plain unless it is in a private domain.
    Qualified,
    Labels,
    /// Quantities by resource name.
    Amounts,
    /// A snapshot keeps only those that planning reads.
    Annotations,
    /// A device's, by name. Selectors read their values, so only those that identify one device are replaced.
    DeviceAttributes,
    /// A requirement, taint or toleration, whose key decides whether its values are private.
    Condition,
    /// An object of which these fields are read, with those of any entry named `..`. Other fields pass in silence.
    Fields(&'static [(&'static str, Shape)]),
    /// An object whose every field is accounted for. Any other field earns a warning.
    Table(&'static FieldTable),
    /// Kept whole, since new NodeClaims copy it. Anonymizing cuts it down to the shape.
    Copied(&'static Shape),
}

/// Every field of one type of object.
pub struct FieldTable {
    /// The fields that planning reads, with those of any entry named `..`.
    pub read: &'static [(&'static str, Shape)],
    /// The fields that change neither cost nor placement, whatever they hold.
    pub harmless: &'static [&'static str],
    pub unmodelled: &'static [Unmodelled],
}

/// A field that can change cost or placement, and that planning does not read.
pub struct Unmodelled {
    pub name: &'static str,
    pub shape: Shape,
    /// Values that mean the same as leaving the field out.
    pub defaults: &'static [&'static str],
    /// Ends the warning "is not modelled, ...".
    pub effect: &'static str,
}

pub const fn unmodelled(name: &'static str, shape: Shape, effect: &'static str) -> Unmodelled {
    Unmodelled { name, shape, defaults: &[], effect }
}

impl Unmodelled {
    /// Spares these values the warning.
    pub const fn unless(self, defaults: &'static [&'static str]) -> Self {
        Self { defaults, ..self }
    }
}

impl FieldTable {
    /// For leaving out the empty lists: `FieldTable { read: &[..], ..FieldTable::EMPTY }`.
    pub const EMPTY: Self = Self { read: &[], harmless: &[], unmodelled: &[] };
}

impl Shape {
    /// The shape of a field that is read or earns a warning. These are the fields that a snapshot keeps.
    pub fn field(self, name: &str) -> Option<Self> {
        let of_read =
            |&(own, shape): &(&str, Self)| if own == ".." { shape.field(name) } else { (own == name).then_some(shape) };
        self.read().iter().find_map(of_read).or_else(|| Some(self.unmodelled(name)?.shape))
    }

    pub fn unmodelled(self, name: &str) -> Option<&'static Unmodelled> {
        self.find_in_tables(&|table| table.unmodelled.iter().find(|field| field.name == name))
    }

    pub fn is_harmless(self, name: &str) -> bool {
        self.find_in_tables(&|table| table.harmless.contains(&name).then_some(())).is_some()
    }

    /// Whether it is an object with named fields, rather than a scalar or a map with keys of the user's.
    pub fn has_fields(self) -> bool {
        matches!(self, Self::Fields(_) | Self::Table(_))
    }

    /// The names of all the fields that it lists.
    pub fn names(self) -> Vec<&'static str> {
        let of_read = |&(name, shape): &(&'static str, Self)| if name == ".." { shape.names() } else { vec![name] };
        let mut names: Vec<_> = self.read().iter().flat_map(of_read).collect();
        if let Self::Table(table) = self {
            names.extend(table.unmodelled.iter().map(|field| field.name).chain(table.harmless.iter().copied()));
        }
        names
    }

    /// Drops every field that [`Self::field`] does not know, so that a new one never leaks into a snapshot.
    pub fn trim(self, value: &mut Value) {
        match value {
            Value::Object(annotations) if matches!(self, Self::Annotations) => {
                annotations.retain(|key, _| is_read_annotation(key))
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.trim(item)),
            Value::Object(object) if self.has_fields() => {
                object.retain(|name, value| self.field(name).map(|shape| shape.trim(value)).is_some())
            }
            _ => {}
        }
    }

    fn read(self) -> &'static [(&'static str, Self)] {
        match self {
            Self::Fields(read) => read,
            Self::Table(table) => table.read,
            _ => &[],
        }
    }

    /// Searches its own table, then those that it includes with `..`.
    fn find_in_tables<T>(self, find: &impl Fn(&'static FieldTable) -> Option<T>) -> Option<T> {
        let own = if let Self::Table(table) = self { find(table) } else { None };
        let mut included = self.read().iter().filter(|(name, _)| *name == "..");
        own.or_else(|| included.find_map(|(_, shape)| shape.find_in_tables(find)))
    }
}
