//! The saved output of the AWS CLI.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::fixtures::*;

const YEAR: f64 = 365.0 * 24.0;

/// Running nodes, each a type and a zone, at $0.10 for each `large`.
fn cluster(nodes: &[(&str, &str)]) -> Vec<Value> {
    let sizes =
        [("m5.large", 2), ("m5.2xlarge", 8), ("m5.metal", 96), ("c5.large", 2), ("g5.xlarge", 4), ("g5.2xlarge", 8)];
    let types = sizes.map(|(name, cpu)| {
        let offerings = ["eu-west-1a", "eu-west-1b"].map(|zone| offering(zone, 0.05 * f64::from(cpu)));
        instance_type(name, cpu, 0.0).with(json!({"offerings": offerings}))
    });
    let nodes =
        (0..).zip(nodes).flat_map(|(at, (name, zone))| managed(node(&format!("n{at}"), zone, 2), "general", name));
    [catalog(&types), pool("general")].into_iter().chain(nodes).collect()
}

fn reserved(id: &str, instance_type: &str, count: u32) -> Value {
    json!({
        "ReservedInstancesId": id, "InstanceType": instance_type, "InstanceCount": count, "State": "active",
        "Scope": "Region", "ProductDescription": "Linux/UNIX", "InstanceTenancy": "default", "CurrencyCode": "USD",
        "OfferingClass": "standard", "OfferingType": "Partial Upfront", "FixedPrice": 0.02 * YEAR, "UsagePrice": 0.0,
        "RecurringCharges": [{"Amount": 0.03, "Frequency": "Hourly"}],
        "Start": "2026-01-01T00:00:00+00:00", "End": "2027-01-01T00:00:00.000Z", "Duration": 31_536_000,
    })
}

fn zonal(zone: &str) -> Value {
    json!({"Scope": "Availability Zone", "AvailabilityZone": zone})
}

fn savings_plan(id: &str, hourly: &str) -> Value {
    json!({
        "savingsPlanId": id, "savingsPlanType": "Compute", "state": "active", "commitment": hourly, "currency": "USD",
        "paymentOption": "All Upfront", "upfrontPaymentAmount": "876.00000000", "productTypes": ["EC2", "Fargate"],
        "start": "2026-01-01T00:00:00.000Z", "end": "2026-12-31T23:59:59.000Z", "termDurationInSeconds": 31_536_000,
    })
}

fn rate_on(instance_type: &str, rate: &str, region: &str, system: &str, tenancy: &str) -> Value {
    let properties =
        [("region", region), ("instanceType", instance_type), ("productDescription", system), ("tenancy", tenancy)];
    json!({
        "rate": rate, "currency": "USD", "unit": "Hrs", "productType": "EC2", "serviceCode": "AmazonEC2",
        "usageType": format!("EU-BoxUsage:{instance_type}"), "operation": "RunInstances",
        "properties": properties.map(|(name, value)| json!({"name": name, "value": value})),
    })
}

fn rate(instance_type: &str, rate: &str) -> Value {
    rate_on(instance_type, rate, "eu-west-1", "Linux/UNIX", "shared")
}

fn rates(id: &str, results: &[Value]) -> Value {
    json!({"savingsPlanId": id, "searchResults": results})
}

#[track_caller]
fn coverage(nodes: &[(&str, &str)], saved: &[Value]) -> Value {
    plan("solve", &[&cluster(nodes)[..], saved].concat())["coverage"].take()
}

#[track_caller]
fn assert_covers(nodes: &[(&str, &str)], instances: &[Value], list_price: f64) {
    assert_near(&coverage(nodes, &[json!({"ReservedInstances": instances})])["coveredHourlyCost"], list_price);
}

#[test]
fn a_regional_reservation_covers_any_size_of_its_family() {
    let three_large = [reserved("ri", "m5.large", 3)];
    assert_covers(&[("m5.2xlarge", "eu-west-1a"), ("c5.large", "eu-west-1a")], &three_large, 0.3);
    assert_covers(&[("m5.metal", "eu-west-1b")], &three_large, 0.3);
    assert_covers(&[("m5.large", "eu-west-1b"); 50], &[reserved("ri", "m5.metal", 1)], 4.8);
}

#[test]
fn zonal_windows_dedicated_and_gpu_reservations_cover_only_their_own() {
    let nodes = [("m5.large", "eu-west-1a"), ("m5.large", "eu-west-1b"), ("m5.2xlarge", "eu-west-1a")];
    let nine = reserved("ri", "m5.large", 9);
    assert_covers(&nodes, &[nine.clone().with(zonal("eu-west-1a"))], 0.1);
    assert_covers(&nodes, &[nine.clone().with(json!({"ProductDescription": "Windows (Amazon VPC)"}))], 0.0);
    assert_covers(&nodes, &[nine.with(json!({"InstanceTenancy": "dedicated"}))], 0.0);
    assert_covers(&[("g5.2xlarge", "eu-west-1a"), ("g5.xlarge", "eu-west-1a")], &[reserved("ri", "g5.xlarge", 3)], 0.2);
}

#[test]
fn a_zonal_reservation_applies_before_a_regional_one() {
    let both = [reserved("a", "m5.large", 1), reserved("z", "m5.large", 1).with(zonal("eu-west-1a"))];
    assert_covers(&[("m5.large", "eu-west-1a"), ("m5.2xlarge", "eu-west-1b")], &both, 0.2);
}

#[test]
fn the_upfront_price_is_spread_over_the_term() {
    let coverage = coverage(&[], &[json!({"ReservedInstances": [reserved("ri", "m5.large", 3)]})]);
    assert_near(&coverage["commitments"][0]["hourly"], 3.0 * 0.05);
}

#[test]
fn what_is_not_in_force_here_is_not_billed() {
    for (change, warns) in [
        (json!({"State": "retired"}), false),
        (json!({"State": "payment-failed"}), false),
        (json!({"State": "queued", "Start": "2026-07-01T00:00:00Z"}), false),
        (json!({"End": "2026-05-31T00:00:00Z"}), true),
        (json!({"ProductDescription": "Red Hat Enterprise Linux"}), true),
        (zonal("us-east-1a"), true),
    ] {
        let saved = json!({"ReservedInstances": [reserved("ri", "m5.large", 1).with(change)]});
        let plan = plan("solve", &[cluster(&[]), vec![saved]].concat());
        assert_eq!(plan["coverage"], Value::Null);
        assert_eq!(each(&plan["warnings"], "code").contains(&&json!("CommitmentLeftOut")), warns, "{plan:#}");
    }
    let elsewhere = json!({"savingsPlanType": "EC2Instance", "region": "us-east-1", "ec2InstanceFamily": "m5"});
    for change in [json!({"savingsPlanType": "SageMaker"}), json!({"state": "returned"}), elsewhere] {
        assert_eq!(coverage(&[], &[json!({"savingsPlans": [savings_plan("sp", "1").with(change)]})]), Value::Null);
    }
}

#[test]
fn a_plan_spends_at_the_rate_of_the_nodes_region_system_and_tenancy() {
    let results = [
        rate_on("m5.large", "0.01", "ap-south-1", "Linux/UNIX", "shared"),
        rate("m5.large", "0.07"),
        rate_on("m5.large", "0.02", "eu-west-1", "Windows", "shared"),
        rate_on("m5.large", "0.03", "eu-west-1", "Linux/UNIX", "dedicated"),
        rate_on("m5.large", "0.04", "eu-west-1", "SUSE Linux", "shared"),
        rate("m5.large", "0.05").with(json!({"usageType": "EU-UnusedBox:m5.large"})),
        rate("", "0.06").with(json!({"productType": "Fargate"})),
    ];
    let saved = [rates("sp", &results), json!({"savingsPlans": [savings_plan("sp", "1.00000000")]})];
    assert_near(&coverage(&[("m5.large", "eu-west-1a")], &saved)["unusedHourly"], 0.93);
}

#[test]
fn an_instance_plan_spends_before_a_compute_plan_with_a_deeper_discount() {
    let family = json!({"savingsPlanType": "EC2Instance", "region": "eu-west-1", "ec2InstanceFamily": "m5"});
    let saved = [
        json!({"savingsPlans": [savings_plan("a", "0.05"), savings_plan("b", "0.07").with(family)]}),
        rates("a", &[rate("m5.large", "0.04"), rate("c5.large", "0.05")]),
        rates("b", &[rate("m5.large", "0.07")]),
    ];
    assert_near(&coverage(&[("m5.large", "eu-west-1a"), ("c5.large", "eu-west-1a")], &saved)["coveredHourlyCost"], 0.2);
}

#[test]
fn missing_rates_and_pages_are_errors() {
    let (plans, more) = (json!({"savingsPlans": [savings_plan("sp", "1")]}), json!({"nextToken": "abc"}));
    let (first, last) =
        (rates("sp", &[rate("m5.large", "0.07")]).with(more.clone()), rates("sp", &[rate("c5.large", "0.06")]));
    let refused = |saved: &[&Value], words| {
        assert_refused(
            "solve",
            &cluster(&[]).into_iter().chain(saved.iter().copied().cloned()).collect::<Vec<_>>(),
            words,
        )
    };
    refused(&[&plans], "describe-savings-plan-rates --savings-plan-id sp");
    refused(&[&last], "add the output of `aws savingsplans describe-savings-plans`");
    refused(&[&plans, &first], "--next-token");
    refused(&[&plans.clone().with(more), &last], "--next-token");
    refused(&[&json!({"savingsPlans": [savings_plan("sp", "1").with(json!({"currency": "CNY"}))]})], "is not USD");
    assert_eq!(
        plan("solve --commitment-share sp=0", &[cluster(&[]), vec![plans.clone()]].concat())["coverage"],
        Value::Null
    );
    let nodes = [("m5.large", "eu-west-1a"), ("c5.large", "eu-west-1a")];
    assert_near(&coverage(&nodes, &[plans, last.with(json!({"nextToken": ""})), first])["unusedHourly"], 0.87);
}

#[test]
fn a_state_or_a_type_that_aws_does_not_have_is_an_error() {
    let instance = reserved("a", "m5.large", 1).with(json!({"State": "active."}));
    let plan = savings_plan("sp", "1").with(json!({"savingsPlanType": "Computing"}));
    for (saved, field) in
        [(json!({"ReservedInstances": [instance]}), "State"), (json!({"savingsPlans": [plan]}), "savingsPlanType")]
    {
        assert_refused("solve", &[cluster(&[]), vec![saved]].concat(), field);
    }
}

fn account() -> [Value; 3] {
    [
        json!({"savingsPlans": [savings_plan("sp", "0.1")]}),
        rates("sp", &[rate("m5.2xlarge", "0.28"), rate("c5.large", "0.06")]),
        json!({"ReservedInstances": [reserved("a", "m5.large", 2), reserved("b", "c5.large", 1).with(zonal("eu-west-1b"))]}),
    ]
}

#[test]
fn the_lists_read_back_from_the_objects_that_a_snapshot_saves() {
    let mut reader = podpack_ingest::Reader::default();
    account().iter().for_each(|saved| reader.add_object("saved", saved).unwrap());
    let (objects, _) = reader.into_commitment_objects().unwrap();
    let nodes = [("m5.2xlarge", "eu-west-1a"), ("c5.large", "eu-west-1a"), ("c5.large", "eu-west-1b")];
    let direct = coverage(&nodes, &account());
    assert_near(&direct["coveredHourlyCost"], 0.2 + 0.1 + 0.1 + 0.04 / 0.7);
    assert_eq!(coverage(&nodes, &objects), direct);
}

/// So the fields that these tests feed to the reader are the API's.
#[test]
fn the_fixtures_fit_the_published_api_models() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commitments/check_outputs.py");
    let ran = podpack_testbed::run("python3", &[script], json!(account()).to_string());
    assert_eq!(ran.status, 0, "{}", ran.stderr);
}
