//! An API server on loopback that serves a scenario's objects, keeps replacing its pods, and counts the lists.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use podpack_testbed::objects::{Object, name_of, namespace_of};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::files;

const PODS: &str = "/api/v1/pods";
const REPLACEMENTS_A_SECOND: f64 = 100.0;
/// One in this many watches of the pods fails, which must not lead to a list.
const FAILING_WATCH: usize = 3;
/// Stands in a pod's text for how often it has been replaced.
const GENERATION: &str = "GENERATION";

#[derive(Default)]
pub struct MockApi {
    /// By path: the kind, and each object's text.
    collections: BTreeMap<String, (String, Vec<String>)>,
    /// What the client has written, by path.
    written: Mutex<HashMap<String, String>>,
    first_watch: OnceLock<Instant>,
    pod_watches: AtomicUsize,
    lists: AtomicUsize,
    pub replacements: AtomicUsize,
}

impl MockApi {
    /// Serves the List in `file` until the process ends.
    pub fn start(file: &Path) -> Result<(Arc<Self>, SocketAddr)> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Box<RawValue>>,
        }
        let mut api = Self::default();
        for item in files::read_json::<List>(file)?.items {
            let object = as_stored(serde_json::from_str(item.get())?);
            let [version, name] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
            let Some(kind) = podpack_ingest::served_kinds().find(|kind| kind.name == name) else { continue };
            let path = format!("/{}/{version}/{}", if kind.group.is_empty() { "api" } else { "apis" }, kind.plural);
            api.collections.entry(path).or_insert_with(|| (name.into(), Vec::new())).1.push(object.to_string());
        }
        let (api, listener) = (Arc::new(api), TcpListener::bind("127.0.0.1:0")?);
        let (address, server) = (listener.local_addr()?, Arc::downgrade(&api));
        spawn(move || {
            for (stream, api) in listener.incoming().flatten().map_while(|stream| Some((stream, server.upgrade()?))) {
                spawn(move || api.answer(stream));
            }
        });
        Ok((api, address))
    }

    /// The lists beyond one of each collection.
    pub fn further_lists(&self) -> usize {
        self.lists.load(Relaxed).saturating_sub(self.collections.len())
    }

    /// Takes one request.
    fn answer(&self, mut stream: TcpStream) -> Result<()> {
        let mut reader = BufReader::new(&stream);
        let head: Vec<String> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let body = std::io::read_to_string(reader.take(length.unwrap_or(0)))?;
        let (method, target) =
            head.first().and_then(|line| line.rsplit_once(' ')?.0.split_once(' ')).context("no request")?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let number =
            |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok());

        let is_watch = query.contains("watch=true");
        let (code, text) = match self.collections.get(path) {
            Some(_) if is_watch && path == PODS && self.pod_watches.fetch_add(1, Relaxed) % FAILING_WATCH == 1 => {
                failure(500)
            }
            Some(_) if is_watch => {
                stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
                let seconds: usize = number("timeoutSeconds").unwrap_or(0);
                let until = Instant::now() + Duration::from_secs(seconds as u64);
                return self.watch(path, number("resourceVersion").unwrap_or(0), until, &mut stream);
            }
            Some((_, objects)) => {
                (200, self.page(objects, number("continue"), number("limit").unwrap_or(objects.len())))
            }
            None => {
                self.discovery(path).map_or_else(|| self.store(method, path, body), |found| (200, found.to_string()))
            }
        };
        let head = format!("HTTP/1.1 {code} \r\nConnection: close\r\nContent-Length: {}\r\n\r\n", text.len());
        Ok(stream.write_all((head + &text).as_bytes())?)
    }

    fn page(&self, objects: &[String], from: Option<usize>, limit: usize) -> String {
        // A list of one object only asks for permission.
        self.lists.fetch_add(usize::from(from.is_none() && limit > 1), Relaxed);
        let (start, end) = (from.unwrap_or(0), objects.len().min(from.unwrap_or(0) + limit));
        let metadata = json!({"resourceVersion": "1", "continue": (end < objects.len()).then(|| end.to_string())});
        format!(r#"{{"metadata":{metadata},"items":[{}]}}"#, objects[start..end].join(",").replace(GENERATION, "0"))
    }

    /// Version `n` is the cluster after `n - 1` pods have been replaced, in turn, by pods of new names on the same nodes.
    fn watch(&self, path: &str, mut version: usize, until: Instant, stream: &mut TcpStream) -> Result<()> {
        let pods = &self.collections[path].1;
        while Instant::now() < until {
            let due = || self.first_watch.get_or_init(Instant::now).elapsed().as_secs_f64() * REPLACEMENTS_A_SECOND;
            while path == PODS && (version as f64) < due() {
                let (pod, generation) = (&pods[(version - 1) % pods.len()], (version - 1) / pods.len());
                version += 1;
                let pod = pod.replace(r#""resourceVersion":"1""#, &format!(r#""resourceVersion":"{version}""#));
                let events = [("DELETED", generation), ("ADDED", generation + 1)].map(|(change, generation)| {
                    format!(
                        "{{\"type\":\"{change}\",\"object\":{}}}\n",
                        pod.replace(GENERATION, &generation.to_string())
                    )
                });
                stream.write_all(events.concat().as_bytes())?;
                self.replacements.fetch_max(version - 1, Relaxed);
            }
            sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    fn discovery(&self, path: &str) -> Option<Value> {
        let served = self.collections.iter().filter_map(|(path, (kind, _))| Some((path.rsplit_once('/')?, kind)));
        if path == "/apis" {
            let versions = served.filter_map(|((root, _), _)| root.strip_prefix("/apis/"));
            let group = |both: &str| {
                let (name, version) = both.split_once('/')?;
                Some(json!({"name": name, "versions": [{"groupVersion": both, "version": version}]}))
            };
            return Some(json!({"groups": Vec::from_iter(versions.filter_map(group))}));
        }
        let resource = |((_, plural), kind)| json!({"name": plural, "kind": kind, "singularName": "", "namespaced": false, "verbs": []});
        let resources = Vec::from_iter(served.filter(|((root, _), _)| *root == path).map(resource));
        (!resources.is_empty()).then(|| json!({"groupVersion": path.splitn(3, '/').last(), "resources": resources}))
    }

    /// Allows everything, and keeps leases and ConfigMaps as they are sent.
    fn store(&self, method: &str, path: &str, body: String) -> (u16, String) {
        let mut written = self.written.lock().expect("no answer panics");
        if path.ends_with("/selfsubjectaccessreviews") {
            return (201, json!({"status": {"allowed": true}}).to_string());
        } else if method == "POST" {
            let name = serde_json::from_str(&body).map(|object: Value| name_of(&object).to_owned()).unwrap_or_default();
            written.insert(format!("{path}/{name}"), body.clone());
            return (201, body);
        }
        let Some(stored) = written.get_mut(path) else { return failure(404) };
        if method != "GET" {
            *stored = body;
        }
        (200, stored.clone())
    }
}

fn failure(code: u16) -> (u16, String) {
    (code, json!({"kind": "Status", "status": "Failure", "code": code, "message": "no", "reason": ""}).to_string())
}

/// Adds what a real server and kubelet would, as far as it weighs on a client that keeps the fields that plans need.
fn as_stored(mut object: Value) -> Value {
    const SINCE: &str = "2020-01-01T00:00:00Z";
    let uid = |kind: &Value, name: &str| format!("{:0>36}", format!("{}-{name}", kind.as_str().unwrap_or_default()));
    let mut name = name_of(&object).to_owned();
    if object["kind"] == "Pod" {
        name += &format!("-{GENERATION}");
        let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": SINCE});
        let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
        let container = &object["spec"]["containers"][0];
        let running = json!({"name": container["name"], "resources": container["resources"], "ready": true});
        object["status"] = json!({"phase": "Running", "startTime": SINCE, "conditions": conditions.map(condition), "containerStatuses": [running]});
        let toleration = |state| json!({"key": format!("node.kubernetes.io/{state}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
        let token = json!({"name": format!("kube-api-access-{:05}", fastrand::u16(..)), "projected": {"sources": []}});
        for (list, more) in
            [("tolerations", ["not-ready", "unreachable"].map(toleration).into()), ("volumes", vec![token])]
        {
            let own = object["spec"][list].as_array().cloned().unwrap_or_default();
            object["spec"][list] = [own, more].concat().into();
        }
        for owner in object["metadata"]["ownerReferences"].as_array_mut().into_iter().flatten() {
            owner["uid"] = uid(&owner["kind"], owner["name"].as_str().unwrap_or_default()).into();
        }
    }
    let own = uid(&object["kind"], &format!("{}-{name}", namespace_of(&object)));
    object.metadata(json!({"name": name, "uid": own, "resourceVersion": "1", "creationTimestamp": SINCE}))
}
