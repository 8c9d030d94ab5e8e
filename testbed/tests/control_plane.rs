use std::time::Duration;

use anyhow::Result;
use podpack_testbed::{ControlPlane, Scheduler, wait_until};
use serde_json::json;

#[test]
fn a_deployment_ends_up_bound_to_a_node_without_a_kubelet() -> Result<()> {
    let mut plane = ControlPlane::start()?;
    plane.install_karpenter_crds()?;
    assert!(plane.api.list("/apis/karpenter.sh/v1/nodepools")?.is_empty());

    let template = json!({
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "web", "image": "web"}]},
    });
    plane.api.create_all(&[
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "only"}, "status": {"capacity": {"pods": "9"}}}),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
            "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template},
        }),
    ])?;
    plane.start_controller_manager(&["deployment", "replicaset"])?;
    plane.start_scheduler(&Scheduler::default())?;
    wait_until("both pods to bind", Duration::from_secs(120), || {
        plane.check()?;
        Ok(plane.api.list("/api/v1/pods?fieldSelector=spec.nodeName=only")?.len() == 2)
    })
}
