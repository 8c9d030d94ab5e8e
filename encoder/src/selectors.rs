//! Finds the classes that a label selector picks, without trying it on every class.

use ahash::RandomState;
use podpack_model::{LabelSelector, Operator, Text};
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::census::{CLASSES_A_TASK, Census, ClassId, Identity};
use crate::matching::accepts;

/// A namespace, or `None` for all of them, and a label, or `None` for any.
type Term<'s> = (Option<&'s str>, Option<(&'s str, &'s str)>);

/// An inverted index from terms to classes. It keeps each term's hash alone, so what it finds is checked again.
#[derive(Clone, Default)]
pub struct SelectorIndex {
    hasher: RandomState,
    /// In ascending order.
    postings: Vec<(u64, ClassId)>,
}

impl SelectorIndex {
    pub(crate) fn new(census: &Census) -> Self {
        let hasher = &RandomState::new();
        let postings_of = |(class, identity): (usize, &Identity)| {
            let labels = identity.labels.iter().filter(|(key, _)| census.selector_keys.contains(*key));
            let labels = labels.map(|(key, value)| Some((&**key, &**value))).chain([None]);
            let terms = labels.flat_map(|label| [(Some(&*identity.spec.namespace), label), (None, label)]);
            SmallVec::<[_; 6]>::from_iter(terms.map(|term: Term| (hasher.hash_one(term), class as ClassId)))
        };
        let classes = census.identities.par_iter().enumerate().with_min_len(CLASSES_A_TASK);
        let mut postings: Vec<_> = classes.flat_map_iter(postings_of).collect();
        postings.par_sort_unstable();
        Self { hasher: hasher.clone(), postings }
    }

    fn postings(&self, term: Term) -> &[(u64, ClassId)] {
        let hash = self.hasher.hash_one(term);
        let rest = &self.postings[self.postings.partition_point(|posting| posting.0 < hash)..];
        &rest[..rest.partition_point(|posting| posting.0 == hash)]
    }

    /// The classes, in ascending order, that the selector picks in these namespaces (`None` for all).
    /// The selector must be that of a pod in the snapshot, since only their keys are indexed.
    pub fn select(&self, all: &[Identity], namespaces: Option<&[Text]>, selector: &LabelSelector) -> Vec<ClassId> {
        let mut found = Vec::new();
        match namespaces {
            Some(namespaces) => namespaces.iter().for_each(|name| self.candidates(Some(name), selector, &mut found)),
            None => self.candidates(None, selector, &mut found),
        }
        found.retain(|&class| {
            let Identity { spec, labels, .. } = &all[class as usize];
            namespaces.is_none_or(|namespaces| namespaces.binary_search(&spec.namespace).is_ok())
                && selector.0.iter().all(|rule| accepts(rule, labels.get(&rule.key).map(|value| &**value)))
        });
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Adds the classes that meet the selector's narrowest `In`.
    fn candidates(&self, namespace: Option<&str>, selector: &LabelSelector, found: &mut Vec<ClassId>) {
        let with = |label| self.postings((namespace, label));
        let listings = selector.0.iter().filter(|condition| condition.operator == Operator::In);
        let lists = listings.map(|listing| listing.values.iter().map(|value| with(Some((&*listing.key, &**value)))));
        match lists.min_by_key(|lists| lists.clone().map(<[_]>::len).sum::<usize>()) {
            Some(lists) => found.extend(lists.flatten().map(|posting| posting.1)),
            None => found.extend(with(None).iter().map(|posting| posting.1)),
        }
    }
}
