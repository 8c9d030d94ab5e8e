//! Undoes what a run has put on the cluster. It goes by the marks alone, so it also serves for a run that was killed.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use podpack_model::Text;
use serde_json::Value;

use super::marks;
use super::objects::{belongs_to_node, text};
use super::state::State;
use super::writes;
use crate::client::Client;
use crate::listing::{UNFINISHED_PODS, for_each_page};
use crate::watch::{CLAIMS, NODES, PODS};

const POLL_EVERY: Duration = Duration::from_millis(250);

/// The names of the objects that may carry a mark.
#[derive(Default)]
pub struct Marked {
    /// The nodes that may carry a taint.
    pub tainted: BTreeSet<Text>,
    pub nodes: BTreeSet<Text>,
    pub claims: BTreeSet<Text>,
}

impl Marked {
    pub fn of(state: &State) -> Self {
        let mut marked = Self::default();
        state.nodes.values().for_each(|node| marked.note_node(&node.name, &node.marks));
        state.claims.values().for_each(|claim| marked.note_claim(&claim.name, &claim.marks));
        marked
    }

    pub async fn list(client: &Client) -> Result<Self> {
        let (mut marked, name) =
            (Self::default(), |object: &Value| text(&object["metadata"]["name"]).unwrap_or_default());
        for_each(client, NODES, "", |node| marked.note_node(&name(node), &marks::excerpt(node))).await?;
        for_each(client, CLAIMS, "", |claim| marked.note_claim(&name(claim), &marks::excerpt(claim))).await?;
        Ok(marked)
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.claims.is_empty()
    }

    fn note_node(&mut self, name: &Text, excerpt: &Value) {
        self.tainted.extend(marks::remove_taints(&mut excerpt.clone()).then(|| name.clone()));
        self.nodes.extend(marks::remove_all(&mut excerpt.clone()).then(|| name.clone()));
    }

    fn note_claim(&mut self, name: &Text, excerpt: &Value) {
        self.claims.extend(marks::remove_all(&mut excerpt.clone()).then(|| name.clone()));
    }
}

pub async fn lift_taints(client: &Client, marked: &Marked) -> Result<()> {
    edit_all(client, NODES, &marked.tainted, marks::remove_taints).await
}

/// Lifts the taints of the nodes that `operate` launched for pending pods, which no run's clean-up touches.
pub async fn undedicate(client: &Client) -> Result<()> {
    let mut names = BTreeSet::new();
    let note = |node: &Value| {
        names.extend(text(&node["metadata"]["name"]).filter(|_| marks::undedicate(&mut marks::excerpt(node))))
    };
    for_each(client, NODES, "", note).await?;
    edit_all(client, NODES, &names, marks::undedicate).await
}

/// Lifts the taints, and hands every node back to Karpenter.
pub async fn release(client: &Client, marked: &Marked) -> Result<()> {
    lift_taints(client, marked).await?;
    edit_all(client, CLAIMS, &marked.claims, marks::release).await?;
    edit_all(client, NODES, &marked.nodes, marks::release).await
}

/// Lifts the taints, removes the nodes that we launched and no pod uses, and hands the others back to Karpenter.
/// Returns how many it removed.
pub async fn clean_up(client: &Client, mut marked: Marked, timeout: Duration) -> Result<usize> {
    lift_taints(client, &marked).await?;
    let mut unused = Vec::new();
    for name in &marked.claims {
        let Some(claim) = find_claim(client, name).await? else { continue };
        let node = text(&claim["status"]["nodeName"]);
        marked.nodes.extend(node.clone());
        if marks::annotation(&claim, marks::LAUNCHED).is_some() && !runs_pods(client, node).await? {
            writes::delete_claim(client, name, claim["metadata"]["uid"].as_str().unwrap_or_default()).await?;
            unused.push(name);
        }
    }
    // Claims first, since Karpenter copies their annotations to their nodes.
    edit_all(client, CLAIMS, &marked.claims, marks::remove_all).await?;
    edit_all(client, NODES, &marked.nodes, marks::remove_all).await?;

    let started = Instant::now();
    for name in &unused {
        while find_claim(client, name).await?.is_some() {
            ensure!(started.elapsed() < timeout, "Karpenter has not removed the deleted NodeClaim {name}");
            tokio::time::sleep(POLL_EVERY).await;
        }
    }
    Ok(unused.len())
}

async fn find_claim(client: &Client, name: &str) -> Result<Option<Value>> {
    match client.get(&format!("{CLAIMS}/{name}")).await {
        Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
        outcome => outcome.map(Some).with_context(|| format!("cannot read the NodeClaim {name}")),
    }
}

async fn runs_pods(client: &Client, node: Option<Text>) -> Result<bool> {
    let Some(node) = node else { return Ok(false) };
    let mut found = false;
    for_each(client, PODS, &format!("spec.nodeName={node},{UNFINISHED_PODS}"), |pod| found |= !belongs_to_node(pod))
        .await?;
    Ok(found)
}

async fn edit_all(
    client: &Client,
    collection: &str,
    names: &BTreeSet<Text>,
    remove: fn(&mut Value) -> bool,
) -> Result<()> {
    let edit =
        async |name: &Text| writes::edit(client, collection, name, None, |object| _ = remove(object)).await.map(drop);
    writes::for_each(names, edit).await
}

async fn for_each(client: &Client, collection: &str, fields: &str, mut visit: impl FnMut(&Value)) -> Result<()> {
    let listed = for_each_page(client, collection, fields, |items| items.iter().for_each(&mut visit)).await;
    listed.map(drop).with_context(|| format!("cannot list {collection}"))
}
