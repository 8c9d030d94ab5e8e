use crate::{assert_refused, offerings, podpack, printed_catalog};

const CATALOG: &str = "
apiVersion: podpack.dev/v1
kind: InstanceCatalog
metadata: {name: four}
spec:
  instanceTypes:
  - name: gpu
    labels: {kubernetes.io/arch: [amd64]}
    capacity: {cpu: 8, memory: 64Gi, pods: 50, nvidia.com/gpu: 2}
    offerings: [{zone: a, capacityType: on-demand, price: 3}]
  - name: large
    labels: {kubernetes.io/arch: [amd64]}
    capacity: {cpu: 16, memory: 32Gi, pods: 50}
    overhead: {cpu: 500m, memory: 1Gi}
    offerings: [{zone: a, capacityType: on-demand, price: 0.8}, {zone: b, capacityType: spot, price: 0.25}]
  - name: small-arm
    labels: {kubernetes.io/arch: [arm64]}
    capacity: {cpu: 2, memory: 4Gi, pods: 20}
    offerings: [{zone: b, capacityType: on-demand, price: 0.08}]
  - name: small
    labels: {kubernetes.io/arch: [amd64]}
    capacity: {cpu: 2, memory: 8Gi, pods: 20}
    offerings: [{zone: a, capacityType: on-demand, price: 0.1}]
";

fn list(filters: &str) -> podpack_testbed::Run {
    podpack(&Vec::from_iter("catalog list --catalog -".split(' ').chain(filters.split_whitespace())), CATALOG)
}

#[test]
fn each_filter_keeps_its_types_cheapest_first() {
    for (filters, expected) in [
        ("", "small-arm small large gpu"),
        ("small g", "small-arm small gpu"),
        ("--min-cpu 8", "large gpu"),
        ("--min-cpu 3 --max-cpu 8", "gpu"),
        ("--min-memory 8 --max-memory 32Gi", "small large"),
        ("--arch arm64", "small-arm"),
        ("--gpu", "gpu"),
        ("--min-gpus 3", ""),
        ("--max-gpus 0", "small-arm small large"),
        ("--max-price 0.25", "small-arm small large"),
        ("--max-price 0.25 --capacity-type on-demand", "small-arm small"),
        ("--zone b", "small-arm large"),
    ] {
        let table = list(filters).stdout;
        let rows = table.lines().skip(1).take_while(|line| !line.is_empty());
        assert_eq!(Vec::from_iter(rows.filter_map(|row| row.split(' ').next())).join(" "), expected, "{filters}");
    }
}

#[test]
fn the_table_shows_size_room_and_prices() {
    let expected = "\
TYPE   ARCH   CPU  MEMORY    ALLOCATABLE  PODS  GPUS  ZONES  ON-DEMAND     SPOT
large  amd64   16  32.0Gi  15.5 / 31.0Gi    50     -      2    $0.8000  $0.2500

1 of 4 types in four. Prices are for an hour in the cheapest zone.
";
    assert_eq!(list("large").stdout, expected);
}

#[test]
fn json_is_a_catalog_of_what_passed() {
    let catalog = printed_catalog(&list("--capacity-type spot -o json"));
    assert_eq!(catalog.types.len(), 1);
    assert_eq!(offerings(&catalog, "large"), ["b spot 0.25"]);
}

#[test]
fn the_embedded_catalog_is_the_default_and_an_unknown_one_is_refused() {
    assert!(podpack(&["catalog", "list", "m5.large"], "").stdout.contains("$0.0960"));
    assert_refused(&podpack(&["catalog", "list", "--catalog", "aws-moon-1"], ""), &["aws-moon-1", "aws-us-east-1"]);
}
