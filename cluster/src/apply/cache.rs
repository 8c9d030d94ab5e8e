//! Every object that a plan needs, listed once and then kept current by watches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future;
use podpack_ingest::Reader;
use podpack_model::Text;
use serde_json::Value;
use tokio::sync::watch::Sender;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::marks;
use super::objects::{Claim, DaemonSet, Node, Pod, text};
use super::state::{Object, State};
use crate::client::Client;
use crate::listing::{Served, check_permissions, discover};
use crate::watch::{self, Event};

/// Bounds on the pause between two looks at the cache: a busy cluster must not keep us spinning, nor a quiet one stop
/// our timers.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// How many objects are handed to a reader at a time.
const BATCH: usize = 500;

#[derive(Default)]
struct Contents {
    state: State,
    /// The kinds that have been listed, and the watch on each.
    kinds: Vec<(Served, AbortHandle)>,
    /// By the collection's path, and then by the object's key: the fields that planning reads, as one line of JSON,
    /// which is a tenth the size of its tree.
    stored: HashMap<String, BTreeMap<Text, Text>>,
}

#[derive(Default)]
pub struct Cache {
    contents: Arc<Sender<Contents>>,
    /// Dropping it ends the watches.
    feeds: JoinSet<()>,
}

impl Cache {
    /// Lists everything, and follows it from there.
    pub async fn start(client: &Client) -> Result<Self> {
        let mut cache = Self::default();
        cache.add_kinds(client, true).await?;
        Ok(cache)
    }

    /// Only lists, for which no more than the reader's role is needed.
    pub async fn list(client: &Client) -> Result<Self> {
        let mut cache = Self::default();
        cache.add_kinds(client, false).await?;
        Ok(cache)
    }

    /// Takes up the kinds that the cluster has come to serve, and drops those that it no longer does.
    pub async fn add_kinds(&mut self, client: &Client, follow: bool) -> Result<()> {
        let mut served = discover(client).await?;
        self.contents.send_modify(|contents| {
            contents.keep_kinds(&served);
            served.retain(|new| contents.kinds.iter().all(|(known, _)| known.path() != new.path()));
        });
        check_permissions(client, &served).await?;
        for served in served {
            let feed = feed(Arc::clone(&self.contents), served.clone());
            let watch = watch::start(client, &served.path(), served.field_selector(), feed).await?;
            let task = if follow { self.feeds.spawn(watch) } else { self.feeds.spawn(async {}) };
            self.contents.send_modify(|contents| contents.kinds.push((served, task)));
        }
        self.contents.send_modify(|contents| contents.state.is_live = true);
        Ok(())
    }

    /// Another view of the same objects, which this one's watches keep current.
    #[cfg(feature = "operate")]
    pub fn share(&self) -> Self {
        Self { contents: Arc::clone(&self.contents), ..Self::default() }
    }

    /// Looks at the state, which stands still meanwhile.
    pub fn with<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.contents.borrow().state)
    }

    /// Returns soon after the next change, or after a short while without one.
    pub async fn changed(&self) {
        let mut changes = self.contents.subscribe();
        let _ = future::join(sleep(SHORTEST_PAUSE), timeout(LONGEST_PAUSE, changes.changed())).await;
    }

    /// Hands over every object as of one moment. The watches go on meanwhile.
    pub fn read_into(&self, reader: &mut Reader) -> Result<()> {
        let copies: Vec<(Served, Vec<Text>)> = {
            let Contents { kinds, stored, .. } = &*self.contents.borrow();
            let copy =
                |served: &Served| stored.get(&served.path()).into_iter().flat_map(BTreeMap::values).cloned().collect();
            kinds.iter().map(|(served, _)| (served.clone(), copy(served))).collect()
        };
        for (Served { api_version, kind_name, .. }, objects) in copies {
            for batch in objects.chunks(BATCH) {
                let items = batch.join(",");
                let list = format!(r#"{{"apiVersion":"{api_version}","kind":"{kind_name}List","items":[{items}]}}"#);
                reader.add_bytes("the cluster", list.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// An object's stored text, and what the state keeps of it.
type Entry = (Text, Option<Object>);

impl Contents {
    fn put(&mut self, served: &Served, key: Text, (stored, object): Entry) {
        self.stored.entry(served.path()).or_default().insert(key, stored);
        object.into_iter().for_each(|object| self.state.put(object));
    }

    fn remove(&mut self, served: &Served, key: &Text) {
        self.stored.entry(served.path()).or_default().remove(key);
        self.state.remove(served.kind.plural, key);
    }

    /// Ends the watches on all other kinds, and forgets their objects.
    fn keep_kinds(&mut self, kept: &[Served]) {
        let dropped = self.kinds.extract_if(.., |(known, _)| kept.iter().all(|new| new.path() != known.path()));
        for (served, watch) in Vec::from_iter(dropped) {
            watch.abort();
            self.replace(&served, BTreeMap::new());
            self.state.broken_watches.remove(&served.path());
        }
    }

    fn replace(&mut self, served: &Served, listed: BTreeMap<Text, Entry>) {
        let old = self.stored.remove(&served.path()).unwrap_or_default();
        old.keys().filter(|&key| !listed.contains_key(key)).for_each(|key| self.state.remove(served.kind.plural, key));
        listed.into_iter().for_each(|(key, entry)| self.put(served, key, entry));
    }
}

/// Keeps one kind in step with the API server.
fn feed(contents: Arc<Sender<Contents>>, served: Served) -> impl FnMut(Event) + Send + use<> {
    let field = if matches!(served.kind.plural, "nodes" | "nodeclaims" | "nodepools") { "name" } else { "uid" };
    let key_of = move |object: &Value| text(&object["metadata"][field]).unwrap_or_default();
    // A list is gathered apart, so that the state never shows a part of one.
    let mut listing = None::<BTreeMap<Text, Entry>>;
    move |event| match (event, &mut listing) {
        (Event::Listing, listing) => *listing = Some(BTreeMap::new()),
        (Event::Put(object), Some(listing)) => drop(listing.insert(key_of(object), read(&served, object))),
        (Event::Put(object), None) => {
            let entry = read(&served, object);
            contents.send_modify(|contents| contents.put(&served, key_of(object), entry))
        }
        (Event::Removed(object), _) => contents.send_modify(|contents| contents.remove(&served, &key_of(object))),
        (Event::Broken(_), _) => {
            contents.send_modify(|contents| _ = contents.state.broken_watches.insert(served.path()))
        }
        (Event::Current, listing) => contents.send_modify(|contents| {
            listing.take().into_iter().for_each(|listed| contents.replace(&served, listed));
            contents.state.broken_watches.remove(&served.path());
        }),
    }
}

fn read(served: &Served, json: &Value) -> Entry {
    let mut planned = json.clone();
    marks::translate(&mut planned);
    served.kind.shape.trim(&mut planned);
    let stored = Text::from(planned.to_string());
    let metadata = |field: &str| text(&json["metadata"][field]).unwrap_or_default();
    let object = match served.kind.plural {
        "pods" => Some(Object::Pod(Box::new(Pod::read(json, &planned, &stored)))),
        "nodes" => Some(Object::Node(Box::new(Node::read(json)))),
        "nodeclaims" => Some(Object::Claim(Box::new(Claim::read(json)))),
        "nodepools" => Some(Object::Pool(metadata("name"), stored.clone())),
        "daemonsets" => Some(Object::DaemonSet(metadata("uid"), DaemonSet::read(json))),
        _ => None,
    };
    (stored, object)
}
