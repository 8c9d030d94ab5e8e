use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
pub struct Group;
impl Group {
    pub fn pool(&self) -> PoolRecord {
        PoolRecord::default()
    }
}
pub fn apply(
    _: &mut [Group],
    _: &mut [PoolRecord],
    _: &mut Vec<crate::cluster::fleet::Member>,
    _: &mut Objects,
) -> Fallible<()> {
    Ok(())
}
pub fn keep_off_uncertain_nodes(_: &[Group], _: &mut Snapshot, _: &mut Warnings) {}
