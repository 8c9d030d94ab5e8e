//! A scheduler extender that lets a pod go to its planned node and nowhere else.
//!
//! The scheduler shows an extender only the nodes that passed its own filters, so a pod gets through exactly when they
//! accept the planned node.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::Result;
use axum::extract::State;
use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

/// The annotation that names a pod's planned node. Pods without it, the daemons, go where they will.
pub const PLANNED_NODE: &str = "podpack.dev/test-planned-node";

pub struct Gate {
    /// For the scheduler's configuration.
    pub extender: Value,
    /// The uid of each pod as it is let through.
    pub passed: Receiver<Value>,
    _runtime: Runtime,
}

impl Gate {
    pub fn open() -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let url = format!("http://{}", listener.local_addr()?);
        let (sender, passed) = channel();
        runtime.spawn(
            axum::serve(listener, Router::new().route("/filter", routing::post(filter)).with_state(sender))
                .into_future(),
        );
        let extender =
            json!({"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": true, "httpTimeout": "60s"});
        Ok(Self { extender, passed, _runtime: runtime })
    }
}

async fn filter(State(passed): State<Sender<Value>>, Json(mut call): Json<HashMap<String, Value>>) -> Json<Value> {
    let feasible = call.remove("NodeNames").unwrap_or_default();
    let metadata = &call["Pod"]["metadata"];
    let planned = &metadata["annotations"][PLANNED_NODE];
    if planned.is_null() {
        return Json(json!({"NodeNames": feasible}));
    }
    if feasible.as_array().is_some_and(|nodes| nodes.contains(planned)) {
        passed.send(metadata["uid"].clone()).ok();
        return Json(json!({"NodeNames": [planned]}));
    }
    Json(json!({"NodeNames": []}))
}
