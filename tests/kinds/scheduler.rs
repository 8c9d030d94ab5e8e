//! The real kube-scheduler allocates the devices of a plan: held to its planned node, every pod must bind.

use std::time::Duration;

use anyhow::Result;
use podpack_model::keys::HOSTNAME;
use podpack_testbed::objects::*;
use podpack_testbed::{ControlPlane, Manifests, Scheduler, pod_path, wait_until};
use serde_json::{Value, json};

use crate::hardware::*;
use crate::planned;

const TYPES: [(&str, &[&str], f64); 3] =
    [("small-4", &["small"; 4], 3.0), ("big-2", &["big"; 2], 8.0), ("mixed", &["big", "small", "small", "big"], 9.0)];

#[test]
fn every_pod_of_a_plan_with_devices_binds() -> Result<()> {
    let large = selectors("cel.bind(m, device.capacity['gpu.example.com'].memory, m.isGreaterThan(quantity('40Gi')))");
    let claims = [
        ("any", 7, exactly(&[asking("", 1)])),
        ("large", 3, exactly(&[asking("", 1).with(large)])),
        ("all", 1, exactly(&[asking("small", 0)])),
        ("either", 3, first_available(&[asking("big", 1), asking("small", 2)])),
        ("both", 1, exactly(&[asking("", 1), asking("big", 1)])),
        ("near", 2, by_root(exactly(&[asking("small", 2)]), "matchAttribute")),
    ];
    let mut devices = vec![class(), resource_claim("shared", exactly(&[asking("", 2)])), allocated("held", "old", 1)];
    devices.push(slice("old", gpus(&["big", "small", "small", "small"])));
    let mut pods = Vec::from_iter((0..3).map(|at| pod(&format!("sharer-{at}"), "1").spec(by_name("shared"))));
    pods.push(pod("joiner", "1").spec(by_name("held")));
    for (name, count, wanted) in claims {
        devices.push(claim_template(name, wanted));
        pods.extend((0..count).map(|at| pod(&format!("{name}-{at}"), "1").spec(from_template(name))));
    }
    let types = TYPES.map(|(name, models, price)| gpu_type(name, models, price));
    let objects = [&devices[..], &pods, &[catalog(&types), pool("gpus"), node("old", "a", 16)]].concat();
    let plan = planned(&["solve", "--strategy", "fast"], &objects);
    assert_eq!(plan.unschedulable, []);

    let mut plane = ControlPlane::start()?;
    plane.create_cluster(&Manifests::new(&objects), &snapshot(&objects), &plan)?;
    for new in &plan.nodes {
        let (_, models, _) = TYPES.iter().find(|(name, ..)| **name == *new.instance_type).unwrap();
        devices.push(slice(&new.name, gpus(models)));
    }
    // Without a user, the controller would take the allocation back.
    let held = devices.remove(2).metadata(json!({"finalizers": ["example.com/keep"]}));
    devices.iter().chain([&held]).try_for_each(|object| plane.api.create(object).map(drop))?;
    plane.start_controller_manager(&["resourceclaim-controller"])?;
    plane.start_scheduler(&Scheduler::default())?;

    let mut create = |manifest: &Value, node: &str| -> Result<Value> {
        plane.api.create(&manifest.clone().spec(json!({"nodeSelector": {HOSTNAME: node}})))?;
        let mut now = Value::Null;
        wait_until("the scheduler", Duration::from_secs(120), || {
            plane.check()?;
            now = plane.api.get(&pod_path(manifest))?;
            Ok(now["spec"]["nodeName"] == node || now["status"].to_string().contains("cannot allocate all claims"))
        })?;
        Ok(now)
    };
    for placement in &plan.placements {
        let manifest = pods.iter().find(|pod| placement.pod.ends_with(&format!("/{}", name_of(pod)))).unwrap();
        let pod = create(manifest, &placement.node)?;
        assert_eq!(pod["spec"]["nodeName"], *placement.node, "{}", pod["status"]);
    }
    // The scheduler does judge devices: the node of the pod that took all the small ones has none left.
    let full = plan.placements.iter().find(|placement| &*placement.pod == "default/all-0").unwrap();
    assert!(create(&pod("extra", "1").spec(from_template("near")), &full.node)?["spec"]["nodeName"].is_null());
    Ok(())
}
