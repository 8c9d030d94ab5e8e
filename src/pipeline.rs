//! The steps that the library and the program share, on the internal crates' types. Not public API.

use podpack_datasets::{DEFAULT_CATALOG, check_embedded_fits, embedded_catalog};
use podpack_ingest::{Comparison, Reader};
use podpack_model::{CostCheck, InputError, Plan, Price, RepackSettings, Snapshot, Warning, WarningCode};
use podpack_solver::{CatalogCache, Options, Strategy};

use crate::{Error, Violation};

/// Makes the snapshot, on the embedded catalog if the reader was given none.
pub fn finish_reading(reader: Reader) -> Result<Snapshot, Error> {
    finish_reading_for(reader, &Options::default())
}

/// Where a zone is to be lost and the input has no nodes, it is first planned under `options`. A time limit is kept for
/// the plan that follows, so under one the first is that of `fast`.
pub fn finish_reading_for(reader: Reader, options: &Options) -> Result<Snapshot, Error> {
    let (lost_zone, deadline) = (reader.options().lose_zone.clone(), reader.options().deadline.clone());
    let mut snapshot = reader.finish(|| embedded_catalog(DEFAULT_CATALOG))?;
    check_embedded_fits(&snapshot)?;
    if let Some(zone) = lost_zone {
        let strategy = if options.deadline.at.is_some() { quick(options.strategy) } else { options.strategy };
        let options = Options { strategy, deadline, ..options.clone() };
        podpack_analysis::lose_zone(&mut snapshot, &zone, |whole| {
            plan(whole, &options, None, &CatalogCache::default())
        })?;
    }
    Ok(snapshot)
}

/// What a change costs. `max_increase` is in dollars a month.
pub fn check(
    comparison: Comparison,
    options: &Options,
    max_increase: Option<f64>,
    cache: &CatalogCache,
) -> Result<CostCheck, Error> {
    if comparison.base.options().lose_zone.is_some() {
        return Err(InputError::new("a check cannot lose a zone; a solve or a repack can").into());
    }
    let [before, after] = comparison.finish(|| embedded_catalog(DEFAULT_CATALOG))?;
    [&before, &after].into_iter().try_for_each(check_embedded_fits)?;
    // The figure rests on no search, and the plans that go with it must not vary with the seed either.
    let options = Options { strategy: quick(options.strategy), seed: 0, ..options.clone() };
    let mut check =
        podpack_analysis::check(&before, &after, &options.settings, cache, |it| plan(it, &options, None, cache))?;
    check.summary.set_max_increase(max_increase);
    Ok(check)
}

fn quick(strategy: Strategy) -> Strategy {
    if strategy == Strategy::Optimize { Strategy::Fast } else { strategy }
}

/// Solves or repacks, validates the plan, and adds what its provider needs, such as subnets and group sizes.
pub fn plan(
    snapshot: &Snapshot,
    options: &Options,
    repack: Option<&RepackSettings>,
    cache: &CatalogCache,
) -> Result<Plan, Error> {
    let mut plan = first_valid(options.strategy, |strategy| {
        let options = Options { strategy, ..options.clone() };
        let solved = match repack {
            Some(repack) => podpack_solver::repack(snapshot, &options, repack, cache),
            None => podpack_solver::solve(snapshot, &options, cache),
        };
        let plan = solved.map_err(|too_large| {
            let mut error = InputError::new(too_large.to_string());
            error.too_large = true;
            error
        })?;
        let verdict = podpack_validators::validate(snapshot, &plan, &options.settings);
        Ok((plan, verdict.violations))
    })?;
    add_coverage(snapshot, &mut plan);
    withhold_false_bounds(&mut plan);
    plan.summary.saving_by_cause = podpack_solver::saving_by_cause(snapshot, &plan);
    podpack_ingest::finish_plan(snapshot, &mut plan);
    plan.summary.lost_zone = snapshot.lost_zone.clone();
    plan.warnings.splice(0..0, snapshot.warnings.iter().cloned());
    Ok(plan)
}

/// The warnings that [`plan`] added to the snapshot's.
pub fn solve_warnings<'a>(snapshot: &Snapshot, plan: &'a Plan) -> &'a [Warning] {
    &plan.warnings[snapshot.warnings.len()..]
}

/// Also states the bills that the strategy left out, as `reference` does.
fn add_coverage(snapshot: &Snapshot, plan: &mut Plan) {
    if snapshot.commitments.is_empty() {
        return;
    }
    let after = podpack_validators::bill_after(snapshot, plan);
    plan.coverage = Some(after.coverage);
    if plan.removals.is_some() {
        let now = podpack_validators::bill_now(snapshot);
        plan.current_coverage = Some(now.coverage);
        plan.summary.current_hourly_bill.get_or_insert(now.total);
        plan.summary.resulting_hourly_bill.get_or_insert(after.total);
    } else {
        plan.summary.hourly_bill.get_or_insert(after.total);
    }
}

/// A bound above the cost of a valid plan is a bug, and proves nothing.
fn withhold_false_bounds(plan: &mut Plan) {
    let summary = &mut plan.summary;
    let (paid, resulting) = (summary.paid(), summary.paid_before_and_after().map(|(_, after)| after));
    let bounds = [
        (&mut summary.lower_bound, Some(paid)),
        (&mut summary.same_preferences_lower_bound, Some(paid)),
        (&mut summary.resulting_lower_bound, resulting.or(summary.resulting_hourly_cost)),
    ];
    for (bound, cost) in bounds {
        if bound.take_if(|bound| Some(Price::from_dollars(*bound)) > cost.map(Price::from_dollars)).is_some() {
            let message = "this is a bug in podpack: the lower bound failed validation, so it is left out";
            plan.warnings.push(Warning::new(WarningCode::InternalError, message));
        }
    }
}

/// Tries `asked`, then each simpler strategy, until one breaks no rule.
fn first_valid(
    asked: Strategy,
    mut attempt: impl FnMut(Strategy) -> Result<(Plan, Vec<Violation>), Error>,
) -> Result<Plan, Error> {
    let mut bugs = Vec::new();
    let mut strategy = asked;
    loop {
        let (mut plan, mut violations) = attempt(strategy)?;
        if violations.is_empty() {
            plan.warnings.splice(0..0, bugs);
            return Ok(plan);
        }
        let more = violations.len() - 1;
        let first = violations.swap_remove(0);
        let broken = if more == 0 { first.to_string() } else { format!("{first}; and {more} more") };
        if asked == Strategy::Reference {
            let message = format!("the reference plan is invalid, as Karpenter's can be ({broken})");
            plan.warnings.push(Warning::new(WarningCode::ReferenceInvalid, message));
            return Ok(plan);
        }
        let (name, simpler) = match strategy {
            Strategy::Optimize => ("optimize", Strategy::Fast),
            Strategy::Fast => ("fast", Strategy::Reference),
            Strategy::Reference => return Err(Error::NoValidPlan(first)),
        };
        let message = format!(
            "this is a bug in podpack: the {name} plan failed validation ({broken}), so a simpler strategy's is used"
        );
        bugs.push(Warning::new(WarningCode::InternalError, message));
        strategy = simpler;
    }
}

#[cfg(test)]
mod tests {
    use podpack_model::{Placement, Settings};

    use super::*;

    /// Runs strategies of which `broken` give an invalid plan. Each plan names its strategy in a warning.
    fn run(asked: Strategy, broken: &[Strategy]) -> Result<Vec<String>, Error> {
        let plan = first_valid(asked, |strategy| {
            let mut plan = Plan::default();
            if broken.contains(&strategy) {
                plan.placements.push(Placement::default());
            }
            let verdict = podpack_validators::validate(&Snapshot::default(), &plan, &Settings::default());
            plan.warnings.push(Warning::new(WarningCode::Unknown, format!("{strategy:?}")));
            Ok((plan, verdict.violations))
        });
        Ok(plan?.warnings.into_iter().map(|warning| warning.message).collect())
    }

    #[test]
    fn an_invalid_plan_gives_way_to_the_next_strategys_and_is_reported() {
        let warnings = run(Strategy::Optimize, &[Strategy::Optimize]).unwrap();
        assert!(warnings[0].starts_with("this is a bug in podpack: the optimize plan failed validation"));
        assert_eq!(warnings[1..], ["Fast"]);
    }

    #[test]
    fn a_bound_above_the_cost_is_withheld_and_reported() {
        let mut plan = Plan::default();
        (plan.summary.hourly_cost, plan.summary.lower_bound) = (15.0, Some(17.0));
        (plan.summary.resulting_hourly_cost, plan.summary.resulting_lower_bound) = (Some(20.0), Some(20.0));
        withhold_false_bounds(&mut plan);
        assert_eq!((plan.summary.lower_bound, plan.summary.resulting_lower_bound), (None, Some(20.0)));
        assert_eq!(plan.warnings[0].code, WarningCode::InternalError);
    }

    #[test]
    fn the_reference_only_warns_when_it_was_asked_for() {
        let warnings = run(Strategy::Reference, &[Strategy::Reference]).unwrap();
        assert!(warnings[1].starts_with("the reference plan is invalid"), "{warnings:?}");
    }

    #[test]
    fn an_invalid_reference_is_no_fall_back() {
        let result = run(Strategy::Fast, &[Strategy::Fast, Strategy::Reference]);
        assert!(matches!(result, Err(Error::NoValidPlan(_))), "{result:?}");
    }
}
