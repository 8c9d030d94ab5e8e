//! Damaged resources, expressions and sizes, and random claims on random devices.

use podpack_model::{Plan, Settings};
use podpack_solver::{CatalogCache, Options, Strategy};
use podpack_testbed::objects::*;
use podpack_validators::validate;
use serde_json::{Value, json};

use crate::hardware::*;
use crate::mappings::mapping;
use crate::{built_in, read, try_read};

fn pick<T: Clone>(random: &mut fastrand::Rng, among: &[T]) -> T {
    among[random.usize(..among.len())].clone()
}

/// Replaces one value, at any depth.
fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    let mut members: Vec<&mut Value> = match value {
        Value::Object(map) => map.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if !members.is_empty() && random.u8(..5) > 0 {
        let at = random.usize(..members.len());
        return damage(members[at], random);
    }
    *value = pick(
        random,
        &[
            json!(null),
            json!(-1),
            json!(0),
            json!(i64::MAX),
            json!(1.5),
            json!("é"),
            json!([1]),
            json!({}),
            json!(true),
        ],
    );
}

#[test]
fn damaged_objects_give_a_snapshot_or_an_error() {
    let (mut random, cases) = (fastrand::Rng::with_seed(1), built_in::cases());
    let wanted = by_root(first_available(&[asking("big", 2), asking("", 0)]), "matchAttribute");
    let mut devices = claiming("a", 2, wanted);
    devices.extend([class(), node("n", "a", 8), slice("n", gpus(&["big", "small"])), allocated("held", "n", 0)]);
    let mut refused = 0;
    for round in 0..600 {
        let mut objects = if round % 2 == 0 { vec![pick(&mut random, &cases)] } else { devices.clone() };
        let at = random.usize(..objects.len());
        damage(&mut objects[at]["spec"], &mut random);
        refused += usize::from(try_read(&objects).is_err());
    }
    assert!((60..540).contains(&refused), "{refused}");
}

#[test]
fn any_text_as_an_expression_gives_a_snapshot_or_an_error() {
    let words = "first( merge( max( podFields( javaBytes( quantity( semver( cel.bind( has( ) ) ) , . .? [ [? ] { } : ? + - ! == && in \
        spec spec.shards device device.attributes x 1 1.5 'é' '1g' null [] {} .map(x, .compareTo( .add( Message{";
    let (words, mut random) = (Vec::from_iter(words.split_whitespace()), fastrand::Rng::with_seed(1));
    let cache = object("example.com/v1", "Cache", "a").spec(json!({"shards": 2}));
    let mut accepted = 0;
    for _ in 0..300 {
        let text = Vec::from_iter((0..random.usize(1..6)).map(|_| pick(&mut random, &words))).join(" ");
        accepted +=
            usize::from(try_read(&[cache.clone(), mapping(json!({"variables": {"v": format!("={text}")}}))]).is_ok());
        let selecting = claiming("a", 1, exactly(&[asking("", 1).with(selectors(&text))]));
        let snapshot = read(&[selecting, vec![class(), node("n", "a", 8), slice("n", gpus(&["big"]))]].concat());
        assert_eq!(snapshot.pending.len(), 1);
    }
    assert!(accepted > 0);
}

#[test]
fn java_sizes_are_read_as_spark_reads_them() {
    let bytes = |size: &str| {
        let requests = json!({"requests": {"memory": "=javaBytes(spec.size, 'm')"}});
        let set = json!({"template": {"spec": {"containers": [{"name": "a", "resources": requests}]}}});
        let cache = object("example.com/v1", "Cache", "a").spec(json!({"size": size}));
        try_read(&[cache, mapping(set)]).ok().map(|snapshot| snapshot.pending[0].spec.requests.get("memory"))
    };
    let units = [
        ("", 20),
        ("b", 0),
        ("k", 10),
        ("KB", 10),
        ("m", 20),
        (" mb", 20),
        ("G", 30),
        ("Gi", 30),
        ("t", 40),
        ("p", 50),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let (number, (unit, shift)) =
            (random.i64(..i64::MAX).saturating_abs() >> random.u32(..63), pick(&mut random, &units));
        assert_eq!(bytes(&format!("{number}{unit}")), number.checked_mul(1 << shift), "{number}{unit}");
        let noise =
            String::from_iter((0..random.usize(..5)).map(|_| pick(&mut random, &['1', '.', 'b', 'g', 'é', '-', ' '])));
        assert!(bytes(&noise).is_none_or(|bytes| bytes >= 0 && noise.contains('1')), "{noise}");
    }
}

fn random_claim(random: &mut fastrand::Rng) -> Value {
    let mut request = || asking(pick(random, &["", "", "small", "big"]), pick(random, &[0, 1, 1, 1, 2, 2, 3]));
    let requests = [request(), request()];
    let devices = pick(
        random,
        &[exactly(&requests[..1]), exactly(&requests[..1]), exactly(&requests), first_available(&requests)],
    );
    pick(
        random,
        &[
            devices.clone(),
            devices.clone(),
            by_root(devices.clone(), "matchAttribute"),
            by_root(devices, "distinctAttribute"),
        ],
    )
}

fn random_models(random: &mut fastrand::Rng) -> Vec<&'static str> {
    let kinds = pick(random, &[["small", "small"], ["big", "big"], ["small", "big"]]);
    (0..random.usize(1..7)).map(|_| pick(random, &kinds)).collect()
}

/// The scheduler may try devices in any order, and pods may come in any order.
#[test]
fn random_plans_are_valid_in_any_order_and_leave_out_nothing_that_they_claim_to_cover() {
    let (mut placed, mut exact) = (0, 0);
    for seed in 0..150 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut objects = vec![class(), catalog(&[instance_type("plain", 16, 1.0)]), pool("plain")];
        objects.extend([node("n", "a", 16), slice("n", gpus(&random_models(random)))]);
        objects.extend(random.bool().then(|| allocated("held", "n", 0)));
        for name in &["a", "b", "c"][..random.usize(1..4)] {
            objects.extend(claiming(name, random.usize(1..4), random_claim(random)));
        }
        let mut snapshot = snapshot(&objects);
        let options = Options { strategy: Strategy::Fast, ..Options::default() };
        let mut plan = podpack_solver::solve(&snapshot, &options, &CatalogCache::default()).unwrap();
        for _ in 0..6 {
            assert_eq!(validate(&snapshot, &plan, &Settings::default()).violations, [], "seed {seed}");
            random.shuffle(&mut plan.placements);
            random.shuffle(&mut snapshot.nodes[0].devices);
        }
        placed += plan.placements.len();
        if snapshot.devices_are_stricter {
            assert_eq!(plan.summary.lower_bound, None);
            continue;
        }
        exact += 1;
        for left_out in &plan.unschedulable {
            let more = Vec::from_iter(plan.placements.iter().map(|it| &it.pod).chain([&left_out.pod]));
            let placements = Vec::from_iter(more.iter().map(|pod| json!({"pod": pod, "node": "n"})));
            let more: Plan = serde_json::from_value(json!({"placements": placements})).unwrap();
            let violations = validate(&snapshot, &more, &Settings::default()).violations;
            assert!(violations.iter().any(|it| it.rule == podpack_validators::Rule::Devices), "seed {seed}");
        }
    }
    assert!(placed > 100 && exact > 50, "{placed} placed, {exact} exact");
}
