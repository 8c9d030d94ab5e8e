//! Whether one pod alone can have its devices on a node, however its requests compete.

use podpack_model::{Attribute, WantedDevices};

/// The steps after which a search gives up.
const WORK: u32 = 20_000;

/// One alternative of a request, on one node.
#[derive(Clone)]
pub struct Choice {
    /// The free devices that it may take, in ascending order.
    pub candidates: Vec<usize>,
    pub count: usize,
    /// Indices into the pod's constraints.
    pub constraints: Vec<usize>,
}

pub struct Constraint<'a> {
    pub distinct: bool,
    /// The attribute of each device of the node.
    pub values: Vec<Option<&'a Attribute>>,
}

/// A pod's requests on one node.
#[derive(Default)]
pub struct Requests<'a> {
    /// For each request, the index of its claim and its alternatives.
    pub choices: Vec<(usize, Vec<Choice>)>,
    pub constraints: Vec<Constraint<'a>>,
}

impl Requests<'_> {
    /// `None` if the search gave up.
    pub fn can_be_met(&self) -> Option<bool> {
        Search { requests: self, taken: Vec::new(), work: WORK }.meet_from(0)
    }
}

struct Search<'s, 'a> {
    requests: &'s Requests<'a>,
    /// Each device with the claim and choice that took it.
    taken: Vec<(usize, usize, &'s Choice)>,
    work: u32,
}

impl<'s> Search<'s, '_> {
    fn meet_from(&mut self, request: usize) -> Option<bool> {
        let Some((claim, choices)) = self.requests.choices.get(request) else { return Some(true) };
        let held = self.taken.iter().filter(|(_, by, _)| by == claim).count();
        for choice in choices.iter().filter(|choice| held + choice.count <= WantedDevices::MOST) {
            if self.take(request, choice, &choice.candidates, choice.count)? {
                return Some(true);
            }
        }
        Some(false)
    }

    /// Takes `lacking` more of `among`, and goes on to the next request.
    fn take(&mut self, request: usize, choice: &'s Choice, among: &[usize], lacking: usize) -> Option<bool> {
        if lacking == 0 {
            return self.meet_from(request + 1);
        }
        for (at, &device) in among.iter().enumerate().take((among.len() + 1).saturating_sub(lacking)) {
            self.work = self.work.checked_sub(1)?;
            if self.may_take(choice, device) {
                self.taken.push((device, self.requests.choices[request].0, choice));
                if self.take(request, choice, &among[at + 1..], lacking - 1)? {
                    return Some(true);
                }
                self.taken.pop();
            }
        }
        Some(false)
    }

    fn may_take(&self, choice: &Choice, device: usize) -> bool {
        self.taken.iter().all(|&(other, _, by)| {
            let mut common = choice.constraints.iter().filter(|at| by.constraints.contains(at));
            other != device
                && common.all(|&at| {
                    let Constraint { distinct, values } = &self.requests.constraints[at];
                    (values[device] != values[other]) == *distinct
                })
        })
    }
}
