//! Moves running pods to cheaper nodes.

use podpack_encoder::{CatalogCache, TooLarge};
use podpack_model::{RepackSettings, Snapshot};

use crate::{Options, Outcome};

pub fn repack(
    snapshot: &Snapshot,
    options: &Options,
    _: &RepackSettings,
    cache: &CatalogCache,
) -> Result<Outcome, TooLarge> {
    crate::solve(snapshot, options, cache)
}
