//! One record of `describe-instance-types`. Older records lack many fields, or have them as null.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Description {
    pub instance_type: String,
    pub hypervisor: Option<String>,
    pub supported_usage_classes: Option<Vec<String>>,
    pub processor_info: Processor,
    pub v_cpu_info: Cpus,
    pub memory_info: Memory,
    pub network_info: Network,
    pub ebs_info: Option<Ebs>,
    pub instance_storage_info: Option<Storage>,
    pub gpu_info: Option<Gpus>,
    pub neuron_info: Option<Neuron>,
    pub inference_accelerator_info: Option<Accelerators>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Processor {
    pub supported_architectures: Vec<String>,
    pub manufacturer: Option<String>,
    pub sustained_clock_speed_in_ghz: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Cpus {
    pub default_v_cpus: u16,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Memory {
    pub size_in_mi_b: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Network {
    pub maximum_network_interfaces: u16,
    pub ipv4_addresses_per_interface: u16,
    pub default_network_card_index: Option<usize>,
    pub network_cards: Option<Vec<NetworkCard>>,
    pub encryption_in_transit_supported: Option<bool>,
    pub efa_info: Option<Efa>,
}

impl Network {
    /// The interfaces of the default card, which is the only one that pods get addresses from.
    pub fn pod_interfaces(&self) -> u16 {
        let card = self.network_cards.iter().flatten().nth(self.default_network_card_index.unwrap_or(0));
        card.map_or(self.maximum_network_interfaces, |card| card.maximum_network_interfaces)
    }

    pub fn baseline_mbps(&self) -> i64 {
        let gbps: f64 = self.network_cards.iter().flatten().filter_map(|card| card.baseline_bandwidth_in_gbps).sum();
        (gbps * 1000.0).round() as i64
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct NetworkCard {
    maximum_network_interfaces: u16,
    baseline_bandwidth_in_gbps: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Efa {
    pub maximum_efa_interfaces: u16,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Ebs {
    pub maximum_ebs_attachments: Option<u16>,
    pub attachment_limit_type: Option<String>,
    pub ebs_optimized_support: Option<String>,
    pub ebs_optimized_info: Option<EbsBandwidth>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct EbsBandwidth {
    pub maximum_bandwidth_in_mbps: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Storage {
    pub total_size_in_g_b: Option<u32>,
    pub nvme_support: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Gpus {
    pub gpus: Vec<Device>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Neuron {
    pub neuron_devices: Vec<Device>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Accelerators {
    pub accelerators: Vec<Device>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Device {
    pub name: String,
    /// Zero for a fraction of a GPU.
    pub count: u16,
    pub manufacturer: Option<String>,
    pub memory_info: Option<Memory>,
    pub core_info: Option<Cores>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Cores {
    pub count: u16,
}
