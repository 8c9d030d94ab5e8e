//! The `podpack` program as users run it.

use podpack_model::Plan;
use podpack_testbed::Run;
use podpack_testbed::objects::list;
use serde_json::Value;

/// Runs the real program. A word about validation means that a strategy made a plan that podpack itself refused.
#[track_caller]
pub fn podpack(args: &[&str], stdin: &str) -> Run {
    let run = podpack_testbed::run(env!("CARGO_BIN_EXE_podpack"), args, stdin);
    assert!(!run.stderr.contains("validation"), "podpack {args:?}: {}", run.stderr);
    run
}

/// What `podpack solve` or `podpack repack` makes of the objects.
#[track_caller]
pub fn planned(command: &str, objects: &[Value]) -> Plan {
    serde_json::from_value(podpack(&[command, "-f", "-", "-o", "json"], &list(objects)).json()).expect("a plan")
}
