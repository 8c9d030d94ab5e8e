//! Settles the order of binding, and the domain of each pod that a rule wider than a node concerns.
//!
//! After that, a pod's zone spread, affinity and preferences are just a mask, and only limits on single nodes are
//! left for the packing to watch. Any packing of the pins, bound in their order, passes the rules.

use ahash::AHashMap;
use podpack_encoder::{ClassId, MaskInterner, Problem, Rule, SharedMask};
use smallvec::SmallVec;

/// The preferences that a pod gives up, as indices into its class's list.
pub(crate) type Waived = SmallVec<[u32; 2]>;

/// Pods of one class that are held to the same targets.
pub(super) struct Pin {
    pub class: ClassId,
    pub targets: SharedMask,
    pub waived: Waived,
    pub count: u32,
    /// Its first and last place in the order.
    pub first: u32,
    pub last: u32,
    /// Pins with the same bundle share a node.
    pub bundle: Option<u32>,
}

impl Pin {
    /// The rules on single nodes that its pods keep.
    pub fn host_rules<'a>(&'a self, problem: &'a Problem) -> impl Iterator<Item = &'a Rule> {
        let class = &problem.classes[self.class as usize];
        let kept = (0..).zip(&class.preferences).filter(|(at, _)| !self.waived.contains(at));
        let rules = class.rules.iter().chain(kept.filter_map(|(_, preference)| preference.rule.as_ref()));
        rules.filter(|rule| problem.topology.layout_of(rule.tally).is_none())
    }
}

#[derive(Default)]
pub(super) struct Pins {
    pub list: Vec<Pin>,
    /// The order of binding, as runs of a pin and a number of its pods.
    pub order: Vec<(u32, u32)>,
    pub masks: MaskInterner,
    known: AHashMap<(ClassId, SharedMask, Waived, Option<u32>), u32>,
}

impl Pins {
    /// The number of the pin with these traits, which is added if it is new.
    pub fn pin(&mut self, class: ClassId, targets: SharedMask, waived: Waived, bundle: Option<u32>) -> u32 {
        let first = self.order.len() as u32;
        *self.known.entry((class, targets, waived, bundle)).or_insert_with_key(|(_, targets, waived, _)| {
            let (targets, waived) = (targets.clone(), waived.clone());
            self.list.push(Pin { class, targets, waived, count: 0, first, last: first, bundle });
            self.list.len() as u32 - 1
        })
    }

    /// Puts so many pods of a pin at the end of the order.
    pub fn append(&mut self, pin: u32, count: u32) {
        let held = &mut self.list[pin as usize];
        held.count += count;
        held.last = self.order.len() as u32;
        self.order.push((pin, count));
    }
}
