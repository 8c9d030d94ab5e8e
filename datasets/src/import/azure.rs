//! Azure VM sizes, from SkyPilot's sheet, by the formulas of Karpenter's Azure provider.

use podpack_model::{InputError, InstanceType, Resources, keys};

use super::draft::{Draft, NO_SIZE, add_devices, linux_type, set_label};
use super::gcp::reserve_by_tier;
use super::prices::Prices;
use super::sheet::{self, Row};
use super::{GIB, ImportSettings, MIB, NVIDIA_GPU, Source};

/// The zone label of a node that is placed anywhere in its region.
const REGIONAL: &str = "0";

pub(super) fn import(sources: &[Source], settings: &ImportSettings) -> Result<Draft, InputError> {
    let mut rows = sheet::read_all(sources)?;
    let (mut draft, region) = Draft::in_region(settings, rows.iter().filter_map(|row| row.region.as_deref()))?;
    rows.retain(|row| row.is_in(&region) && !row.instance_type.is_empty());
    let zones = if settings.zones.is_empty() { &[REGIONAL.into()][..] } else { &settings.zones };

    let mut prices = Prices::default();
    rows.iter().for_each(|row| prices.add_row(row));
    for row in &rows {
        let name = &row.instance_type;
        let offerings = prices.offerings(name, prices.zones(name, zones));
        draft.add(name, vm_size(row).map(|kind| InstanceType { offerings, ..kind }));
    }
    Ok(draft)
}

/// A name such as `Standard_D4ps_v5` holds the series, the vCPUs, letters for features, and the version.
fn vm_size(row: &Row) -> Result<InstanceType, &'static str> {
    const UNKNOWN: &str = "not the name of an Azure VM size";
    let name = &*row.instance_type;
    let mut parts = name.strip_prefix("Standard_").ok_or(UNKNOWN)?.split('_');
    let body = parts.next().unwrap_or_default();
    let (series, features) = body.split_at(body.find(|c: char| c.is_ascii_digit()).ok_or(UNKNOWN)?);
    let family = series.chars().next().ok_or(UNKNOWN)?;
    let version = parts.find_map(|part| part.strip_prefix('v')?.parse::<u8>().ok()).unwrap_or(1);

    let (vcpus, gib) = row.size().ok_or(NO_SIZE)?;
    if vcpus < 2 || gib < 3.5 {
        return Err("too small for AKS");
    } else if features.contains('-') || matches!(series, "DC" | "EC" | "NCC") {
        return Err("a constrained or confidential size");
    }
    let whole_gib = gib as i64;
    let capacity = Resources::from_iter([
        (keys::CPU, vcpus * 1000),
        (keys::MEMORY, ((whole_gib * GIB) as f64 * 0.925) as i64),
        (keys::PODS, 250),
        (keys::EPHEMERAL_STORAGE, 128_000_000_000),
    ]);
    let overhead = Resources::from_iter([
        (keys::CPU, 100 + 20 * (vcpus.min(4) - 2) + 10 * (vcpus - 4).max(0)),
        (keys::MEMORY, (reserve_by_tier(whole_gib * 1024).iter().sum::<i64>() / 100 + 750) * MIB),
    ]);
    // NVIDIA's Grace processors are Arm too, though their sizes lack the `p`.
    let arch = if features.contains('p') || name.contains("_GB") { "arm64" } else { "amd64" };
    let mut kind = linux_type(name, arch, capacity, &overhead);

    let is_nvidia = |gpu: &str| !["MI", "Radeon", "V620", "V710"].iter().any(|amd| gpu.starts_with(amd));
    let gpus = if row.accelerator.as_deref().is_some_and(is_nvidia) { row.whole_accelerators() } else { 0 };
    add_devices(&mut kind, NVIDIA_GPU, gpus);
    for (attribute, value) in [
        ("name", name.to_string()),
        ("family", family.to_string()),
        ("version", version.to_string()),
        ("cpu", vcpus.to_string()),
        ("memory", (whole_gib * 1024).to_string()),
        ("gpu-count", gpus.to_string()),
    ] {
        set_label(&mut kind, &format!("karpenter.azure.com/sku-{attribute}"), value);
    }
    Ok(kind)
}
