//! The digest by which a real pod is matched to a planned one, whose name it does not have.

use std::fmt::{self, Write};
use std::num::ParseIntError;
use std::str::FromStr;

use podpack_model::{Operator, Pod, Requirement, restates_devices};

/// Labels that Kubernetes adds to a pod and that its template lacks.
const GENERATED_LABELS: [&str; 4] = ["pod-template-hash", "controller-revision-hash", "controller-uid", "job-name"];
const GENERATED_PREFIXES: [&str; 4] =
    ["statefulset.kubernetes.io/", "apps.kubernetes.io/", "batch.kubernetes.io/", "topology.kubernetes.io/"];

/// A 48-bit digest of a pod's namespace, labels, requests, node rules and host ports, without what controllers and
/// admission add to a template. Volumes are left out, so that a StatefulSet's pods can bind in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class(u64);

impl Class {
    pub fn of(pod: &Pod) -> Self {
        let mut digest = Fnv(0xcbf2_9ce4_8422_2325);
        describe(pod, &mut digest).expect("a digest takes any text");
        Self((digest.0 >> 48) ^ (digest.0 & 0xffff_ffff_ffff))
    }
}

fn describe(pod: &Pod, out: &mut impl Write) -> fmt::Result {
    let spec = &pod.spec;
    writeln!(out, "{}", spec.namespace)?;
    for (key, value) in pod.labels.iter().filter(|(key, _)| !is_generated(key)) {
        writeln!(out, "label {key} {value}")?;
    }
    for (resource, amount) in spec.requests.iter().filter(|(name, amount)| *amount != 0 && !restates_devices(name)) {
        writeln!(out, "request {resource} {amount}")?;
    }
    describe_term("selector", &spec.node_selector, out)?;
    for term in &spec.required_terms {
        describe_term("term", &term.labels, out)?;
    }
    // Admission adds tolerations for node conditions and for extended resources.
    let tolerated = spec.tolerations.iter().map(|toleration| (&toleration.key, &toleration.value));
    let own = tolerated.filter(|(key, _)| !key.starts_with("node.kubernetes.io/") && spec.requests.get(key) == 0);
    for (key, value) in sorted(own) {
        writeln!(out, "toleration {key} {value}")?;
    }
    sorted(spec.host_ports.iter().map(|port| port.port)).iter().try_for_each(|port| writeln!(out, "port {port}"))
}

fn describe_term(kind: &str, requirements: &[Requirement], out: &mut impl Write) -> fmt::Result {
    out.write_str(kind)?;
    for Requirement { key, operator, values, .. } in sorted(requirements.iter()) {
        match operator {
            Operator::In => write!(out, " {key}={}", values.join(",")),
            Operator::NotIn => write!(out, " {key}!={}", values.join(",")),
            Operator::Exists => write!(out, " {key}"),
            Operator::DoesNotExist => write!(out, " !{key}"),
            Operator::AtLeast(bound) => write!(out, " {key}>={bound}"),
            Operator::AtMost(bound) => write!(out, " {key}<={bound}"),
        }?;
    }
    writeln!(out)
}

fn is_generated(key: &str) -> bool {
    GENERATED_LABELS.contains(&key)
        || restates_devices(key)
        || GENERATED_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items.dedup();
    items
}

/// FNV-1a, because the standard library's hashers may change between releases.
struct Fnv(u64);

impl Write for Fnv {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = text.bytes().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Ok(())
    }
}

impl fmt::Display for Class {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:012x}", self.0)
    }
}

impl FromStr for Class {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(text, 16).map(Self)
    }
}
