//! A commitment as it was read: whole, and not yet related to a cluster or a clock.

use jiff::Timestamp;

use crate::error::Place;
use podpack_model::{Price, RateTable, Requirement, Text};

pub struct Record {
    pub place: Place,
    pub name: Text,
    pub requirements: Vec<Requirement>,
    pub region: Option<Text>,
    pub hourly: Price,
    pub terms: Terms,
    /// It spends before the others that spend, whatever their discounts.
    pub applies_first: bool,
    /// The fraction that is this cluster's.
    pub share: Option<f64>,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

pub enum Terms {
    Discount(f64),
    /// Each table with the region that it is for.
    Rates(Vec<(Option<Text>, RateTable)>),
    /// With `size_of`, nodes of that type, for which other sizes may stand.
    Nodes {
        count: f64,
        size_of: Option<Text>,
    },
}
