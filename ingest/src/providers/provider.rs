//! The interface of a provider. Its methods are listed in the order in which they are called.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::sites::Sites;
use crate::error::Fallible;
use crate::karpenter::claims::ClaimRecord;
use crate::karpenter::classes::{ClassRef, Classes, NodeClass};
use crate::karpenter::conventions::Conventions;
use crate::karpenter::drift::Check;
use crate::karpenter::kubelet::Kubelet;
use crate::karpenter::pools::PoolRecord;
use crate::kubernetes::nodes::{Member, NodeRecord};
use crate::kubernetes::template::PodTemplate;
use crate::schema::Kind;
use crate::syntax::{Field, Object};
use crate::warnings::Warnings;
use podpack_model::{Catalog, Ec2Launch, Labels, Plan, PodSpec, Snapshot, Text, keys};

pub trait Provider: Send + Sync {
    fn conventions(&self) -> &'static Conventions;

    /// The kinds that it adds, each with the table of its fields.
    fn kinds(&self) -> &'static [Kind];

    /// Called for every object of Karpenter's and of any provider's kinds, and keeps what it needs.
    fn read(&mut self, object: &Object, sites: &mut Sites) -> Fallible<()>;

    /// Reads a document without a kind, such as saved output of the cloud's API. False if it is not one of its own.
    fn read_api_output(&mut self, _document: Field) -> Fallible<bool> {
        Ok(false)
    }

    /// The zones that its objects name, such as those of subnets and node groups.
    fn zones(&self) -> Vec<Text> {
        Vec::new()
    }

    /// Whether the node class is of one of its kinds.
    fn serves(&self, class: &ClassRef) -> bool {
        // Any group may have a kind called just NodeClass.
        let is_same =
            |kind: &Kind| kind.name == &*class.kind && (kind.name != "NodeClass" || kind.group == &*class.group);
        self.kinds().iter().any(is_same)
    }

    /// The pools that are not Karpenter's: its node groups.
    fn group_pools(&mut self) -> Vec<PoolRecord> {
        Vec::new()
    }

    /// Sees all pools and nodes before any pool is shaped, and gives its own pools their defaults.
    fn prepare(&mut self, _pools: &mut [PoolRecord], _nodes: &[NodeRecord]) {}

    /// Whether a claim of one of its pools still matches its node class.
    fn drift(&self, _claim: &ClaimRecord, _pool: &PoolRecord, _classes: &Classes) -> Check {
        Ok(None)
    }

    /// The types that a class launches, as the provider would list them.
    fn shape(&self, request: &ShapeRequest, warnings: &mut Warnings) -> Shaped;

    /// Gives its node groups their types and their nodes, those that are on their way included.
    fn fill_groups(
        &mut self,
        _pools: &mut [PoolRecord],
        _members: &mut Vec<Member>,
        _warnings: &mut Warnings,
    ) -> Fallible<()> {
        Ok(())
    }

    /// Whether it has read an object that only its managed Kubernetes service has.
    fn has_managed_cluster(&self) -> bool {
        false
    }

    /// Whether [`Self::admit`] looks at the pod's labels.
    fn admits_by_labels(&self) -> bool {
        false
    }

    /// Changes a pod that is yet to be created, as its webhooks would.
    fn admit(&self, _template: &PodTemplate, _labels: &Labels, _spec: &mut PodSpec) {}

    /// The name of the service that runs the pod without a node of any pool. A `stored` pod is past admission.
    fn runs_elsewhere(&self, _namespace: &str, _labels: &Labels, _stored: bool) -> Option<&'static str> {
        None
    }

    /// Makes its last changes to the snapshot, once the pods are in it.
    fn finish_snapshot(&self, _snapshot: &mut Snapshot, _warnings: &mut Warnings) {}

    /// Adds what launching the plan's nodes needs. It is called on a new provider, which has read nothing.
    fn finish_plan(&self, _snapshot: &Snapshot, _plan: &mut Plan) {}
}

/// All that a pool's types depend on. Pools that agree on it share one catalog.
pub struct ShapeRequest<'a> {
    pub catalog: &'a Arc<Catalog>,
    /// `None` for a pool that names no class.
    pub reference: Option<&'a ClassRef>,
    /// `None` if it is not in the input, so that the provider's defaults apply.
    pub class: Option<&'a NodeClass>,
    /// The pool's own settings, before v1.
    pub kubelet: &'a Kubelet,
    pub now: Timestamp,
}

impl ShapeRequest<'_> {
    /// The class as messages name it. `kind` is the one that a pool without a class would need.
    pub fn class_name(&self, kind: &str) -> String {
        self.reference
            .filter(|class| !class.kind.is_empty())
            .map_or_else(|| format!("the pool's {kind}"), |class| format!("{} {}", class.kind, class.name))
    }
}

#[derive(Clone, Default)]
pub struct Shaped {
    pub catalog: Arc<Catalog>,
    pub launch: Option<Arc<Ec2Launch>>,
    /// Why the class launches nothing, as a phrase such as "selects none of the described subnets".
    pub fault: Option<String>,
    pub fixed_by: FixedBy,
    pub has_known_zones: bool,
}

impl Shaped {
    pub fn new(catalog: Arc<Catalog>, fixed_by: FixedBy) -> Self {
        Self { catalog, fixed_by, ..Self::default() }
    }
}

/// For each resource that a setting decides, the words that lead a user to the setting.
#[derive(Clone, Default)]
pub struct FixedBy(pub BTreeMap<Text, Text>);

impl FixedBy {
    /// `owner` is an object such as "EC2NodeClass default".
    pub fn disk(mut self, owner: &str, field: &str) -> Self {
        self.0.insert(
            keys::EPHEMERAL_STORAGE.into(),
            format!("{owner} sets the size of each node's disk: raise {field}").into(),
        );
        self
    }

    pub fn kubelet(mut self, owner: &str, field: &str, kubelet: &Kubelet) -> Self {
        for resource in [keys::CPU, keys::MEMORY, keys::PODS].into_iter().filter(|resource| kubelet.sets(resource)) {
            let verb = if resource == keys::PODS { "limits the" } else { "reserves some of the" };
            self.0.insert(resource.into(), format!("{owner} {verb} {resource} of each node: see {field}").into());
        }
        self
    }
}
