//! Warnings. They are public API and part of stored formats: add codes, never rename or remove one.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that a person should know before trusting a result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Warning {
    /// The kind of warning, for programs to match on.
    pub code: WarningCode,
    /// The particulars, for people. The wording may change between releases.
    pub message: String,
}

impl Warning {
    #[doc(hidden)]
    pub fn new(code: WarningCode, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

/// The kind of a [`Warning`]. It is serialized as the name of its variant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum WarningCode {
    /// A file, or the whole input, holds no objects.
    EmptyInput,
    /// A file in a folder is not a Kubernetes manifest.
    FileSkipped,
    /// Listing one kind of a live cluster took so long that its pages are of different moments.
    InconsistentListing,
    /// An object's kind looks like a misspelling, and the object is skipped.
    UnknownKind,
    /// A field is misspelt, misplaced or unknown, and is ignored.
    UnknownField,
    /// A field is given twice; the last one counts.
    DuplicateField,
    /// An object lacks a field that it needs to have any effect.
    MissingField,
    /// A field's value is malformed, and gets the safest reading.
    InvalidField,
    /// An object that another refers to is not in the input.
    MissingObject,
    /// A field that can change cost or placement is set, and podpack does not model it.
    NotModelled,
    /// Something in the input makes pods or containers that podpack cannot see.
    UnseenPods,
    /// Some pods are left out of the plan.
    PodsNotPlanned,
    /// Some pods request nothing, so the plan keeps no room for them.
    NoRequests,
    /// A what-if option does not apply to some or all of the input.
    OptionHasNoEffect,
    /// A pool launches no nodes.
    PoolClosed,
    /// A node or NodeClaim takes no pods.
    NodeUnusable,
    /// A type that a node group names is not in the catalog.
    TypeNotInCatalog,
    /// A provider's label is required, and no type of the catalog carries it.
    LabelNotInCatalog,
    /// The catalog lacks the prices that a pool would pay.
    PriceNotInCatalog,
    /// Two NodeOverlays of one weight set the same thing.
    OverlayConflict,
    /// The cloud, not the plan, picks the type or zone of a node group's nodes.
    CloudChooses,
    /// The new nodes may need more addresses than a subnet has.
    SubnetExhausted,
    /// The plan launches nodes in a zone that the cluster may not have.
    NewZone,
    /// A repack could not weigh some nodes, and keeps them.
    NodesKept,
    /// Karpenter's greedy gives no cost to compare with.
    NoReference,
    /// The output format has no object for some of the new nodes.
    NodesNotWritten,
    /// The NodeClaims assume a NodePool that is not in the input.
    DefaultPool,
    /// The solve was stopped, and the plan is the best found so far.
    Interrupted,
    /// The `reference` plan breaks a rule, as Karpenter's can.
    ReferenceInvalid,
    /// A plan failed validation, and a simpler strategy's is used. Please report it.
    InternalError,
    /// Types or prices are left out of the catalog.
    ImportIncomplete,
    /// The files lack zones or limits, and these are assumed.
    ImportAssumed,
    /// A commitment has ended, has not begun or is for other machines, and is not in the bill.
    CommitmentLeftOut,
    /// A node that a commitment covers may launch as a type that it does not cover.
    CoverageAtRisk,
    /// A cost check leaves out some pods, since no priced node could hold them.
    PodsNotPriced,
    /// Some pools' settings are not searched.
    PoolNotTuned,
    /// The input has commitments, and the figures are at list prices all the same.
    ListPrices,
    /// Prices are from a catalog in the user's cache, which is as old as the message says.
    CachedCatalog,
    /// A code that this release does not know.
    #[default]
    #[serde(other)]
    Unknown,
}
