//! What the steps of a run share.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use podpack_ingest::SoldOut;
use podpack_model::Text;
use serde_json::Value;

use super::cache::Cache;
use super::cleanup::Marked;
use super::lease::Lease;
use super::state::State;
use super::writes;
use crate::client::Client;
use crate::watch::NODES;

/// The cluster no longer suits the plan, and a new plan may do. Any other error ends the run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outdated(pub String);

/// What a run has done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub launched: usize,
    pub removed: usize,
    pub evicted: usize,
    /// The evicted pods whose replacements were bound to their planned nodes.
    pub landed_as_planned: usize,
    /// The pending pods that were bound to the nodes launched for them.
    pub pending_placed: usize,
}

/// What a run has done, in detail.
#[derive(Default)]
pub struct Record {
    pub tally: Tally,
    /// The names of the NodeClaims that it has asked for, and of the nodes that they became.
    pub claims: Vec<Text>,
    pub launched: HashSet<Text>,
    /// The nodes that it has moved pods to.
    pub filled: HashSet<Text>,
    /// Without their pods.
    pub removed: Vec<podpack_model::Node>,
    /// The offerings that a launch did not deliver.
    pub sold_out: Vec<SoldOut>,
    /// How many evictions in the tally are on their way, and may yet be refused.
    pub unanswered_evictions: usize,
    /// The version that our last write gave each node; null while the write is on its way.
    written: HashMap<Text, Value>,
}

impl Record {
    #[cfg(feature = "operate")]
    pub fn confirmed_tally(&self) -> Tally {
        Tally { evicted: self.tally.evicted - self.unanswered_evictions, ..self.tally }
    }

    /// What the cache shows as marked, and what we have written that it may not show yet.
    pub fn marked(&self, state: &State) -> Marked {
        let mut marked = Marked::of(state);
        let version = |name: &Text| state.nodes.get(name).map(|node| &node.marks["metadata"]["resourceVersion"]);
        for (name, _) in self.written.iter().filter(|&(name, written)| version(name) != Some(written)) {
            marked.tainted.insert(name.clone());
            marked.nodes.insert(name.clone());
        }
        marked.claims.extend(self.claims.iter().cloned());
        marked
    }
}

pub struct Session<'a> {
    pub client: &'a Client,
    pub cache: &'a Cache,
    pub lease: &'a Lease,
    pub timeout: Duration,
    pub progress: &'a dyn Fn(&str),
    /// Why no more may be started. What is under way is seen through.
    pub halt: &'a dyn Fn() -> Option<String>,
    pub record: &'a RefCell<Record>,
}

impl Session<'_> {
    pub fn count(&self, change: impl FnOnce(&mut Tally)) {
        change(&mut self.record.borrow_mut().tally);
    }

    pub fn check_halt(&self) -> Result<()> {
        (self.halt)().map_or(Ok(()), |why| Err(Outdated(why).into()))
    }

    pub async fn edit_node(&self, name: &Text, change: impl Fn(&mut Value)) -> Result<()> {
        self.record.borrow_mut().written.insert(name.clone(), Value::Null);
        let known = self.cache.with(|state| Some(state.nodes.get(name)?.marks.clone()));
        let version = writes::edit(self.client, NODES, name, known, change).await?;
        self.record.borrow_mut().written.insert(name.clone(), version);
        Ok(())
    }

    /// Why nothing may be evicted, launched or deleted at this moment, whatever the cache says.
    pub fn disconnection(&self, state: &State) -> Option<String> {
        (!state.is_current() || !self.lease.is_fresh()).then(|| "the API server to answer again".into())
    }

    /// Waits while `obstacle` names something to wait for, and while the API server is out of reach.
    pub async fn wait_for(&self, mut obstacle: impl FnMut(&State) -> Option<String>) -> Result<()> {
        self.try_wait_for(|state| Ok(obstacle(state))).await
    }

    pub async fn try_wait_for(&self, mut obstacle: impl FnMut(&State) -> Result<Option<String>>) -> Result<()> {
        let mut waiting = Waiting::new(self);
        let mut look = |state: &State| self.disconnection(state).map_or_else(|| obstacle(state), |why| Ok(Some(why)));
        while let Some(what) = self.cache.with(&mut look)? {
            waiting.pause(&what).await?;
        }
        Ok(())
    }
}

/// The time since a step last made progress.
pub struct Waiting<'a> {
    session: &'a Session<'a>,
    since: Instant,
    next_report: Duration,
}

impl<'a> Waiting<'a> {
    const FIRST_REPORT: Duration = Duration::from_secs(10);

    pub fn new(session: &'a Session<'a>) -> Self {
        Self { session, since: Instant::now(), next_report: Self::FIRST_REPORT }
    }

    pub fn elapsed(&self) -> Duration {
        self.since.elapsed()
    }

    /// Waits for the cluster to change. Says what for if that takes long, and fails once the timeout is over.
    pub async fn pause(&mut self, what: &str) -> Result<()> {
        if self.elapsed() > self.session.timeout {
            bail!("waited {:?} (--timeout) for {what}", self.session.timeout);
        } else if self.elapsed() > self.next_report {
            (self.session.progress)(&format!("waiting for {what}"));
            self.next_report *= 2;
        }
        self.session.cache.changed().await;
        Ok(())
    }
}
