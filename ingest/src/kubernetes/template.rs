//! A pod's spec as it was written, before admission adds defaults and namespace selectors are resolved.

use super::fields::pods::{POD_SPEC, PREFERRED, REQUIRED};
use super::rules;
use crate::error::Fallible;
use crate::syntax::Field;
use podpack_model::{
    ClaimReference, HostPort, LabelSelector, NodeTerm, PodSpec, PodTerm, Resources, Spread, Text, WarningCode, Weighted,
};

#[derive(Clone, Default, PartialEq)]
pub struct PodTemplate {
    /// The namespace, node rules and tolerations; admission fills in the rest.
    pub spec: PodSpec,
    /// Init containers first, in order.
    pub containers: Vec<Container>,
    /// Pod-level requests and limits.
    pub resources: ResourceRequirements,
    pub overhead: Resources,
    pub priority: Option<i32>,
    pub priority_class: Option<Text>,
    pub runtime_class: Option<Text>,
    /// Each with its `matchLabelKeys`.
    pub spreads: Vec<(Spread, Vec<Text>)>,
    pub pod_rules: Vec<PodRule>,
    pub host_network: bool,
    pub service_account: Text,
    pub gated: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct ResourceRequirements {
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Init,
    Sidecar,
    Main,
}

#[derive(Clone, PartialEq)]
pub struct Container {
    pub name: Text,
    pub image: Text,
    pub role: Role,
    pub resources: ResourceRequirements,
    pub host_ports: Vec<HostPort>,
    /// What a running container has been given, which a resize can make differ from its requests.
    pub allocated: Option<Allocated>,
}

#[derive(Clone, PartialEq)]
pub struct Allocated {
    pub resources: Resources,
    /// The spec asks for a resize that is infeasible, so only `resources` counts.
    pub overrules_requests: bool,
}

/// One term of pod affinity or anti-affinity.
#[derive(Clone, PartialEq)]
pub struct PodRule {
    pub is_anti: bool,
    /// `None` if it is required.
    pub weight: Option<i32>,
    pub term: PodTerm,
    pub namespace_selector: Option<LabelSelector>,
    pub match_keys: Vec<Text>,
    pub mismatch_keys: Vec<Text>,
}

impl PodTemplate {
    pub fn read(spec: Field, namespace: Text) -> Fallible<Self> {
        spec.audit(POD_SPEC);
        let host_network = spec.get("hostNetwork").is_true()?;
        let mut containers = spec.get("initContainers").list(|field| container(field, Role::Init, host_network))?;
        containers.extend(spec.get("containers").list(|field| container(field, Role::Main, host_network))?);
        if containers.is_empty() {
            spec.get("containers").warn(WarningCode::MissingField, "is empty, so the pod requests nothing");
        }

        let affinity = spec.get("affinity");
        let node_affinity = affinity.get("nodeAffinity");
        let mut preferred_terms = node_affinity.get(PREFERRED).list(preferred_node_term)?;
        preferred_terms.sort_by_key(|preferred| std::cmp::Reverse(preferred.weight));
        let mut pod_rules = pod_rules(affinity.get("podAffinity"), false)?;
        pod_rules.extend(self::pod_rules(affinity.get("podAntiAffinity"), true)?);
        pod_rules.sort_by_key(|rule| std::cmp::Reverse(rule.weight));

        Ok(Self {
            spec: PodSpec {
                namespace,
                node_selector: rules::each_label(&spec.get("nodeSelector").labels()?),
                required_terms: rules::node_terms(node_affinity.get(REQUIRED))?,
                preferred_terms,
                tolerations: rules::tolerations(spec.get("tolerations"))?,
                claim_references: spec.get("resourceClaims").list(claim_reference)?,
                ..PodSpec::default()
            },
            containers,
            resources: resource_requirements(spec.get("resources"))?,
            overhead: spec.get("overhead").resources()?,
            priority: spec.get("priority").integer()?,
            priority_class: spec.get("priorityClassName").stated()?,
            runtime_class: spec.get("runtimeClassName").stated()?,
            spreads: spec.get("topologySpreadConstraints").list(spread)?,
            pod_rules,
            host_network,
            service_account: spec.get("serviceAccountName").or(spec.get("serviceAccount")).text()?,
            gated: spec.get("schedulingGates").items()?.next().is_some(),
        })
    }

    /// Whether its rules about other pods read one of these label keys.
    pub fn reads_any(&self, keys: &[&str]) -> bool {
        let of_spreads = self.spreads.iter().map(|(spread, own)| (&spread.selector, [&own[..], &[]]));
        let of_terms =
            self.pod_rules.iter().map(|rule| (&rule.term.selector, [&rule.match_keys[..], &rule.mismatch_keys]));
        of_spreads.chain(of_terms).any(|(selector, own)| {
            let selected = selector.iter().flat_map(|selector| &selector.0).map(|condition| &condition.key);
            selected.chain(own.into_iter().flatten()).any(|key| keys.contains(&&**key))
        })
    }

    /// Its rules depend on the labels of the pod that has them.
    pub fn reads_own_labels(&self) -> bool {
        self.spreads.iter().any(|(_, keys)| !keys.is_empty())
            || self.pod_rules.iter().any(|rule| !rule.match_keys.is_empty() || !rule.mismatch_keys.is_empty())
    }
}

fn resource_requirements(field: Field) -> Fallible<ResourceRequirements> {
    for amounts in [field.get("requests"), field.get("limits")] {
        amounts.check_spelling(&["cpu", "memory", "ephemeral-storage"]);
    }
    Ok(ResourceRequirements { requests: field.get("requests").resources()?, limits: field.get("limits").resources()? })
}

fn container(field: Field, role: Role, host_network: bool) -> Fallible<Container> {
    let restarts = field.get("restartPolicy").str()? == "Always";
    let role = if role == Role::Init && restarts { Role::Sidecar } else { role };
    let mut host_ports = Vec::new();
    for port in field.get("ports").items()?.filter(|_| role != Role::Init) {
        let number = match port.get("hostPort").integer()? {
            None | Some(0) if host_network => port.get("containerPort").integer()?,
            number => number,
        };
        if let Some(number @ 1..) = number {
            host_ports.push(HostPort {
                port: number,
                protocol: port.get("protocol").stated()?.unwrap_or_else(|| port.intern("TCP")),
                ip: port.get("hostIP").stated()?.filter(|ip| !matches!(&**ip, "0.0.0.0" | "::")),
                sidecar: role == Role::Sidecar,
            });
        }
    }
    let (name, image) = (field.get("name").text()?, field.get("image").text()?);
    Ok(Container {
        name,
        image,
        role,
        resources: resource_requirements(field.get("resources"))?,
        host_ports,
        allocated: None,
    })
}

fn claim_reference(field: Field) -> Fallible<ClaimReference> {
    let source = field.get("source").or(field);
    let template = source.get("resourceClaimTemplateName");
    let target = source.get("resourceClaimName").or(template).text()?;
    Ok(ClaimReference { name: field.get("name").text()?, target, is_template: template.is_set() })
}

fn weight(field: Field) -> Fallible<i32> {
    field.get("weight").integer()?.ok_or_else(|| field.get("weight").absent())
}

fn preferred_node_term(field: Field) -> Fallible<Weighted<NodeTerm>> {
    Ok(Weighted { weight: weight(field)?, term: rules::node_term(field.get("preference"))? })
}

fn pod_rules(affinity: Field, is_anti: bool) -> Fallible<Vec<PodRule>> {
    let mut all = affinity.get(REQUIRED).list(|term| pod_rule(term, is_anti, None))?;
    for preferred in affinity.get(PREFERRED).items()? {
        all.push(pod_rule(preferred.get("podAffinityTerm"), is_anti, Some(weight(preferred)?))?);
    }
    Ok(all)
}

fn pod_rule(field: Field, is_anti: bool, weight: Option<i32>) -> Fallible<PodRule> {
    let term = PodTerm {
        topology_key: field.get("topologyKey").required()?,
        selector: rules::selector(field.get("labelSelector"))?,
        namespaces: Some(field.get("namespaces").texts()?),
    };
    Ok(PodRule {
        is_anti,
        weight,
        term,
        namespace_selector: rules::selector(field.get("namespaceSelector"))?,
        match_keys: field.get("matchLabelKeys").texts()?,
        mismatch_keys: field.get("mismatchLabelKeys").texts()?,
    })
}

pub(super) fn spread(field: Field) -> Fallible<(Spread, Vec<Text>)> {
    let positive = |key| match field.get(key).integer::<i32>()? {
        Some(..=0) => Err(field.get(key).refuse("must be at least 1")),
        number => Ok(number.map(i32::unsigned_abs)),
    };
    let honors = |key| field.get(key).choice(&[("Honor", true), ("Ignore", false)]);
    let required = field.get("whenUnsatisfiable").choice(&[("DoNotSchedule", true), ("ScheduleAnyway", false)])?;
    let spread = Spread {
        topology_key: field.get("topologyKey").required()?,
        max_skew: positive("maxSkew")?.ok_or_else(|| field.get("maxSkew").absent())?,
        min_domains: positive("minDomains")?,
        required: required.unwrap_or(true),
        selector: rules::selector(field.get("labelSelector"))?,
        honor_affinity: honors("nodeAffinityPolicy")?.unwrap_or(true),
        honor_taints: honors("nodeTaintsPolicy")?.unwrap_or(false),
    };
    Ok((spread, field.get("matchLabelKeys").texts()?))
}
