//! Finds which kinds a cluster serves, and lists them page by page.

use anyhow::{Context, Result, bail};
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList, ListMeta};
use kube::api::ListParams;
use kube::core::Request;
use podpack_model::{Warning, WarningCode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::{ApiError, Client};
use crate::connection::Connection;
use podpack_ingest::schema::Kind;
use podpack_ingest::served_kinds;

const PAGE_SIZE: u32 = 500;
/// Selects the pods that hold room or wait for it.
pub(crate) const UNFINISHED_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// Takes one page of objects.
pub(crate) type Sink<'a> = dyn FnMut(&'static Kind, Vec<Value>) -> Result<()> + 'a;

/// A kind in the version that this cluster serves.
#[derive(Clone)]
pub(crate) struct Served {
    pub kind: &'static Kind,
    pub api_version: String,
    pub kind_name: String,
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    items: Option<Vec<Value>>,
}

/// Hands every object that a plan needs to `sink`, as a `List` for each page.
pub fn read(connection: &Connection, mut sink: impl FnMut(Value) -> Result<()>) -> Result<Vec<Warning>> {
    read_pages(connection, &mut |_, items| sink(as_list(items)))
}

pub(crate) fn read_pages(connection: &Connection, sink: &mut Sink) -> Result<Vec<Warning>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { list_all(&Client::new(connection)?, sink).await })
}

fn as_list(items: Vec<Value>) -> Value {
    let mut list = json!({"apiVersion": "v1", "kind": "List"});
    list["items"] = Value::Array(items);
    list
}

async fn list_all(client: &Client, sink: &mut Sink<'_>) -> Result<Vec<Warning>> {
    let mut served = discover(client).await?;
    let mut warnings = Vec::from_iter(leave_out_forbidden(client, &mut served).await);
    check_permissions(client, served.iter().filter(|served| !served.kind.is_optional)).await?;
    for served in &served {
        warnings.extend(list(client, served, sink).await?);
    }
    Ok(warnings)
}

/// Each kind in the most preferred version that has it. A kind whose CRD is not installed is passed over.
pub(crate) async fn discover(client: &Client) -> Result<Vec<Served>> {
    find_served(client).await.with_context(|| format!("cannot read the cluster at {}", client.address))
}

async fn find_served(client: &Client) -> Result<Vec<Served>, ApiError> {
    let mut listings: Vec<(String, APIResourceList)> = vec![(String::new(), client.get("/api/v1").await?)];
    for group in client.get::<APIGroupList>("/apis").await?.groups {
        if served_kinds().any(|kind| kind.group == group.name) {
            for version in &group.versions {
                listings.push((group.name.clone(), client.get(&format!("/apis/{}", version.group_version)).await?));
            }
        }
    }
    let find = |kind: &'static Kind| {
        listings.iter().filter(|(group, _)| group == kind.group).find_map(|(_, listing)| {
            let resource = listing.resources.iter().find(|resource| resource.name == kind.plural)?;
            Some(Served { kind, api_version: listing.group_version.clone(), kind_name: resource.kind.clone() })
        })
    };
    Ok(served_kinds().filter_map(find).collect())
}

/// Takes out the optional kinds that may not be listed, so that a role from an earlier release still serves.
async fn leave_out_forbidden(client: &Client, served: &mut Vec<Served>) -> Option<Warning> {
    let mut forbidden = Vec::new();
    for served in served.iter().filter(|served| served.kind.is_optional) {
        let outcome = page(client, &served.path(), &ListParams::default().limit(1)).await;
        forbidden.extend(outcome.is_err_and(|error| error.is(StatusCode::FORBIDDEN)).then(|| served.kind.to_string()));
    }
    served.retain(|served| !forbidden.contains(&served.kind.to_string()));
    let message = format!(
        "missing permission to list {}, so pods that claim devices may get no place, and default spreads may ignore \
         Services. The ClusterRole in deploy/rbac.yaml grants it",
        forbidden.join(", ")
    );
    (!forbidden.is_empty()).then(|| Warning::new(WarningCode::MissingObject, message))
}

/// Asks for one object of each kind first, to name every missing permission at once and before any long listing.
pub(crate) async fn check_permissions(client: &Client, served: impl IntoIterator<Item = &Served>) -> Result<()> {
    let mut missing = Vec::new();
    for served in served {
        match page(client, &served.path(), &ListParams::default().limit(1)).await {
            Err(error) if error.is(StatusCode::FORBIDDEN) => missing.push(served.kind.to_string()),
            outcome => drop(outcome.with_context(|| format!("cannot list {}", served.kind))?),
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

async fn list(client: &Client, served: &Served, sink: &mut Sink<'_>) -> Result<Option<Warning>> {
    let mut params = first_page(served.field_selector());
    let mut warning = None;
    loop {
        let page = match page(client, &served.path(), &params).await {
            Ok(page) => page,
            Err(error) => {
                let fresh = fresh_token(&error).filter(|token| params.continue_token.as_ref() != Some(token));
                params.continue_token =
                    Some(fresh.ok_or(error).with_context(|| format!("cannot list {}", served.kind))?);
                let message = format!("listing {} took so long that its pages are of different moments", served.kind);
                warning = Some(Warning::new(WarningCode::InconsistentListing, message));
                continue;
            }
        };
        let mut items = page.items.unwrap_or_default();
        for item in &mut items {
            let object =
                item.as_object_mut().with_context(|| format!("an item of {} is not an object", served.kind))?;
            object.insert("apiVersion".into(), served.api_version.clone().into());
            object.insert("kind".into(), served.kind_name.clone().into());
        }
        if !items.is_empty() {
            sink(served.kind, items)?;
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(warning);
        }
    }
}

impl Served {
    pub fn field_selector(&self) -> &'static str {
        if self.kind.plural == "pods" { UNFINISHED_PODS } else { "" }
    }

    pub fn path(&self) -> String {
        let root = if self.kind.group.is_empty() { "api" } else { "apis" };
        format!("/{root}/{}/{}", self.api_version, self.kind.plural)
    }
}

/// Lists one collection as of one moment, and gives that moment's resource version.
pub(crate) async fn for_each_page(
    client: &Client,
    path: &str,
    field_selector: &str,
    mut take: impl FnMut(Vec<Value>),
) -> Result<String, ApiError> {
    let mut params = first_page(field_selector);
    loop {
        let Page { metadata, items } = page(client, path, &params).await?;
        take(items.unwrap_or_default());
        params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(metadata.resource_version.unwrap_or_default());
        }
    }
}

fn first_page(field_selector: &str) -> ListParams {
    ListParams::default().limit(PAGE_SIZE).fields(field_selector)
}

async fn page(client: &Client, path: &str, params: &ListParams) -> Result<Page, ApiError> {
    client.send(&Request::new(path).list(params).map_err(kube::Error::BuildRequest)?).await
}

/// When a listing outlives the server's history, the refusal carries a token that goes on from the present.
fn fresh_token(error: &ApiError) -> Option<String> {
    match error {
        ApiError::Refused(status) if error.is(StatusCode::GONE) => status.metadata.as_ref()?.continue_.clone(),
        _ => None,
    }
}
