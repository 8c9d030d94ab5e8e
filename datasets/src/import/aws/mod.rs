//! EC2 instance types, from the AWS CLI's output or SkyPilot's sheet.

mod calls;
mod description;
mod saved;
mod shape;

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;
use podpack_model::{InputError, InstanceType, Warning, WarningCode, keys};

pub use self::calls::AwsCall;
use self::saved::Saved;
use super::draft::{Draft, NO_PRICE, NO_ZONE, some_of};
use super::prices::Prices;
use super::settings::ImportSettings;
use super::source::Source;

const ZONE_ID: &str = "topology.k8s.aws/zone-id";

pub(super) fn import(sources: &[Source], settings: &ImportSettings) -> Result<Draft, InputError> {
    let mut saved = Saved::read(sources)?;
    if saved.list_prices.is_empty() && saved.spot_prices.is_empty() && saved.rows.is_empty() {
        return Err(InputError::new(
            "the files hold no Linux prices: add the output of `aws pricing get-products`, \
             or a CSV with the columns InstanceType and Price",
        ));
    }
    name_zones(&mut saved);
    let (mut draft, region) = Draft::in_region(settings, regions(&saved, settings))?;
    draft.warnings.append(&mut saved.warnings);
    keep_region(&mut saved, &region);
    let published = saved.list_prices.iter().filter_map(|price| price.published).max();
    let priced_at = published.or(saved.spot_prices.iter().map(|price| price.timestamp).max());
    draft.priced_on = priced_at.map(|moment| TimeZone::UTC.to_datetime(moment).date().to_string());

    let prices = prices(&saved);
    let everywhere = assumed_zones(&saved, &region, settings, &mut draft.warnings);
    let mut offered = BTreeMap::<&str, BTreeSet<&str>>::new();
    for offering in &saved.offerings {
        offered.entry(&offering.instance_type).or_default().insert(&offering.location);
    }
    let priced: BTreeSet<_> = prices.instance_types().collect();
    for (name, shape) in shapes(&saved, &prices, &mut draft.warnings) {
        let zones = match offered.remove(&*name) {
            Some(zones) => zones,
            None if saved.offerings.is_empty() => prices.zones(&name, &everywhere),
            None => BTreeSet::new(),
        };
        let offer = |mut kind: InstanceType| {
            if zones.is_empty() {
                return Err(if priced.contains(&name) { NO_ZONE } else { NO_PRICE });
            }
            kind.offerings = prices.offerings(&name, zones);
            describe_offerings(&mut kind, &saved);
            Ok(kind)
        };
        draft.add(&name, shape.and_then(offer));
    }
    Ok(draft)
}

/// The region of a zone such as `us-gov-west-1a`; `None` for a zone ID, or a Local Zone, which has its own prices.
pub(crate) fn region_of(zone: &str) -> Option<&str> {
    let region = zone.strip_suffix(|c: char| c.is_ascii_lowercase())?;
    let (place, number) = region.rsplit_once('-')?;
    let is_place = place.contains('-') && place.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    (is_place && number.parse::<u8>().is_ok()).then_some(region)
}

fn is_zone_id(zone: &str) -> bool {
    zone.split_once('-').is_some_and(|(_, rest)| rest.starts_with("az"))
}

/// Replaces zone IDs by the names that this account knows them by, where `describe-availability-zones` tells.
fn name_zones(saved: &mut Saved) {
    let places = saved.offerings.iter_mut().map(|offering| &mut offering.location);
    for place in places.chain(saved.rows.iter_mut().filter_map(|row| row.zone.as_mut())) {
        if let Some(zone) = saved.zones.iter().find(|zone| zone.zone_id == *place) {
            place.clone_from(&zone.zone_name);
        }
    }
}

/// The regions that the files are about. Listings of zones decide, since a price list may cover the world.
fn regions<'a>(saved: &'a Saved, settings: &'a ImportSettings) -> Vec<&'a str> {
    let zones = saved.offerings.iter().map(|offering| &offering.location);
    let zones = zones.chain(saved.zones.iter().map(|zone| &zone.zone_name)).chain(&settings.zones);
    let of_zones: Vec<_> = zones.filter_map(|zone| region_of(zone)).collect();
    if !of_zones.is_empty() {
        return of_zones;
    }
    let listed = saved.list_prices.iter().map(|price| &price.region).chain(saved.rows.iter().map(|row| &row.region));
    let spot = saved.spot_prices.iter().filter_map(|price| region_of(&price.availability_zone));
    listed.filter_map(Option::as_deref).chain(spot).collect()
}

fn keep_region(saved: &mut Saved, region: &str) {
    let is_inside = |zone: &str| region_of(zone) == Some(region);
    saved.zones.retain(|zone| is_inside(&zone.zone_name));
    // Once the zones are listed, an ID without a name is a zone that this account cannot use.
    let is_usable = |zone: &str| is_inside(zone) || (saved.zones.is_empty() && is_zone_id(zone));
    saved.offerings.retain(|offering| is_usable(&offering.location));
    saved.rows.retain(|row| row.is_in(region) && row.zone.as_deref().is_none_or(is_usable));
    saved.spot_prices.retain(|price| is_inside(&price.availability_zone));
    saved.list_prices.retain(|price| price.region.as_deref().is_none_or(|own| own == region));
}

/// The zones taken to offer a type that has a price for the whole region, where no offerings are listed.
fn assumed_zones(saved: &Saved, region: &str, settings: &ImportSettings, warnings: &mut Vec<Warning>) -> Vec<String> {
    let listed = saved.offerings.iter().map(|offering| &offering.location);
    if listed.chain(saved.rows.iter().filter_map(|row| row.zone.as_ref())).any(|zone| is_zone_id(zone)) {
        let fix = "zones go by ID, which no node's zone label matches; add the output of `aws ec2 describe-availability-zones`";
        warnings.push(Warning::new(WarningCode::ImportAssumed, fix));
    }
    let has_regional_price = !saved.list_prices.is_empty() || saved.rows.iter().any(|row| row.zone.is_none());
    if !saved.offerings.is_empty() || !has_regional_price {
        return Vec::new();
    }
    let named = saved.zones.iter().map(|zone| &zone.zone_name).chain(&settings.zones);
    let mut zones: BTreeSet<_> = named.cloned().collect();
    if zones.is_empty() {
        zones.extend(usual_zone_letters(region).chars().map(|letter| format!("{region}{letter}")));
    }
    let zones = Vec::from_iter(zones);
    let message = format!(
        "every type is taken to be in every zone ({}); give --zone, or add the output of \
         `aws ec2 describe-instance-type-offerings --location-type availability-zone`",
        zones.join(", ")
    );
    warnings.push(Warning::new(WarningCode::ImportAssumed, message));
    zones
}

/// As in the EC2 responses that moto records. An account's own letters may differ.
fn usual_zone_letters(region: &str) -> &'static str {
    match region {
        "us-east-1" => "abcdef",
        "us-west-2" | "ap-northeast-2" | "eu-west-2" => "abcd",
        "ap-northeast-1" => "acd",
        "ca-central-1" => "abd",
        "us-west-1" => "ab",
        _ => "abc",
    }
}

fn prices(saved: &Saved) -> Prices {
    let mut prices = Prices::default();
    saved.rows.iter().for_each(|row| prices.add_row(row));
    for price in &saved.list_prices {
        prices.add(&price.instance_type, None, keys::ON_DEMAND, price.dollars);
    }
    let mut history: Vec<_> = saved.spot_prices.iter().collect();
    history.sort_by_key(|price| price.timestamp);
    let latest =
        history.into_iter().map(|price| ((&price.instance_type, &price.availability_zone), price.spot_price.0));
    for ((instance_type, zone), dollars) in BTreeMap::from_iter(latest) {
        prices.add(instance_type, Some(zone), keys::SPOT, dollars);
    }
    prices
}

/// The types that are described or, where none is, those that the price lists name.
fn shapes(
    saved: &Saved,
    prices: &Prices,
    warnings: &mut Vec<Warning>,
) -> Vec<(String, Result<InstanceType, &'static str>)> {
    let rows: BTreeMap<_, _> = saved.rows.iter().map(|row| (&row.instance_type, row)).collect();
    if !saved.descriptions.is_empty() {
        let described = saved.descriptions.iter().map(|record| {
            (record.instance_type.clone(), shape::described(record, rows.get(&record.instance_type).copied()))
        });
        return described.collect();
    }
    let (mut shapes, mut estimated) = (Vec::new(), BTreeSet::new());
    for name in BTreeSet::from_iter(prices.instance_types().chain(rows.keys().copied())) {
        let shape = shape::known(name).cloned().map(Ok).unwrap_or_else(|| {
            let shape = shape::estimated(rows.get(name).ok_or("not described")?)?;
            estimated.insert(name.clone());
            Ok(shape)
        });
        shapes.push((name.clone(), shape));
    }
    if !estimated.is_empty() {
        let fix = "add the output of `aws ec2 describe-instance-types`";
        warnings.push(Warning::new(
            WarningCode::ImportAssumed,
            format!("the pod and volume limits of {} are estimates; {fix}", some_of(&estimated)),
        ));
    }
    shapes
}

/// Drops the capacity types that a type is not sold as, and labels the rest with their zone's ID.
fn describe_offerings(kind: &mut InstanceType, saved: &Saved) {
    let record = saved.descriptions.iter().find(|record| *record.instance_type == *kind.name);
    if let Some(classes) = record.and_then(|record| record.supported_usage_classes.as_ref()) {
        kind.offerings.retain(|offering| classes.iter().any(|class| **class == *offering.capacity_type));
    }
    for offering in &mut kind.offerings {
        if let Some(zone) = saved.zones.iter().find(|zone| *zone.zone_name == *offering.zone) {
            offering.labels.insert(ZONE_ID, &*zone.zone_id);
        } else if is_zone_id(&offering.zone) {
            offering.labels.insert(ZONE_ID, offering.zone.clone());
        }
    }
}
