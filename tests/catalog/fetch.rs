//! `catalog fetch` with the real AWS CLI, and the cache that it fills.

use std::fs;
use std::path::PathBuf;

use podpack_testbed::objects::*;
use podpack_testbed::{Run, run};
use serde_json::{Value, json};

use crate::mock_aws::{Fault, MockAws};
use crate::{assert_refused, offerings, printed_catalog};

const FETCH: &str = "catalog fetch aws --region eu-west-1";
const CREDENTIALS: [&str; 2] = ["AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test"];

/// A user with an empty home, whose AWS CLI reaches only the mock.
struct User {
    home: tempfile::TempDir,
    aws: MockAws,
}

impl User {
    fn new() -> Self {
        Self { home: tempfile::tempdir().unwrap(), aws: MockAws::start() }
    }

    fn podpack(&self, settings: &[&str], args: &str, objects: &[Value]) -> Run {
        let own = [
            format!("PATH={}", std::env::var("PATH").unwrap()),
            format!("HOME={}", self.home.path().display()),
            format!("AWS_ENDPOINT_URL={}", self.aws.url),
            "AWS_EC2_METADATA_DISABLED=true".into(),
        ];
        let environment = ["-i"].into_iter().chain(own.iter().map(String::as_str)).chain(settings.iter().copied());
        let words: Vec<_> = environment.chain([env!("CARGO_BIN_EXE_podpack")]).chain(args.split(' ')).collect();
        run("env", &words, list(objects))
    }

    fn cached(&self) -> PathBuf {
        self.home.path().join(".cache/podpack/catalogs/aws-eu-west-1.json")
    }

    fn solve(&self, object: Value) -> Run {
        self.podpack(&[], "solve -o json -f -", &[pod("web", "1"), object])
    }
}

fn pool_in(zones: &[&str]) -> Value {
    pool("general").template(json!({"requirements": [requirement("topology.kubernetes.io/zone", "In", zones)]}))
}

#[test]
fn one_command_prices_a_region_and_a_failed_one_leaves_that_catalog_whole() {
    let user = User::new();
    assert_refused(&user.solve(pool_in(&["eu-west-1a"])), &[FETCH]);
    let fetched = user.podpack(&CREDENTIALS, FETCH, &[]);
    assert_eq!((fetched.status, fetched.stdout.trim()), (0, user.cached().to_str().unwrap()), "{}", fetched.stderr);

    let catalog = printed_catalog(&user.podpack(&[], "catalog list --catalog aws-eu-west-1 -o json", &[]));
    let mut last_pages = offerings(&catalog, "x9.xlarge");
    last_pages.sort();
    let expected = ["a on-demand 0.214", "a spot 0.04", "b on-demand 0.214", "b spot 0.04"];
    assert_eq!(last_pages, expected.map(|rest| format!("eu-west-1{rest}")));
    let solved = user.solve(pool_in(&["eu-west-1b"]));
    assert_eq!(solved.json()["nodes"][0]["zone"], "eu-west-1b");
    assert!(solved.stderr.contains("cached catalog aws-eu-west-1, fetched"), "{}", solved.stderr);

    let before = fs::read(user.cached()).unwrap();
    for (fault, cause) in
        [(Fault::DeniesLastPriceListPage, "AccessDenied"), (Fault::ListsNoOfferings, "listed nothing")]
    {
        *user.aws.fault.lock().unwrap() = fault;
        assert_refused(&user.podpack(&CREDENTIALS, FETCH, &[]), &[cause, "nothing is changed"]);
        assert_eq!(fs::read(user.cached()).unwrap(), before);
    }
    assert_eq!(fs::read_dir(user.cached().parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn without_credentials_or_the_cli_the_error_gives_the_command() {
    let user = User::new();
    assert_refused(&user.podpack(&[], FETCH, &[]), &["Unable to locate credentials", FETCH]);
    assert_refused(&user.podpack(&["PATH=/nowhere"], FETCH, &[]), &["cannot run `aws`", FETCH]);
    assert_refused(&user.podpack(&[], "catalog fetch aws --region ../eu-west-1", &[]), &["expected an AWS region"]);
    assert!(!user.cached().exists());
}

#[test]
fn whatever_names_the_region_finds_its_catalog_and_is_told_its_age() {
    let user = User::new();
    let day = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date() - jiff::Span::new().days(40);
    let kind = instance_type("x9.large", 2, 0.1).with(json!({"offerings": [offering("eu-west-1a", 0.5)]}));
    let cached = catalog(&[kind]).metadata(json!({"annotations": {"podpack.dev/priced-on": day.to_string()}}));
    fs::create_dir_all(user.cached().parent().unwrap()).unwrap();
    fs::write(user.cached(), cached.to_string()).unwrap();

    let subnets = json!({"status": {"subnets": [{"id": "subnet-1", "zone": "eu-west-1a"}]}});
    for object in [
        pool_in(&["eu-west-1a"]),
        node("one", "eu-west-1c", 0),
        object("karpenter.k8s.aws/v1", "EC2NodeClass", "default").with(subnets),
        object("eksctl.io/v1alpha5", "ClusterConfig", "one").metadata(json!({"region": "eu-west-1"})),
    ] {
        let plan = user.solve(object).json();
        assert_eq!(
            (&plan["summary"]["hourlyCost"], &plan["warnings"][0]["code"]),
            (&json!(0.5), &json!("CachedCatalog"))
        );
        assert!(plan["warnings"][0]["message"].as_str().unwrap().contains(&format!("days ago, on {day}")), "{plan}");
    }
    assert_refused(&user.solve(pool_in(&["eu-west-2a"])), &["fetch aws --region eu-west-2"]);
    assert!(user.solve(pool_in(&["us-east-1a", "eu-west-1a"])).json()["summary"]["defaultCatalog"].is_string());

    fs::write(user.cached(), "{").unwrap();
    assert_refused(&user.solve(pool_in(&["eu-west-1a"])), &["cannot read the cached catalog", FETCH]);
}
