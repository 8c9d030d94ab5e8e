//! Starts from an earlier plan, whose placements stay unless moving them saves enough.

use podpack_encoder::Problem;
use podpack_model::{Plan, Price};
use podpack_packing::Schedule;

use crate::clock::Clock;
use crate::draft::PlanAsDraft;
use crate::lowering::Attempt;
use crate::options::{Options, Strategy};
use crate::ranking::Incumbent;
use crate::rules::{Valid, complete, place_the_rest, replay_with_retries};
use crate::tuning::{MOVED_TO_AMEND, RETRIES_TO_AMEND, amending_work, polish_work};

/// The earlier plan, amended for today's pods.
pub(super) struct Amendments<'p> {
    /// Those that move most pods first. The last moves none.
    drafts: Vec<Valid>,
    margin: f64,
    /// The packing behind the last, and how many of its pods may yet be moved.
    movable: Option<(Attempt<'p>, u32)>,
}

impl<'p> Amendments<'p> {
    /// Those that move no pod. `None` if nothing of the earlier plan is still valid.
    pub fn of(problem: &'p Problem, earlier: &Plan, options: &Options, clock: Clock) -> Option<Self> {
        let valid = replay_with_retries(problem, PlanAsDraft::new(problem, earlier).draft, RETRIES_TO_AMEND);
        let kept = valid.draft.clone();
        if kept.steps.is_empty() {
            return None;
        }
        let (completed, margin) = (place_the_rest(problem, valid), options.margin());
        let Some(mut attempt) = Attempt::amending(problem, &kept, &completed, clock) else {
            return Some(Self { drafts: vec![completed], margin, movable: None });
        };
        let unmoved = improve(problem, &mut attempt, options, clock);
        // The greedy's draft moves no pod either, but it may launch an earlier node as a larger type.
        let is_worse = unmoved.draft.steps.len() < completed.draft.steps.len();
        let mut drafts =
            Vec::from_iter((is_worse || unmoved.given_up.len() > completed.given_up.len()).then(|| completed.clone()));
        let keeps_nodes = completed.draft.launches.starts_with(&kept.launches);
        drafts.push(if keeps_nodes && completed.draft.steps.len() == kept.steps.len() { completed } else { unmoved });
        let pods = (kept.steps.len() as f64 * MOVED_TO_AMEND) as u32;
        Some(Self { drafts, margin, movable: (options.strategy == Strategy::Optimize).then_some((attempt, pods)) })
    }

    /// Adds one that moves a few pods to make better nodes. That search takes longer than all the rest.
    pub fn move_a_few(&mut self, problem: &Problem, options: &Options, clock: Clock) {
        if let Some((mut attempt, pods)) = self.movable.take()
            && attempt.loosen(pods)
        {
            self.drafts.insert(0, improve(problem, &mut attempt, options, clock));
        }
    }

    /// Adds each draft as `change` leaves it, if it changes it, as one that moves more.
    pub fn with_changed(self, change: impl Fn(&Valid) -> Option<Valid>) -> Self {
        let drafts = self.drafts.into_iter().flat_map(|valid| [change(&valid), Some(valid)]).flatten().collect();
        Self { drafts, ..self }
    }

    /// Makes the incumbent the one that moves fewest pods among those within the margin of the cheapest plan known.
    /// Returns whether there is one.
    pub fn prefer(&self, incumbent: &mut Incumbent) -> bool {
        self.drafts.iter().for_each(|valid| _ = incumbent.offer(valid.clone()));
        let ceiling = Price::from_dollars(incumbent.score.cost.dollars() * (1.0 + self.margin));
        self.drafts.iter().filter(|&valid| incumbent.offer_up_to(valid.clone(), ceiling)).count() > 0
    }
}

fn improve(problem: &Problem, attempt: &mut Attempt, options: &Options, clock: Clock) -> Valid {
    let (loose, all) = (attempt.loose_copies(), attempt.pods() as u64);
    let work = if options.strategy == Strategy::Optimize { amending_work(loose, all) } else { polish_work(loose) };
    if work > 0 {
        let mut schedule = Schedule::new(work, Default::default());
        attempt.refine(options.seed, clock, |it| it.run(&mut schedule, 1.0, || 0.0, |_, _| (), clock.stop()));
    }
    complete(problem, attempt.draft())
}
