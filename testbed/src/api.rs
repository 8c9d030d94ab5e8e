//! Plain JSON calls to a Kubernetes API server.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{Request, StatusCode};

const PARALLEL_CALLS: usize = 8;

/// An administrator's client. Paths are the API's own, such as `/api/v1/namespaces/default/pods`.
pub struct Api {
    agent: Agent,
    url: String,
    /// What discovery said of each `apiVersion` and `kind`.
    resources: Mutex<HashMap<(String, String), Value>>,
}

impl Api {
    pub(crate) fn new(url: String) -> Self {
        let config = Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections_per_host(PARALLEL_CALLS)
            .timeout_global(Some(Duration::from_secs(120)));
        Self { agent: config.build().into(), url, resources: Mutex::default() }
    }

    /// Where it is served, over plain HTTP and without credentials.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, None)
    }

    /// The `items` of a collection.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        match self.get(path)?["items"].take() {
            Value::Array(items) => Ok(items),
            _ => bail!("{path} is not a collection"),
        }
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.call("POST", path, Some(body))
    }

    /// Applies a JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.call("PATCH", path, Some(patch))
    }

    /// Deletes at once, since no kubelet is there to finish a graceful deletion.
    pub fn delete(&self, path: &str) -> Result<Value> {
        self.call("DELETE", &format!("{path}?gracePeriodSeconds=0"), None)
    }

    /// Creates an object of any kind, and then sets its `status` if it has one, which most kinds drop on creation.
    pub fn create(&self, object: &Value) -> Result<Value> {
        let collection = self.collection_of(object)?;
        let created = self.post(&collection, object)?;
        if object["status"].as_object().is_none_or(|status| status.is_empty()) || object["kind"] == "Node" {
            return Ok(created);
        }
        let name = created["metadata"]["name"].as_str().context("the created object has no name")?;
        self.patch(&format!("{collection}/{name}/status"), &json!({"status": object["status"]}))
    }

    /// Creates objects side by side, in no particular order.
    pub fn create_all(&self, objects: &[Value]) -> Result<()> {
        thread::scope(|scope| {
            let workers: Vec<_> = objects
                .chunks(objects.len().div_ceil(PARALLEL_CALLS).max(1))
                .map(|share| scope.spawn(|| share.iter().try_for_each(|object| self.create(object).map(drop))))
                .collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("creating objects does not panic"))
        })
    }

    /// The path under which objects of this kind and namespace live.
    pub fn collection_of(&self, object: &Value) -> Result<String> {
        let version = object["apiVersion"].as_str().context("an object has no apiVersion")?;
        let kind = object["kind"].as_str().context("an object has no kind")?;
        let root = if version == "v1" { "/api/v1".to_owned() } else { format!("/apis/{version}") };
        let mut resources = self.resources.lock().expect("discovery does not panic");
        let key = (version.to_owned(), kind.to_owned());
        if !resources.contains_key(&key) {
            let discovered = self.get(&root)?;
            let is_main = |resource: &&Value| resource["name"].as_str().is_some_and(|name| !name.contains('/'));
            let mut listed = discovered["resources"].as_array().into_iter().flatten().filter(is_main);
            let resource = listed.find(|resource| resource["kind"] == kind);
            resources.insert(key.clone(), resource.with_context(|| format!("{version} has no kind {kind}"))?.clone());
        }
        let plural = resources[&key]["name"].as_str().unwrap_or_default();
        Ok(if resources[&key]["namespaced"] == true {
            format!("{root}/namespaces/{}/{plural}", object["metadata"]["namespace"].as_str().unwrap_or("default"))
        } else {
            format!("{root}/{plural}")
        })
    }

    /// Whether `path` answers with success, in any format.
    pub(crate) fn answers(&self, path: &str) -> bool {
        self.agent.get(format!("{}{path}", self.url)).call().is_ok_and(|response| response.status().is_success())
    }

    /// The body of an answer, as it arrives. A watch is asked for again while it gets 429, which the API server
    /// answers until its cache of the kind is filled.
    pub(crate) fn stream(&self, path: &str) -> Result<impl Read + use<>> {
        let call = || self.agent.get(format!("{}{path}", self.url)).call();
        let (mut response, deadline) = (call()?, Instant::now() + Duration::from_secs(60));
        while response.status() == StatusCode::TOO_MANY_REQUESTS && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(250));
            response = call()?;
        }
        ensure!(response.status().is_success(), "GET {path}: {}", response.status());
        Ok(response.into_body().into_reader())
    }

    fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value> {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let mut response = match body {
            Some(body) => self.agent.run(request.header("Content-Type", content_type).body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        }
        .with_context(|| format!("{method} {path}"))?;
        let text = response.body_mut().with_config().read_to_string()?;
        ensure!(response.status().is_success(), "{method} {path}: {}: {text}", response.status());
        text.parse::<Value>().with_context(|| format!("{method} {path}"))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_watch_waits_for_the_api_servers_cache() -> Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let api = Api::new(format!("http://{}", listener.local_addr()?));
        thread::spawn(move || -> io::Result<()> {
            for (status, body) in [("429 Too Many Requests", "later"), ("200 OK", "event")] {
                let (mut client, _) = listener.accept()?;
                BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
                write!(client, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 5\r\n\r\n{body}")?;
            }
            Ok(())
        });
        assert_eq!(io::read_to_string(api.stream("/pods?watch=true")?)?, "event");
        Ok(())
    }
}
