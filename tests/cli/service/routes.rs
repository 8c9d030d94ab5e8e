//! What each route answers, and that the OpenAPI document says so.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::server::{Server, file_with};
use crate::fixtures::{
    assert_cost, catalog, catalog_of, deployment, instance_type, items, on, plan, podpack, wasteful_cluster, web,
    without_timing,
};

#[test]
fn the_routes_answer_what_the_program_prints() {
    let server = Server::start(&[]);
    let solved = server.post("/v1/solve?strategy=fast&headroom=20&sold-out=small:a&threads=1", &web(5)).json();
    let printed = plan("--strategy fast --headroom 20 --sold-out small:a", &web(5));
    assert_eq!(without_timing(solved), without_timing(printed));

    let repacked = server.post("/v1/repack?max-moves=1", &wasteful_cluster()).json();
    assert_eq!(
        without_timing(repacked),
        without_timing(on("repack -o json --max-moves 1", &wasteful_cluster()).json())
    );

    let with_plan = [web(4), vec![plan("", &web(4))]].concat();
    assert_eq!(server.post("/v1/validate", &with_plan).json()["valid"], true);
    let spoiled = server.post("/v1/validate?headroom=20", &with_plan);
    assert_eq!((spoiled.code, &spoiled.json()["violations"][0]["rule"]), (200, &json!("Resources")));
    server.post("/v1/validate", &web(4)).assert_refused(400, "Plan");

    server.wait_for_metric(r#"podpack_requests_total{route="/v1/validate",code="200"} 2"#);
    assert_eq!(server.wait_for_log("answered")["route"], "/v1/solve");
}

#[test]
fn a_check_takes_its_change_from_the_body() {
    let server = Server::start(&[]);
    let (_file, path) = file_with(&deployment("web", 5, "1").to_string());
    let change = |spec: Value| vec![json!({"apiVersion": "podpack.dev/v1", "kind": "Change", "spec": spec})];
    let post = |spec| server.post("/v1/check?max-increase=10", &[web(4), change(spec)].concat());
    let checked = post(json!({"apply": [deployment("web", 5, "1")]})).json();
    assert_eq!(checked, on(&format!("check -o json --max-increase 10 --change {path}"), &web(4)).json());
    assert_eq!(checked["summary"]["overMaxIncrease"], true);
    assert_eq!(post(json!({"delete": [deployment("web", 4, "1")]})).json()["workloads"][0]["podsAfter"], 0);
    post(json!({"aply": []})).assert_refused(400, "spec.aply");
    server.post("/v1/check", &web(4)).assert_refused(400, "Change");
}

#[test]
fn a_catalog_given_at_start_serves_requests_that_bring_none() {
    let (_file, path) = file_with(&catalog().to_string());
    let server = Server::start(&["--catalog", &path]);
    let workload = deployment("web", 2, "1");
    assert_cost(&server.post("/v1/solve", &web(2)[1..]).json(), 0.1);
    assert_cost(&server.post("/v1/solve?catalog=test", &web(2)[1..]).json(), 0.1);
    let own = catalog_of(&[instance_type("own", 2, 7.0)]);
    assert_cost(&server.post("/v1/solve", &[own, workload.clone()]).json(), 7.0);
    assert_eq!(server.post("/v1/solve?catalog=aws-us-east-1", &[workload]).code, 200);
}

#[test]
fn no_request_can_name_a_file() {
    let (_file, path) = file_with(&catalog().to_string());
    let server = Server::start(&[]);
    server.post(&format!("/v1/solve?catalog={path}"), &web(1)).assert_refused(400, "no catalog is named");
    for name in ["f", "filename", "plan", "kubeconfig", "context"] {
        for route in ["solve", "repack", "validate"] {
            server.post(&format!("/v1/{route}?{name}={path}"), &web(1)).assert_refused(400, "unexpected argument");
        }
    }
}

#[test]
fn a_bad_request_gets_a_status_and_leaves_the_server_well() {
    let server = Server::start(&[]);
    server.post("/v1/solve", &[deployment("web", 1, "two")]).assert_refused(400, "Deployment default/web");
    server.post("/v1/solve?strategy=best", &web(1)).assert_refused(400, "optimize, fast, reference");
    server.post("/v1/solve?max-moves=1", &web(1)).assert_refused(400, "max-moves");
    server.post("/v1/solve?time-limit=6m", &web(1)).assert_refused(400, "--max-time");
    server.send("POST", "/v1/solve", &[], b"{\"kind\": [").assert_refused(400, "body");
    server.send("POST", "/v1/solve", &[], b"").assert_refused(400, "empty");
    server.get("/v1/solve").assert_refused(405, "method");
    server.post("/v2/solve", &web(1)).assert_refused(404, "route");
    assert_cost(&server.post("/v1/solve", &web(2)).json(), 0.1);
}

#[test]
fn warnings_come_in_the_body_and_in_headers() {
    let mut objects = web(1);
    objects[2]["spec"]["template"]["spec"]["nodeSelecter"] = json!({});
    let server = Server::start(&[]);
    let reply = server.post("/v1/solve", &objects);
    let claims = server.post("/v1/solve?output=nodeclaims", &objects).json();
    let verdict = server.post("/v1/validate", &[objects, vec![reply.json()]].concat()).json();
    for body in [reply.json(), claims, verdict] {
        assert_eq!(body["warnings"][0]["code"], "UnknownField", "{body}");
    }
    let warning = reply.headers["warning"].to_str().unwrap();
    assert!(warning.starts_with("299 - \"") && warning.contains("nodeSelecter"), "{warning}");
}

/// Checks a value against the part of JSON Schema that the document uses. A field that it does not list is a fault.
fn conforms(document: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    if let Some(target) = schema["$ref"].as_str() {
        return conforms(document, document.pointer(&target[1..]).unwrap(), value);
    }
    if let Some(choices) = schema["oneOf"].as_array() {
        let faults: Vec<_> = choices.iter().filter_map(|choice| conforms(document, choice, value).err()).collect();
        return if faults.len() + 1 == choices.len() { Ok(()) } else { Err(faults.join("; or ")) };
    }
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    match (schema["type"].as_str().unwrap_or_default(), value) {
        ("array", Value::Array(items)) => items.iter().try_for_each(|item| conforms(document, &schema["items"], item)),
        ("object", Value::Object(_)) if schema.get("properties").is_none() => Ok(()),
        ("object", Value::Object(fields))
            if required.iter().all(|name| fields.contains_key(name.as_str().unwrap())) =>
        {
            fields.iter().try_for_each(|(name, field)| {
                conforms(document, &schema["properties"][name], field).map_err(|fault| format!("{name}: {fault}"))
            })
        }
        ("string", Value::String(_)) | ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => Ok(()),
        ("integer", number) if number.is_u64() => Ok(()),
        (expected, _) => Err(format!("is not the documented {expected:?}")),
    }
}

#[test]
fn the_openapi_document_has_the_real_routes_and_answers() {
    let server = Server::start(&[]);
    let document = server.get("/openapi.json").json();
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.keys().eq([
        "/healthz",
        "/metrics",
        "/openapi.json",
        "/v1/check",
        "/v1/repack",
        "/v1/solve",
        "/v1/validate"
    ]));
    for (path, operations) in paths {
        for method in ["get", "post", "put", "delete"] {
            let code = server.send(&method.to_uppercase(), path, &[], b"").code;
            assert_eq!(code != 405, operations[method]["responses"].get(code.to_string()).is_some(), "{method} {path}");
        }
    }

    let with_giant = [wasteful_cluster(), vec![deployment("giant", 1, "64")]].concat();
    let applied = [deployment("web", 5, "1"), deployment("giant", 1, "64")];
    let change = json!({"apiVersion": "podpack.dev/v1", "kind": "Change", "spec": {"apply": applied}});
    for (path, query, objects) in [
        ("/v1/solve", "", vec![deployment("web", 3, "1")]),
        ("/v1/solve", "output=nodeclaims", web(3)),
        ("/v1/repack", "stays=true&max-moves=1", with_giant),
        ("/v1/solve", "lose-zone=a&replicas=max", web(3)),
        ("/v1/check", "max-increase=1", [web(2), vec![change]].concat()),
        ("/v1/validate", "headroom=20", [web(4), vec![plan("", &web(4))]].concat()),
    ] {
        let schema = &paths[path]["post"]["responses"]["200"]["content"]["application/json"]["schema"];
        let answer = server.post(&format!("{path}?{query}"), &objects).json();
        assert_eq!(conforms(&document, schema, &answer), Ok(()), "{path}?{query}: {answer}");
    }
    assert_eq!(conforms(&document, &document["components"]["schemas"]["Status"], &server.get("/no").json()), Ok(()));
}

#[test]
fn every_flag_that_names_no_file_or_cluster_is_a_documented_parameter() {
    let document = Server::start(&[]).get("/openapi.json").json();
    for command in ["solve", "repack", "check", "validate"] {
        let help = podpack(&format!("{command} -h"), "").stdout;
        let flags = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let flags = flags.filter_map(|line| line.split("--").nth(1)?.split([' ', '[']).next());
        let not_served =
            ["filename", "kustomize", "plan", "kubeconfig", "context", "request-timeout", "help", "output"];
        let flags: BTreeSet<&str> =
            flags.filter(|flag| !not_served.contains(flag) && !["change", "delete"].contains(flag)).collect();
        let parameters = items(&document["paths"][format!("/v1/{command}")]["post"]["parameters"]);
        let names = parameters.iter().filter_map(|parameter| parameter["name"].as_str());
        assert_eq!(names.filter(|name| *name != "output").collect::<BTreeSet<_>>(), flags);
    }
}

#[test]
fn commitments_and_their_share_reach_the_plan() {
    let spec = json!({"hourly": 1, "discount": "50%"});
    let commitment =
        json!({"apiVersion": "podpack.dev/v1", "kind": "Commitment", "metadata": {"name": "c"}, "spec": spec});
    let plan = Server::start(&[]).post("/v1/solve?commitment-share=c=40", &[web(2), vec![commitment]].concat()).json();
    assert_eq!([&plan["summary"]["hourlyBill"], &plan["coverage"]["unusedHourly"]], [0.4, 0.35]);
}
