use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
pub fn read(_: Field, _: &Text, _: &mut Objects) -> Fallible<bool> {
    Ok(false)
}
