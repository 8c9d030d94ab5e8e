//! `--unsteered`.

use podpack_testbed::objects::{catalog, deployment, instance_type, list, pool};
use podpack_testbed::run;

use crate::PODPACK;

#[test]
fn two_thirds_of_a_large_plan_are_labelled_as_the_first_wave() {
    let mut only = instance_type("only", 4, 1.0);
    only["offerings"].as_array_mut().unwrap().truncate(1);
    let input = list(&[catalog(&[only]), pool("general"), deployment("web", 31, "4")]);
    let claims = run(PODPACK, &["solve", "-f", "-", "--unsteered", "-o", "nodeclaims"], &input).stdout;
    let in_wave = |wave| claims.lines().filter(|line| line.contains("podpack.dev/wave") && line.contains(wave)).count();
    assert_eq!((in_wave('1'), in_wave('2')), (21, 10), "{claims}");

    let plan = run(PODPACK, &["solve", "-f", "-", "--unsteered", "-o", "json"], &input).stdout;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, plan).unwrap();
    assert_eq!(run(PODPACK, &["validate", "-f", "-", "--plan", file.path().to_str().unwrap()], &input).status, 0);
    assert_eq!(run(PODPACK, &["repack", "-f", "-", "--unsteered"], &input).status, 2);
}
