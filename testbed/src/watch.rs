//! Follows a collection of the API server from a thread of its own.

use std::io::{BufRead, BufReader};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::Api;

pub struct Change<'a> {
    pub object: &'a Value,
    pub is_deletion: bool,
}

/// A watch, which lasts as long as its cluster.
pub struct Watch(Option<JoinHandle<Result<()>>>);

impl Watch {
    /// Gives `on_change` each object of the collection before it returns, and every change from then on.
    pub fn start(
        api: &Api,
        path: &str,
        mut on_change: impl FnMut(Change) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let list = api.get(path)?;
        for object in list["items"].as_array().into_iter().flatten() {
            on_change(Change { object, is_deletion: false })?;
        }
        let (api, path, mut version) = (Api::new(api.url().into()), path.to_owned(), version_of(&list)?);
        Ok(Self(Some(thread::spawn(move || {
            loop {
                // Each call ends well within the client's own time limit.
                let query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds=60&resourceVersion={version}");
                for line in BufReader::new(api.stream(&format!("{path}?{query}"))?).lines() {
                    let event: Value = line?.parse()?;
                    match event["type"].as_str() {
                        Some(kind @ ("ADDED" | "MODIFIED" | "DELETED")) => {
                            on_change(Change { object: &event["object"], is_deletion: kind == "DELETED" })?
                        }
                        Some("BOOKMARK") => {}
                        _ => bail!("watching {path}: {event}"),
                    }
                    version = version_of(&event["object"])?;
                }
            }
        }))))
    }

    /// Fails if the watch has ended, and so misses changes.
    pub fn check(&mut self) -> Result<()> {
        match self.0.take_if(|thread| thread.is_finished()) {
            Some(thread) => thread.join().ok().context("a watch panicked")?,
            None => self.0.as_ref().map(drop).context("a watch has ended"),
        }
    }
}

/// With one etcd behind the API server, resource versions order the changes to objects of all kinds.
pub fn version_of(object: &Value) -> Result<u64> {
    Ok(object["metadata"]["resourceVersion"].as_str().context("an object has no resourceVersion")?.parse()?)
}
