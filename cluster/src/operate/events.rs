//! Events about the status ConfigMap, which `kubectl describe` and `kubectl events` show.

use anyhow::{Context, Result};
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::options::NAME;
use super::status::{Phase, Status};
use crate::client::{Client, request};

/// A saving on offer is announced again once it has changed by this share.
const NOTABLE_CHANGE: f64 = 0.1;

/// Whether `status` says something that the last one to be announced did not.
pub fn is_news(status: &Status, announced: &Status) -> bool {
    let change = (status.hourly_saving_on_offer - announced.hourly_saving_on_offer).abs();
    status.phase != announced.phase
        || change > NOTABLE_CHANGE * announced.hourly_saving_on_offer.abs()
        || (status.phase == Phase::Failed && status.message != announced.message)
}

pub async fn announce(client: &Client, config_map: &Value, status: &Status) -> Result<()> {
    let (metadata, now) = (&config_map["metadata"], format!("{:.0}", Timestamp::now()));
    let namespace = metadata["namespace"].as_str().unwrap_or_default();
    let event = json!({
        "metadata": {"generateName": format!("{NAME}.")},
        "involvedObject": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": NAME, "uid": metadata["uid"]},
        "type": if status.phase == Phase::Failed { "Warning" } else { "Normal" },
        "reason": status.phase,
        "message": status.message,
        "source": {"component": NAME},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let request = request(Method::POST, &format!("/api/v1/namespaces/{namespace}/events"), &event)?;
    client.send_once::<Value>(&request).await.map(drop).context("cannot create an Event")
}
