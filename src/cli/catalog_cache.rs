//! The catalogs that `podpack catalog fetch` keeps for the user, and their use for a cluster of the same region.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use podpack::pipeline;
use podpack_datasets::{aws_region_among, is_aws_region};
use podpack_ingest::{Reader, catalog_object, read_catalogs};
use podpack_model::{Catalog, Snapshot, Warning, WarningCode};
use podpack_report::text::counted;

use crate::cli::whole_file;

fn folder() -> Result<PathBuf> {
    let root = match std::env::var_os("PODPACK_CACHE_DIR").filter(|path| !path.is_empty()) {
        Some(path) => path.into(),
        None => etcetera::choose_base_strategy()?.cache_dir().join("podpack"),
    };
    Ok(root.join("catalogs"))
}

pub fn today() -> Date {
    TimeZone::UTC.to_datetime(Timestamp::now()).date()
}

/// Returns the path of the file.
pub fn store(catalog: &Catalog) -> Result<PathBuf> {
    let folder = folder()?;
    fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
    let path = folder.join(format!("{}.json", catalog.name));
    whole_file::write_json(&path, &catalog_object(catalog))?;
    Ok(path)
}

/// The cached catalog of a name such as `aws-eu-west-1`, with a warning that says how old it is.
pub fn load(name: &str) -> Result<Option<Arc<Catalog>>> {
    let region = name.strip_prefix("aws-").filter(|region| is_aws_region(region));
    // A user without a home folder has no cache.
    let (Some(region), Ok(folder)) = (region, folder()) else { return Ok(None) };
    let path = folder.join(format!("{name}.json"));
    let refresh = format!("`podpack catalog fetch aws --region {region}` renews it");
    let read = match File::open(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        opened => opened.map_err(anyhow::Error::from).and_then(|file| Ok(read_catalogs(name, file)?)),
    };
    let mut catalog =
        read.with_context(|| format!("cannot read the cached catalog {}; {refresh}", path.display()))?.remove(0);
    let age = match catalog.priced_on.as_deref().and_then(|day| day.parse::<Date>().ok()) {
        Some(day) => match usize::try_from((today() - day).get_days()) {
            Ok(days @ 1..) => format!("fetched {} ago, on {day}", counted(days, "day")),
            _ => "fetched today".into(),
        },
        None => "of unknown age".into(),
    };
    let message = format!("prices are from the cached catalog {name}, {age}; {refresh}");
    Arc::make_mut(&mut catalog).warnings.push(Warning::new(WarningCode::CachedCatalog, message));
    Ok(Some(catalog))
}

/// Gives a reader that has read its objects, and no catalog, the cached one of their region.
pub fn add_to(reader: &mut Reader) -> Result<()> {
    if !reader.has_catalog()
        && let Some(region) = aws_region_among(&reader.locations())
        && let Some(catalog) = load(&format!("aws-{region}"))?
    {
        reader.add_catalog(catalog);
    }
    Ok(())
}

pub fn finish_reading(mut reader: Reader) -> Result<Snapshot> {
    add_to(&mut reader)?;
    Ok(pipeline::finish_reading(reader)?)
}
