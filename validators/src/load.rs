//! What the pods of one node use up: resources, host ports and volume attachments.

use std::collections::{BTreeMap, BTreeSet};

use podpack_model::{Daemon, HostPort, Pod, PodSpec, Resources, Text, restates_devices};

use crate::host::Host;
use crate::matching::clash;

#[derive(Default)]
pub struct Load<'a> {
    requests: Resources,
    /// Each with the pod or DaemonSet that holds it.
    ports: Vec<(&'a HostPort, &'a str)>,
    claims_by_driver: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Load<'a> {
    /// What a node holds before the plan places anything.
    pub fn initial(host: &Host<'a>, daemons: &[Daemon]) -> Self {
        let mut load = Self::default();
        if let Some(launch) = host.launch() {
            launch.overhead().daemons(launch.source.daemons).for_each(|daemon| load.add_spec(&daemon.spec, &daemon.id));
        }
        if let Some(node) = host.node() {
            let (mut bound_daemons, mut expected_daemons) = (Resources::default(), Resources::default());
            for pod in &node.pods {
                load.add(pod);
                if pod.owner.as_ref().is_some_and(|owner| &*owner.kind == "DaemonSet") {
                    bound_daemons.add(&pod.spec.requests);
                }
            }
            for daemon in daemons.iter().filter(|daemon| host.suits(&daemon.spec)) {
                expected_daemons.add(&daemon.spec.requests);
            }
            expected_daemons.raise_to(&bound_daemons);
            load.requests.subtract(&bound_daemons);
            load.requests.add(&expected_daemons);
            // What running pods ask of a resource that the node no longer lists keeps no other pod away.
            let listed = load.requests.iter().filter(|(name, _)| node.allocatable.stated(name).is_some());
            load.requests = listed.map(|(name, amount)| (name.clone(), amount)).collect();
        }
        load
    }

    pub fn add(&mut self, pod: &'a Pod) {
        self.add_spec(&pod.spec, &pod.id);
        for volume in &pod.volumes {
            if let Some(driver) = &volume.driver {
                self.claims_by_driver.entry(driver).or_default().insert(&volume.claim);
            }
        }
    }

    fn add_spec(&mut self, spec: &'a PodSpec, holder: &'a str) {
        self.requests.add(&spec.requests);
        self.ports.extend(spec.host_ports.iter().map(|port| (port, holder)));
    }

    /// A port of `spec` that is taken, and its holder.
    pub fn taken_port(&self, spec: &PodSpec) -> Option<(&'a HostPort, &'a str)> {
        spec.host_ports.iter().find_map(|wanted| self.ports.iter().find(|(held, _)| clash(wanted, held)).copied())
    }

    /// A resource of which the node has too little for a pod of this priority, and the amount requested.
    pub fn short_resource(&self, host: &Host, priority: i32) -> Option<(&Text, i64)> {
        let residents = || host.node().filter(|node| node.nominated).into_iter().flat_map(|node| &node.pods);
        let outranked = || residents().filter(|pod| pod.nominated && pod.spec.priority < priority);
        let counted = |name, amount| outranked().fold(amount, |rest, pod| rest - pod.spec.requests.get(name));
        // Devices are allocated from the claims themselves, in `devices`.
        let real = self.requests.iter().filter(|(name, _)| !restates_devices(name));
        let mut requested = real.map(|(name, amount)| (name, counted(name, amount)));
        requested.find(|(name, amount)| *amount > host.allocatable().get(name))
    }

    /// A driver with more volumes than the node can attach, and their number.
    pub fn driver_over_limit(&self, host: &Host) -> Option<(&'a str, usize)> {
        let mut counts = self.claims_by_driver.iter().map(|(driver, claims)| (*driver, claims.len()));
        counts.find(|(driver, count)| host.volume_limits().stated(driver).is_some_and(|limit| *count as i64 > limit))
    }

    /// Whether all of this load fits on a new node beside its daemons.
    pub fn fits(&self, host: &Host) -> bool {
        let Some(launch) = host.launch() else { return false };
        launch.has_room_for(&self.requests)
            && self.driver_over_limit(host).is_none()
            && (self.ports.is_empty()
                || launch
                    .overhead()
                    .daemons(launch.source.daemons)
                    .all(|daemon| self.taken_port(&daemon.spec).is_none()))
    }
}
