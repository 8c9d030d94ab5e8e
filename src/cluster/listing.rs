//! Finds which kinds a cluster serves, and lists them page by page.

use anyhow::{Context, Result, bail};
use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use serde::Deserialize;
use serde_json::Value;

use super::kinds::{KINDS, Kind};
use super::{ClusterFlags, configure, told_once};
use crate::output;

const PAGE_SIZE: u32 = 500;
const UNAUTHORIZED: u16 = 401;
const FORBIDDEN: u16 = 403;
const GONE: u16 = 410;

/// Takes one page of objects, each cut down to its kind's fields.
type Sink<'a> = dyn FnMut(&'static Kind, Vec<Value>) -> Result<()> + 'a;

/// A kind as this cluster serves it.
struct Served {
    kind: &'static Kind,
    api_version: String,
    kind_name: String,
}

#[derive(Deserialize)]
struct Page {
    metadata: PageMetadata,
    items: Option<Vec<Value>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

pub fn list_all(flags: &ClusterFlags, sink: &mut Sink) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let config = configure(flags).await?;
        let cannot_read = format!("cannot read the cluster at {}", config.cluster_url);
        let client = Client::try_from(config).map_err(told_once).context(cannot_read.clone())?;
        let served = discover(&client).await.map_err(explain).context(cannot_read)?;
        check_permissions(&client, &served).await?;
        for served in &served {
            list(&client, served, sink).await?;
        }
        Ok(())
    })
}

/// Each kind in the most preferred version that has it. A kind whose CRD is not installed is passed over.
async fn discover(client: &Client) -> kube::Result<Vec<Served>> {
    let mut listings = vec![(String::new(), client.list_core_api_resources("v1").await?)];
    for group in client.list_api_groups().await?.groups {
        if KINDS.iter().any(|kind| kind.group == group.name) {
            for version in &group.versions {
                listings.push((group.name.clone(), client.list_api_group_resources(&version.group_version).await?));
            }
        }
    }
    let find = |kind: &'static Kind| {
        listings.iter().filter(|(group, _)| group == kind.group).find_map(|(_, listing)| {
            let resource = listing.resources.iter().find(|resource| resource.name == kind.plural)?;
            Some(Served { kind, api_version: listing.group_version.clone(), kind_name: resource.kind.clone() })
        })
    };
    Ok(KINDS.iter().filter_map(find).collect())
}

/// Asks for one object of each kind first, to name every missing permission at once and before any long listing.
async fn check_permissions(client: &Client, served: &[Served]) -> Result<()> {
    let mut missing = Vec::new();
    for served in served {
        match page(client, served, &ListParams::default().limit(1)).await {
            Err(kube::Error::Api(status)) if status.code == FORBIDDEN => missing.push(served.kind.to_string()),
            outcome => drop(outcome.map_err(explain).with_context(|| format!("cannot list {}", served.kind))?),
        }
    }
    if !missing.is_empty() {
        bail!(
            "missing permission to list, in all namespaces: {}. A plan made without them could be wrong. \
             The ClusterRole in deploy/rbac.yaml grants them",
            missing.join(", ")
        );
    }
    Ok(())
}

async fn list(client: &Client, served: &Served, sink: &mut Sink<'_>) -> Result<()> {
    let mut params = ListParams::default().limit(PAGE_SIZE);
    if served.kind.plural == "pods" {
        params = params.fields("status.phase!=Succeeded,status.phase!=Failed");
    }
    loop {
        let page = match page(client, served, &params).await {
            Ok(page) => page,
            Err(error) => {
                let fresh = fresh_token(&error).filter(|token| params.continue_token.as_ref() != Some(token));
                params.continue_token =
                    Some(fresh.ok_or_else(|| explain(error).context(format!("cannot list {}", served.kind)))?);
                output::warn(format_args!(
                    "listing {} took so long that its pages are of different moments",
                    served.kind
                ));
                continue;
            }
        };
        let mut items = page.items.unwrap_or_default();
        for item in &mut items {
            served.kind.fields.trim(item);
            let object =
                item.as_object_mut().with_context(|| format!("an item of {} is not an object", served.kind))?;
            object.insert("apiVersion".into(), served.api_version.clone().into());
            object.insert("kind".into(), served.kind_name.clone().into());
        }
        if !items.is_empty() {
            sink(served.kind, items)?;
        }
        params.continue_token = page.metadata.next.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

async fn page(client: &Client, served: &Served, params: &ListParams) -> kube::Result<Page> {
    let root = if served.kind.group.is_empty() { "api" } else { "apis" };
    let collection = Request::new(format!("/{root}/{}/{}", served.api_version, served.kind.plural));
    client.request(collection.list(params).map_err(kube::Error::BuildRequest)?).await
}

/// When a listing outlives the server's history, the refusal carries a token that goes on from the present.
fn fresh_token(error: &kube::Error) -> Option<String> {
    match error {
        kube::Error::Api(status) if status.code == GONE => status.metadata.as_ref()?.continue_.clone(),
        _ => None,
    }
}

fn explain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) if status.code == UNAUTHORIZED => {
            anyhow::anyhow!("it refused the credentials (Unauthorized); log in again")
        }
        kube::Error::Api(status) => anyhow::anyhow!("{} (HTTP {})", status.message, status.code),
        other => told_once(other),
    }
}
