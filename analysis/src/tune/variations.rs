//! Loads like the user's, as it might be next week.

use fastrand::Rng;
use podpack_encoder::{ClassId, Problem};
use podpack_model::{Pod, Snapshot};

/// A larger load is sampled down to about this many pods, which is enough to fill many of the largest nodes.
const MOST_PODS: usize = 2500;
/// The chance that a workload is absent.
const ABSENT: f64 = 0.1;

/// Some pools, and the classes of pods that use them and no other.
pub(super) struct Part<'p> {
    /// The whole load, pending on an empty cluster.
    pub problem: &'p Problem,
    /// In ascending order.
    pub pools: Vec<usize>,
    pub classes: Vec<ClassId>,
}

impl Part<'_> {
    pub fn pods(&self) -> usize {
        self.classes.iter().map(|&class| self.problem.size_of(class)).sum()
    }

    /// The share of the workloads that a variation has.
    pub fn sampled_share(&self) -> f64 {
        (MOST_PODS as f64 / self.pods() as f64).min(1.0)
    }

    /// The part as it is, unless it is too large to consolidate quickly.
    pub fn unvaried(&self) -> Option<Snapshot> {
        (self.pods() <= MOST_PODS).then(|| self.with(|class| (self.problem.size_of(class), 0)))
    }

    /// Each workload has from half to twice its replicas, or none, and another place in Karpenter's queue.
    pub fn vary(&self, random: &mut Rng) -> Snapshot {
        let (share, overall) = (self.sampled_share(), (random.f64() * 0.5 - 0.25).exp2());
        // With few workloads, leaving any out could leave nothing.
        let present =
            if self.classes.len() * MOST_PODS < 10 * self.pods().max(MOST_PODS) { 1.0 } else { share * (1.0 - ABSENT) };
        let overall = if present == 1.0 { overall * share } else { overall };
        self.with(|class| {
            let replicas = self.problem.size_of(class) as f64 * overall * (random.f64() * 2.0 - 1.0).exp2();
            let replicas = if random.f64() < present { (replicas + random.f64()) as usize } else { 0 };
            (replicas.min(2 * MOST_PODS), random.i64(1..1 << 30))
        })
    }

    /// `of_class` gives the number of a class's pods, and their time of creation.
    fn with(&self, mut of_class: impl FnMut(ClassId) -> (usize, i64)) -> Snapshot {
        let (whole, census) = (&self.problem.snapshot, &self.problem.census);
        let mut pending = Vec::new();
        for &class in &self.classes {
            let (originals, (count, created)) = (&census.identities[class as usize].pods, of_class(class));
            pending.extend((0..count).map(|number| {
                let mut pod = Pod { created, ..whole.pending[originals[number % originals.len()] as usize].clone() };
                if number >= originals.len() {
                    pod.id = format!("{}+{number}", pod.id).into();
                    let own = pod.volumes.iter_mut().filter(|volume| !census.shared_claims.contains(&volume.claim));
                    own.for_each(|volume| volume.claim = format!("{}+{number}", volume.claim).into());
                }
                pod
            }));
        }
        pending.sort_by(|a, b| a.id.cmp(&b.id));
        let mut pools: Vec<_> = self.pools.iter().map(|&pool| whole.pools[pool].clone()).collect();
        let share = self.sampled_share();
        for pool in pools.iter_mut().filter(|_| share < 1.0) {
            for amounts in [&mut pool.limits, &mut pool.usage] {
                *amounts = amounts.iter().map(|(name, it)| (name.clone(), (it as f64 * share).ceil() as i64)).collect();
            }
        }
        Snapshot { pending: pending.into(), pools, daemons: whole.daemons.clone(), ..Snapshot::default() }
    }
}
