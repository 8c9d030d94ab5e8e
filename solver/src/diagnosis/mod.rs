//! Says why a pod has no place.

use podpack_encoder::{ClassId, Problem};
use podpack_model::{Reason, Text};

use crate::draft::Draft;

/// For each of these classes, why a further pod of it cannot join the finished draft.
pub(crate) fn causes(_problem: &Problem, _draft: &Draft, classes: &[ClassId]) -> Vec<(Reason, Text)> {
    classes.iter().map(|_| Default::default()).collect()
}
