//! What NVIDIA's driver would publish on a type whose catalog gives only a number of GPUs.
//!
//! The figures for EC2 are those that Karpenter's AWS provider records in v1.15.3.

use std::collections::BTreeMap;
use std::sync::Arc;

use podpack_model::{Attribute, Device, InstanceType, Text, identifies_device};

/// The name of the driver, of the domain of its attributes, and of its class for whole GPUs.
pub const DRIVER: &str = "gpu.nvidia.com";
/// The selector of that class, as the driver's chart installs it.
pub const CLASS_SELECTOR: &str =
    "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'";
const RESOURCE: &str = "nvidia.com/gpu";
const MOST_GPUS: i64 = 128;

/// By type, or else by family: the product, brand, architecture, compute capability and memory.
const MODELS: &[(&str, [&str; 5])] = &[
    ("g4dn", ["Tesla T4", "Nvidia", "Turing", "7.5.0", "15Gi"]),
    ("g5", ["NVIDIA A10G", "Nvidia", "Ampere", "8.6.0", "23028Mi"]),
    ("g5g.metal", ["NVIDIA T4G", "Nvidia", "Turing", "7.5.0", "16Gi"]),
    ("g5g", ["NVIDIA T4G", "Nvidia", "Turing", "7.5.0", "15Gi"]),
    ("g6", ["NVIDIA L4", "Nvidia", "Ada Lovelace", "8.9.0", "23034Mi"]),
    ("g6e", ["NVIDIA L40S", "Nvidia", "Ada Lovelace", "8.9.0", "46068Mi"]),
    ("g7", ["NVIDIA RTX PRO 4500 Blackwell Server Edition", "Nvidia", "Blackwell", "12.0.0", "32160Mi"]),
    ("g7e", ["NVIDIA RTX PRO 6000 Blackwell Server Edition", "Nvidia", "Blackwell", "12.0.0", "95Gi"]),
    ("gr6", ["NVIDIA L4", "Nvidia", "Ada Lovelace", "8.9.0", "23034Mi"]),
    ("p3dn", ["Tesla V100-SXM2-32GB", "Tesla", "Volta", "7.0.0", "32Gi"]),
    ("p4d", ["NVIDIA A100-SXM4-40GB", "Nvidia", "Ampere", "8.0.0", "40Gi"]),
    ("p4de", ["NVIDIA A100-SXM4-80GB", "Nvidia", "Ampere", "8.0.0", "80Gi"]),
    ("p5", ["NVIDIA H100 80GB HBM3", "Nvidia", "Hopper", "9.0.0", "81152Mi"]),
    ("p5e", ["NVIDIA H200", "Nvidia", "Hopper", "9.0.0", "140Gi"]),
    ("p5en", ["NVIDIA H200", "Nvidia", "Hopper", "9.0.0", "140Gi"]),
    ("p6-b200", ["NVIDIA B200", "Nvidia", "Blackwell", "10.0.0", "182784Mi"]),
    ("p6-b300", ["NVIDIA B300 SXM6 AC", "Nvidia", "Blackwell", "10.3.0", "268Gi"]),
];

/// A type's PCIe roots, each of which has as many of its GPUs. The types that are not listed have only `0000:00`.
const ROOTS: &[(&str, &str)] = &[
    ("g4dn.metal", "17 34 e6 f3"),
    ("g5g.metal", "0002:00"),
    ("g6.12xlarge", "37 39 3b 3d"),
    ("g6.16xlarge", "4c"),
    ("g6.24xlarge", "5e 60 62 64"),
    ("g6.2xlarge", "30"),
    ("g6.48xlarge", "9e a0 a2 a4 ad af b1 b3"),
    ("g6.4xlarge", "34"),
    ("g6.8xlarge", "35"),
    ("g6.xlarge", "30"),
    ("g6e.12xlarge", "37 39 3b 3d"),
    ("g6e.16xlarge", "4c"),
    ("g6e.24xlarge", "62 64 66 68"),
    ("g6e.2xlarge", "2f"),
    ("g6e.48xlarge", "9d 9f a1 a3 c5 c7 c9 cb"),
    ("g6e.4xlarge", "33"),
    ("g6e.8xlarge", "35"),
    ("g6e.xlarge", "2f"),
    ("g7.12xlarge", "36 38"),
    ("g7.24xlarge", "62 64 66 68"),
    ("g7.2xlarge", "2e"),
    ("g7.48xlarge", "56 58 5a 5c b3 b5 b7 b9"),
    ("g7.4xlarge", "32"),
    ("g7.8xlarge", "34"),
    ("g7e.12xlarge", "24"),
    ("g7e.24xlarge", "44 55"),
    ("g7e.2xlarge", "24"),
    ("g7e.48xlarge", "84 95 a6 b7"),
    ("g7e.4xlarge", "24"),
    ("g7e.8xlarge", "24"),
    ("gr6.4xlarge", "34"),
    ("gr6.8xlarge", "35"),
    ("p4d.24xlarge", "10 20 90 a0"),
    ("p4de.24xlarge", "10 20 90 a0"),
    ("p5.48xlarge", "44 55 66 77 88 99 aa bb"),
    ("p5.4xlarge", "24"),
    ("p5e.48xlarge", "44 55 66 77 88 99 aa bb"),
    ("p5en.48xlarge", "44 5d 76 8f"),
    ("p6-b200.48xlarge", "44 55 66 79"),
    ("p6-b300.48xlarge", "4b 5a 69 78 87 96 a5 b4"),
];

/// Those that its catalog lists, or else its NVIDIA GPUs.
pub fn devices_of(kind: &InstanceType) -> Vec<Device> {
    if kind.devices.is_empty() { gpus_of(kind) } else { kind.devices.clone() }
}

/// The devices of a type, given those that a running node of it publishes.
pub fn devices_like(published: &[Device], kind: &InstanceType) -> Vec<Device> {
    let mut devices = published.to_vec();
    for device in &mut devices {
        Arc::make_mut(&mut device.attributes).retain(|name, _| !identifies_device(name));
        let is_gpu = device.attributes.get(&*format!("{DRIVER}/type")) == Some(&Attribute::Text("gpu".into()));
        device.resource = (is_gpu && kind.capacity.get(RESOURCE) > 0).then(|| RESOURCE.into());
        device.allocated = false;
    }
    if devices.iter().all(|device| &*device.driver != DRIVER) {
        devices.extend(gpus_of(kind));
    }
    devices
}

/// What a node is sure to have if it may be any of these types.
pub fn common_devices<'a>(kinds: impl Iterator<Item = &'a InstanceType>) -> Vec<Device> {
    let common = |(mut device, other): (Device, Device)| {
        Arc::make_mut(&mut device.attributes).retain(|name, value| other.attributes.get(name) == Some(value));
        Arc::make_mut(&mut device.capacity).retain(|name, amount| other.capacity.get(name) == Some(amount));
        (device.driver == other.driver).then_some(device)
    };
    kinds
        .map(devices_of)
        .reduce(|held, next| held.into_iter().zip(next).filter_map(common).collect())
        .unwrap_or_default()
}

/// Of a type that is not in the table, only the driver and that the devices are GPUs is known.
fn gpus_of(kind: &InstanceType) -> Vec<Device> {
    let count = kind.capacity.get(RESOURCE);
    // An overlay's number is of slices of GPUs, which a device plugin hands out.
    if count <= 0 || count > MOST_GPUS || is_sliced(kind) {
        return Vec::new();
    }
    let family = kind.name.split('.').next().unwrap_or_default();
    let model = MODELS.iter().find(|(name, _)| **name == *kind.name || *name == family).map(|(_, model)| model);
    let roots = ROOTS.iter().find(|(name, _)| **name == *kind.name).map_or("00", |(_, roots)| roots);
    let roots: Vec<&str> = roots.split(' ').collect();

    let own = |name: &str| Text::from(format!("{DRIVER}/{name}"));
    let text = |value: &str| Attribute::Text(value.into());
    let gpu = |index: usize| {
        let (mut attributes, mut capacity) = (BTreeMap::from([(own("type"), text("gpu"))]), BTreeMap::new());
        if let Some(&[product, brand, architecture, capability, memory]) = model {
            let root = roots[index * roots.len() / count as usize];
            let domain = if root.contains(':') { "" } else { "0000:" };
            attributes.extend([
                (own("productName"), text(product)),
                (own("brand"), text(brand)),
                (own("architecture"), text(architecture)),
                (own("cudaComputeCapability"), Attribute::Version(capability.into())),
                ("resource.kubernetes.io/pcieRoot".into(), text(&format!("pci{domain}{root}"))),
            ]);
            capacity.insert(own("memory"), memory.into());
        }
        let (attributes, capacity) = (Arc::new(attributes), Arc::new(capacity));
        Device { driver: DRIVER.into(), attributes, capacity, resource: Some(RESOURCE.into()), ..Device::default() }
    };
    (0..count as usize).map(gpu).collect()
}

/// Whether it offers more of the resource than its labels say that it has GPUs.
fn is_sliced(kind: &InstanceType) -> bool {
    let counts = kind.labels.iter().filter(|(key, _)| key.ends_with("gpu-count")).flat_map(|(_, values)| values);
    counts.filter_map(|count| count.parse::<i64>().ok()).any(|count| count < kind.capacity.get(RESOURCE))
}
