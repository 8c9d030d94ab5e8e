//! Follows one collection of an API server: a list, then watches. It lists again only if the server has
//! forgotten the changes that a broken watch missed.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use http::StatusCode;
use kube::api::{WatchEvent, WatchParams};
use kube::core::Request;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::client::{ApiError, Client};
use crate::listing::for_each_page;

pub const PODS: &str = "/api/v1/pods";
pub const NODES: &str = "/api/v1/nodes";
pub const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";

/// The server ends each watch after this long, so one that lasts much longer has silently lost its connection.
const WATCH_SECONDS: u32 = 45;
const LONGEST_WATCH: Duration = Duration::from_secs(60);
/// A server does not say when a watch has caught up, so the first one after a break is this short, and must end well.
const CATCH_UP_SECONDS: u32 = 2;
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub enum Event<'a> {
    /// A list begins, which replaces all that is known. Each of its objects follows as a `Put`.
    Listing,
    /// The list is complete, or a broken watch has caught up, and changes follow as they happen.
    Current,
    Put(&'a Value),
    Removed(&'a Value),
    /// Changes go unseen, for this reason, until the next `Current`.
    Broken(&'a ApiError),
}

/// Lists the collection, and returns the task that follows it from there. A kind that is not served counts as empty.
pub async fn start<H: FnMut(Event) + Send>(
    client: &Client,
    path: &str,
    field_selector: &'static str,
    handle: H,
) -> Result<impl Future<Output = ()> + Send + use<H>> {
    let mut watcher = Watcher { client: client.clone(), path: path.into(), field_selector, handle };
    let version = watcher.list().await.with_context(|| format!("cannot list {path}"))?;
    Ok(watcher.follow(version))
}

struct Watcher<H> {
    client: Client,
    path: String,
    field_selector: &'static str,
    handle: H,
}

impl<H: FnMut(Event) + Send> Watcher<H> {
    async fn follow(mut self, mut version: Option<String>) {
        let mut is_behind = false;
        loop {
            let outcome = match &mut version {
                Some(version) => {
                    let watch = self.watch(version, if is_behind { CATCH_UP_SECONDS } else { WATCH_SECONDS });
                    let watched = timeout(LONGEST_WATCH, watch).await;
                    watched.unwrap_or_else(|_| Err(ApiError::NoAnswer("the watch has stalled".into())))
                }
                None => {
                    sleep(RETRY_DELAY).await;
                    is_behind = false;
                    self.list().await.map(|listed| version = listed)
                }
            };
            match outcome {
                Ok(()) if std::mem::take(&mut is_behind) => (self.handle)(Event::Current),
                Ok(()) => {}
                Err(error) => {
                    (self.handle)(Event::Broken(&error));
                    version = version.filter(|_| can_resume(&error));
                    is_behind = true;
                    sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    /// Gives the version to watch from, if the kind is served.
    async fn list(&mut self) -> Result<Option<String>, ApiError> {
        let Self { client, path, field_selector, handle } = self;
        handle(Event::Listing);
        let put_all = |items: Vec<Value>| items.iter().for_each(|item| handle(Event::Put(item)));
        let version = match for_each_page(client, path, field_selector, put_all).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => None,
            listed => Some(listed?),
        };
        handle(Event::Current);
        Ok(version)
    }

    /// Hands on changes until the server ends the watch, and keeps `version` at the last one.
    async fn watch(&mut self, version: &mut String, seconds: u32) -> Result<(), ApiError> {
        let params = WatchParams::default().fields(self.field_selector).timeout(seconds);
        let request = Request::new(&self.path).watch(&params, version).map_err(kube::Error::BuildRequest)?;
        let mut events = pin!(self.client.kube.request_events::<Value>(request).await?);
        while let Some(event) = events.try_next().await? {
            let (event, object) = match &event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (Event::Put(object), object),
                WatchEvent::Deleted(object) => (Event::Removed(object), object),
                WatchEvent::Bookmark(bookmark) => {
                    version.clone_from(&bookmark.metadata.resource_version);
                    continue;
                }
                WatchEvent::Error(status) => return Err(ApiError::Refused(status.clone())),
            };
            (self.handle)(event);
            *version = object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into();
        }
        Ok(())
    }
}

/// Whether a watch that failed so can go on from where it was.
fn can_resume(error: &ApiError) -> bool {
    // A server whose store was restored from a backup has not reached our version.
    let is_ahead = error.to_string().contains("Too large resource version");
    !(is_ahead || error.is(StatusCode::GONE) || error.is(StatusCode::NOT_FOUND))
}
