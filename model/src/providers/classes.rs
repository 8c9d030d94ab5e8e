use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
pub struct NodeClass;
impl NodeClass {
    pub fn inline(_: &Object, _: Field) -> Fallible<Self> {
        Ok(Self)
    }
}
pub fn read(_: &Object, _: &mut Objects) -> Fallible<()> {
    Ok(())
}
pub fn add_defaults(_: &mut [PoolRecord], _: &super::Providers) {}
pub fn apply(_: &mut [PoolRecord], _: &super::Providers, _: jiff::Timestamp, _: &mut Warnings) {}
pub struct ClassRef {
    group: Text,
    kind: Text,
    name: Text,
}
impl ClassRef {
    pub fn read(f: Field) -> Fallible<Option<Self>> {
        f.optional(|f| {
            Ok(Self { group: f.get("group").text()?, kind: f.get("kind").text()?, name: f.get("name").text()? })
        })
    }
    pub fn label(&self) -> Option<(String, Text)> {
        Some((format!("{}/{}", self.group, self.kind.to_lowercase()), self.name.clone()))
    }
}
