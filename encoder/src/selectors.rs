//! Finds the classes that a label selector picks, without trying it on every class.

use ahash::AHashMap;
use podpack_model::{LabelSelector, Operator, Text};

use crate::{Census, ClassId, Identity, accepts};

/// A namespace, or `None` for all of them, and a label, or `None` for any.
type Posting<'s> = (Option<&'s str>, Option<(&'s str, &'s str)>);

pub struct SelectorIndex<'s> {
    postings: AHashMap<Posting<'s>, Vec<ClassId>>,
}

impl<'s> SelectorIndex<'s> {
    pub(crate) fn new(census: &Census<'s>) -> Self {
        let mut postings = AHashMap::<Posting, Vec<ClassId>>::new();
        for (class, identity) in (0..).zip(&census.identities) {
            let labels = identity.labels.iter().map(|(key, value)| (&**key, &**value));
            for label in labels.filter(|(key, _)| census.selector_keys.contains(key)).map(Some).chain([None]) {
                for namespace in [Some(&*identity.spec.namespace), None] {
                    postings.entry((namespace, label)).or_default().push(class);
                }
            }
        }
        Self { postings }
    }

    /// The classes, in rising order, that the selector picks in these namespaces (`None` for all).
    /// The selector must be one of a pod in the snapshot, since only their keys are indexed.
    pub fn select(
        &self,
        all: &[Identity],
        namespaces: Option<&'s [Text]>,
        selector: &'s LabelSelector,
    ) -> Vec<ClassId> {
        let mut found = Vec::new();
        match namespaces {
            Some(namespaces) => namespaces.iter().for_each(|name| self.candidates(Some(name), selector, &mut found)),
            None => self.candidates(None, selector, &mut found),
        }
        found.retain(|&class| {
            let labels = all[class as usize].labels;
            selector.0.iter().all(|condition| accepts(condition, labels.get(&condition.key).map(|value| &**value)))
        });
        found.sort_unstable();
        found
    }

    /// Adds the classes that meet the selector's narrowest `In`.
    fn candidates(&self, namespace: Option<&'s str>, selector: &'s LabelSelector, found: &mut Vec<ClassId>) {
        let posting = |label| self.postings.get(&(namespace, label)).map_or(&[][..], Vec::as_slice);
        let listings = selector.0.iter().filter(|condition| condition.operator == Operator::In);
        let lists = listings.map(|listing| listing.values.iter().map(|value| posting(Some((&*listing.key, &**value)))));
        match lists.min_by_key(|lists| lists.clone().map(<[_]>::len).sum::<usize>()) {
            Some(lists) => found.extend(lists.flatten()),
            None => found.extend(posting(None)),
        }
    }
}
