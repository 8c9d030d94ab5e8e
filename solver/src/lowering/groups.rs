//! The pods that a bound is about: those that a plan places, by the preferences that they need not keep.

use std::collections::BTreeMap;

use podpack_encoder::{ClassId, Preference, Problem, Rule};

use super::pins::Waived;
use crate::rules::Valid;

#[derive(Clone, PartialEq)]
pub(crate) struct PodGroup {
    pub class: ClassId,
    pub waived: Waived,
    pub count: u32,
}

impl PodGroup {
    /// All pods but the `unplaced`, which keep either all their preferences or none.
    pub fn of_classes(problem: &Problem, unplaced: &[u32], keeping_preferences: bool) -> Vec<Self> {
        let group = |(class, left): (ClassId, &u32)| {
            let preferences = if keeping_preferences { 0 } else { problem.classes[class as usize].preferences.len() };
            Self { class, waived: (0..preferences as u32).collect(), count: problem.size_of(class) as u32 - left }
        };
        (0..).zip(unplaced).map(group).filter(|group| group.count > 0).collect()
    }

    /// The pods of a draft, each of which keeps what it keeps there.
    pub fn of_draft(problem: &Problem, valid: &Valid) -> Vec<Self> {
        let (mut keeping_all, mut counts) = (vec![0; problem.classes.len()], BTreeMap::<_, u32>::new());
        valid.draft.steps.iter().for_each(|step| keeping_all[step.class as usize] += 1);
        for lost in valid.given_up.chunk_by(|a, b| a.0 == b.0) {
            let class = valid.draft.steps[lost[0].0 as usize].class;
            keeping_all[class as usize] -= 1;
            *counts.entry((class, lost.iter().map(|entry| entry.1).collect::<Waived>())).or_default() += 1;
        }
        let whole = (0..).zip(keeping_all).map(|(class, count)| ((class, Waived::new()), count));
        let groups = whole.chain(counts).map(|((class, waived), count)| Self { class, waived, count });
        groups.filter(|group| group.count > 0).collect()
    }

    pub fn kept<'a>(&'a self, problem: &'a Problem) -> impl Iterator<Item = &'a Preference> + Clone {
        let preferences = (0..).zip(&problem.classes[self.class as usize].preferences);
        preferences.filter(|(at, _)| !self.waived.contains(at)).map(|(_, preference)| preference)
    }

    /// Its hard rules, then those of the preferences that it keeps.
    pub fn rules<'a>(&'a self, problem: &'a Problem) -> impl Iterator<Item = &'a Rule> + Clone {
        let soft = self.kept(problem).filter_map(|preference| preference.rule.as_ref());
        problem.classes[self.class as usize].rules.iter().chain(soft)
    }
}
