//! A condition that the caller, and not the pod's own spec, puts on a pod's node.

use std::sync::Arc;

use podpack_model::{NodeTerm, Operator, Requirement, Text, keys};

/// The field that `matchFields` reads. It is treated as a label.
pub(crate) const NODE_NAME: &str = "metadata.name";

/// Keeps a pod to some targets. Unlike a node selector, it does not change which nodes the pod's spreads count.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Restriction(Arc<NodeTerm>);

impl Restriction {
    /// To the targets that have all these labels.
    pub fn to_labels(labels: impl IntoIterator<Item = (Text, Text)>) -> Self {
        let labels = labels.into_iter().map(|(key, value)| Requirement::one_of(key, [value])).collect();
        Self(Arc::new(NodeTerm { labels, fields: Vec::new() }))
    }

    /// To every target but these existing nodes.
    pub fn off_nodes(names: impl IntoIterator<Item = Text>) -> Self {
        Self(Arc::new(NodeTerm { labels: Vec::new(), fields: vec![none_of(NODE_NAME, names)] }))
    }

    /// To the targets that are not spot. `unlabelled` names the spot nodes that lack Karpenter's label.
    pub fn off_spot(unlabelled: Vec<Text>) -> Self {
        let labels = vec![none_of(keys::CAPACITY_TYPE, [keys::SPOT.into()])];
        let fields = Vec::from_iter((!unlabelled.is_empty()).then(|| none_of(NODE_NAME, unlabelled)));
        Self(Arc::new(NodeTerm { labels, fields }))
    }

    /// What a node must meet.
    pub fn term(&self) -> &NodeTerm {
        &self.0
    }
}

fn none_of(key: &str, values: impl IntoIterator<Item = Text>) -> Requirement {
    Requirement { operator: Operator::NotIn, ..Requirement::one_of(key, values) }
}
