//! Every state that a cluster's pods and nodes go through, for what must hold at each moment.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use podpack_testbed::{Change, Watch, version_of};
use serde_json::Value;

use crate::world::{NODES, PODS, World};

/// By resource version: whether the object is a pod, the object, and whether it was deleted.
type Changes = BTreeMap<u64, (bool, Value, bool)>;

pub struct History<'w> {
    world: &'w World,
    changes: Arc<Mutex<Changes>>,
    /// The version up to which the changes are only the state that the record began with.
    start: u64,
    watches: Vec<Watch>,
}

impl<'w> History<'w> {
    pub fn record(world: &'w World) -> Result<Self> {
        let (changes, mut watches) = (Arc::<Mutex<Changes>>::default(), Vec::new());
        for path in [PODS, NODES] {
            let changes = Arc::clone(&changes);
            watches.push(Watch::start(&world.plane.api, path, move |Change { object, is_deletion }| {
                changes.lock().unwrap().insert(version_of(object)?, (path == PODS, object.clone(), is_deletion));
                Ok(())
            })?);
        }
        Ok(Self { world, changes, start: version_of(&world.plane.api.get(NODES)?)?, watches })
    }

    /// Calls `check` with the pods and the nodes after each change up to now.
    pub fn replay(&mut self, mut check: impl FnMut(&[&Value], &[&Value])) -> Result<()> {
        let now = [self.world.plane.api.list(PODS)?, self.world.plane.api.list(NODES)?].concat();
        let versions: Vec<u64> = now.iter().map(version_of).collect::<Result<_>>()?;
        self.world.wait_until("the watches", || {
            self.watches.iter_mut().try_for_each(Watch::check)?;
            let changes = self.changes.lock().unwrap();
            Ok(versions.iter().all(|version| changes.contains_key(version)))
        })?;
        let (changes, mut objects) = (self.changes.lock().unwrap().clone(), HashMap::new());
        assert!(changes.keys().any(|version| *version > self.start));
        for (version, (is_pod, object, is_deletion)) in &changes {
            let uid = &object["metadata"]["uid"];
            let _ = if *is_deletion { objects.remove(uid) } else { objects.insert(uid, (*is_pod, object)) };
            let of_kind = |pods| Vec::from_iter(objects.values().filter(|it| it.0 == pods).map(|it| it.1));
            if *version > self.start {
                check(&of_kind(true), &of_kind(false));
            }
        }
        Ok(())
    }
}
