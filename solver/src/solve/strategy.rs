//! The steps that pack an encoded problem.

use podpack_encoder::Problem;
use podpack_model::Plan;

use super::earlier::Amendments;
use super::head_start::HeadStart;
use super::optimize::optimize;
use super::proof::Proof;
use crate::clock::Clock;
use crate::draft::Draft;
use crate::lowering::{Attempt, SmallProblem};
use crate::options::{Options, Strategy};
use crate::ranking::Incumbent;
use crate::rules::{Valid, complete};
use crate::spot_share;
use crate::tuning::{FAST_EXACT_WORK, FIRST_PACKING_GRACE, FLOW_TIME, SPOT_CAP_ROUNDS};

/// The best valid draft that the strategy finds; for `reference`, the greedy's under the full rules. What is still
/// valid of an `earlier` draft is completed, and is improved on if it is better than a fresh packing.
pub(crate) fn pack<'p>(problem: &'p Problem, options: &Options, clock: Clock, earlier: Option<Draft>) -> Incumbent<'p> {
    clock.report("packing", 0.02, None);
    if options.strategy == Strategy::Reference {
        return Incumbent::from_reference(problem, options);
    }
    let steps = Steps { problem, options, clock, first_clock: clock.more(FIRST_PACKING_GRACE) };
    let amend = |plan: &Plan| Amendments::of(problem, plan, options, steps.first_clock);
    // An amended plan that is proven near enough needs no fresh packing, so that waits for the proof.
    let proves_first = options.strategy == Strategy::Optimize && options.earlier.is_some();
    let optimizes_afresh = options.strategy == Strategy::Optimize && !proves_first;
    let head_start = optimizes_afresh.then(|| HeadStart::new(problem, options, clock)).flatten();
    let baseline = || {
        head_start.iter().for_each(HeadStart::begin_baseline);
        let incumbent = Incumbent::from_reference(problem, options);
        let proves = (proves_first || head_start.is_some()) && incumbent.score.is_complete();
        let proof = proves.then(|| steps.prove(&incumbent, false));
        head_start.iter().for_each(|it| it.end_baseline(proof.as_ref()));
        (incumbent, proof)
    };
    let ((first, (mut incumbent, mut proof)), mut amendments) = rayon::join(
        || rayon::join(|| (!proves_first).then(|| steps.pack_afresh(None, head_start.as_ref())), baseline),
        || options.earlier.as_deref().and_then(amend),
    );
    if let Some(amended) = amendments.as_ref().and_then(|it| steps.keep_if_proven(&incumbent, it, &mut proof)) {
        return amended;
    }
    let first = first.unwrap_or_else(|| steps.pack_afresh(None, None));
    if let Some(earlier) = earlier {
        incumbent.offer(complete(problem, earlier));
    }
    let attempts = first.map(|(attempt, valid)| steps.settle_pins(&mut incumbent, attempt, valid));
    // A repack makes hundreds of quick packings, and gives the optimizer those that matter.
    if options.strategy == Strategy::Fast && !options.needs_no_bound && SmallProblem::may_suit(problem) {
        let scarce = attempts.iter().flatten().any(|attempt| attempt.scarce);
        let mut proof = Proof::about(problem, &incumbent, options, scarce, false);
        proof.look_for_optimum(&mut incumbent, FAST_EXACT_WORK, steps.first_clock);
    }
    // What is left to do after optimizing takes less time than all that came before.
    let clock = clock.less(clock.elapsed());
    let Some(attempts) = attempts.filter(|_| options.strategy == Strategy::Optimize && !clock.is_up()) else {
        amendments.iter().for_each(|amendments| _ = amendments.prefer(&mut incumbent));
        return incumbent;
    };
    let keep = |amendments| steps.keep_if_near_enough(&mut incumbent, amendments, &attempts, &mut proof);
    let proof = amendments.as_mut().and_then(keep).unwrap_or_else(|| {
        let proof = optimize(problem, &mut incumbent, attempts, proof, options, clock);
        amendments.iter().for_each(|amendments| _ = amendments.prefer(&mut incumbent));
        proof
    });
    proof.conclude(&mut incumbent, clock);
    incumbent
}

struct Steps<'p> {
    problem: &'p Problem,
    options: &'p Options,
    clock: Clock<'p>,
    /// For the packings that `fast` needs.
    first_clock: Clock<'p>,
}

impl<'p> Steps<'p> {
    /// The amended plan with its bounds, if the `proof` about a complete baseline shows that no plan saves the margin.
    fn keep_if_proven<'i>(
        &self,
        baseline: &Incumbent<'i>,
        amendments: &Amendments,
        proof: &mut Option<Proof<'p>>,
    ) -> Option<Incumbent<'i>> {
        let mut amended = proof.as_ref().map(|_| baseline.clone())?;
        amendments.prefer(&mut amended).then_some(())?;
        let is_enough =
            |it: &mut Proof| it.holds_for(&amended) && it.is_within(amended.score.cost, self.options.margin());
        proof.take_if(is_enough)?.conclude(&mut amended, self.clock);
        Some(amended)
    }

    /// Offers the amendments, first with no pod moved and then with a few. Returns the proof that a search would not
    /// save enough to move more, if the flow LP gives it.
    fn keep_if_near_enough(
        &self,
        incumbent: &mut Incumbent,
        amendments: &mut Amendments,
        attempts: &[Attempt],
        proof: &mut Option<Proof<'p>>,
    ) -> Option<Proof<'p>> {
        let earlier = &self.options.earlier.as_deref()?.summary;
        let gap =
            self.options.trusted_gap(earlier.hourly_cost, earlier.same_preferences_lower_bound.or(earlier.lower_bound));
        let scarce = attempts.iter().any(|attempt| attempt.scarce);
        proof.take_if(|proof| scarce || !proof.holds_for(incumbent));
        let mut is_enough = |amendments: &Amendments| {
            amendments.prefer(incumbent)
                && proof.get_or_insert_with(|| self.prove(incumbent, scarce)).is_within(incumbent.score.cost, gap)
        };
        if is_enough(amendments) {
            return proof.take();
        }
        amendments.move_a_few(self.problem, self.options, self.clock);
        if is_enough(amendments) { proof.take() } else { None }
    }

    fn prove(&self, incumbent: &Incumbent, scarce: bool) -> Proof<'p> {
        let mut proof = Proof::about(self.problem, incumbent, self.options, scarce, false);
        proof.raise_by_flow(self.clock.share(FLOW_TIME));
        proof
    }

    fn pack_afresh(&self, spot_cpu: Option<i64>, head_start: Option<&HeadStart>) -> Option<(Attempt<'p>, Valid)> {
        let mut attempt = Attempt::afresh(self.problem, spot_cpu, self.first_clock)?;
        attempt.polish(self.options.seed, self.clock);
        let draft = attempt.draft();
        let go_on = || head_start.map(|it| it.after_packing(&mut attempt));
        let (valid, _) = rayon::join(|| complete(self.problem, draft), go_on);
        Some((attempt, valid))
    }

    /// Offers the first packing, and returns the attempts that are worth improving. Where its pins lose to another
    /// plan or leave pods out, which happens when room is short, the incumbent supplies a second set.
    fn settle_pins(&self, incumbent: &mut Incumbent, first: Attempt<'p>, valid: Valid) -> Vec<Attempt<'p>> {
        let problem = self.problem;
        let is_whole = valid.draft.steps.len() == first.pods();
        let over_share = spot_share::exceeded(problem, &valid.draft);
        let led = incumbent.offer(valid);
        self.pack_under_spot_caps(incumbent, over_share);
        // Without a cap, the optimizer would gather the nodes in the cheapest spot market.
        let mut attempts = Vec::from_iter(problem.settings.max_spot_share.is_none().then_some(first));
        let is_outdone = !self.first_clock.is_up() && incumbent.favour_priority() || !led;
        if (is_outdone || !is_whole || attempts.is_empty())
            && let Some(attempt) = Attempt::following(problem, &incumbent.best, self.first_clock)
        {
            incumbent.offer(complete(problem, attempt.draft()));
            attempts.push(attempt);
        }
        attempts
    }

    /// While a packing exceeds the spot share, packs again under what it `allowed` a market.
    fn pack_under_spot_caps(&self, incumbent: &mut Incumbent, mut allowed: Option<i64>) {
        for round in 1..=SPOT_CAP_ROUNDS {
            let cap = allowed.map(|allowed| if round < SPOT_CAP_ROUNDS { allowed } else { 0 });
            let Some((capped, valid)) = cap.and_then(|cap| self.pack_afresh(Some(cap), None)) else { return };
            allowed = spot_share::exceeded(self.problem, &capped.draft());
            incumbent.offer(valid);
        }
    }
}
