use crate::cluster::Objects;
use crate::cluster::pools::PoolRecord;
use crate::error::Fallible;
use crate::read::*;
use crate::warnings::Warnings;
use crate::*;
#[derive(Default)]
pub struct Kubelet;
impl Kubelet {
    pub fn read(_: Field) -> Fallible<Self> {
        Ok(Self)
    }
}
