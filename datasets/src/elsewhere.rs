//! Telling where a cluster is, and when the embedded catalog does not price it.

use std::collections::BTreeSet;

use podpack_ingest::Location;
use podpack_model::{InputError, Node, Operator, Pool, Site, Snapshot, keys};

use crate::DEFAULT_CATALOG;
use crate::import::{Provider, aws_region_of};

const EMBEDDED_REGION: &str = "us-east-1";

/// Label domains that only one cloud's controllers set.
const CLOUD_DOMAINS: [(&str, Provider); 8] = [
    ("cloud.google.com/", Provider::Gcp),
    ("karpenter.k8s.gcp/", Provider::Gcp),
    ("topology.gke.io/", Provider::Gcp),
    ("kubernetes.azure.com/", Provider::Azure),
    ("karpenter.azure.com/", Provider::Azure),
    ("topology.disk.csi.azure.com/", Provider::Azure),
    ("ibm-cloud.kubernetes.io/", Provider::Ibm),
    ("karpenter-ibm.sh/", Provider::Ibm),
];

/// What one object says about where it is.
struct Place<'a> {
    field: String,
    provider: Option<Provider>,
    region: Option<&'a str>,
}

/// Refuses a snapshot that fell back on the embedded catalog although its nodes or pools are in another region or
/// cloud, where that catalog's zones and prices would give a plan that cannot launch.
pub fn check_embedded_fits(snapshot: &Snapshot) -> Result<(), InputError> {
    if !snapshot.default_catalog {
        return Ok(());
    }
    let nodes = snapshot.nodes.iter().filter_map(|node| Some(("", format!("Node {}", node.name), node_place(node)?)));
    let pools = snapshot.pools.iter().filter_map(|pool| Some(("", format!("pool {}", pool.name), pool_place(pool)?)));
    let sites =
        snapshot.sites.iter().filter_map(|site| Some((&*site.source, site.object.to_string(), site_place(site)?)));
    let places = sites.chain(nodes).chain(pools);
    let best_known = places.min_by_key(|(.., place)| (place.provider.is_none(), place.region.is_none()));
    let Some((source, object, place)) = best_known else { return Ok(()) };
    let whereabouts = [place.provider.map(Provider::name), place.region].into_iter().flatten().collect::<Vec<_>>();
    let mut error = InputError::new(format!(
        "this cluster is in {}, but the embedded catalog is {DEFAULT_CATALOG}. {}",
        whereabouts.join(" "),
        import_commands(&place),
    ));
    (error.source, error.object, error.field) = (source.into(), object, place.field);
    Err(error)
}

/// The one AWS region that every location allows, if there is just one.
pub fn aws_region_among(locations: &[Location]) -> Option<String> {
    let regions = locations.iter().map(|location| -> BTreeSet<&str> {
        match location {
            Location::Regions(names) => names.iter().map(|name| &**name).filter(|name| is_aws_region(name)).collect(),
            Location::Zones(names) => names.iter().filter_map(|zone| region_of(zone)).collect(),
        }
    });
    let mut common = regions.filter(|regions| !regions.is_empty()).reduce(|a, b| &a & &b)?;
    common.pop_first().filter(|region| common.is_empty() && is_aws_region(region)).map(String::from)
}

/// By the shape of the name, which also makes it safe in a path or a command.
pub fn is_aws_region(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        && provider_of(name) == Some(Provider::Aws)
}

fn site_place(site: &Site) -> Option<Place<'_>> {
    let provider = [Provider::Aws, Provider::Gcp, Provider::Azure, Provider::Ibm]
        .into_iter()
        .find(|provider| provider.name() == site.cloud)?;
    let region = site.region.as_deref();
    // A template's `${AWS_REGION}` is no sign of another region.
    let is_other_region = |region| region != EMBEDDED_REGION && provider_of(region) == Some(Provider::Aws);
    let place = Place { field: site.field.clone(), provider: Some(provider), region };
    (provider != Provider::Aws || region.is_some_and(is_other_region)).then_some(place)
}

fn node_place(node: &Node) -> Option<Place<'_>> {
    foreign_place(&node.labels.iter().map(|(key, value)| (&**key, vec![&**value])).collect::<Vec<_>>())
}

fn pool_place(pool: &Pool) -> Option<Place<'_>> {
    let listed = pool.requirements.iter().filter(|requirement| requirement.operator == Operator::In);
    let mut facts: Vec<_> =
        listed.map(|listed| (&*listed.key, listed.values.iter().map(|value| &**value).collect())).collect();
    facts.extend(pool.labels.iter().map(|(key, value)| (&**key, vec![&**value])));
    facts.extend(pool.ec2.iter().map(|ec2| (keys::ZONE, ec2.subnets.iter().map(|subnet| &*subnet.zone).collect())));
    foreign_place(&facts)
}

/// `facts` are label keys, each with the values that it may have.
fn foreign_place<'a>(facts: &[(&'a str, Vec<&'a str>)]) -> Option<Place<'a>> {
    let by_domain = facts.iter().find_map(|&(key, _)| {
        CLOUD_DOMAINS.iter().find(|(domain, _)| key.starts_with(domain)).map(|&(_, provider)| (key, provider))
    });
    let by_region = facts.iter().find_map(|(key, values)| {
        let regions: Vec<_> = match keys::canonical(key) {
            keys::REGION => values.clone(),
            keys::ZONE => values.iter().filter_map(|zone| region_of(zone)).collect(),
            _ => return None,
        };
        Some((*key, *regions.first().filter(|_| !regions.contains(&EMBEDDED_REGION))?))
    });
    let region = by_region.map(|(_, region)| region);
    let provider = by_domain.map(|(_, provider)| provider).or_else(|| provider_of(region?));
    let field = by_region.map(|(key, _)| key).or(by_domain.map(|(key, _)| key))?.into();
    Some(Place { field, provider, region })
}

/// Only for zones named as AWS or GCP names them: a made-up zone says nothing about the cloud.
fn region_of(zone: &str) -> Option<&str> {
    let of_gcp = zone.rsplit_once('-').filter(|(_, letter)| letter.len() == 1).map(|(region, _)| region);
    let of_aws = aws_region_of(zone).filter(|region| provider_of(region) == Some(Provider::Aws));
    of_aws.or(of_gcp.filter(|region| provider_of(region) == Some(Provider::Gcp)))
}

/// By the shape of the name: `eu-west-1` or `europe-west1`.
fn provider_of(region: &str) -> Option<Provider> {
    let place = region.trim_end_matches(|c: char| c.is_ascii_digit());
    let (continent, _) = place.split_once('-').filter(|_| place != region)?;
    if place.ends_with('-') {
        (continent.len() == 2 || continent == "eusc").then_some(Provider::Aws)
    } else {
        ["north", "south", "east", "west", "central"].iter().any(|way| place.ends_with(way)).then_some(Provider::Gcp)
    }
}

fn import_commands(place: &Place) -> String {
    // These lines get pasted into a shell.
    let is_plain = |region: &&str| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let region = place.region.filter(is_plain).unwrap_or("REGION");
    let Some(provider) = place.provider else {
        return "Write its InstanceCatalog, or make one with\n  podpack catalog import --help\nand add it with --catalog".into();
    };
    let (exports, files) = match provider {
        Provider::Aws => {
            return format!(
                "With the AWS CLI and credentials, fetch the region's prices once:\n  \
                 podpack catalog fetch aws --region {region}\nLater commands find them, or name them with \
                 --catalog aws-{region}. Without credentials, `podpack catalog import aws` reads saved output"
            );
        }
        Provider::Ibm => (
            format!(
                "  ibmcloud target -r {region}\n  ibmcloud is instance-profiles --output json > profiles.json\n  \
                 # write prices.csv, with the columns InstanceType and Price"
            ),
            "profiles.json prices.csv",
        ),
        _ => (
            format!(
                "  curl -O https://raw.githubusercontent.com/skypilot-org/skypilot-catalog/master/catalogs/v8/{}/vms.csv",
                provider.name()
            ),
            "vms.csv",
        ),
    };
    let provider = provider.name();
    format!(
        "Import the right one:\n{exports}\n  podpack catalog import {provider} --region {region} -f {files} > catalog.json\n\
         and add --catalog catalog.json"
    )
}
