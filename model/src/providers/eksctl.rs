use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
pub fn read(_: &Object, _: &mut Objects) -> Fallible<()> {
    Err(InputError::new("this kind is not supported yet"))
}
