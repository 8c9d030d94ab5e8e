//! One NodePool's disruption budgets, for a caller that follows them from moment to moment.

use jiff::Timestamp;
use podpack_model::{Budget, InputError};

use crate::kubernetes::budgets::active_pool_budgets;
use crate::syntax::field::{Context, Document};
use crate::syntax::tape::ObjectLimit;
use crate::syntax::{Field, json};

/// The budgets of a `karpenter.sh/v1` NodePool that are active at `now`.
pub fn read_pool_budgets(pool: &str, now: Timestamp) -> Result<Vec<Budget>, InputError> {
    let (context, mut budgets) = (Context::default(), Vec::new());
    json::read(&mut pool.as_bytes(), ObjectLimit::MANIFEST, &mut |_, parsed, at| {
        let document = Document { parsed, context: &context };
        budgets = active_pool_budgets(Field::root(&document, at).get("spec").get("disruption").get("budgets"), now)?;
        Ok(())
    })?;
    Ok(budgets)
}
