//! NodePools and Provisioners of every version, as pools.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use super::classes::{ClassRef, NodeClass};
use super::conventions::is_under;
use super::kubelet::Kubelet;
use super::restricted::Restrictions;
use crate::error::{Fallible, Place};
use crate::kubernetes::{budgets, rules};
use crate::syntax::{Field, Object};
use podpack_model::{
    ClaimTemplate, ConsolidationPolicy, DisruptionPolicy, KarpenterVersion, Labels, Pool, PoolOrigin, Requirement,
    Resources, WarningCode, keys,
};

pub const POOL_HASH: &str = "karpenter.sh/nodepool-hash";
pub const POOL_HASH_VERSION: &str = "karpenter.sh/nodepool-hash-version";
pub const PROVISIONER_HASH: &str = "karpenter.sh/provisioner-hash";

/// A pool, with what is needed only while the snapshot is put together.
#[derive(Default)]
pub struct PoolRecord {
    pub pool: Pool,
    pub place: Place,
    /// The template's labels, without those that Karpenter adds.
    pub own_labels: Labels,
    pub class: Option<ClassRef>,
    /// Before v1, the kubelet settings are the pool's and not the class's.
    pub kubelet: Kubelet,
    pub consolidate_after: SignedDuration,
    pub deleting: bool,
    pub reported_usage: Resources,
}

impl PoolRecord {
    pub fn template(&self) -> Option<&ClaimTemplate> {
        if let PoolOrigin::Karpenter(template) = &self.pool.origin { Some(template) } else { None }
    }

    pub fn is_group(&self) -> bool {
        matches!(self.pool.origin, PoolOrigin::Group(_))
    }

    pub fn version(&self) -> Option<KarpenterVersion> {
        self.template().map(|template| template.version)
    }

    /// `why` is a phrase such as "its EC2NodeClass is not ready". A pool that is closed already keeps its reason.
    pub fn close(&mut self, why: impl Into<String>) {
        self.pool.closed.get_or_insert_with(|| why.into());
    }

    /// Closes a pool that asks for what Karpenter forbids.
    pub fn validate(&mut self, restrictions: &Restrictions) {
        let is_provisioner = self.version() == Some(KarpenterVersion::V1Alpha5);
        let name_key = if is_provisioner { keys::PROVISIONER } else { keys::NODE_POOL };
        let labels = rules::each_label(&self.own_labels);
        let fault = |rule: &Requirement| {
            if &*rule.key == name_key || is_provisioner && is_reserved_for_kubernetes(&rule.key) {
                return Some(format!("it may not set the label {}", rule.key));
            }
            restrictions.fault(rule)
        };
        // Karpenter adds the label of the node class itself, so a requirement on it is harmless.
        let asked = self.pool.requirements.iter().filter(|rule| !rule.key.ends_with("nodeclass"));
        let in_requirements = asked.clone().find_map(fault).map(|fault| format!("in its requirements, {fault}"));
        if let Some(why) =
            in_requirements.or_else(|| labels.iter().find_map(fault).map(|fault| format!("in its labels, {fault}")))
        {
            self.close(why);
        }
    }
}

/// Whether v1alpha5 forbade a Provisioner to set the label, as being Kubernetes' own.
fn is_reserved_for_kubernetes(key: &str) -> bool {
    let under_any = |domains: &[&str]| domains.iter().any(|domain| is_under(key, domain));
    under_any(&["kubernetes.io", "k8s.io"])
        && !under_any(&["kops.k8s.io", "node.kubernetes.io", "node-restriction.kubernetes.io"])
        && !keys::WELL_KNOWN.contains(&keys::canonical(key))
}

pub fn read_node_pool(object: &Object) -> Fallible<PoolRecord> {
    let version = if object.version == "v1beta1" { KarpenterVersion::V1Beta1 } else { KarpenterVersion::V1 };
    let (template, disruption) = (object.spec.get("template"), object.spec.get("disruption"));
    let spec = template.get("spec");
    object.root.check_spelling(&["metadata", "spec", "status"]);

    let (mut record, mut claim) = read_common(object, template.get("metadata"), spec, version)?;
    // The items of a typed list have no `apiVersion` or `kind` of their own.
    let mut whole: Value = object.root.decode()?;
    whole["apiVersion"] =
        format!("karpenter.sh/{}", if version == KarpenterVersion::V1 { "v1" } else { "v1beta1" }).into();
    whole["kind"] = object.kind.into();
    claim.node_pool = Some(whole);
    record.class = ClassRef::read(spec.get("nodeClassRef"))?;
    record.pool.limits = object.spec.get("limits").resources()?;
    copy_fields(&mut claim, spec, &[("nodeClassRef", "nodeClassRef")])?;
    if version == KarpenterVersion::V1 {
        copy_fields(
            &mut claim,
            spec,
            &[("expireAfter", "expireAfter"), ("terminationGracePeriod", "terminationGracePeriod")],
        )?;
        if spec.get("kubelet").is_set() {
            spec.get("kubelet")
                .warn(WarningCode::UnknownField, "is ignored in a v1 NodePool; it belongs to the node class");
        }
        claim.spec.entry("expireAfter").or_insert("720h".into());
        record.class.iter().filter_map(ClassRef::label).for_each(|(key, name)| claim.labels.insert(key, name));
    } else {
        copy_fields(&mut claim, spec, &[("kubelet", "kubelet")])?;
        record.kubelet = Kubelet::read(spec.get("kubelet"))?;
    }

    use ConsolidationPolicy::{Balanced, Never, WhenEmpty, WhenEmptyOrUnderutilized};
    let policy = disruption.get("consolidationPolicy").choice(&[
        ("WhenEmptyOrUnderutilized", WhenEmptyOrUnderutilized),
        ("WhenUnderutilized", WhenEmptyOrUnderutilized),
        ("WhenEmpty", WhenEmpty),
        ("Balanced", Balanced),
    ])?;
    let after = disruption.get("consolidateAfter");
    record.pool.replicas = object.spec.get("replicas").integer()?;
    let never = after.str()? == "Never" || record.pool.replicas.is_some();
    record.consolidate_after = if never { None } else { after.duration()? }.unwrap_or_default();
    record.pool.disruption = DisruptionPolicy {
        consolidation: if never { Never } else { policy.unwrap_or_default() },
        budgets: budgets::active_pool_budgets(disruption.get("budgets"), object.now)?,
    };
    if let Some(replicas) = record.pool.replicas {
        let held = record.pool.limits.stated(keys::NODES).map_or(replicas, |most| most.min(replicas.into()) as u32);
        (record.pool.replicas, record.pool.min_nodes) = (Some(held), held);
        record.pool.closed = Some(format!("it is a static pool, held at {held} nodes"));
    }
    if object.holds("Ready")? == Some(false) {
        record.close("its Ready condition is not True");
    }
    Ok(with_template(record, claim))
}

pub fn read_provisioner(object: &Object) -> Fallible<PoolRecord> {
    let spec = object.spec;
    let (mut record, mut claim) = read_common(object, spec, spec, KarpenterVersion::V1Alpha5)?;
    copy_fields(&mut claim, spec, &[("providerRef", "machineTemplateRef"), ("kubeletConfiguration", "kubelet")])?;
    record.class = ClassRef::read(spec.get("providerRef"))?;
    record.kubelet = Kubelet::read(spec.get("kubeletConfiguration"))?;
    record.pool.limits = spec.get("limits").get("resources").resources()?;
    record.reported_usage = object.status.get("resources").resources()?;
    let provider = spec.get("provider");
    if provider.is_set() {
        claim.annotations.insert("karpenter.sh/compatibility/provider", provider.decode::<Value>()?.to_string());
        record.class = Some(NodeClass::inline(object)?.id);
    }
    let when_empty = spec.get("ttlSecondsAfterEmpty").integer()?;
    record.pool.disruption.consolidation = match when_empty {
        _ if spec.get("consolidation").get("enabled").is_true()? => ConsolidationPolicy::WhenEmptyOrUnderutilized,
        Some(_) => ConsolidationPolicy::WhenEmpty,
        None => ConsolidationPolicy::Never,
    };
    record.consolidate_after = SignedDuration::from_secs(when_empty.unwrap_or(0));
    Ok(with_template(record, claim))
}

/// Reads what NodePools and Provisioners share. `metadata` and `spec` are those of the node template.
fn read_common(
    object: &Object,
    metadata: Field,
    spec: Field,
    version: KarpenterVersion,
) -> Fallible<(PoolRecord, ClaimTemplate)> {
    let own_labels = metadata.get("labels").labels()?;
    if let Some(fault) = rules::each_label(&own_labels).iter().find_map(rules::malformed) {
        return Err(metadata.get("labels").fail(fault));
    }
    let mut claim = ClaimTemplate {
        version,
        uid: object.metadata.get("uid").stated()?,
        labels: own_labels.clone(),
        annotations: metadata.get("annotations").labels()?,
        spec: Default::default(),
        node_pool: None,
    };
    let name_key = if version == KarpenterVersion::V1Alpha5 { keys::PROVISIONER } else { keys::NODE_POOL };
    claim.labels.insert(name_key, object.name()?);
    for key in [POOL_HASH, POOL_HASH_VERSION, PROVISIONER_HASH] {
        object.annotation(key).stated()?.into_iter().for_each(|value| claim.annotations.insert(key, value));
    }
    let pool = Pool {
        name: object.name()?,
        weight: object.spec.get("weight").integer()?.unwrap_or(0),
        requirements: rules::requirements(spec.get("requirements"))?,
        taints: rules::taints(spec.get("taints"))?,
        startup_taints: rules::taints(spec.get("startupTaints"))?,
        ..Pool::default()
    };
    let record =
        PoolRecord { pool, place: object.place(), own_labels, deleting: object.is_deleting(), ..Default::default() };
    Ok((record, claim))
}

/// Copies fields from the template to its claims. Each pair is the field's name in the template and in a claim.
fn copy_fields(claim: &mut ClaimTemplate, spec: Field, names: &[(&'static str, &str)]) -> Fallible<()> {
    for (from, to) in names.iter().filter(|(from, _)| spec.get(from).is_set()) {
        claim.spec.insert(to.to_string(), spec.get(from).decode()?);
    }
    Ok(())
}

fn with_template(mut record: PoolRecord, claim: ClaimTemplate) -> PoolRecord {
    record.pool.labels = claim.labels.canonical();
    record.pool.labels.insert(keys::REGISTERED, "true");
    record.pool.labels.insert(keys::INITIALIZED, "true");
    record.pool.origin = PoolOrigin::Karpenter(Arc::new(claim));
    if record.deleting {
        record.close("it is being deleted");
    }
    record
}
