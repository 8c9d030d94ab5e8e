//! The whole encoding, and the steps that make it.

use std::sync::Arc;

use podpack_model::{Settings, SharedVec, Snapshot};

use crate::census::Restrictions;
use crate::class::ClassEncoder;
use crate::columns::Columns;
use crate::nominations::nominations_are_exact;
use crate::open_labels::LabelReads;
use crate::pod_rules::PodRules;
use crate::room::{DaemonTargets, RoomSources, daemon_targets};
use crate::selections::Selections;
use crate::{CatalogCache, Census, Class, ClassId, Dimensions, FitIndex, Mask, NodeRules, Offerings, SelectorIndex};
use crate::{SharedMask, Table, Target, TooLarge, Topology};

/// A snapshot and its encoding. [`Problem::edit`] makes the problem of a changed cluster from it.
#[derive(Clone)]
pub struct Problem {
    pub snapshot: Snapshot,
    pub settings: Settings,
    pub census: Census,
    pub selectors: SelectorIndex,
    pub dimensions: Dimensions,
    /// What one pod of each class takes.
    pub requests: Table,
    /// The classes that have pending pods.
    pub classes: Vec<Class>,
    pub offerings: Offerings,
    /// The offerings of each pool.
    pub of_pool: SharedVec<SharedMask>,
    /// By DaemonSet.
    pub daemons: Vec<DaemonTargets>,
    /// What each target has free for pods.
    pub room: Table,
    pub fit: Arc<FitIndex>,
    pub topology: Topology,
    pub(crate) restrictions: Restrictions,
    columns: Arc<Columns>,
}

/// The problem that an edit started from.
#[derive(Clone, Copy)]
pub(crate) struct Earlier<'e> {
    pub problem: &'e Problem,
    /// The pools, the daemons, and the names and labels of the nodes are the same. Usage of limits may differ.
    pub has_same_targets: bool,
}

impl Problem {
    pub fn encode(snapshot: &Snapshot, settings: &Settings, cache: &CatalogCache) -> Result<Self, TooLarge> {
        Self::with_census(snapshot, Census::of(snapshot), settings, cache)
    }

    /// Like [`Self::encode`], for a caller that has the snapshot's census already.
    pub fn with_census(
        snapshot: &Snapshot,
        census: Census,
        settings: &Settings,
        cache: &CatalogCache,
    ) -> Result<Self, TooLarge> {
        Self::build(snapshot.clone(), census, settings, Restrictions::new(), cache, None)
    }

    /// Each step takes its result from `earlier` where nothing that it depends on has changed.
    pub(crate) fn build(
        snapshot: Snapshot,
        census: Census,
        settings: &Settings,
        restrictions: Restrictions,
        cache: &CatalogCache,
        earlier: Option<Earlier>,
    ) -> Result<Self, TooLarge> {
        let before = earlier.map(|earlier| earlier.problem);
        let dimensions = Dimensions::of(&census);
        let (offerings, (selections, selectors, requests)) = rayon::join(
            || {
                Offerings::expand(
                    &snapshot.pools,
                    settings,
                    &LabelReads::of(&census),
                    cache,
                    before.map(|it| &it.offerings),
                )
            },
            || {
                let selectors = SelectorIndex::new(&census);
                (Selections::find(&census, &selectors, settings.preferences), selectors, dimensions.requests(&census))
            },
        );
        let offerings = offerings?;
        let (new_nodes, targets) = (offerings.list.len(), offerings.list.len() + snapshot.nodes.len());
        let same_targets = earlier.filter(|earlier| earlier.has_same_targets).and(before);
        let same_targets = same_targets.filter(|before| before.offerings.list.is_shared_with(&offerings.list));
        let same_room = same_targets.filter(|before| before.dimensions == dimensions);

        let of_pool = same_targets.map_or_else(|| offerings.by_pool(targets), |before| before.of_pool.clone());
        let columns = same_targets.map(|before| before.columns.clone()).unwrap_or_default();
        let mut nodes = NodeRules::new(&snapshot, &offerings, &of_pool, &columns);
        let daemons = daemon_targets(&snapshot, &offerings, &mut nodes);
        let sources = RoomSources {
            snapshot: &snapshot,
            census: &census,
            dimensions: &dimensions,
            requests: &requests,
            offerings: &offerings,
            daemons: &daemons,
        };
        let (room, open, outranked) = sources.measure(same_room.map(|before| &before.room));
        let index_room = || Arc::new(FitIndex::new(&room, dimensions.count(), new_nodes, targets));
        let fit = same_room.map_or_else(index_room, |before| before.fit.clone());
        let encoder = ClassEncoder {
            snapshot: &snapshot,
            census: &census,
            dimensions: &dimensions,
            requests: &requests,
            fit: &fit,
            daemons: &daemons,
            policy: settings.preferences,
            open: nodes.masks.intern(open),
            outranked: &outranked,
            nodes,
            pods: PodRules::new(&census, selections?, Mask::range(targets, 0..new_nodes)),
        };
        let (classes, topology) = encoder.encode_all();
        let settings = settings.clone();
        Ok(Self {
            snapshot,
            settings,
            census,
            selectors,
            dimensions,
            requests,
            classes,
            offerings,
            of_pool,
            daemons,
            room,
            fit,
            topology,
            restrictions,
            columns,
        })
    }

    /// The masks of single rules, of which each class's `allowed` is the intersection.
    pub fn node_rules(&self) -> NodeRules<'_> {
        NodeRules::new(&self.snapshot, &self.offerings, &self.of_pool, &self.columns)
    }

    /// Whether every valid plan can be stated in this problem. If not, a bound on it bounds nothing.
    pub fn is_exact(&self) -> bool {
        self.offerings.complete
            && !self.snapshot.devices_are_stricter
            && nominations_are_exact(&self.snapshot, &self.census)
    }

    pub fn targets(&self) -> usize {
        self.offerings.list.len() + self.snapshot.nodes.len()
    }

    /// The index in the snapshot of a target that is an existing node.
    #[inline]
    pub fn node_of(&self, target: Target) -> Option<usize> {
        target.checked_sub(self.offerings.list.len())
    }

    pub fn target_of_node(&self, node: usize) -> Target {
        self.offerings.list.len() + node
    }

    #[inline]
    pub fn requests_of(&self, class: ClassId) -> &[i64] {
        self.requests.row(class as usize)
    }

    /// How many pending pods a class has.
    pub fn size_of(&self, class: ClassId) -> usize {
        self.census.identities[class as usize].pods.len()
    }

    pub fn priority_of(&self, class: ClassId) -> i32 {
        self.census.identities[class as usize].spec.priority
    }

    pub fn has_one_weight(&self) -> bool {
        self.snapshot.pools.windows(2).all(|pair| pair[0].weight == pair[1].weight)
    }

    pub fn weight_of(&self, offering: Target) -> i32 {
        self.snapshot.pools[self.offerings.list[offering].pool as usize].weight
    }
}
