//! What still holds of an earlier repack.

use ahash::AHashSet;
use podpack_encoder::TooLarge;
use podpack_model::{Plan, Text};

use super::cluster::Removal;
use super::trial::{Repack, Trial};
use crate::options::Options;

/// Removes those of the plan's nodes that may still go, and keeps its placements as far as they are valid.
pub(super) fn amend(quick: Trial, options: &Options, earlier: &Plan) -> Result<Option<Repack>, TooLarge> {
    let removed: AHashSet<&Text> = earlier.removals.iter().flatten().map(|removal| &removal.node).collect();
    let candidates = quick.cluster.candidates.iter().enumerate();
    let nodes = Vec::from_iter(candidates.filter(|(_, it)| removed.contains(&it.node.name)).map(|(id, _)| id));
    if nodes.is_empty() || quick.cluster.moves(&nodes) > quick.cluster.most_moves {
        return Ok(None);
    }
    let options = Options { earlier: options.earlier.clone(), ..quick.options.clone() };
    Ok(Trial { options: &options, ..quick }.run(Removal { nodes, ..Removal::default() })?.repack)
}
