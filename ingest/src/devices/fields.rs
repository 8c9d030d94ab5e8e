//! The kinds of `resource.k8s.io`, and the fields of them that are read.

use crate::schema::Shape::{self, Condition, DeviceAttributes, Fields, Key, Name, Plain, Table};
use crate::schema::common::{METADATA, NODE_TERMS, PRESENT};
use crate::schema::{FieldTable, Kind, global, namespaced};

const GROUP: &str = "resource.k8s.io";

pub const KINDS: &[Kind] = &[
    namespaced(GROUP, "ResourceClaimTemplate", "resourceclaimtemplates", TEMPLATE).optional(),
    namespaced(GROUP, "ResourceClaim", "resourceclaims", CLAIM).optional(),
    global(GROUP, "DeviceClass", "deviceclasses", CLASS).optional(),
    global(GROUP, "ResourceSlice", "resourceslices", SLICE).optional(),
    global(GROUP, "DeviceTaintRule", "devicetaintrules", TAINT_RULE).optional(),
];

const SELECTORS: Shape = Fields(&[("cel", Fields(&[("expression", Plain)]))]);

/// No device that has a taint is planned, so tolerations change nothing.
pub const REQUEST: Shape = Table(&FieldTable {
    read: &[
        ("name", Name),
        ("deviceClassName", Name),
        ("selectors", SELECTORS),
        ("allocationMode", Plain),
        ("count", Plain),
        ("adminAccess", Plain),
        ("capacity", Plain),
        ("derivedAttributes", PRESENT),
    ],
    harmless: &["tolerations"],
    unmodelled: &[],
});

const DEVICES: Shape = Fields(&[
    ("requests", Fields(&[("exactly", REQUEST), ("firstAvailable", REQUEST), ("..", REQUEST)])),
    ("constraints", Fields(&[("requests", Name), ("matchAttribute", Plain), ("distinctAttribute", Plain)])),
]);
const CLAIM_SPEC: Shape = Fields(&[("devices", DEVICES)]);
const TEMPLATE: Shape = Fields(&[("metadata", METADATA), ("spec", Fields(&[("spec", CLAIM_SPEC)]))]);

const DEVICE_ID: Shape = Fields(&[("driver", Plain), ("pool", Name), ("device", Name)]);
const ALLOCATION: Shape = Fields(&[
    ("devices", Fields(&[("results", Fields(&[("..", DEVICE_ID), ("adminAccess", Plain)]))])),
    ("nodeSelector", NODE_TERMS),
]);
const CLAIM: Shape =
    Fields(&[("metadata", METADATA), ("spec", CLAIM_SPEC), ("status", Fields(&[("allocation", ALLOCATION)]))]);

const CLASS: Shape =
    Fields(&[("metadata", METADATA), ("spec", Fields(&[("selectors", SELECTORS), ("extendedResourceName", Key)]))]);

pub const DEVICE: Shape = Table(&FieldTable {
    read: &[
        ("name", Name),
        ("nodeName", Name),
        ("attributes", DeviceAttributes),
        ("capacity", Plain),
        ("taints", Condition),
        ("consumesCounters", PRESENT),
        ("allowMultipleAllocations", Plain),
        ("nodeAllocatableResources", PRESENT),
    ],
    // A device without a `nodeName` is not planned, however else it names its nodes.
    harmless: &["nodeSelector", "allNodes", "bindsToNode", "bindingConditions", "bindingFailureConditions"],
    unmodelled: &[],
});
const SLICE_SPEC: Shape = Fields(&[
    ("driver", Plain),
    ("nodeName", Name),
    ("pool", Fields(&[("name", Name), ("generation", Plain), ("resourceSliceCount", Plain)])),
    ("devices", Fields(&[("basic", DEVICE), ("..", DEVICE)])),
]);
const SLICE: Shape = Fields(&[("metadata", METADATA), ("spec", SLICE_SPEC)]);

const TAINT_RULE: Shape =
    Fields(&[("metadata", METADATA), ("spec", Fields(&[("deviceSelector", DEVICE_ID), ("taint", Condition)]))]);
