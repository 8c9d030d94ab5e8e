//! The prices of one region, and the offerings that they make.

use std::collections::{BTreeMap, BTreeSet};

use podpack_model::{Offering, Price, keys};

use super::sheet::Row;

/// A zone, or `None` for the whole region, and a capacity type.
type Market = (Option<String>, &'static str);

#[derive(Default)]
pub(super) struct Prices(BTreeMap<String, BTreeMap<Market, Price>>);

impl Prices {
    /// Lists write zero for a price that they do not know, so it is not kept. Of two prices, the dearer stands.
    pub fn add(&mut self, instance_type: &str, zone: Option<&str>, capacity_type: &'static str, dollars: f64) {
        let price = Price::from_dollars(dollars);
        if price > Price(0) {
            let markets = self.0.entry(instance_type.into()).or_default();
            let held = markets.entry((zone.map(String::from), capacity_type)).or_default();
            *held = price.max(*held);
        }
    }

    pub fn add_row(&mut self, row: &Row) {
        for (capacity_type, dollars) in [(keys::ON_DEMAND, row.price), (keys::SPOT, row.spot_price)] {
            self.add(&row.instance_type, row.zone.as_deref(), capacity_type, dollars.unwrap_or(0.0));
        }
    }

    pub fn instance_types(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The zones in which the type has a price; a price for the whole region holds in all of `everywhere`.
    pub fn zones<'a>(&'a self, instance_type: &str, everywhere: &'a [String]) -> BTreeSet<&'a str> {
        let markets = || self.0.get(instance_type).into_iter().flat_map(BTreeMap::keys);
        let named = markets().filter_map(|(zone, _)| zone.as_deref());
        let regional = markets().any(|(zone, _)| zone.is_none());
        named.chain(everywhere.iter().map(String::as_str).filter(|_| regional)).collect()
    }

    pub fn offerings<'a>(&self, instance_type: &str, zones: impl IntoIterator<Item = &'a str>) -> Vec<Offering> {
        let Some(markets) = self.0.get(instance_type) else { return Vec::new() };
        let offering = |zone: &str, capacity_type: &'static str| {
            let price = markets.get(&(Some(zone.into()), capacity_type)).or(markets.get(&(None, capacity_type)))?;
            Some(Offering {
                zone: zone.into(),
                capacity_type: capacity_type.into(),
                price: *price,
                available: true,
                ..Offering::default()
            })
        };
        zones
            .into_iter()
            .flat_map(|zone| [offering(zone, keys::ON_DEMAND), offering(zone, keys::SPOT)])
            .flatten()
            .collect()
    }
}
