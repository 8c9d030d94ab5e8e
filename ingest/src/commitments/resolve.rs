//! Relates the commitments to a cluster: those in force there and now, this cluster's share, and their order.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;

use super::record::{Record, Terms};
use super::regions::Regions;
use super::sizes;
use crate::error::{Fallible, quoted};
use crate::options::WhatIf;
use crate::warnings::Warnings;
use podpack_model::{Catalog, Commitment, CommitmentEnd, Cover, InputError, Node, Price, RateTable, Snapshot};
use podpack_model::{WarningCode, keys};

/// Each is tried on every offering.
const MOST_IN_FORCE: usize = 2_000;

pub fn add_to(
    snapshot: &mut Snapshot,
    mut records: Vec<Record>,
    given: &[Arc<Catalog>],
    what_if: &WhatIf,
    now: Timestamp,
    warnings: &mut Warnings,
) -> Fallible<()> {
    snapshot.node_fee = what_if.node_fee;
    let catalogs: Vec<&Catalog> = given.iter().map(|catalog| &**catalog).collect();
    snapshot.nodes.iter_mut().filter(|node| node.on_demand).for_each(|node| label_for_billing(node, &catalogs));
    for share in &what_if.commitment_shares {
        match &share.name {
            Some(name) if records.iter().all(|record| record.name != *name) => {
                return Err(InputError::new(format!("a share is given for {}, which is no commitment", quoted(name))));
            }
            None if records.is_empty() => {
                warnings.add(WarningCode::OptionHasNoEffect, "a share is given, and the input has no commitment");
            }
            _ => {}
        }
    }
    if records.is_empty() {
        return Ok(());
    }

    records.sort_by_key(order);
    let regions = Regions::of(&catalogs, &snapshot.nodes);
    let setting = Setting { catalogs, regions, what_if, now };
    for (at, record) in (0..).zip(&records) {
        // Counts apply one after another, and the commitments that spend take turns.
        let step = if matches!(record.terms, Terms::Nodes { .. }) {
            at
        } else {
            records.len() as u32 + u32::from(!record.applies_first)
        };
        snapshot.commitments.extend(setting.resolve(record, step, warnings)?);
        if snapshot.commitments.len() > MOST_IN_FORCE {
            return Err(InputError::over_limit(format!("the input is over the limit of {MOST_IN_FORCE} commitments")));
        }
    }
    Ok(())
}

/// Counts come before spend, and a count that has less choice of nodes before one that has more.
fn order(record: &Record) -> impl Ord + use<> {
    let names = |key: &str| record.requirements.iter().any(|requirement| *requirement.key == *key);
    let breadth = match &record.terms {
        Terms::Nodes { size_of, .. } => Some((
            !names(keys::ZONE),
            size_of.is_some(),
            !names(keys::INSTANCE_TYPE),
            Reverse(record.requirements.len()),
        )),
        Terms::Discount(_) | Terms::Rates(_) => None,
    };
    (breadth.is_none(), !record.applies_first, breadth)
}

/// A node that Karpenter did not launch lacks the labels that name its family, so they come from its type.
fn label_for_billing(node: &mut Node, catalogs: &[&Catalog]) {
    let own = node.labels.canonical();
    let listed = catalogs.iter().find_map(|catalog| catalog.find(own.value(keys::INSTANCE_TYPE)));
    let fixed = listed.into_iter().flat_map(|listed| &listed.labels).filter(|(_, values)| values.len() == 1);
    node.billed_labels = fixed.map(|(key, values)| (key.clone(), values[0].clone())).collect();
    node.billed_labels.extend(&own);
    node.billed_labels.insert(keys::CAPACITY_TYPE, keys::ON_DEMAND);
}

struct Setting<'a> {
    catalogs: Vec<&'a Catalog>,
    regions: Regions,
    what_if: &'a WhatIf,
    now: Timestamp,
}

impl Setting<'_> {
    /// `None` if it has no part in this cluster's bill.
    fn resolve(&self, record: &Record, step: u32, warnings: &mut Warnings) -> Fallible<Option<Commitment>> {
        let share = self.share_of(record);
        let mut leave_out = |why: String| {
            warnings.about(
                WarningCode::CommitmentLeftOut,
                &record.place,
                "",
                format!("{why}, so it is not in the bill"),
            );
            Ok(None)
        };
        if share == 0.0 {
            return Ok(None);
        } else if let Some(end) = record.end.filter(|end| *end <= self.now) {
            return leave_out(format!("ended at {end}"));
        } else if let Some(start) = record.start.filter(|start| *start > self.now) {
            return leave_out(format!("starts only at {start}"));
        }
        let Some(in_region) = self.regions.confining_to(record.region.as_deref()) else {
            return leave_out(format!(
                "is for {}, where the cluster is not",
                record.region.as_deref().unwrap_or_default()
            ));
        };
        let days_left = |end: Timestamp| (end.duration_since(self.now).as_secs_f64() / 86_400.0).ceil() as u32;
        let whole = Commitment {
            name: record.name.clone(),
            requirements: record.requirements.iter().cloned().chain(in_region).collect(),
            hourly: self.discounted(record.hourly),
            cover: self.cover(record)?,
            step,
            end: record.end.map(|end| CommitmentEnd { time: end.to_string().into(), days_left: days_left(end) }),
        };
        Ok(Some(whole.scaled(share)))
    }

    fn share_of(&self, record: &Record) -> f64 {
        let given = |name| self.what_if.commitment_shares.iter().rfind(|share| share.name.as_ref() == name);
        let [named, of_all] = [Some(&record.name), None].map(|name| given(name).map(|share| share.fraction));
        named.or(record.share).or(of_all).unwrap_or(1.0)
    }

    /// A discount on every price is one on commitments too, so they cover the same nodes.
    fn discounted(&self, price: Price) -> Price {
        Price::from_dollars(price.dollars() * (1.0 - self.what_if.discount))
    }

    fn cover(&self, record: &Record) -> Fallible<Cover> {
        match &record.terms {
            Terms::Discount(off) => Ok(Cover::Discount(*off)),
            Terms::Nodes { count, size_of: None } => Ok(Cover::Nodes(*count)),
            Terms::Nodes { count, size_of: Some(bought) } => match sizes::relative_to(bought, &self.catalogs) {
                Some(sizes) => Ok(Cover::Units { count: *count, sizes }),
                None => Err(record.place.fail("", format!("is for {}, whose size the catalog lacks", quoted(bought)))),
            },
            Terms::Rates(tables) => {
                let in_region = tables.iter().filter_map(|(region, table)| {
                    let mut requirements = self.regions.confining_to(region.as_deref())?;
                    requirements.extend(table.requirements.iter().cloned());
                    let rates =
                        table.rates.iter().map(|(name, rate)| (name.clone(), self.discounted(*rate).max(Price(1))));
                    Some(RateTable { requirements, rates: rates.collect() })
                });
                let tables: Vec<RateTable> = in_region.collect();
                if tables.is_empty() {
                    let message = format!(
                        "has no rates for the nodes of this cluster's region; add the output of `aws savingsplans \
                         describe-savings-plan-rates --savings-plan-id {0}`, or leave it out with `--commitment-share {0}=0`",
                        record.name
                    );
                    return Err(record.place.fail("", message));
                }
                Ok(Cover::Rates(tables))
            }
        }
    }
}
