//! The room and host ports that a new node holds for daemons.

use std::cell::{LazyCell, RefCell};
use std::rc::Rc;

use ahash::AHashMap;
use podpack_model::{Daemon, InstanceType, PlannedNode, Resources, Snapshot};

use crate::host::Host;
use crate::launch::{Launch, Source};

/// The daemons that could run on some node of a type in a pool. As in Karpenter, each of its nodes leaves room for all
/// of them, whichever zone, capacity type and open labels it gets.
pub struct Overhead {
    /// What is left of the type's allocatable.
    room: Resources,
    /// Indices into the snapshot's daemons.
    daemons: Vec<usize>,
}

impl Overhead {
    fn new<'a>(source: &'a Source<'a>, instance_type: &'a InstanceType) -> Self {
        let mut overhead =
            Self { room: instance_type.allocatable.clone(), daemons: Vec::with_capacity(source.daemons.len()) };
        let is_allowed = |launch: &Launch| launch.forbidden_key().is_none();
        let allowed = LazyCell::new(|| source.launches_of(instance_type).filter(is_allowed).collect::<Vec<_>>());
        let first = source.launches_of(instance_type).find(is_allowed);
        for (index, daemon) in source.daemons.iter().enumerate() {
            let suits = |launch: Launch<'a>| Host::imagined(launch, []).suits(&daemon.spec);
            // Most daemons run everywhere, so the first offering usually settles it.
            if first.is_some_and(suits) || allowed.iter().copied().any(suits) {
                overhead.room.subtract(&daemon.spec.requests);
                overhead.daemons.push(index);
            }
        }
        overhead
    }

    /// Whether `requests` fit beside the daemons.
    pub fn leaves_room_for(&self, requests: &Resources) -> bool {
        self.room.iter().all(|(_, free)| free >= 0)
            && requests.iter().all(|(name, amount)| amount <= self.room.get(name))
    }

    pub fn daemons<'a>(&self, source: &Source<'a>) -> impl Iterator<Item = &'a Daemon> {
        self.daemons.iter().map(|&index| &source.daemons[index])
    }
}

/// The overheads of one pool, each worked out when it is first needed.
#[derive(Default)]
pub struct Overheads(RefCell<AHashMap<*const InstanceType, Rc<Overhead>>>);

impl Overheads {
    pub fn get<'a>(&self, source: &'a Source<'a>, instance_type: &'a InstanceType) -> Rc<Overhead> {
        self.0
            .borrow_mut()
            .entry(instance_type)
            .or_insert_with(|| Rc::new(Overhead::new(source, instance_type)))
            .clone()
    }
}

/// What a new node holds for daemons; nothing if its pool or type is unknown.
pub fn daemon_requests(snapshot: &Snapshot, node: &PlannedNode) -> Resources {
    let find = || {
        let index = snapshot.pools.iter().position(|pool| pool.name == node.node_pool)?;
        let types = &snapshot.pools[index].catalog.types;
        let instance_type = types.iter().find(|instance_type| instance_type.name == node.instance_type)?;
        let (source, mut requests) = (Source::new(snapshot, index), Resources::default());
        Overhead::new(&source, instance_type).daemons(&source).for_each(|daemon| requests.add(&daemon.spec.requests));
        Some(requests)
    };
    find().unwrap_or_default()
}
