//! Claims, volumes and storage classes, and what they mean for the pods that mount them.

use std::sync::Arc;

use ahash::HashMap;

use super::fields::pods::CLAIM_SPEC;
use super::rules;
use crate::error::Fallible;
use crate::syntax::{Field, Object, id};
use crate::warnings::Warnings;
use podpack_model::{NodeTerm, Operator, Requirement, Text, Volume, VolumeTopology, WarningCode, keys};

const EBS_DRIVER: &str = "ebs.csi.aws.com";
/// The CSI driver that has taken over each built-in provisioner.
const MIGRATED: [(&str, &str); 7] = [
    ("kubernetes.io/aws-ebs", EBS_DRIVER),
    ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("kubernetes.io/azure-file", "file.csi.azure.com"),
    ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("kubernetes.io/portworx-volume", "pxd.portworx.com"),
    ("kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"),
];
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

/// A volume of a pod that is backed by a claim.
#[derive(Clone, PartialEq)]
pub enum Mount {
    Claim(Text),
    /// Its claim is `POD-NAME`.
    Ephemeral(Text, Box<ClaimSpec>),
    /// A StatefulSet's claim template; its claim is `NAME-POD`.
    PerReplica(Text, Box<ClaimSpec>),
}

#[derive(Clone, Default, PartialEq)]
pub struct ClaimSpec {
    /// `None` asks for the default class, and empty for none.
    class: Option<Text>,
    volume: Option<Text>,
    bytes: i64,
    single_pod: bool,
    single_node: bool,
}

#[derive(Default)]
struct Claim {
    spec: ClaimSpec,
    stored: bool,
    bind_completed: bool,
    /// Why Karpenter will not plan for it, whatever it is bound to.
    unusable: Option<&'static str>,
    selected_node: Option<Text>,
}

struct PersistentVolume {
    driver: Option<Text>,
    topology: Arc<VolumeTopology>,
    deleting: bool,
    /// Several nodes can mount it, whatever its claim asked for.
    multi_node: bool,
    /// Its class and size, if no claim has it.
    free: Option<(Text, i64)>,
}

struct Class {
    driver: Text,
    waits_for_pod: bool,
    terms: Vec<NodeTerm>,
}

/// Room for new volumes of a class on some nodes.
struct Capacity {
    class: Text,
    nodes: NodeTerm,
    largest: i64,
}

#[derive(Default)]
pub struct Storage {
    claims: HashMap<Text, Claim>,
    volumes: HashMap<Text, PersistentVolume>,
    classes: HashMap<Text, Class>,
    /// The newest of the classes marked default, with its creation time.
    default_class: Option<(i64, Text)>,
    drivers_with_capacity: Vec<Text>,
    /// Kubernetes enforces `ReadWriteOnce` by attaching, so it does not bind the volumes of these drivers.
    drivers_without_attach: Vec<Text>,
    capacities: Vec<Capacity>,
    topologies: ahash::HashSet<Arc<VolumeTopology>>,
    /// The topology of a new volume, by class and size.
    provisioned: HashMap<(Text, i64), Arc<VolumeTopology>>,
}

pub fn mounts(spec: Field) -> Fallible<Vec<Mount>> {
    let mut mounts = Vec::new();
    for volume in spec.get("volumes").items()? {
        let (claim, ephemeral) = (volume.get("persistentVolumeClaim"), volume.get("ephemeral"));
        if claim.is_set() {
            mounts.push(Mount::Claim(claim.get("claimName").required()?));
        } else if ephemeral.is_set() {
            let template = claim_spec(ephemeral.get("volumeClaimTemplate"))?;
            mounts.push(Mount::Ephemeral(volume.get("name").required()?, template.into()));
        }
    }
    Ok(mounts)
}

pub fn claim_spec(claim: Field) -> Fallible<ClaimSpec> {
    let spec = claim.get("spec");
    let annotated_class = claim.get("metadata").get("annotations").get("volume.beta.kubernetes.io/storage-class");
    let modes = spec.get("accessModes").list(Field::str)?;
    Ok(ClaimSpec {
        class: spec.get("storageClassName").or(annotated_class).optional(Field::text)?,
        volume: spec.get("volumeName").stated()?,
        bytes: spec.get("resources").get("requests").get("storage").quantity("storage")?.unwrap_or(0),
        single_pod: modes.contains(&"ReadWriteOncePod"),
        single_node: modes.contains(&"ReadWriteOnce") && !allow_many_nodes(&modes),
    })
}

fn allow_many_nodes(access_modes: &[&str]) -> bool {
    access_modes.iter().any(|mode| matches!(*mode, "ReadWriteMany" | "ReadOnlyMany"))
}

pub fn read_claim(object: &Object, storage: &mut Storage) -> Fallible<()> {
    if object.spec.get("volumeName").str()?.is_empty() {
        object.spec.audit(CLAIM_SPEC);
    }
    let lost = object.status.get("phase").str()? == "Lost";
    let claim = Claim {
        spec: claim_spec(object.root)?,
        stored: object.is_stored()?,
        bind_completed: object.annotation("pv.kubernetes.io/bind-completed").is_set(),
        unusable: object.is_deleting().then_some("is being deleted").or(lost.then_some("has lost its volume")),
        selected_node: object.annotation("volume.kubernetes.io/selected-node").stated()?,
    };
    storage.claims.insert(object.id()?, claim);
    Ok(())
}

pub fn read_volume(object: &Object, storage: &mut Storage) -> Fallible<()> {
    let spec = object.spec;
    spec.check_spelling(&["nodeAffinity", "storageClassName"]);
    spec.get("nodeAffinity").expect_only(&["required"]);
    let mut kubernetes_only = Vec::new();
    for (key, values) in object.metadata.get("labels").entries()? {
        let key = keys::canonical(key);
        if matches!(key, keys::ZONE | keys::REGION) {
            let either = [
                Requirement::one_of(key, values.str()?.split("__")),
                rules::without_values(key, Operator::DoesNotExist),
            ];
            kubernetes_only.push(either.map(|rule| NodeTerm { labels: vec![rule], fields: Vec::new() }).to_vec());
        }
    }
    kubernetes_only.dedup();
    let topology = VolumeTopology {
        terms: rules::node_terms(spec.get("nodeAffinity").get("required"))?,
        kubernetes_only,
        local: spec.get("local").is_set() || spec.get("hostPath").is_set(),
    };
    let in_tree = spec.get("awsElasticBlockStore").is_set().then(|| spec.intern(EBS_DRIVER));
    let offer =
        (spec.get("storageClassName").text()?, spec.get("capacity").get("storage").quantity("storage")?.unwrap_or(0));
    let volume = PersistentVolume {
        driver: spec.get("csi").get("driver").stated()?.or(in_tree),
        topology: storage.intern(topology),
        deleting: object.is_deleting(),
        multi_node: spec.get("nfs").is_set() || allow_many_nodes(&spec.get("accessModes").list(Field::str)?),
        free: (!spec.get("claimRef").is_set()).then_some(offer),
    };
    storage.volumes.insert(object.name()?, volume);
    Ok(())
}

pub fn read_class(object: &Object, storage: &mut Storage) -> Fallible<()> {
    let root = object.root;
    root.check_spelling(&["provisioner", "volumeBindingMode", "allowedTopologies"]);
    let provisioner = root.get("provisioner").str()?;
    let driver = MIGRATED.iter().find(|(built_in, _)| *built_in == provisioner).map_or(provisioner, |(_, csi)| csi);
    let allowed = |rule: Field| Ok(Requirement::one_of(rule.get("key").required()?, rule.get("values").texts()?));
    let term = |term: Field| {
        term.expect_only(&["matchLabelExpressions"]);
        Ok(NodeTerm { labels: term.get("matchLabelExpressions").list(allowed)?, fields: Vec::new() })
    };
    let mode = root.get("volumeBindingMode").choice(&[("WaitForFirstConsumer", true), ("Immediate", false)])?;
    let terms = root.get("allowedTopologies").list(term)?;
    storage.classes.insert(object.name()?, Class { driver: driver.into(), waits_for_pod: mode == Some(true), terms });

    let marked = object.annotation("storageclass.kubernetes.io/is-default-class");
    if marked.or(object.annotation("storageclass.beta.kubernetes.io/is-default-class")).str()? == "true" {
        let candidates = storage.default_class.take().into_iter().chain([(object.created()?, object.name()?)]);
        storage.default_class = candidates.min_by_key(|(created, name)| (-created, name.clone()));
    }
    Ok(())
}

pub fn read_driver(object: &Object, storage: &mut Storage) -> Fallible<()> {
    if object.spec.get("storageCapacity").is_true()? {
        storage.drivers_with_capacity.push(object.name()?);
    }
    if object.spec.get("attachRequired").boolean()? == Some(false) {
        storage.drivers_without_attach.push(object.name()?);
    }
    Ok(())
}

pub fn read_capacity(object: &Object, storage: &mut Storage) -> Fallible<()> {
    let root = object.root;
    let largest = root.get("maximumVolumeSize").or(root.get("capacity")).quantity("storage")?;
    if let (Some(nodes), Some(largest)) = (rules::selector(root.get("nodeTopology"))?, largest) {
        let nodes = NodeTerm { labels: nodes.0, fields: Vec::new() };
        storage.capacities.push(Capacity { class: root.get("storageClassName").text()?, nodes, largest });
    }
    Ok(())
}

/// Where a pod is in its life, which decides how strictly its claims are checked.
#[derive(Clone, Copy, PartialEq)]
pub enum PodState {
    /// A Pod that waits for a node: Karpenter checks its claims.
    Pending,
    /// A Pod on a node: its claims work, but must be in the input for it to be moved.
    Bound,
    /// A replica that is yet to be made: what is not in the input is assumed to come.
    Template,
}

impl Storage {
    /// The volumes of the pod `namespace/name`, and why it cannot be planned if they say so.
    pub fn volumes_of(
        &mut self,
        pod: &str,
        mounts: &[Mount],
        state: PodState,
        warnings: &mut Warnings,
    ) -> (Box<[Volume]>, Option<String>) {
        let (mut volumes, mut refusal) = (Vec::<Volume>::with_capacity(mounts.len()), None);
        for mount in mounts {
            let (namespace, name) = pod.split_once('/').unwrap_or_default();
            let (claim, template) = match mount {
                Mount::Claim(claim) => (id(namespace, claim), None),
                Mount::Ephemeral(volume, spec) => (format!("{pod}-{volume}").into(), Some(spec)),
                Mount::PerReplica(volume, spec) => (format!("{namespace}/{volume}-{name}").into(), Some(spec)),
            };
            let template = template.filter(|_| state == PodState::Template);
            let (mut volume, fault) = self.resolve(claim, template.map(|spec| &**spec));
            volume.ephemeral = matches!(mount, Mount::Ephemeral(..));
            match (fault, state) {
                (Some(Fault::Missing(what)), PodState::Template) => {
                    warnings.add(
                        WarningCode::MissingObject,
                        format_args!("the input holds no {what}, so the volumes that need it fit any zone"),
                    );
                }
                (Some(Fault::Missing(what)), _) => {
                    refusal.get_or_insert(format!("the input holds no {what}, which its volume needs"));
                }
                (Some(Fault::Unusable(why)), PodState::Pending) => {
                    refusal.get_or_insert(format!("its claim {} {why}", volume.claim));
                }
                _ => {}
            }
            if volumes.iter().all(|other| other.claim != volume.claim) {
                volumes.push(volume);
            }
        }
        (volumes.into(), refusal)
    }

    fn resolve(&mut self, name: Text, template: Option<&ClaimSpec>) -> (Volume, Option<Fault>) {
        let mut volume = Volume {
            claim: name,
            driver: None,
            single_pod: false,
            single_node: false,
            ephemeral: false,
            topology: self.intern(Default::default()),
        };
        let made = template.map(|spec| Claim { spec: spec.clone(), ..Claim::default() });
        let Some(claim) = self.claims.get(&volume.claim).or(made.as_ref()) else {
            let fault = Fault::Missing(format!("PersistentVolumeClaim {}", volume.claim));
            return (volume, Some(fault));
        };
        (volume.single_pod, volume.single_node) = (claim.spec.single_pod, claim.spec.single_node);
        let mut unusable = claim.unusable;
        if let Some(name) = &claim.spec.volume {
            let Some(bound) = self.volumes.get(name) else {
                return (volume, Some(Fault::Missing(format!("PersistentVolume {name}"))));
            };
            (volume.driver, volume.topology) = (bound.driver.clone(), bound.topology.clone());
            let unattached = bound.driver.as_ref().is_some_and(|driver| self.drivers_without_attach.contains(driver));
            volume.single_node &= !bound.multi_node && !unattached;
            unusable = unusable.or(bound.deleting.then_some("is bound to a volume that is being deleted"));
            unusable = unusable.or((!claim.bind_completed).then_some("lacks pv.kubernetes.io/bind-completed"));
            return (volume, unusable.map(Fault::Unusable));
        }

        let default = self.default_class.as_ref().filter(|_| !claim.stored).map(|(_, name)| name);
        let Some(class_name) = claim.spec.class.as_ref().or(default).cloned() else {
            return (volume, Some(Fault::Missing("default StorageClass".into())));
        };
        if class_name.is_empty() {
            return (volume, Some(Fault::Unusable("is unbound and has no storage class")));
        }
        let Some(class) = self.classes.get(&class_name) else {
            return (volume, Some(Fault::Missing(format!("StorageClass {class_name}"))));
        };
        volume.driver = Some(class.driver.clone()).filter(|driver| !matches!(&**driver, "" | NO_PROVISIONER));
        unusable = unusable.or((!class.waits_for_pod).then_some("is unbound, and its class binds Immediate"));
        let (bytes, selected_node) = (claim.spec.bytes, claim.selected_node.clone());
        volume.topology = self.provision(class_name, bytes);
        if let Some(node) = selected_node {
            let mut topology = (*volume.topology).clone();
            let fields = vec![Requirement::one_of("metadata.name", [node])];
            topology.kubernetes_only.push(vec![NodeTerm { labels: Vec::new(), fields }]);
            volume.topology = self.intern(topology);
        }
        (volume, unusable.map(Fault::Unusable))
    }

    /// Where a class can give a claim of this size its volume.
    fn provision(&mut self, class_name: Text, bytes: i64) -> Arc<VolumeTopology> {
        let key = (class_name, bytes);
        if let Some(topology) = self.provisioned.get(&key) {
            return topology.clone();
        }
        let class = &self.classes[&key.0];
        let mut topology = VolumeTopology { terms: class.terms.clone(), ..VolumeTopology::default() };
        let fits = |class: &Text, largest: i64| *class == key.0 && largest >= bytes;
        let mut places = Vec::new();
        if &*class.driver == NO_PROVISIONER {
            let is_free =
                |volume: &&PersistentVolume| volume.free.as_ref().is_some_and(|(class, size)| fits(class, *size));
            for volume in self.volumes.values().filter(is_free) {
                places.extend(volume.topology.terms.iter().cloned());
                places.extend(volume.topology.terms.is_empty().then(NodeTerm::default));
            }
        } else if self.drivers_with_capacity.contains(&class.driver) {
            places.extend(
                self.capacities.iter().filter(|room| fits(&room.class, room.largest)).map(|room| room.nodes.clone()),
            );
        } else {
            places.push(NodeTerm::default());
        }
        // Here a term without conditions means every node.
        if !places.contains(&NodeTerm::default()) {
            places.sort();
            places.dedup();
            topology.kubernetes_only.push(if places.is_empty() { vec![rules::nowhere()] } else { places });
        }
        let topology = self.intern(topology);
        self.provisioned.insert(key, topology.clone());
        topology
    }

    fn intern(&mut self, topology: VolumeTopology) -> Arc<VolumeTopology> {
        super::interning::intern(&mut self.topologies, topology)
    }
}

enum Fault {
    /// The object that the input lacks.
    Missing(String),
    Unusable(&'static str),
}
