use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
pub fn cloud_of(_: &str) -> Option<&'static str> {
    None
}
pub fn check(_: &Objects, _: &Catalog) -> Fallible<()> {
    Ok(())
}
