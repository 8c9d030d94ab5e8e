//! Catalogs made from what a cloud's own tools print.

mod aws;
mod azure;
mod draft;
mod gcp;
mod ibm;
mod kwok;
mod numbers;
mod observed;
mod prices;
mod settings;
mod sheet;
mod source;
mod table;

use podpack_model::InputError;

pub use aws::AwsCall;
pub(crate) use aws::region_of as aws_region_of;
pub use draft::Imported;
pub use settings::{ImportSettings, Provider};
pub use source::Source;

/// Builds a catalog from saved files, which are told apart by what they hold.
pub fn import(provider: Provider, sources: &[Source], settings: &ImportSettings) -> Result<Imported, InputError> {
    let draft = match provider {
        Provider::Aws => aws::import(sources, settings),
        Provider::Gcp => gcp::import(sources, settings),
        Provider::Azure => azure::import(sources, settings),
        Provider::Ibm => ibm::import(sources, settings),
        Provider::Kwok => kwok::import(sources, settings),
    }?;
    draft.finish(provider, settings)
}
