//! Price sheets: SkyPilot's `vms.csv`, or any CSV with some of its columns.

use podpack_model::InputError;

use super::Source;
use super::source::amount;

/// One line of a sheet. An absent column reads as an empty cell.
#[derive(Clone, Debug)]
pub(super) struct Row {
    /// Empty on a line that prices accelerators alone.
    pub instance_type: String,
    pub region: Option<String>,
    pub zone: Option<String>,
    pub price: Option<f64>,
    pub spot_price: Option<f64>,
    pub vcpus: Option<f64>,
    pub memory_gib: Option<f64>,
    pub arch: Option<String>,
    pub accelerator: Option<String>,
    pub accelerator_count: Option<f64>,
    pub network_mbps: Option<f64>,
    pub branch_interfaces: Option<f64>,
}

impl Row {
    /// Its whole vCPUs and its memory in GiB.
    pub fn size(&self) -> Option<(i64, f64)> {
        Some((self.vcpus? as i64, self.memory_gib?)).filter(|&(vcpus, gib)| vcpus > 0 && gib > 0.0)
    }

    /// Its accelerators, of which a fraction counts as none: Kubernetes hands out whole devices.
    pub fn whole_accelerators(&self) -> i64 {
        self.accelerator_count.unwrap_or(0.0) as i64
    }

    pub fn is_in(&self, region: &str) -> bool {
        self.region.as_deref().is_none_or(|own| own == region)
    }
}

pub(super) fn read_all(sources: &[Source]) -> Result<Vec<Row>, InputError> {
    Ok(sources.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat())
}

pub(super) fn read(source: &Source) -> Result<Vec<Row>, InputError> {
    let malformed = |error: csv::Error| source.error("", "", error.to_string());
    let mut reader = csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_reader(source.text.as_bytes());
    let headings = reader.headers().map_err(malformed)?.clone();
    let column = |name: &str| headings.iter().position(|heading| heading.eq_ignore_ascii_case(name));
    if column("InstanceType").is_none() || column("Price").is_none() {
        let expected = "expected comma-separated values under the headings InstanceType and Price";
        return Err(source.error("line 1", "", expected));
    }
    // SkyPilot's Azure sheet leaves the comma of `V1,V2` unquoted in its last column.
    let ragged = column("Generation") == Some(headings.len() - 1);

    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.map_err(malformed)?;
        let line = format!("line {}", record.position().map_or(0, csv::Position::line));
        if record.len() < headings.len() || (record.len() > headings.len() && !ragged) {
            return Err(source.error(&line, "", format!("{} cells under {} headings", record.len(), headings.len())));
        }
        let cell = |name: &str| column(name).map(|at| &record[at]).filter(|cell| !cell.is_empty());
        let text = |name: &str| cell(name).map(String::from);
        let number = |name: &str| cell(name).map(amount).transpose().map_err(|why| source.error(&line, name, why));
        rows.push(Row {
            instance_type: text("InstanceType").unwrap_or_default(),
            region: text("Region"),
            zone: text("AvailabilityZone"),
            price: number("Price")?,
            spot_price: number("SpotPrice")?,
            vcpus: number("vCPUs")?,
            memory_gib: number("MemoryGiB")?,
            arch: text("Arch"),
            accelerator: text("AcceleratorName"),
            accelerator_count: number("AcceleratorCount")?,
            network_mbps: number("NetworkMbps")?,
            branch_interfaces: number("BranchInterfaces")?,
        });
    }
    Ok(rows)
}
