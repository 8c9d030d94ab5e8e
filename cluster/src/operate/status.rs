//! The ConfigMap that says what `operate` is doing, and that carries its counts over a restart.

use std::time::Duration;

use anyhow::{Context, Result};
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::options::{NAME, Options};
use crate::client::{Client, request};

const KEY: &str = "status.json";

/// What a round came to. These are also the reasons of the Events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    NothingToDo,
    SavingOnOffer,
    OutsideWindow,
    CapReached,
    Waiting,
    Applying,
    Applied,
    /// The cluster or the window moved on, and the rest of the plan was dropped.
    Superseded,
    Failed,
    #[default]
    #[serde(other)]
    Starting,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub phase: Phase,
    pub message: String,
    pub leader: String,
    pub updated: String,
    pub hourly_cost: f64,
    pub hourly_saving_on_offer: f64,
    pub moves_on_offer: usize,
    /// The sum, over all runs, of what the nodes removed cost more than the nodes launched.
    pub hourly_saving_made: f64,
    recent_evictions: Vec<Evictions>,
    /// The most that the run under way may evict. It is written first, since the run may not live to count.
    pub reserved_evictions: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evictions {
    count: usize,
    /// When their run had ended, in seconds since the epoch.
    ended_by: i64,
}

impl Status {
    /// Reads what the last leader left. Whatever that may have evicted unrecorded is taken to have been evicted now.
    pub async fn load(client: &Client, options: &Options) -> Result<Self> {
        let stored = match client.get::<Value>(&format!("{}/{NAME}", collection(options))).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => return Ok(Self::default()),
            stored => stored.with_context(|| format!("cannot read the ConfigMap {}/{NAME}", options.namespace))?,
        };
        let read = stored["data"][KEY].as_str().and_then(|text| serde_json::from_str(text).ok());
        let unknown = || Self { reserved_evictions: options.max_evictions.unwrap_or_default(), ..Self::default() };
        let mut status = read.unwrap_or_else(unknown);
        status.record_evictions(status.reserved_evictions, Timestamp::now());
        Ok(Self { phase: Phase::Starting, ..status })
    }

    /// Gives the ConfigMap as it then is.
    pub async fn save(&mut self, client: &Client, options: &Options) -> Result<Value> {
        let now = Timestamp::now();
        self.updated = format!("{now:.0}");
        self.recent_evictions.retain(|evictions| evictions.is_within(options.eviction_window, now));
        let object = json!({"metadata": {"name": NAME}, "data": {KEY: serde_json::to_string_pretty(self)?}});
        let saved =
            match client.send(&request(Method::PATCH, &format!("{}/{NAME}", collection(options)), &object)?).await {
                Err(error) if error.is(StatusCode::NOT_FOUND) => {
                    client.send(&request(Method::POST, &collection(options), &object)?).await
                }
                saved => saved,
            };
        saved.with_context(|| format!("cannot write the ConfigMap {}/{NAME}", options.namespace))
    }

    /// Puts what a run has evicted in place of its reservation.
    pub fn record_evictions(&mut self, count: usize, now: Timestamp) {
        self.reserved_evictions = 0;
        self.recent_evictions.extend((count > 0).then_some(Evictions { count, ended_by: now.as_second() + 1 }));
    }

    pub fn evictions_within(&self, window: Duration, now: Timestamp) -> usize {
        let recent = self.recent_evictions.iter().filter(|evictions| evictions.is_within(window, now));
        recent.fold(0, |sum, evictions| sum.saturating_add(evictions.count))
    }
}

impl Evictions {
    fn is_within(&self, window: Duration, now: Timestamp) -> bool {
        (now.as_second().saturating_sub(self.ended_by) as f64) < window.as_secs_f64()
    }
}

fn collection(options: &Options) -> String {
    format!("/api/v1/namespaces/{}/configmaps", options.namespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evictions_count_for_one_window_after_their_run() {
        let (mut status, at) = (Status::default(), |minute: i64| Timestamp::from_second(minute * 60).unwrap());
        status.record_evictions(5, at(0));
        status.record_evictions(3, at(30));
        let counts = [30, 60, 61, 91].map(|minute| status.evictions_within(Duration::from_hours(1), at(minute)));
        assert_eq!(counts, [8, 8, 3, 0]);
    }
}
