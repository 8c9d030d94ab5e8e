//! Builders of devices and of claims on them. A device of the test driver has a `model` and a `root`.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

pub const GPUS: &str = "gpu.example.com";
const VERSION: &str = "resource.k8s.io/v1";

pub fn gpu(model: &str, root: usize) -> Value {
    let memory = if model == "big" { "80Gi" } else { "16Gi" };
    let attributes = json!({"model": {"string": model}, "root": {"int": root}, "level": {"version": "8.6.0"}});
    json!({"attributes": attributes, "capacity": {"memory": {"value": memory}}})
}

/// Two to a root.
pub fn gpus(models: &[&str]) -> Vec<Value> {
    models.iter().enumerate().map(|(at, model)| gpu(model, at / 2)).collect()
}

pub fn gpu_type(name: &str, models: &[&str], price: f64) -> Value {
    let devices: Vec<_> = gpus(models).into_iter().map(|device| device.with(json!({"driver": GPUS}))).collect();
    instance_type(name, 16, price).with(json!({"devices": devices}))
}

pub fn slice(node: &str, devices: Vec<Value>) -> Value {
    let named = devices.into_iter().enumerate().map(|(at, device)| device.with(json!({"name": format!("gpu-{at}")})));
    let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
    let spec = json!({"driver": GPUS, "nodeName": node, "pool": pool, "devices": Vec::from_iter(named)});
    object(VERSION, "ResourceSlice", node).spec(spec)
}

pub fn selectors(expression: &str) -> Value {
    json!({"selectors": [{"cel": {"expression": expression}}]})
}

pub fn class() -> Value {
    object(VERSION, "DeviceClass", "gpu").spec(selectors(&format!("device.driver == '{GPUS}'")))
}

/// A request for devices of one model, or of any if that is empty. A count of 0 asks for all.
pub fn asking(model: &str, count: usize) -> Value {
    let amount = if count == 0 { json!({"allocationMode": "All"}) } else { json!({"count": count}) };
    let of_model = selectors(&format!("device.attributes['{GPUS}'].model == '{model}'"));
    json!({"deviceClassName": "gpu"}).with(amount).with(if model.is_empty() { json!({}) } else { of_model })
}

pub fn exactly(requests: &[Value]) -> Value {
    let named = requests.iter().enumerate().map(|(at, request)| json!({"name": format!("r{at}"), "exactly": request}));
    json!({"requests": Vec::from_iter(named)})
}

pub fn first_available(requests: &[Value]) -> Value {
    let named =
        requests.iter().enumerate().map(|(at, request)| request.clone().with(json!({"name": format!("s{at}")})));
    json!({"requests": [{"name": "r", "firstAvailable": Vec::from_iter(named)}]})
}

/// `kind` is `matchAttribute` or `distinctAttribute`.
pub fn by_root(devices: Value, kind: &str) -> Value {
    devices.with(json!({"constraints": [{kind: format!("{GPUS}/root")}]}))
}

pub fn claim_template(name: &str, devices: Value) -> Value {
    object(VERSION, "ResourceClaimTemplate", name).spec(json!({"spec": {"devices": devices}}))
}

/// A template, and a Deployment of its name whose pods use it.
pub fn claiming(name: &str, replicas: usize, devices: Value) -> Vec<Value> {
    vec![claim_template(name, devices), deployment(name, replicas, "1").template(from_template(name))]
}

pub fn from_template(name: &str) -> Value {
    json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}]})
}

pub fn by_name(claim: &str) -> Value {
    json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": claim}]})
}

pub fn resource_claim(name: &str, devices: Value) -> Value {
    object(VERSION, "ResourceClaim", name).spec(json!({"devices": devices}))
}

pub fn allocated(name: &str, node: &str, device: usize) -> Value {
    let result = json!({"request": "r0", "driver": GPUS, "pool": node, "device": format!("gpu-{device}")});
    let terms = json!([{"matchFields": [requirement("metadata.name", "In", &[node])]}]);
    let allocation = json!({"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": terms}});
    resource_claim(name, exactly(&[asking("", 1)])).with(json!({"status": {"allocation": allocation}}))
}
