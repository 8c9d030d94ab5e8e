use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
pub fn read_group(_: &Object, _: &mut Objects) -> Fallible<()> {
    Err(InputError::new("this kind is not supported yet"))
}
pub fn read_machine(_: &Object, _: &mut Objects) -> Fallible<()> {
    Err(InputError::new("this kind is not supported yet"))
}
pub fn read_infrastructure(_: &Object, _: &mut Objects) -> Fallible<()> {
    Err(InputError::new("this kind is not supported yet"))
}
pub fn read_cluster(_: &Object, _: &mut Objects) -> Fallible<()> {
    Err(InputError::new("this kind is not supported yet"))
}
