//! A node that is running or has been requested.

use crate::{Device, Labels, Pod, Price, Resources, SharedVec, Taint, Text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeStage {
    /// Running; a node that Karpenter does not manage is always this.
    #[default]
    Initialized,
    /// Its Node exists and is still starting.
    Registered,
    /// Its NodeClaim or Machine exists, and its Node does not yet.
    Coming,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The Node's name, or its NodeClaim's until it registers.
    pub name: Text,
    /// With the keys as written, old aliases included; `kubernetes.io/hostname` is always among them.
    pub labels: Labels,
    /// The taints that pods must tolerate, without those that a starting node will lose.
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    /// Attachable volumes by CSI driver; a driver that is absent has no limit.
    pub volume_limits: Resources,
    /// Those of its ResourceSlices, in their order. Empty unless some pod claims devices.
    pub devices: Vec<Device>,
    /// The pods that are bound to it or nominated for it and not finished, daemons included.
    pub pods: SharedVec<Pod>,
    /// The index of the pool that may remove it: by its NodeClaim, or as a Provisioner or node group.
    pub pool: Option<usize>,
    /// The name of its NodeClaim.
    pub claim: Option<Text>,
    pub stage: NodeStage,
    pub ready: bool,
    /// `spec.unschedulable`, which Karpenter reads only through the matching taint.
    pub cordoned: bool,
    /// It is being deleted, or Karpenter has begun to disrupt it. It takes no pods, and those that can move
    /// are among the snapshot's pending pods.
    pub deleting: bool,
    /// The price of its own offering; `None` where the catalog has none.
    pub price: Option<Price>,
    /// The penalty of its offering.
    pub penalty: Price,
    /// By its own labels, Karpenter's or a cloud's, or else by its node group.
    pub spot: bool,
    /// It runs on a reservation or at an overlay's discount, so removing it may save nothing.
    pub prepaid: bool,
    /// It is neither spot nor on a capacity reservation, so a commitment may cover it.
    pub on_demand: bool,
    /// What commitments match an on-demand node by: its labels under canonical keys, and those of its type.
    pub billed_labels: Labels,
    pub do_not_disrupt: bool,
    /// A pending pod has been nominated for it.
    pub nominated: bool,
    /// Its pool's `consolidateAfter` has not passed at the snapshot's clock.
    pub settling: bool,
    /// Why it no longer matches its pool or class.
    pub drift: Option<Text>,
}

impl Node {
    /// The price by which it is compared with its replacements.
    pub fn ranking_price(&self) -> Option<Price> {
        Some([self.price?, self.penalty].into_iter().sum())
    }
}
