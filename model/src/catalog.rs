//! Instance types and their priced offerings.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Device, Labels, Price, Resources, Text, Warning};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    pub name: Text,
    /// The pools that it serves; empty for all.
    pub node_pools: Vec<Text>,
    /// Keys beyond [`crate::keys::WELL_KNOWN`] that belong to the provider: those declared and those its types carry.
    pub well_known: BTreeSet<Text>,
    /// The label that names a reserved node's reservation, where the provider has one.
    pub reservation_key: Option<Text>,
    /// The date of its prices, if it states one.
    pub priced_on: Option<Text>,
    pub types: Vec<InstanceType>,
    /// About the file that it was read from on its own. A snapshot that uses it repeats them.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InstanceType {
    pub name: Text,
    /// The values that a node of this type can have, under canonical keys. An empty list means that it never has the
    /// key, and so does leaving out a key that another type carries. Name, zone and capacity type are not listed.
    pub labels: BTreeMap<Text, Vec<Text>>,
    /// The whole machine, which is what a pool's limits count.
    pub capacity: Resources,
    /// What pods and daemons may use.
    pub allocatable: Resources,
    /// Attachable volumes by CSI driver; a driver that is absent has no limit.
    pub volume_limits: Resources,
    /// What the drivers of dynamic resource allocation publish on each of its nodes.
    pub devices: Vec<Device>,
    pub offerings: Vec<Offering>,
    /// A NodeOverlay changed its capacity.
    pub capacity_overlaid: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offering {
    pub zone: Text,
    pub capacity_type: Text,
    /// What a node is billed.
    pub price: Price,
    /// What a NodeOverlay adds above the list price. It steers the choice and is not billed.
    pub penalty: Price,
    pub available: bool,
    pub reservation_id: Option<Text>,
    /// How many more nodes the reservation can launch.
    pub reservation_capacity: u32,
    /// Further labels of its nodes. A key that only other offerings carry is one that its nodes never have.
    pub labels: Labels,
    /// A NodeOverlay changed its price.
    pub price_overlaid: bool,
}

impl Offering {
    /// The price by which offerings are compared.
    pub fn ranking_price(&self) -> Price {
        [self.price, self.penalty].into_iter().sum()
    }
}
