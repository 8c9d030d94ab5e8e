//! The list of providers, and the reading of objects into all of them.

use std::sync::LazyLock;

use super::provider::Provider;
use super::sites::Sites;
use super::{aws, azure, gcp, ibm};
use crate::error::Fallible;
use crate::karpenter::conventions::{Conventions, is_under};
use crate::karpenter::kinds::{self, Objects};
use crate::karpenter::pools::PoolRecord;
use crate::schema::Kind;
use crate::syntax::{Field, Object};
use podpack_model::{Text, WarningCode};

/// A new provider is one more line here.
pub fn all() -> Vec<Box<dyn Provider>> {
    vec![
        Box::<aws::Aws>::default(),
        Box::<azure::Azure>::default(),
        Box::<gcp::Gcp>::default(),
        Box::<ibm::Ibm>::default(),
    ]
}

/// Karpenter's kinds, then each provider's.
pub fn kinds() -> &'static [&'static Kind] {
    static KINDS: LazyLock<Vec<&Kind>> =
        LazyLock::new(|| kinds::KINDS.iter().chain(all().iter().flat_map(|provider| provider.kinds())).collect());
    &KINDS
}

/// Karpenter's objects and the providers, with what they have read.
pub struct Registry {
    pub karpenter: Objects,
    pub(super) providers: Vec<Box<dyn Provider>>,
    pub(super) sites: Sites,
}

impl Default for Registry {
    fn default() -> Self {
        Self { karpenter: Objects::default(), providers: all(), sites: Sites::default() }
    }
}

impl Registry {
    pub fn conventions(&self) -> Vec<&'static Conventions> {
        self.providers.iter().map(|provider| provider.conventions()).collect()
    }

    /// Reads an object of one of [`kinds`], or a node class of an unknown provider.
    pub fn read(&mut self, object: &Object) -> Fallible<()> {
        if let Some(kind) = kinds().iter().copied().find(|kind| kind.matches(object.group, object.kind)) {
            object.root.audit(kind.shape);
        } else if object.spec.is_map() && object.spec.entries()?.next().is_some() {
            let message = "is not modelled for this kind, so its nodes are as the catalog describes them";
            object.spec.warn(WarningCode::NotModelled, message);
        }
        self.karpenter.read(object)?;
        self.providers.iter_mut().try_for_each(|provider| provider.read(object, &mut self.sites))
    }

    /// Reads a document without a kind. False if no provider knows it.
    pub fn read_api_output(&mut self, document: Field) -> Fallible<bool> {
        self.providers.iter_mut().try_fold(false, |known, provider| Ok(known || provider.read_api_output(document)?))
    }

    pub fn regions(&self) -> impl Iterator<Item = Text> {
        self.sites.0.iter().filter_map(|site| site.region.clone())
    }

    pub fn zones(&self) -> Vec<Text> {
        self.providers.iter().flat_map(|provider| provider.zones()).collect()
    }

    /// The provider of the pool's class or, if the pool does not name its kind, of the pool's catalog.
    pub(super) fn provider_of(&self, record: &PoolRecord) -> Option<&dyn Provider> {
        let mut providers = self.providers.iter().map(|provider| &**provider);
        match record.class.as_ref().filter(|class| !class.kind.is_empty()) {
            Some(class) => providers.find(|provider| provider.serves(class)),
            None => providers.find(|provider| {
                record.pool.catalog.well_known.iter().any(|key| is_under(key, provider.conventions().group))
            }),
        }
    }
}
