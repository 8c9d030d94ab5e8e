use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
pub fn check(_: &mut Objects, _: &[PoolRecord], _: bool, _: jiff::Timestamp) -> DriftReport {
    DriftReport::default()
}
