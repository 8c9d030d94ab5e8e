//! Replaces what identifies a cluster's owner, and keeps all that a plan depends on.
//!
//! Names are replaced word by word, so those built from others still fit together: if `web` becomes `xc` and `data`
//! becomes `xa`, the claim `data-web-0` becomes `xa-xc-0`. Pseudonyms sort as their words do, because names break ties
//! in planning. That takes two passes over the objects: [`Anonymizer::learn`] on all, then [`Anonymizer::apply`].

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use podpack_model::{Catalog, Text, identifies_device};
use serde_json::{Map, Value};

use crate::public_keys::{has_public_values, is_public_key};
use podpack_ingest::schema::Shape;
use podpack_ingest::schema::annotations::{GPU_TYPE, GROUP_LABELS, GROUP_TAINTS, annotation_is_private};

/// Longer numbers are identifiers, such as an account's, rather than ordinals or amounts to compare.
const LONGEST_KEPT_NUMBER: usize = 10;

#[derive(Default)]
pub struct Anonymizer {
    /// Names and keys that a catalog outside the snapshot refers to.
    kept: BTreeSet<Text>,
    words: Pseudonyms,
    uids: Pseudonyms,
}

#[derive(Default)]
struct Pseudonyms {
    by_original: BTreeMap<String, String>,
    assigned: bool,
}

impl Pseudonyms {
    fn of(&mut self, original: &str) -> &str {
        self.by_original.entry(original.into()).or_default()
    }

    fn assign(&mut self) {
        if std::mem::replace(&mut self.assigned, true) {
            return;
        }
        let width = self.by_original.len().max(1).ilog(26) + 1;
        for (rank, pseudonym) in self.by_original.values_mut().enumerate() {
            let letters = (0..width).rev().map(|place| char::from(b'a' + (rank / 26usize.pow(place) % 26) as u8));
            *pseudonym = std::iter::once('x').chain(letters).collect();
        }
    }
}

impl Anonymizer {
    /// Leaves alone every name by which the catalogs refer to something in the cluster.
    pub fn for_use_with(catalogs: &[Arc<Catalog>]) -> Self {
        let mut kept = BTreeSet::new();
        for catalog in catalogs {
            kept.extend(catalog.node_pools.iter().chain(&catalog.well_known));
            for kind in &catalog.types {
                kept.extend(kind.labels.values().flatten());
                kept.extend(kind.capacity.iter().chain(kind.volume_limits.iter()).map(|(name, _)| name));
                for offering in &kind.offerings {
                    kept.extend(offering.labels.iter().map(|(_, value)| value).chain(&offering.reservation_id));
                }
            }
        }
        Self { kept: kept.into_iter().cloned().collect(), ..Self::default() }
    }

    pub fn learn(&mut self, shape: Shape, mut object: Value) {
        self.replace(shape, &mut object);
    }

    pub fn apply(&mut self, shape: Shape, object: &mut Value) {
        self.words.assign();
        self.uids.assign();
        self.replace(shape, object);
    }

    fn replace(&mut self, shape: Shape, value: &mut Value) {
        match (shape, value) {
            (Shape::Copied(inner), value) => {
                inner.trim(value);
                self.replace(*inner, value);
            }
            (_, Value::Array(items)) => items.iter_mut().for_each(|item| self.replace(shape, item)),
            (_, Value::Object(object)) => self.replace_in_object(shape, object),
            (_, Value::String(text)) => *text = self.replace_text(shape, text),
            _ => {}
        }
    }

    fn replace_in_object(&mut self, shape: Shape, object: &mut Map<String, Value>) {
        match shape {
            Shape::Labels | Shape::Amounts => {
                for (key, mut value) in std::mem::take(object) {
                    if matches!(shape, Shape::Labels) {
                        self.replace(shape_of_values(&key), &mut value);
                    }
                    object.insert(self.replace_text(Shape::Key, &key), value);
                }
            }
            _ => {
                let of_values = shape_of_values(object.get("key").and_then(Value::as_str).unwrap_or_default());
                for (name, value) in object {
                    let inner = match (shape, &**name) {
                        (Shape::Annotations, GROUP_LABELS | GROUP_TAINTS) => {
                            *value = self.replace_pairs(value.as_str().unwrap_or_default()).into();
                            continue;
                        }
                        (Shape::Annotations, GPU_TYPE) => Shape::Key,
                        (Shape::Annotations, key) if annotation_is_private(key) => Shape::Name,
                        (Shape::DeviceAttributes, name) if identifies_device(name) => {
                            Shape::Fields(&[("string", Shape::Uid)])
                        }
                        (Shape::Condition, "key") => Shape::Key,
                        (Shape::Condition, "value" | "values") => of_values,
                        _ => shape.field(name).unwrap_or(Shape::Plain),
                    };
                    self.replace(inner, value);
                }
            }
        }
    }

    /// Labels or taints as one text: `key=value,key=value:Effect`.
    fn replace_pairs(&mut self, text: &str) -> String {
        let replace = |item: &str| {
            let (pair, effect) = item.split_at(item.find(':').unwrap_or(item.len()));
            let (key, value) = pair.split_at(pair.find('=').unwrap_or(pair.len()));
            let value =
                value.strip_prefix('=').map(|value| format!("={}", self.replace_text(shape_of_values(key), value)));
            format!("{}{}{effect}", self.replace_text(Shape::Key, key), value.unwrap_or_default())
        };
        Vec::from_iter(text.split(',').map(str::trim).map(replace)).join(",")
    }

    fn replace_text(&mut self, shape: Shape, text: &str) -> String {
        match shape {
            _ if self.kept.contains(text) => text.into(),
            Shape::Uid => self.uids.of(text).into(),
            Shape::Key | Shape::Qualified if is_public_key(text) => text.into(),
            Shape::Qualified if !text.contains('.') => text.into(),
            Shape::PriorityClass if text.starts_with("system-") => text.into(),
            Shape::Address => self.address(text),
            Shape::ProviderId => {
                // The cloud's name stays, and on AWS the form that tells an instance from anything else.
                let public = match text.rfind("/i-") {
                    Some(at) if text.starts_with("aws:///") => at + 3,
                    _ => text.find("://").map_or(0, |at| at + 3),
                };
                format!("{}{}", &text[..public], self.uids.of(&text[public..]))
            }
            Shape::Name if matches!(text, "true" | "false" | "enabled" | "disabled") => text.into(),
            Shape::Name | Shape::Key | Shape::Qualified | Shape::PriorityClass => self.name(text),
            _ => text.into(),
        }
    }

    /// Host ports clash by address, so distinct ones stay distinct, within the range kept for documentation.
    fn address(&mut self, text: &str) -> String {
        match text.parse::<IpAddr>() {
            Ok(address) if !address.is_unspecified() && !address.is_loopback() => {
                let rank = self.uids.of(text).bytes().fold(0u64, |rank, letter| rank * 26 + u64::from(letter - b'a'));
                std::net::Ipv6Addr::from(0x2001_0db8 << 96 | u128::from(rank)).to_string()
            }
            _ => text.into(),
        }
    }

    fn name(&mut self, text: &str) -> String {
        let (mut replaced, mut rest) = (String::new(), text);
        while let Some(first) = rest.chars().next() {
            let length = address_length(rest).unwrap_or_else(|| word_length(rest));
            let (piece, after) = rest.split_at(length.max(first.len_utf8()));
            let is_number = length <= LONGEST_KEPT_NUMBER && piece.bytes().all(|byte| byte.is_ascii_digit());
            replaced += if length == 0 || is_number { piece } else { self.words.of(piece) };
            rest = after;
        }
        replaced
    }
}

fn shape_of_values(key: &str) -> Shape {
    if has_public_values(key) { Shape::Plain } else { Shape::Name }
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len())
}

/// The length of the IPv4 address that the text starts with, as in a node's name: `10-0-1-23.ec2.internal`.
fn address_length(text: &str) -> Option<usize> {
    let mut length = 0;
    for octet in 0..4 {
        let rest = if octet == 0 { text } else { text[length..].strip_prefix(['-', '.'])? };
        let word = &rest[..word_length(rest)];
        word.parse::<u8>().ok()?;
        length = text.len() - rest.len() + word.len();
    }
    Some(length)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn anonymized(shape: Shape, mut value: Value) -> Value {
        let mut anonymizer = Anonymizer::default();
        anonymizer.learn(shape, value.clone());
        anonymizer.apply(shape, &mut value);
        value
    }

    #[test]
    fn names_built_from_others_still_fit_together() {
        let names = anonymized(Shape::Name, json!(["data", "web", "web-0", "data-web-0", "web-0-data"]));
        assert_eq!(names, json!(["xa", "xb", "xb-0", "xa-xb-0", "xb-0-xa"]));
    }

    #[test]
    fn names_keep_their_order() {
        let mut names: Vec<_> = (0..900).map(|n| format!("app{n}-{}", ["a", "ab", "b"][n % 3])).collect();
        names.extend(["app", "app-z", "app.a"].map(String::from));
        names.sort();
        let replaced: Vec<String> = serde_json::from_value(anonymized(Shape::Name, json!(names))).unwrap();
        assert!(replaced.is_sorted_by(|a, b| a < b), "{replaced:?}");
    }

    #[test]
    fn addresses_and_accounts_are_hidden_but_ordinals_are_not() {
        let names = anonymized(Shape::Name, json!(["ip-10-0-1-23.ec2", "10.0.1.23", "123456789012", "é-12"]));
        assert_eq!(names, json!(["xe-xa.xd", "xb", "xc", "xf-12"]));
    }

    #[test]
    fn labels_and_taints_in_an_annotation_are_replaced_like_any_others() {
        let annotations =
            json!({GROUP_LABELS: "kubernetes.io/arch=arm64, team=db", GROUP_TAINTS: "team=db:NoSchedule"});
        let expected = json!({GROUP_LABELS: "kubernetes.io/arch=arm64,xb=xa", GROUP_TAINTS: "xb=xa:NoSchedule"});
        assert_eq!(anonymized(Shape::Annotations, annotations), expected);
    }

    #[test]
    fn only_labels_that_describe_the_machine_keep_their_values() {
        let labels = json!({
            "topology.kubernetes.io/zone": "us-east-1a",
            "kubernetes.io/hostname": "host",
            "app.kubernetes.io/instance": "shop",
            "acme.io/zone": "dmz",
        });
        let expected = json!({
            "topology.kubernetes.io/zone": "us-east-1a",
            "kubernetes.io/hostname": "xc",
            "app.kubernetes.io/instance": "xe",
            "xa.xd/xf": "xb",
        });
        assert_eq!(anonymized(Shape::Labels, labels), expected);
    }
}
