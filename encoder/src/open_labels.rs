//! Labels whose value a new node may choose, and the choices that some rule can tell apart.

use std::collections::BTreeMap;

use ahash::{AHashMap, AHashSet};
use podpack_model::{NodeTerm, Operator, Pool, Requirement, Text, keys};

use crate::{Census, accepts};

/// What the rules of the pods to be placed, and of daemons, read of a node, by canonical key.
#[derive(Default)]
pub(crate) struct Reads<'s> {
    pub keys: BTreeMap<&'s str, KeyReads<'s>>,
    /// For each distinct pod, the requirements that would satisfy it.
    wishes: Vec<Vec<&'s Requirement>>,
}

#[derive(Default)]
pub(crate) struct KeyReads<'s> {
    requirements: Vec<&'s Requirement>,
    is_topology: bool,
}

impl<'s> Reads<'s> {
    pub fn of(census: &Census<'s>) -> Self {
        let mut reads = Self::default();
        let (mut seen, mut wishes) = (AHashSet::new(), AHashSet::new());
        let daemons = census.daemons.iter().map(|&class| &census.identities[class as usize]);
        for identity in census.identities[..census.pending_classes].iter().chain(daemons) {
            let spec = identity.spec;
            let reach = identity.volumes.iter().map(|volume| &*volume.topology);
            let volume_terms = reach.flat_map(|reach| reach.terms.iter().chain(reach.kubernetes_only.iter().flatten()));
            let terms = spec.required_terms.iter().chain(spec.preferred_terms.iter().map(|each| &each.term));
            let conditions = |term: &'s NodeTerm| &term.labels;
            for requirement in spec.node_selector.iter().chain(terms.chain(volume_terms).flat_map(conditions)) {
                if seen.insert(requirement) {
                    reads.keys.entry(keys::canonical(&requirement.key)).or_default().requirements.push(requirement);
                }
            }
            let first_term = spec.required_terms.first().into_iter().flat_map(conditions);
            let wish: Vec<_> = spec.node_selector.iter().chain(first_term).collect();
            if !wish.is_empty() && wishes.insert(wish.clone()) {
                reads.wishes.push(wish);
            }
            let preferred = spec.preferred_affinity.iter().chain(&spec.preferred_anti_affinity).map(|each| &each.term);
            let pod_terms = spec.affinity.iter().chain(preferred).map(|term| &term.topology_key);
            pod_terms.chain(spec.spreads.iter().map(|spread| &spread.topology_key)).for_each(|key| reads.topology(key));
        }
        let repelling = census.identities.iter().flat_map(|identity| &identity.spec.anti_affinity);
        repelling.for_each(|term| reads.topology(&term.topology_key));
        reads
    }

    fn topology(&mut self, key: &'s str) {
        if key != keys::HOSTNAME {
            self.keys.entry(keys::canonical(key)).or_default().is_topology = true;
        }
    }
}

pub(crate) fn pool_allows(pool: &Pool, key: &str, value: Option<&str>) -> bool {
    pool.labels.get(key).is_none_or(|fixed| Some(&**fixed) == value)
        && pool.requirements.iter().all(|requirement| *requirement.key != *key || accepts(requirement, value))
}

/// The values worth trying for a key that the catalog does not carry, `None` being its absence.
pub(crate) fn custom_values(pool: &Pool, key: &str, reads: Option<&KeyReads>) -> Vec<Option<Text>> {
    let own: Vec<&Requirement> = pool.requirements.iter().filter(|requirement| *requirement.key == *key).collect();
    let all = || own.iter().chain(reads.into_iter().flat_map(|reads| &reads.requirements));
    let mut values = vec![None];
    values.extend(all().flat_map(|requirement| &requirement.values).cloned().map(Some));
    // Numbers at each bound, and enough beside them that one escapes every list.
    let spare = all().map(|requirement| requirement.values.len() as i64).sum::<i64>();
    let edges = all().filter_map(|requirement| match requirement.operator {
        Operator::AtLeast(least) => Some((least, 1)),
        Operator::AtMost(most) => Some((most, -1)),
        _ => None,
    });
    let listed: AHashSet<&str> = all().flat_map(|requirement| &requirement.values).map(|value| &**value).collect();
    let constrained = !own.is_empty() || all().any(|requirement| requirement.operator == Operator::Exists);
    for (edge, inward) in edges.chain(constrained.then_some((0, 1))) {
        let numbers = (0..=spare).map(|step| edge.saturating_add(step * inward)).filter(|number| *number >= 0);
        values.extend(numbers.map(|n| n.to_string()).find(|n| !listed.contains(&**n)).map(|n| Some(n.into())));
    }
    let mut seen = AHashSet::new();
    values.retain(|value| pool_allows(pool, key, value.as_deref()) && seen.insert(value.clone()));
    values
}

/// A key on which a pool's nodes have a choice.
pub(crate) struct OpenKey<'s> {
    pub key: &'s str,
    /// Values that every rule treats alike form one choice.
    pub choices: Vec<Vec<Option<Text>>>,
}

impl<'s> OpenKey<'s> {
    pub fn new(key: &'s str, values: Vec<Option<Text>>, reads: Option<&KeyReads>) -> Self {
        let mut choices: Vec<Vec<Option<Text>>> = Vec::new();
        let mut known = AHashMap::new();
        for value in values {
            let requirements = reads.into_iter().flat_map(|reads| &reads.requirements);
            let verdicts: Vec<bool> = requirements.map(|requirement| accepts(requirement, value.as_deref())).collect();
            let domain = value.clone().filter(|_| reads.is_some_and(|reads| reads.is_topology));
            let choice = *known.entry((verdicts, domain)).or_insert_with(|| {
                choices.push(Vec::new());
                choices.len() - 1
            });
            choices[choice].push(value);
        }
        Self { key, choices }
    }
}

/// The combinations of choices to offer, and whether they are all there are. Past `most` of them, only those that
/// some pod asks for are offered.
pub(crate) fn variants(open: &[OpenKey], reads: &Reads, most: usize) -> (Vec<Vec<u32>>, bool) {
    let product = open.iter().fold(1usize, |product, key| product.saturating_mul(key.choices.len()));
    if product <= most {
        let nth = |mut number: usize| {
            let digit = |key: &OpenKey| {
                let choice = number % key.choices.len();
                number /= key.choices.len();
                choice as u32
            };
            open.iter().map(digit).collect()
        };
        return ((0..product).map(nth).collect(), true);
    }
    let granting = |wish: &[&Requirement]| -> Option<Vec<u32>> {
        let choose = |open: &OpenKey| {
            let asked = || wish.iter().filter(|requirement| keys::canonical(&requirement.key) == open.key);
            let granted = |values: &Vec<Option<Text>>| asked().all(|asked| accepts(asked, values[0].as_deref()));
            open.choices.iter().position(granted).map(|choice| choice as u32)
        };
        open.iter().map(choose).collect()
    };
    let mut wanted: Vec<Vec<u32>> = reads.wishes.iter().filter_map(|wish| granting(wish)).collect();
    wanted.push(vec![0; open.len()]);
    wanted.sort_unstable();
    wanted.dedup();
    (wanted, false)
}
