//! Karpenter's view of the encoding, in which a node being planned is a set of requirements.
