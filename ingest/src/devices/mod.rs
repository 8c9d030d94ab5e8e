//! Dynamic resource allocation: whole devices, from the objects that describe them to resources that the solver packs.
//!
//! `inventory` gives each node and instance type its devices, `selection` runs the CEL selectors on them, and `claims`
//! says what each pod wants. `demand` and `dimensions` restate that as amounts, which `restate` writes into the snapshot.

mod catalog_devices;
mod claims;
mod demand;
mod dimensions;
mod fields;
mod functions;
mod inventory;
mod nvidia;
mod objects;
mod restate;
mod search;
mod selection;
mod sharing;
mod wants;

pub use catalog_devices::{device_objects, read_devices};
pub use fields::KINDS;
pub use nvidia::common_devices;
pub use objects::DeviceObjects;
pub use restate::restate;
