//! Leases: one lets a single run at a time change a cluster, and another elects the leader of `operate`.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::client::{ApiError, Client, request};

#[derive(Clone)]
pub struct LeaseName {
    pub namespace: String,
    pub name: &'static str,
}

impl LeaseName {
    /// The lease of whoever changes the cluster.
    pub fn of_runs() -> Self {
        Self { namespace: "kube-system".into(), name: "podpack-apply" }
    }

    /// Who holds the lease.
    pub async fn holder(&self, client: &Client) -> Result<Option<String>, ApiError> {
        Ok(self.read(client).await?.and_then(|lease| Some(lease["spec"]["holderIdentity"].as_str()?.into())))
    }

    async fn read(&self, client: &Client) -> Result<Option<Value>, ApiError> {
        match client.get(&self.path()).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn collection(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", self.namespace)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }
}

impl fmt::Display for LeaseName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}

/// A live process holds the lease.
#[derive(Debug, thiserror::Error)]
#[error("another {} is running, as {holder}", name.replace('-', " "))]
pub struct Taken {
    name: &'static str,
    holder: String,
}

/// Another run may take over a lease that it has seen unchanged for this long.
const DURATION: Duration = Duration::from_secs(15);
/// The holder starts nothing new this long after its last renewal, which is before any takeover.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);

/// The fact that no live run held the lease.
pub struct Vacancy {
    name: LeaseName,
    /// The lease of a run that ended without cleaning up.
    abandoned: Option<Value>,
}

impl Vacancy {
    /// Fails if another run renews the lease. That is judged by our own clock, as the holder's may be wrong.
    pub async fn find(client: &Client, name: LeaseName, progress: impl Fn(&str)) -> Result<Self> {
        let Some(first) = name.read(client).await? else { return Ok(Self { name, abandoned: None }) };
        let holder = &first["spec"]["holderIdentity"];
        progress(&format!("the lease {name} is held by {holder}; waiting to see if that run is alive"));
        let started = Instant::now();
        while started.elapsed() < DURATION {
            sleep(RENEW_EVERY / 4).await;
            match name.read(client).await? {
                None => return Ok(Self { name, abandoned: None }),
                Some(latest) if latest != first => bail!(Taken { name: name.name, holder: holder.to_string() }),
                Some(_) => {}
            }
        }
        Ok(Self { name, abandoned: Some(first) })
    }

    pub fn follows_unfinished_run(&self) -> bool {
        self.abandoned.is_some()
    }

    pub async fn take(self, client: &Client) -> Result<Lease> {
        let Self { name, abandoned } = self;
        let (method, path, mut lease) = match abandoned {
            Some(lease) => (Method::PUT, name.path(), lease),
            None => (Method::POST, name.collection(), json!({"metadata": {"name": name.name}})),
        };
        let user = std::env::var("USER").or_else(|_| std::env::var("HOSTNAME")).unwrap_or_else(|_| "podpack".into());
        let holder = format!("{user}, process {}, since {}", std::process::id(), now());
        lease["spec"] =
            json!({"holderIdentity": holder, "leaseDurationSeconds": DURATION.as_secs(), "renewTime": now()});
        let (renewal, renewed) = watch::channel(Instant::now());
        match client.send::<Value>(&request(method, &path, &lease)?).await {
            Err(error) if error.is(StatusCode::CONFLICT) || error.is(StatusCode::NOT_FOUND) => {
                bail!(Taken { name: name.name, holder: "a process that started meanwhile".into() })
            }
            outcome => outcome.with_context(|| format!("cannot take the lease {name}"))?,
        };
        let renewer = tokio::spawn(renew(client.clone(), name.clone(), holder.clone(), renewal));
        Ok(Lease { client: client.clone(), name, holder, renewed, renewer })
    }
}

pub struct Lease {
    client: Client,
    name: LeaseName,
    pub holder: String,
    renewed: watch::Receiver<Instant>,
    renewer: JoinHandle<()>,
}

impl Lease {
    pub fn is_fresh(&self) -> bool {
        !self.is_lost() && self.renewed.borrow().elapsed() < RENEW_DEADLINE
    }

    pub fn is_lost(&self) -> bool {
        self.renewer.is_finished()
    }

    /// Returns once the lease is fresh.
    pub async fn fresh(&self) {
        while !self.is_fresh() {
            sleep(RENEW_EVERY / 4).await;
        }
    }

    /// Returns when someone else has taken or deleted the lease.
    pub async fn lost(&self) {
        let mut renewed = self.renewed.clone();
        while renewed.changed().await.is_ok() {}
    }

    pub async fn release(&self) -> Result<()> {
        self.renewer.abort();
        // A renewal that was on its way may change the version once more.
        while let Some(lease) =
            self.name.read(&self.client).await?.filter(|lease| lease["spec"]["holderIdentity"] == *self.holder)
        {
            let unchanged = json!({"preconditions": {"resourceVersion": lease["metadata"]["resourceVersion"]}});
            match self.client.send::<Value>(&request(Method::DELETE, &self.name.path(), &unchanged)?).await {
                Err(error) if error.is(StatusCode::CONFLICT) => {}
                outcome => return outcome.map(drop).context("cannot release the lease"),
            }
        }
        Ok(())
    }
}

/// A lease that is not released runs out, and tells the next holder that something was left unfinished.
impl Drop for Lease {
    fn drop(&mut self) {
        self.renewer.abort();
    }
}

/// Ends, and so closes `renewal`, when the lease is no longer ours.
async fn renew(client: Client, name: LeaseName, holder: String, renewal: watch::Sender<Instant>) {
    loop {
        sleep(RENEW_EVERY).await;
        let mut lease = match name.read(&client).await {
            Ok(Some(lease)) if lease["spec"]["holderIdentity"] == *holder => lease,
            Ok(_) => return,
            Err(_) => continue,
        };
        lease["spec"]["renewTime"] = now().into();
        let sent = Instant::now();
        let Ok(update) = request(Method::PUT, &name.path(), &lease) else { return };
        if client.send_once::<Value>(&update).await.is_ok() {
            renewal.send_replace(sent);
        }
    }
}

/// In the microseconds that a Lease requires.
fn now() -> String {
    format!("{:.6}", Timestamp::now())
}
