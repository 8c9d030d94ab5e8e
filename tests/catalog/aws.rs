use podpack_datasets::{DEFAULT_CATALOG, embedded_catalog};
use serde_json::{Value, json};

use crate::{assert_refused, find, import, offerings, printed_catalog, shared_samples};

fn described(names: &[&str]) -> String {
    let record = |name| {
        json!({
            "InstanceType": name,
            "ProcessorInfo": {"SupportedArchitectures": ["i386", "x86_64"]},
            "VCpuInfo": {"DefaultVCpus": 2},
            "MemoryInfo": {"SizeInMiB": 8192},
            "NetworkInfo": {"MaximumNetworkInterfaces": 3, "Ipv4AddressesPerInterface": 10},
            "GpuInfo": null,
        })
    };
    json!({"InstanceTypes": Vec::from_iter(names.iter().map(record))}).to_string()
}

fn offered(names: &[&str], zone: &str) -> String {
    let records = names.iter().map(|name| json!({"InstanceType": name, "Location": zone}));
    json!({"InstanceTypeOfferings": Vec::from_iter(records)}).to_string()
}

fn product(changes: Value, dollars: &str) -> String {
    let mut attributes = json!({
        "instanceType": "x9.large", "regionCode": "eu-west-1", "operatingSystem": "Linux",
        "tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used",
    });
    attributes.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let terms = json!({"OnDemand": {"a": {"priceDimensions": {"b": {"pricePerUnit": {"USD": dollars}}}}}});
    json!({"product": {"attributes": attributes}, "terms": terms, "publicationDate": "2026-03-04T05:06:07Z"})
        .to_string()
}

const PRICES: &str = "InstanceType,Price\nx9.large,0.1\n";

fn plain_files() -> [String; 3] {
    [described(&["x9.large"]), offered(&["x9.large"], "eu-west-1a"), PRICES.into()]
}

#[test]
fn only_the_regions_plain_linux_price_is_taken_from_a_price_list() {
    let prices = json!({"FormatVersion": "aws_v1", "PriceList": [
        product(json!({"operatingSystem": "Windows"}), "0.9"),
        product(json!({"tenancy": "Dedicated"}), "0.8"),
        product(json!({"preInstalledSw": "SQL Web"}), "0.7"),
        product(json!({"regionCode": "sa-east-1"}), "0.6"),
        product(json!({}), "0.1070000000"),
    ]});
    let [types, zones, _] = plain_files();
    let catalog = printed_catalog(&import(&["aws"], &[prices.to_string(), zones, types]));
    assert_eq!((&*catalog.name, catalog.priced_on.as_deref()), ("aws-eu-west-1", Some("2026-03-04")));
    assert_eq!(offerings(&catalog, "x9.large"), ["eu-west-1a on-demand 0.107"]);
    assert_eq!(catalog.types[0].allocatable.get("memory"), 6903 << 20);
    assert_eq!(catalog.types[0].volume_limits.get("ebs.csi.aws.com"), 25);
}

#[test]
fn a_type_without_a_price_is_left_out_and_counted() {
    let names = ["x9.large", "zero.large", "unlisted.large"];
    let run = import(&["aws"], &[described(&names), offered(&names, "eu-west-1a"), format!("{PRICES}zero.large,0\n")]);
    assert_eq!(printed_catalog(&run).types.len(), 1);
    assert!(run.stderr.contains("left out 2 types (unlisted.large, zero.large): no price"), "{}", run.stderr);
}

#[test]
fn spot_is_priced_by_the_latest_linux_record_of_each_zone() {
    let record = |time, system, dollars| {
        json!({"InstanceType": "x9.large", "AvailabilityZone": "eu-west-1a", "Timestamp": time,
               "ProductDescription": system, "SpotPrice": dollars})
    };
    let history = json!({"SpotPriceHistory": [
        record("2026-01-01T12:00:00+05:00", "Linux/UNIX", "0.05"),
        record("2026-01-01T09:00:00Z", "Linux/UNIX", "0.03"),
        record("2026-01-02T00:00:00Z", "Windows", "0.09"),
    ]});
    let run = import(&["aws"], &[&plain_files()[..], &[history.to_string()]].concat());
    assert_eq!(offerings(&printed_catalog(&run), "x9.large"), ["eu-west-1a on-demand 0.1", "eu-west-1a spot 0.03"]);
}

#[test]
fn files_saved_by_powershell_or_excel_give_the_same_catalog() {
    let [types, zones, prices] = plain_files();
    let utf16 = "\u{feff}".encode_utf16().chain(types.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let excel = format!("\u{feff}{}\r\n", prices.replace('\n', "\r\n"));
    let saved = import(&["aws"], &[utf16, zones.into_bytes(), excel.into_bytes()]);
    assert_eq!(printed_catalog(&saved), printed_catalog(&import(&["aws", "-o", "yaml"], &plain_files())));
}

#[test]
fn real_nodes_replace_the_formula_with_the_least_that_they_offer() {
    let node = |name, memory, pods| {
        json!({"apiVersion": "v1", "kind": "Node",
               "metadata": {"name": name, "labels": {"node.kubernetes.io/instance-type": "x9.large"}},
               "status": {"capacity": {"cpu": "2", "memory": "7800Mi", "pods": pods},
                          "allocatable": {"cpu": "1900m", "memory": memory, "pods": pods}}})
    };
    let attachments = json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": "a"},
                             "spec": {"drivers": [{"name": "ebs.csi.aws.com", "allocatable": {"count": 19}}]}});
    let nodes = tempfile::NamedTempFile::new().unwrap();
    let items = [node("a", "7100Mi", "110"), node("b", "7000Mi", "120"), attachments];
    serde_json::to_writer(&nodes, &json!({"apiVersion": "v1", "kind": "List", "items": items})).unwrap();

    let catalog = printed_catalog(&import(&["aws", "--nodes", nodes.path().to_str().unwrap()], &plain_files()));
    let kind = &catalog.types[0];
    assert_eq!(["cpu", "memory", "pods"].map(|name| kind.allocatable.get(name)), [1900, 7000 << 20, 110]);
    assert_eq!(kind.volume_limits.get("ebs.csi.aws.com"), 19);
}

#[test]
fn a_bad_file_is_refused_with_its_object_and_field() {
    let with = |at: usize, content: &str| {
        let mut files = plain_files();
        files[at] = content.into();
        import(&["aws"], &files)
    };
    let types = described(&["x9.large"]);
    assert_refused(&with(0, &types.replace("8192", "-1")), &["/0: x9.large: MemoryInfo.SizeInMiB"]);
    assert_refused(&with(0, &types[..40]), &["/0", "not valid JSON"]);
    assert_refused(&with(0, r#"{"Subnets": []}"#), &["/0", "describe-instance-types"]);
    assert_refused(&with(0, "INSTANCETYPES\tTrue\tm5.large"), &["--output json"]);
    let regional =
        r#"{"InstanceTypeOfferings": [{"InstanceType": "a", "Location": "eu-west-1", "LocationType": "region"}]}"#;
    assert_refused(&with(1, regional), &["--location-type availability-zone"]);
    assert_refused(&with(2, "InstanceType,Price\nx9.large,NaN\n"), &["/2: line 2: Price"]);
    assert_refused(&with(2, "InstanceType,Price\nx9.large,0,1\n"), &["line 2", "3 cells under 2 headings"]);
    assert_refused(&with(2, "InstanceType,Price\nother,1\n"), &["no instance type", "no price"]);
    assert_refused(&with(2, &types), &["no Linux prices"]);
    assert_refused(&import(&["aws", "--region", "us-west-2"], &plain_files()), &["eu-west-1, not us-west-2"]);
}

#[test]
fn recorded_cli_output_gives_the_embedded_figures() {
    let Some(files) = shared_samples([
        "describe-instance-types-2026.json",
        "describe-instance-type-offerings-us-east-1.json",
        "get-products-item-m5.large.json",
        "describe-spot-price-history-m5.large.json",
    ]) else {
        return;
    };
    let catalog = printed_catalog(&import(&["aws"], &files));
    let embedded = embedded_catalog(DEFAULT_CATALOG).unwrap();
    let (kind, expected) = (&catalog.types[0], find(&embedded, "m5.large").unwrap());
    assert_eq!((&kind.allocatable, &kind.labels), (&expected.allocatable, &expected.labels));
    assert_eq!(offerings(&catalog, "m5.large")[..2], ["us-east-1a on-demand 0.096", "us-east-1a spot 0.0423"]);
}

#[test]
fn records_of_2020_with_nulls_and_without_network_cards_are_read() {
    let samples = ["describe-instance-types-2020.json", "describe-instance-type-offerings-us-east-2a.json"];
    let Some([types, zones]) = shared_samples(samples) else { return };
    let catalog = printed_catalog(&import(&["aws"], &[types, zones, b"InstanceType,Price\na1.2xlarge,0.204".into()]));
    assert_eq!(offerings(&catalog, "a1.2xlarge"), ["us-east-2a on-demand 0.204"]);
    assert_eq!(["pods", "memory"].map(|name| catalog.types[0].capacity.get(name)), [58, 15096 << 20]);
}

#[test]
fn skypilots_zone_ids_become_the_accounts_zone_names() {
    let Some(files) = shared_samples(["skypilot-aws-vms.csv", "describe-availability-zones-us-east-2.json"]) else {
        return;
    };
    let run = import(&["aws"], &files);
    let catalog = printed_catalog(&run);
    assert_eq!(offerings(&catalog, "a1.large")[2..], ["us-east-2b on-demand 0.051", "us-east-2b spot 0.019"]);
    assert_eq!(&**catalog.types[0].offerings[2].labels.get("topology.k8s.aws/zone-id").unwrap(), "use2-az2");
    assert_eq!(catalog.types[0].capacity.get("pods"), 29);
    assert!(run.stderr.contains("(a1.large) are estimates"), "{}", run.stderr);

    assert_refused(&import(&["aws"], &files[..1]), &["us-east-1, us-east-2", "--region"]);
    let run = import(&["aws", "--region", "us-east-1"], &files[..1]);
    let catalog = printed_catalog(&run);
    assert!(run.stderr.contains("describe-availability-zones"), "{}", run.stderr);
    assert_eq!(&*find(&catalog, "c3.large").unwrap().labels["kubernetes.io/arch"][0], "amd64");
    assert_eq!(find(&catalog, "g5.48xlarge").unwrap().allocatable.get("nvidia.com/gpu"), 8);
}
