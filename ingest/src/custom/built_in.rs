//! The mappings that ship with podpack, one file to an API group.

use std::sync::LazyLock;

use super::mapping::Mapping;
use crate::error::Place;
use crate::expression::with_deep_stack;
use crate::syntax::field::{Context, Document};
use crate::syntax::tape::ObjectLimit;
use crate::syntax::{Field, json};

struct Group {
    name: &'static str,
    /// Parsed only if the input holds an object of the group.
    mappings: LazyLock<Vec<Mapping>>,
}

macro_rules! group {
    ($name:literal) => {
        Group { name: $name, mappings: LazyLock::new(|| parse(include_str!(concat!("mappings/", $name, ".yaml")))) }
    };
}

static GROUPS: [Group; 14] = [
    group!("argoproj.io"),
    group!("elasticsearch.k8s.elastic.co"),
    group!("flink.apache.org"),
    group!("jobset.x-k8s.io"),
    group!("kafka.strimzi.io"),
    group!("keda.sh"),
    group!("kubeflow.org"),
    group!("leaderworkerset.x-k8s.io"),
    group!("monitoring.coreos.com"),
    group!("postgresql.cnpg.io"),
    group!("ray.io"),
    group!("serving.knative.dev"),
    group!("serving.kserve.io"),
    group!("sparkoperator.k8s.io"),
];

pub fn find(group: &str, kind: &str) -> Option<&'static Mapping> {
    GROUPS.iter().find(|own| own.name == group)?.mappings.iter().find(|mapping| mapping.covers(group, kind))
}

fn parse(text: &str) -> Vec<Mapping> {
    let (context, mut mappings) = (Context::default(), Vec::new());
    let read = json::read(&mut text.as_bytes(), ObjectLimit::MANIFEST, &mut |_, parsed, at| {
        let document = Document { parsed, context: &context };
        let root = Field::root(&document, at);
        let object = format!("the built-in PodMapping {}", root.get("metadata").get("name").str()?).into();
        with_deep_stack(|| Mapping::read(root.get("spec"), Place { object, ..Place::default() }))
            .map(|mapping| mappings.push(mapping))
    });
    read.expect("the built-in mappings are sound");
    mappings
}
