//! The permissions that a run needs beyond those of reading. `deploy/apply-rbac.yaml` grants exactly these.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::{Value, json};

use super::lease::LeaseName;
use crate::client::{Client, request};
use crate::listing::discover;

/// A group, a resource and its verbs.
pub type Rule = (&'static str, &'static str, &'static [&'static str]);

const WRITES: [Rule; 4] = [
    ("", "nodes", &["get", "patch"]),
    ("", "pods", &["patch"]),
    ("", "pods/eviction", &["create"]),
    ("karpenter.sh", "nodeclaims", &["create", "delete", "get", "patch"]),
];
pub const LEASE: Rule = ("coordination.k8s.io", "leases", &["create", "delete", "get", "update"]);

/// What a process will do, gathered so that every missing permission is named before anything is changed.
#[derive(Default)]
pub struct Needs(Vec<(Rule, String, &'static str)>);

impl Needs {
    pub async fn to_watch(client: &Client) -> Result<Self> {
        let kinds = discover(client).await?.into_iter().map(|served| served.kind);
        Ok(kinds.fold(Self::default(), |needs, kind| needs.and((kind.group, kind.plural, &["watch"]), "", "")))
    }

    pub fn and_to_apply(self) -> Self {
        let LeaseName { namespace, name } = LeaseName::of_runs();
        WRITES.into_iter().fold(self, |needs, rule| needs.and(rule, "", "")).and(LEASE, &namespace, name)
    }

    /// An empty namespace or name stands for all.
    pub fn and(mut self, rule: Rule, namespace: &str, name: &'static str) -> Self {
        self.0.push((rule, namespace.into(), name));
        self
    }

    /// `source` says where the permissions are to be had. Asking stores nothing.
    pub async fn check(self, client: &Client, source: &str) -> Result<()> {
        const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let mut missing = Vec::new();
        for ((group, path, verbs), namespace, name) in self.0 {
            let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
            for verb in verbs {
                let review = json!({"spec": {"resourceAttributes": {
                    "verb": verb, "group": group, "resource": resource, "subresource": subresource,
                    "namespace": namespace, "name": name,
                }}});
                let answer = client.send::<Value>(&request(Method::POST, REVIEWS, &review)?).await;
                let answer = answer.with_context(|| format!("cannot read the cluster at {}", client.address))?;
                if answer["status"]["allowed"] != true {
                    let place = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
                    missing.push(format!("{verb} {path}{place}"));
                }
            }
        }
        ensure!(missing.is_empty(), "missing permission to {}. {source}", missing.join(", "));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_roles_grant_what_is_needed_and_no_more() {
        let roles: Vec<Value> = serde_saphyr::from_multiple(include_str!("../../../deploy/apply-rbac.yaml")).unwrap();
        let mut granted = BTreeSet::new();
        for rule in roles.iter().flat_map(|role| role["rules"].as_array().unwrap()) {
            let [groups, resources, verbs] = ["apiGroups", "resources", "verbs"]
                .map(|list| Vec::from_iter(rule[list].as_array().unwrap().iter().filter_map(Value::as_str)));
            for resource in resources {
                granted.extend(verbs.iter().map(|&verb| (groups[0], resource, verb)));
            }
        }
        let watches = podpack_ingest::served_kinds().map(|kind| (kind.group, kind.plural, "watch"));
        let rules = WRITES.into_iter().chain([LEASE]);
        let writes = rules.flat_map(|(group, path, verbs)| verbs.iter().map(move |&verb| (group, path, verb)));
        assert_eq!(granted, watches.chain(writes).collect());
    }
}
