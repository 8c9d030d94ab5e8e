use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
pub fn apply(_: &Objects, _: &mut [PoolRecord]) {}
