//! Why there is no snapshot or no plan.

use crate::{InputError, Violation};

/// Why there is no snapshot or no plan. Pods that have no place are not an error: the plan lists them.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An object or an option is malformed, or the input is past a limit of size.
    #[error(transparent)]
    Input(#[from] InputError),
    /// Every strategy's plan failed validation, which is a bug in podpack.
    #[error("this is a bug in podpack: no strategy gave a valid plan ({0})")]
    NoValidPlan(Violation),
}

/// Refuses a share that is not from 0 to 1.
pub(crate) fn check_fraction(option: &str, fraction: f64) -> Result<f64, InputError> {
    if (0.0..=1.0).contains(&fraction) {
        Ok(fraction)
    } else {
        Err(InputError::new(format!("{option} is {fraction}, which is not a fraction from 0 to 1")))
    }
}
