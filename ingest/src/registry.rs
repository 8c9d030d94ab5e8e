//! Every kind that bears on a plan, and who reads it. Live reads, snapshots and the RBAC role follow from this list.

use std::sync::Arc;

use ahash::HashSet;

use crate::catalog_format;
use crate::commitments::{self, Commitments};
use crate::custom::CustomResources;
use crate::devices::{self, DeviceObjects};
use crate::error::Fallible;
use crate::kubernetes::kinds as kubernetes;
use crate::kubernetes::operators::OperatorResource;
use crate::providers::registry as providers;
use crate::schema::common::PRESENT;
use crate::schema::{Kind, Scope, global};
use crate::syntax::spelling::nearest;
use crate::syntax::{Field, Object};
use crate::warnings::Warnings;
use podpack_model::{Catalog, InputError, Plan, Text, WarningCode};

static CATALOG: Kind = global("podpack.dev", "InstanceCatalog", "", PRESENT);
static COMMITMENT: Kind = global("podpack.dev", "Commitment", "", commitments::SHAPE);
static MAPPING: Kind = global("podpack.dev", "PodMapping", "", PRESENT);
static PLAN: Kind = global("podpack.dev", "Plan", "", PRESENT);
/// The node class of a provider that podpack does not know.
static ANY_NODE_CLASS: Kind = global("", "NodeClass", "", PRESENT);
static UNKNOWN: Kind = Kind { scope: Scope::Unread, ..global("", "", "", PRESENT) };

/// The part of the crate that reads a kind.
#[derive(Clone, Copy)]
pub(crate) enum Layer {
    Kubernetes,
    Devices,
    Providers,
    Mapping,
    Catalog,
    Commitment,
    Plan,
    None,
}

fn all() -> impl Iterator<Item = (&'static Kind, Layer)> {
    let of_kubernetes = kubernetes::KINDS.iter().map(|kind| (kind, Layer::Kubernetes));
    let of_providers = providers::kinds().iter().map(|&kind| (kind, Layer::Providers));
    let of_devices = devices::KINDS.iter().map(|kind| (kind, Layer::Devices));
    of_kubernetes.chain(of_devices).chain(of_providers).chain([
        (&CATALOG, Layer::Catalog),
        (&COMMITMENT, Layer::Commitment),
        (&MAPPING, Layer::Mapping),
        (&PLAN, Layer::Plan),
    ])
}

/// The kinds to fetch from an API server, in the order in which to list them.
pub fn served_kinds() -> impl Iterator<Item = &'static Kind> {
    all().map(|(kind, _)| kind).filter(|kind| !kind.plural.is_empty())
}

pub(crate) fn find(group: &str, name: &str, root: Field) -> (&'static Kind, Layer) {
    match all().find(|(kind, _)| kind.matches(group, name)) {
        Some(found) => found,
        None if name.ends_with("NodeClass") && root.get("metadata").is_set() => (&ANY_NODE_CLASS, Layer::Providers),
        None => (&UNKNOWN, Layer::None),
    }
}

/// Everything that has been read.
#[derive(Default)]
pub(crate) struct Input {
    pub kubernetes: kubernetes::Objects,
    pub devices: DeviceObjects,
    pub custom: CustomResources,
    pub providers: providers::Registry,
    pub catalogs: Vec<Arc<Catalog>>,
    pub commitments: Commitments,
    pub plan: Option<Plan>,
    pub operator_resources: Vec<OperatorResource>,
    /// The kind and name of each hook that is left out.
    pub hooks: HashSet<Text>,
    pub warnings: Warnings,
}

impl Input {
    pub fn read(&mut self, layer: Layer, object: &Object) -> Fallible<()> {
        match layer {
            Layer::Kubernetes if object.kind == "Pod" => {
                self.kubernetes.read(object).and(self.devices.read_pod(object))
            }
            Layer::Devices => self.devices.read(object),
            Layer::Mapping => self.custom.add_mapping(object),
            Layer::Kubernetes => self.kubernetes.read(object),
            Layer::Providers => self.providers.read(object),
            Layer::Catalog => catalog_format::read(object).map(|catalog| self.catalogs.push(Arc::new(catalog))),
            Layer::Commitment => self.commitments.read(object),
            Layer::Plan => self.read_plan(object),
            Layer::None => self.skip(object),
        }
    }

    fn read_plan(&mut self, object: &Object) -> Fallible<()> {
        let plan = object.root.decode()?;
        if self.plan.as_ref().is_some_and(|first| *first != plan) {
            return Err(InputError::new("the input holds more than one"));
        }
        self.plan = Some(plan);
        Ok(())
    }

    /// Passes over an unknown kind, unless that would lose pods without a word.
    fn skip(&mut self, object: &Object) -> Fallible<()> {
        if object.group == "kustomize.config.k8s.io" {
            return Err(InputError::new(
                "must be rendered: give its folder with -k, or pipe in `kubectl kustomize FOLDER`",
            ));
        }
        let field = object.root.get("kind");
        if !object.kind.is_ascii() {
            return Err(field.refuse("has letters that are not ASCII; type it again"));
        }
        let mut in_group = all().filter(|(kind, _)| kind.group == object.group);
        match in_group.find_map(|(kind, _)| nearest(object.kind, &[kind.name])) {
            Some(meant) => field.warn(
                WarningCode::UnknownKind,
                format_args!("is not a known kind and is skipped; did you mean {meant}?"),
            ),
            None => {
                let resource = OperatorResource::of(object);
                self.custom.add(object, resource.is_some());
                self.operator_resources.extend(resource);
            }
        }
        Ok(())
    }
}
