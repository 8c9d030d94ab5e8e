//! Node groups, from Cluster API, eksctl and Rancher. Each becomes a pool that grows by a change of its size.

mod cloud_picks;
mod cluster_api;
mod eksctl;
pub mod fields;
mod group;
mod nodes;
mod rancher;
mod types;

use super::admission::Admission;
use super::inventory::Inventory;
use super::sizing::Family;
use crate::error::Fallible;
use crate::karpenter::pools::PoolRecord;
use crate::kubernetes::nodes::Member;
use crate::providers::sites::Sites;
use crate::syntax::Object;
use crate::warnings::Warnings;
use group::Group;
use podpack_model::{Snapshot, Text};

#[derive(Default)]
pub struct Groups {
    groups: Vec<Group>,
    cluster_api: cluster_api::Records,
    rancher: rancher::DisplayNames,
}

impl Groups {
    /// Skips an object that says nothing of node groups.
    pub fn read(&mut self, object: &Object, sites: &mut Sites) -> Fallible<()> {
        match object.kind {
            "ClusterConfig" => self.groups.extend(eksctl::read(object)?),
            "EKSClusterConfig" => self.groups.extend(rancher::read(object, &mut self.rancher)?),
            "MachineDeployment" | "MachinePool" => self.cluster_api.read_group(object)?,
            "Machine" | "AWSMachine" if object.group.ends_with("x-k8s.io") => self.cluster_api.read_machine(object)?,
            "AWSMachineTemplate" | "AWSMachinePool" | "AWSManagedMachinePool" => {
                self.cluster_api.read_infrastructure(object)?
            }
            _ => {}
        }
        match object.kind {
            "ClusterConfig" => sites.note_region(object, "aws", object.metadata.get("region")),
            "EKSClusterConfig" | "AWSCluster" | "AWSManagedControlPlane" => {
                sites.note_region(object, "aws", object.spec.get("region"))
            }
            _ => Ok(()),
        }
    }

    pub fn zones(&self) -> impl Iterator<Item = &Text> {
        self.groups.iter().chain(self.cluster_api.parts()).flat_map(|group| &group.zones)
    }

    /// Call it once all objects are read.
    pub fn pools(&mut self) -> Vec<PoolRecord> {
        self.groups.extend(std::mem::take(&mut self.cluster_api).into_groups());
        self.groups.sort_by(|a, b| a.name.cmp(&b.name));
        self.groups.iter().map(Group::pool).collect()
    }

    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.groups.iter().map(|group| group.sizing.family)
    }

    /// Gives each group's pool its type and its nodes, those that are on their way included.
    pub fn fill(
        &mut self,
        pools: &mut [PoolRecord],
        members: &mut Vec<Member>,
        inventory: &Inventory,
        admission: &Admission,
        warnings: &mut Warnings,
    ) -> Fallible<()> {
        let mut coming = Vec::new();
        for group in &mut self.groups {
            let Some(at) = pools.iter().position(|record| record.pool.name == group.name) else { continue };
            let present = nodes::adopt(group, at, members);
            let own: Vec<&Member> = members.iter().filter(|member| member.node.pool == Some(at)).collect();
            types::give_type(group, &mut pools[at], &own, inventory, warnings);
            let pool = &mut pools[at].pool;
            pool.catalog = admission.with_prefix_delegation(&pool.catalog);
            nodes::add_coming(group, (at, pool), present, &own, &mut coming)?;
        }
        members.extend(coming);
        Ok(())
    }

    pub fn restrict_pods(&self, snapshot: &mut Snapshot, warnings: &mut Warnings) {
        cloud_picks::restrict(&self.groups, snapshot, warnings);
    }
}
