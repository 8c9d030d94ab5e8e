//! The classes that each rule between pods selects, found across cores before the rules are encoded one by one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ahash::AHashMap;
use podpack_model::{LabelSelector, PodTerm, PreferencePolicy, Text};
use rayon::prelude::*;

use crate::by_value::Hashed;
use crate::census::CLASSES_A_TASK;
use crate::{Census, ClassId, SelectorIndex, TooLarge};

const MOST_MEMBERSHIPS: usize = 1 << 26;

/// In ascending order.
pub(crate) type Members = Arc<[ClassId]>;
/// The namespaces, or `None` for all, and a selector.
type Selection<'s> = (Option<&'s [Text]>, &'s LabelSelector);

/// By the addresses of a selection, which are far quicker to hash than its texts.
pub(crate) struct Selections(AHashMap<[usize; 2], Members>);

impl Selections {
    pub fn find(census: &Census, index: &SelectorIndex, policy: PreferencePolicy) -> Result<Self, TooLarge> {
        let all = encoded_selections(census, policy == PreferencePolicy::Respect);
        let hashed: Vec<_> = all.par_iter().with_min_len(CLASSES_A_TASK).map(Hashed::new).collect();
        let (mut numbers, mut distinct) = (AHashMap::with_capacity(all.len()), Vec::new());
        let number = |(hashed, &selection)| {
            *numbers.entry(hashed).or_insert_with(|| {
                distinct.push(selection);
                distinct.len() - 1
            })
        };
        let numbered = Vec::from_iter(hashed.into_iter().zip(&all).map(number));
        let memberships = AtomicUsize::new(0);
        let select = |(namespaces, selector): Selection| {
            let members = index.select(&census.identities, namespaces, selector);
            let before = memberships.fetch_add(members.len(), Ordering::Relaxed);
            (before + members.len() <= MOST_MEMBERSHIPS).then(|| Members::from(members))
        };
        let members: Option<Vec<_>> = distinct.into_par_iter().with_min_len(CLASSES_A_TASK).map(select).collect();
        let what = "pairs of a pod selector and a kind of pod that it selects";
        let members = members.ok_or(TooLarge { what, limit: MOST_MEMBERSHIPS })?;
        Ok(Self(all.iter().zip(numbered).map(|(&it, number)| (addresses(it), members[number].clone())).collect()))
    }

    /// Both must be borrowed from a spec of the census. A null selector picks none.
    pub fn of(&self, namespaces: Option<&[Text]>, selector: &Option<LabelSelector>) -> Members {
        selector.as_ref().map(|selector| self.0[&addresses((namespaces, selector))].clone()).unwrap_or_default()
    }
}

fn addresses((namespaces, selector): Selection) -> [usize; 2] {
    [namespaces.map_or(0, |namespaces| namespaces.as_ptr().addr()), std::ptr::from_ref(selector).addr()]
}

/// Those of the pods to be placed, and of the anti-affinity of any pod, which repels both ways.
fn encoded_selections(census: &Census, with_preferences: bool) -> Vec<Selection<'_>> {
    fn of_term(term: &PodTerm) -> Option<Selection<'_>> {
        Some((term.namespaces.as_deref(), term.selector.as_ref()?))
    }
    let repelling = census.identities.iter().flat_map(|identity| &identity.spec.anti_affinity);
    let mut all = Vec::from_iter(repelling.filter_map(of_term));
    for identity in census.identities[..census.pending_classes].iter().filter(|it| it.refusal.is_none()) {
        let (spec, own) = (&*identity.spec, Some(std::slice::from_ref(&identity.spec.namespace)));
        let preferred = spec.preferred_affinity.iter().chain(&spec.preferred_anti_affinity).map(|each| &each.term);
        all.extend(spec.affinity.iter().chain(preferred.filter(|_| with_preferences)).filter_map(of_term));
        let spreads = spec.spreads.iter().filter(|spread| spread.required || with_preferences);
        all.extend(spreads.filter_map(|spread| Some((own, spread.selector.as_ref()?))));
    }
    all
}
