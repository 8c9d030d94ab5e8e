//! A running cluster with Karpenter, and its record.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use podpack_testbed::{Change, ControlPlane, Watch, wait_until};
use serde_json::Value;

use super::record::Record;
use crate::files;

/// A cluster has settled when nothing has changed while Karpenter found nothing to do this many times. A count, unlike
/// a time, means the same on a busy machine.
const IDLE_PASSES: u64 = 8;

pub struct Cluster {
    pub plane: ControlPlane,
    began: Instant,
    record: Arc<Mutex<Record>>,
    watches: [Watch; 2],
}

impl Cluster {
    pub fn watching(plane: ControlPlane, catalog: &Value) -> Result<Self> {
        let (began, record, catalog) = (Instant::now(), Arc::new(Mutex::new(Record::default())), catalog.clone());
        let (of_claims, of_pods) = (record.clone(), record.clone());
        let watches = [
            Watch::start(&plane.api, "/apis/karpenter.sh/v1/nodeclaims", move |Change { object, is_deletion }| {
                lock(&of_claims).note_claim(began.elapsed().as_secs_f64(), object, is_deletion, &catalog)
            })?,
            Watch::start(&plane.api, "/api/v1/pods", move |Change { object, is_deletion }| {
                lock(&of_pods).note_pod(began.elapsed().as_secs_f64(), object, is_deletion)
            })?,
        ];
        Ok(Self { plane, began, record, watches })
    }

    /// The time by the record's clock.
    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    /// The record so far. Fails if it has a gap, or if a program of the cluster has ended.
    pub fn record(&mut self) -> Result<Record> {
        self.check()?;
        Ok(lock(&self.record).clone())
    }

    pub fn wait_for_unschedulable(&mut self, pods: usize, patience: Duration) -> Result<()> {
        wait_until("the scheduler to try every pod", patience, || {
            self.check()?;
            Ok(lock(&self.record).pods.values().filter(|pod| pod.was_unschedulable).count() == pods)
        })
    }

    /// Returns whether the cluster has settled within `patience`.
    pub fn settle(&mut self, patience: Duration) -> Result<bool> {
        let started = Instant::now();
        let (mut seen_change, mut passes_before) = (None, 0);
        while started.elapsed() < patience {
            self.check()?;
            let record = lock(&self.record);
            if !record.is_at_rest() || seen_change != Some(record.last_change) {
                (seen_change, passes_before) = (Some(record.last_change), self.plane.idle_passes());
            } else if self.plane.idle_passes() >= passes_before + IDLE_PASSES {
                return Ok(true);
            }
            drop(record);
            sleep(Duration::from_millis(500));
        }
        Ok(false)
    }

    /// Writes the record and Karpenter's log into a folder.
    pub fn write_logs(&self, folder: &Path) -> Result<()> {
        fs::copy(self.plane.folder().join("karpenter.log"), folder.join("karpenter.log"))?;
        files::write_text(&folder.join("record.json"), &serde_json::to_string(&*lock(&self.record))?)
    }

    fn check(&mut self) -> Result<()> {
        self.plane.check()?;
        self.watches.iter_mut().try_for_each(Watch::check)
    }
}

fn lock(record: &Mutex<Record>) -> MutexGuard<'_, Record> {
    record.lock().expect("recording does not panic")
}
