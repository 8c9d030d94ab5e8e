//! AWS: Karpenter's provider, EKS Auto Mode, and the node groups of EKS and Cluster API.

mod admission;
mod auto_mode;
pub mod capacity;
mod class;
mod compatibility;
mod defaults;
mod drift;
mod fields;
mod groups;
mod inventory;
pub mod labels;
mod network;
mod reservations;
mod sizing;
mod subnets;
mod tenancy;

use ahash::HashMap;

use super::provider::{Provider, ShapeRequest, Shaped};
use super::sites::Sites;
use crate::error::Fallible;
use crate::karpenter::claims::ClaimRecord;
use crate::karpenter::classes::{ClassRef, Classes, INLINE};
use crate::karpenter::conventions::Conventions;
use crate::karpenter::drift::Check;
use crate::karpenter::pools::PoolRecord;
use crate::kubernetes::nodes::{Member, NodeRecord};
use crate::kubernetes::template::PodTemplate;
use crate::schema::Kind;
use crate::syntax::{Field, Object};
use crate::warnings::Warnings;
use admission::Admission;
use auto_mode::AutoMode;
use class::Ec2Class;
use groups::Groups;
use inventory::Inventory;
use podpack_model::{Labels, Plan, PodSpec, Snapshot, Text};
use sizing::Family;

const CONVENTIONS: Conventions = Conventions {
    cloud: "aws",
    id_scheme: "aws",
    group: labels::GROUP,
    well_known: &[
        "karpenter.k8s.aws/instance-",
        "karpenter.k8s.aws/capacity-reservation-",
        "karpenter.k8s.aws/placement-group-",
    ],
    managed_service_domain: Some(labels::EKS),
    label_domains: &["topology.k8s.aws"],
    spot_labels: &[
        ("eks.amazonaws.com/capacityType", "SPOT"),
        ("node.kubernetes.io/lifecycle", "spot"),
        ("node-lifecycle", "spot"),
        ("lifecycle", "Ec2Spot"),
    ],
    reservation_label: Some(labels::RESERVATION_ID),
    resources: &[
        "aws.amazon.com/neuron",
        "aws.amazon.com/neuroncore",
        "habana.ai/gaudi",
        network::EFA,
        network::POD_ENI,
    ],
    learns_memory: true,
};

#[derive(Default)]
pub struct Aws {
    /// By kind and name.
    classes: HashMap<(Text, Text), Ec2Class>,
    inventory: Inventory,
    auto_mode: AutoMode,
    groups: Groups,
    admission: Admission,
    is_eks: bool,
}

impl Aws {
    fn class(&self, id: &ClassRef) -> Option<&Ec2Class> {
        self.classes.get(&(id.kind.clone(), id.name.clone()))
    }
}

impl Provider for Aws {
    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn kinds(&self) -> &'static [Kind] {
        fields::KINDS
    }

    fn read(&mut self, object: &Object, sites: &mut Sites) -> Fallible<()> {
        let Object { spec, status, .. } = *object;
        self.is_eks |= matches!(
            object.kind,
            "ClusterConfig" | "EKSClusterConfig" | "AWSManagedControlPlane" | "AWSManagedMachinePool"
        );
        let (kind, class) = match object.kind {
            "EC2NodeClass" | "AWSNodeTemplate" => (object.kind, Ec2Class::read(spec, status, object.version == "v1")?),
            "NodeClass" if object.group == labels::EKS => (object.kind, auto_mode::read_class(spec, status)?),
            "Provisioner" if spec.get("provider").is_set() => {
                (INLINE, Ec2Class::read(spec.get("provider"), spec.get("provider").get("status"), false)?)
            }
            _ => return self.admission.read(object).and_then(|()| self.groups.read(object, sites)),
        };
        self.classes.insert((kind.into(), object.name()?), class);
        Ok(())
    }

    fn read_api_output(&mut self, document: Field) -> Fallible<bool> {
        self.inventory.read(document)
    }

    fn zones(&self) -> Vec<Text> {
        let of_classes = self.classes.values().flat_map(|class| &class.subnets).map(|(subnet, _)| &subnet.zone);
        let described = self.inventory.subnets.values().map(|subnet| &subnet.zone);
        of_classes.chain(described).chain(self.groups.zones()).cloned().collect()
    }

    fn serves(&self, class: &ClassRef) -> bool {
        matches!(&*class.kind, "EC2NodeClass" | "AWSNodeTemplate" | INLINE) || auto_mode::is_its_class(class)
    }

    fn group_pools(&mut self) -> Vec<PoolRecord> {
        self.groups.pools()
    }

    fn prepare(&mut self, pools: &mut [PoolRecord], nodes: &[NodeRecord]) {
        for record in pools.iter_mut().filter(|record| record.class.as_ref().and_then(|id| self.class(id)).is_some()) {
            defaults::add_to_provisioner(record);
        }
        self.auto_mode = AutoMode::new(pools, nodes);
        let mut families = self.classes.values().map(|class| class.sizing.family).chain(self.groups.families());
        self.admission.prepare(families.any(|family| matches!(family, Family::Windows(_))), nodes);
    }

    fn drift(&self, claim: &ClaimRecord, pool: &PoolRecord, classes: &Classes) -> Check {
        let id = pool.class.as_ref().filter(|id| &*id.kind != INLINE && !auto_mode::is_its_class(id));
        match id.and_then(|id| classes.find(id).zip(self.class(id))) {
            Some((class, settings)) if !class.deleting => {
                drift::check(claim, &class.annotations, settings, &pool.pool.catalog, &self.inventory)
            }
            _ => Ok(None),
        }
    }

    fn shape(&self, request: &ShapeRequest, warnings: &mut Warnings) -> Shaped {
        let class = request.class.and_then(|class| self.class(&class.id));
        if request.reference.is_some_and(auto_mode::is_its_class) {
            return self.auto_mode.shape(class, request, &self.inventory, warnings);
        }
        let shaped = class.unwrap_or(&Ec2Class::default()).shape(request, &self.inventory, warnings);
        Shaped { catalog: self.admission.with_prefix_delegation(&shaped.catalog), ..shaped }
    }

    fn fill_groups(
        &mut self,
        pools: &mut [PoolRecord],
        members: &mut Vec<Member>,
        warnings: &mut Warnings,
    ) -> Fallible<()> {
        self.groups.fill(pools, members, &self.inventory, &self.admission, warnings)
    }

    fn has_managed_cluster(&self) -> bool {
        self.is_eks
    }

    fn admits_by_labels(&self) -> bool {
        self.admission.reads_labels()
    }

    fn admit(&self, template: &PodTemplate, labels: &Labels, spec: &mut PodSpec) {
        self.admission.request_network_resources(template, labels, spec);
    }

    fn runs_elsewhere(&self, namespace: &str, labels: &Labels, stored: bool) -> Option<&'static str> {
        self.admission.is_for_fargate(namespace, labels, stored).then_some("Fargate")
    }

    fn finish_snapshot(&self, snapshot: &mut Snapshot, warnings: &mut Warnings) {
        self.groups.restrict_pods(snapshot, warnings);
        tenancy::warn_of_shared_prices(snapshot, warnings);
    }

    fn finish_plan(&self, snapshot: &Snapshot, plan: &mut Plan) {
        let warnings = subnets::assign(snapshot, plan);
        plan.warnings.extend(warnings);
    }
}
