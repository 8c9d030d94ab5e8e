//! Keeps the state in step with the API server.

use anyhow::Result;
use podpack_ingest::read_pod;
use serde_json::Value;

use super::objects::{Claim, Node};
use super::state::{ClusterState, SharedState};
use crate::client::Client;
use crate::watch::{self, CLAIMS, Event, NODES, PODS};

const BOUND_PODS: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";

/// Returns once everything has been listed, and follows changes from then on.
pub async fn start(client: &Client, state: &SharedState) -> Result<()> {
    for (path, field_selector) in [(CLAIMS, ""), (NODES, ""), (PODS, BOUND_PODS)] {
        let state = state.clone();
        let handle = move |event: Event| update(&mut state.lock(), path, event);
        tokio::spawn(watch::start(client, path, field_selector, handle).await?);
    }
    Ok(())
}

fn update(state: &mut ClusterState, path: &'static str, event: Event) {
    let metadata = |object: &Value, field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
    match (event, path) {
        (Event::Broken(error), _) => {
            tracing::warn!(path, %error, "not steering until it can be watched again");
            state.broken_watches.insert(path);
        }
        (Event::Current, _) => _ = state.broken_watches.remove(path),
        (Event::Listing, CLAIMS) => state.claims.clear(),
        (Event::Listing, NODES) => state.nodes.clear(),
        (Event::Listing, _) => state.release_bound(),
        (Event::Put(claim), CLAIMS) => drop(state.claims.insert(metadata(claim, "name"), Claim::read(claim))),
        (Event::Put(node), NODES) => drop(state.nodes.insert(metadata(node, "name"), Node::read(node))),
        (Event::Put(json), _) => match read_pod(json) {
            Ok(pod) => state.bind(&pod, json["spec"]["nodeName"].as_str().unwrap_or_default()),
            Err(error) => tracing::warn!(%error, "ignored a bound pod"),
        },
        (Event::Removed(claim), CLAIMS) => drop(state.claims.remove(&metadata(claim, "name"))),
        (Event::Removed(node), NODES) => drop(state.nodes.remove(&metadata(node, "name"))),
        (Event::Removed(pod), _) => state.release(&format!("{}/{}", metadata(pod, "namespace"), metadata(pod, "name"))),
    }
}
