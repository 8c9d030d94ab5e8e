//! The saved output of `aws savingsplans describe-savings-plans`, `describe-savings-plan-rates` and
//! `aws ec2 describe-reserved-instances`.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::format::MOST_NODES;
use super::record::{Record, Terms};
use super::regions::{aws_region_of, none_of};
use crate::error::{Fallible, Place};
use crate::syntax::Field;
use crate::warnings::Warnings;
use podpack_model::{Price, RateTable, Requirement, Text, WarningCode, keys};

const TENANCY_KEYS: [&str; 2] = ["karpenter.k8s.aws/instance-tenancy", "eks.amazonaws.com/instance-tenancy"];

/// A Reserved Instance of these families covers only its own size.
const FIXED_SIZE_FAMILIES: [&str; 15] = [
    "g4ad", "g4dn", "g5", "g5g", "g6", "g6e", "g6f", "gr6", "gr6f", "hpc7a", "p5", "inf1", "inf2", "u7i-6tb", "u7i-8tb",
];

#[derive(Default)]
pub struct Saved {
    /// Savings Plans and Reserved Instances, by ID.
    listed: BTreeMap<Text, Listed>,
    plan_pages: Pages,
    /// By the ID of their plan.
    rates: BTreeMap<Text, Rates>,
}

enum Listed {
    /// A Savings Plan still lacks its rates. An EC2 Instance plan has a family.
    Active(Box<Record>, Option<Text>),
    Queued(Place, Option<Timestamp>),
    /// It is in force, for machines that podpack cannot tell from others or never plans.
    Unusable(Place, String),
    /// It is not in force, or not for EC2.
    Irrelevant,
}

/// The AWS CLI does not follow the pages of the Savings Plans API, and only the last page lacks a token.
#[derive(Default)]
struct Pages {
    first: Option<Place>,
    has_last: bool,
}

#[derive(Default)]
struct Rates {
    pages: Pages,
    /// By region and platform, then by type.
    tables: BTreeMap<(Option<Text>, Platform), BTreeMap<Text, Price>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Platform {
    windows: bool,
    dedicated: bool,
}

impl Platform {
    /// `None` for a licensed system or a Dedicated Host, which no label of a node shows.
    fn of(description: &str, tenancy: &str) -> Option<Self> {
        let windows = match description.trim_end_matches(" (Amazon VPC)") {
            "" | "Linux/UNIX" => false,
            "Windows" => true,
            _ => return None,
        };
        let dedicated = match &*tenancy.to_ascii_lowercase() {
            "" | "default" | "shared" => false,
            "dedicated" => true,
            _ => return None,
        };
        Some(Self { windows, dedicated })
    }

    /// A node that has no label to the contrary is Linux on shared hardware.
    fn requirements(self) -> Vec<Requirement> {
        let mut all = vec![if self.windows {
            Requirement::one_of(keys::OS, ["windows"])
        } else {
            none_of(keys::OS, ["windows"])
        }];
        match self.dedicated {
            true => all.push(Requirement::one_of(TENANCY_KEYS[0], ["dedicated"])),
            false => all.extend(TENANCY_KEYS.map(|key| none_of(key, ["dedicated"]))),
        }
        all
    }
}

impl Pages {
    fn add(&mut self, page: Field, place: Place) -> Fallible<()> {
        self.has_last |= page.get("nextToken").or(page.get("NextToken")).str()?.is_empty();
        self.first.get_or_insert(place);
        Ok(())
    }

    fn check(&self) -> Fallible<()> {
        let message = "shows that the list goes on; run the command again with --next-token until a page has none, and \
                       give every page";
        self.first.as_ref().filter(|_| !self.has_last).map_or(Ok(()), |place| Err(place.fail("nextToken", message)))
    }
}

impl Saved {
    /// False if the document is the output of none of these commands.
    pub fn read(&mut self, root: Field, source: &Text) -> Fallible<bool> {
        let lists @ [plans, rates, reserved] =
            ["savingsPlans", "searchResults", "ReservedInstances"].map(|key| root.get(key));
        let place = |object: String| Place { source: source.clone(), object: object.into() };
        if plans.is_set() {
            self.plan_pages.add(root, place(String::new()))?;
        }
        for plan in plans.items()? {
            let id = plan.get("savingsPlanId").required()?;
            let place = place(format!("Savings Plan {id:.253}"));
            let listed = savings_plan(plan, &id, &place).map_err(|fault| place.locate(fault))?;
            self.listed.insert(id, listed);
        }
        if rates.is_set() {
            let id = root.get("savingsPlanId").required()?;
            let known = self.rates.entry(id.clone()).or_default();
            known.pages.add(root, place(format!("the rates of Savings Plan {id:.253}")))?;
            rates.items()?.try_for_each(|rate| known.add(rate))?;
        }
        // The output names no region, but any zone in it shows which one was asked.
        let zones = reserved.list(|instance| instance.get("AvailabilityZone").str())?;
        let region = zones.into_iter().find_map(aws_region_of).map(Text::from);
        for instance in reserved.items()? {
            let id = instance.get("ReservedInstancesId").required()?;
            let place = place(format!("Reserved Instance {id:.253}"));
            let listed =
                reserved_instance(instance, &id, &place, region.clone()).map_err(|fault| place.locate(fault))?;
            self.listed.insert(id, listed);
        }
        Ok(lists.iter().any(|list| list.is_set()))
    }

    pub fn into_records(mut self, now: Timestamp, warnings: &mut Warnings) -> Fallible<Vec<Record>> {
        self.plan_pages.check()?;
        let orphan = self.rates.iter().find(|(id, _)| !self.listed.contains_key(*id));
        if let Some(place) = orphan.and_then(|(_, rates)| rates.pages.first.as_ref()) {
            let message = "the plan is not in the input; add the output of `aws savingsplans describe-savings-plans`";
            return Err(place.fail("", message));
        }
        let mut records = Vec::new();
        for (id, listed) in self.listed {
            let mut leave_out =
                |place: &Place, why: &str| warnings.about(WarningCode::CommitmentLeftOut, place, "", why);
            match listed {
                Listed::Active(mut record, family) => {
                    if let Some(rates) = self.rates.remove(&id) {
                        rates.pages.check()?;
                        record.terms = Terms::Rates(rates.into_tables(family.as_deref()));
                    }
                    records.push(*record);
                }
                Listed::Queued(place, Some(start)) if start <= now => {
                    leave_out(&place, "was still queued when the list was saved, so it is not in the bill");
                }
                Listed::Unusable(place, why) => leave_out(&place, &why),
                Listed::Queued(..) | Listed::Irrelevant => {}
            }
        }
        Ok(records)
    }
}

impl Rates {
    fn add(&mut self, result: Field) -> Fallible<()> {
        let properties = result.get("properties").list(|it| Ok((it.get("name").str()?, it.get("value").str()?)))?;
        let property = |name: &str| properties.iter().find(|it| it.0 == name).map_or("", |it| it.1);
        // Such as `EU-BoxUsage:m5.large`. A capacity reservation that stands empty has a rate of its own.
        let usage = result.get("usageType").str()?;
        let is_running_instance = matches!(result.get("productType").str()?, "" | "EC2")
            && matches!(result.get("unit").str()?, "" | "Hrs")
            && !usage.contains("Unused");
        // Windows under the user's own licence has Windows' description and an operation of its own.
        let is_own_licence = result.get("operation").str()? == "RunInstances:0800";
        let platform = Platform::of(property("productDescription"), property("tenancy"));
        let instance_type = match property("instanceType") {
            "" => usage.split_once(':').map_or("", |(_, name)| name),
            name => name,
        };
        let Some(platform) = platform.filter(|_| is_running_instance && !is_own_licence && !instance_type.is_empty())
        else {
            return Ok(());
        };
        check_dollars(result.get("currency"))?;
        let rate = result.get("rate").price()?.ok_or_else(|| result.get("rate").absent())?;
        if rate.0 > 0 {
            let region = Some(property("region")).filter(|region| !region.is_empty()).map(|it| result.intern(it));
            self.tables.entry((region, platform)).or_default().insert(result.intern(instance_type), rate);
        }
        Ok(())
    }

    fn into_tables(self, family: Option<&str>) -> Vec<(Option<Text>, RateTable)> {
        let is_of_family = |name: &str| family.is_none_or(|family| name.split('.').next() == Some(family));
        let tables = self.tables.into_iter().map(|((region, platform), mut rates)| {
            rates.retain(|name, _| is_of_family(name));
            (region, RateTable { requirements: platform.requirements(), rates })
        });
        tables.filter(|(_, table)| !table.rates.is_empty()).collect()
    }
}

fn check_dollars(currency: Field) -> Fallible<()> {
    match currency.str()? {
        "" | "USD" => Ok(()),
        _ => Err(currency.refuse("is not USD, which catalogs are in; write a Commitment in the catalog's currency")),
    }
}

/// `None` if it is active.
fn inactive(state: Field, start: Option<Timestamp>, place: &Place) -> Fallible<Option<Listed>> {
    #[derive(Clone, Copy)]
    enum State {
        Active,
        Queued,
        NotInForce,
    }
    const NOT_IN_FORCE: [&str; 6] =
        ["payment-pending", "payment-failed", "retired", "queued-deleted", "pending-return", "returned"];
    let others = NOT_IN_FORCE.map(|name| (name, State::NotInForce));
    let states = [&[("active", State::Active), ("queued", State::Queued)][..], &others].concat();
    Ok(match state.choice(&states)?.ok_or_else(|| state.absent())? {
        State::Active => None,
        State::Queued => Some(Listed::Queued(place.clone(), start)),
        State::NotInForce => Some(Listed::Irrelevant),
    })
}

fn savings_plan(plan: Field, id: &Text, place: &Place) -> Fallible<Listed> {
    let start = plan.get("start").time()?;
    if let Some(listed) = inactive(plan.get("state"), start, place)? {
        return Ok(listed);
    }
    let types = [("EC2Instance", Some(true)), ("Compute", Some(false)), ("SageMaker", None), ("Database", None)];
    let kind = plan.get("savingsPlanType");
    let Some(is_for_one_family) = kind.choice(&types)?.ok_or_else(|| kind.absent())? else {
        return Ok(Listed::Irrelevant);
    };
    check_dollars(plan.get("currency"))?;
    let record = Record {
        place: place.clone(),
        name: id.clone(),
        requirements: Vec::new(),
        region: plan.get("region").stated()?.filter(|_| is_for_one_family),
        // It includes the hourly part of what was paid upfront.
        hourly: plan.get("commitment").price()?.ok_or_else(|| plan.get("commitment").absent())?,
        terms: Terms::Rates(Vec::new()),
        applies_first: is_for_one_family,
        share: None,
        start,
        end: plan.get("end").time()?,
    };
    Ok(Listed::Active(record.into(), plan.get("ec2InstanceFamily").stated()?.filter(|_| is_for_one_family)))
}

fn reserved_instance(instance: Field, id: &Text, place: &Place, region: Option<Text>) -> Fallible<Listed> {
    let start = instance.get("Start").time()?;
    if let Some(listed) = inactive(instance.get("State"), start, place)? {
        return Ok(listed);
    }
    let (description, tenancy) = (instance.get("ProductDescription").str()?, instance.get("InstanceTenancy").str()?);
    let Some(platform) = Platform::of(description, tenancy) else {
        let why = format!(
            "is for {description:.80} with {tenancy:.80} tenancy, which no label of a node shows, so it is not in the \
             bill; write a Commitment for it if nodes use it"
        );
        return Ok(Listed::Unusable(place.clone(), why));
    };
    check_dollars(instance.get("CurrencyCode"))?;
    let (instance_type, count) = (instance.get("InstanceType").required()?, instance.get("InstanceCount"));
    let count = match count.integer::<u32>()?.map(f64::from) {
        Some(number) if number <= MOST_NODES => number,
        Some(_) => return Err(count.refuse("is out of range")),
        None => return Err(count.absent()),
    };
    let zone = match instance.get("Scope").choice(&[("Availability Zone", true), ("Region", false)])? {
        Some(true) => Some(instance.get("AvailabilityZone").required()?),
        Some(false) => None,
        None => instance.get("AvailabilityZone").stated()?,
    };
    let family = instance_type.split('.').next().unwrap_or_default();
    let is_flexible = zone.is_none()
        && platform == Platform { windows: false, dedicated: false }
        && !FIXED_SIZE_FAMILIES.contains(&family)
        && instance_type.contains('.');
    let mut requirements =
        Vec::from_iter((!is_flexible).then(|| Requirement::one_of(keys::INSTANCE_TYPE, [instance_type.clone()])));
    requirements.extend(zone.map(|zone| Requirement::one_of(keys::ZONE, [zone])));
    requirements.extend(platform.requirements());
    let hourly = hourly_price(instance)? * count;
    if !(0.0..=1e6).contains(&hourly) {
        return Err(instance.fail("does not cost between 0 and 1000000 dollars an hour"));
    }
    let record = Record {
        place: place.clone(),
        name: id.clone(),
        requirements,
        region,
        hourly: Price::from_dollars(hourly),
        terms: Terms::Nodes { count, size_of: is_flexible.then_some(instance_type) },
        applies_first: false,
        share: None,
        start,
        end: instance.get("End").time()?,
    };
    Ok(Listed::Active(record.into(), None))
}

/// Of one instance, with the upfront price spread over the term.
fn hourly_price(instance: Field) -> Fallible<f64> {
    let mut hourly = instance.get("UsagePrice").price()?.unwrap_or_default().dollars();
    for charge in instance.get("RecurringCharges").items()? {
        charge.get("Frequency").choice(&[("Hourly", ())])?;
        hourly += charge.get("Amount").price()?.unwrap_or_default().dollars();
    }
    match (instance.get("FixedPrice").number()?.filter(|upfront| *upfront != 0.0), instance.get("Duration").number()?) {
        (None, _) => Ok(hourly),
        (Some(upfront), Some(seconds)) if seconds > 0.0 => Ok(hourly + upfront * 3600.0 / seconds),
        (Some(_), _) => Err(instance.get("Duration").fail("must be over 0 to spread the upfront price")),
    }
}
