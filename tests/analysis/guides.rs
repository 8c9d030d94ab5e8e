//! The commands in docs/guides are run.
//!
//! A guide's `sh` blocks are one script, in a scratch folder that has `examples/`. A line that ends in
//! `# exits with N` must do that, and any other must succeed. A `text` block must be part of what they print, with
//! any numbers, and with `...` for lines that are left out. A block that needs a cluster or a cloud is fenced as
//! `sh not-run`.

use std::fs;
use std::path::Path;

use crate::fixtures::{ROOT, bash_in};

fn blocks<'a>(guide: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = guide.split("\n```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

fn script(guide: &str) -> String {
    let checked = |line: &str| match line.split_once("# exits with ") {
        Some((command, status)) => format!("{command} && exit 99 || test $? = {status}\n"),
        None => format!("{line}\n"),
    };
    blocks(guide, "sh").flat_map(str::lines).map(checked).collect()
}

/// The words of a text, with `N` for each number and no plural after it.
fn without_numbers(text: &str) -> String {
    let word = |word: &str| {
        if word.contains(|c: char| c.is_ascii_digit()) {
            "N".into()
        } else {
            word.trim_end_matches(['s', '.', ',']).to_string()
        }
    };
    text.split_whitespace().map(word).collect::<Vec<String>>().join(" ")
}

fn run(path: &Path) -> Result<(), String> {
    let (guide, folder) = (fs::read_to_string(path).unwrap(), tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(Path::new(ROOT).join("examples"), folder.path().join("examples")).unwrap();
    let mut bash = bash_in(folder.path());
    // No guide may reach the cluster of whoever runs the tests.
    bash.env("KUBECONFIG", "/dev/null").env("HOME", folder.path());
    let output = bash.args(["-euxo", "pipefail", "-c", &script(&guide)]).output().unwrap();
    let [printed, trace] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        return Err(format!("{}: {}\n{trace}", path.display(), output.status));
    }
    let words = without_numbers(&printed);
    let mut samples = blocks(&guide, "text").flat_map(|block| block.split("\n..."));
    match samples.find(|sample| !words.contains(&without_numbers(sample))) {
        Some(sample) => Err(format!("{} shows\n{sample}\nand its commands print\n{printed}", path.display())),
        None => Ok(()),
    }
}

#[test]
fn every_guide_runs_and_prints_what_it_shows() {
    let guides = fs::read_dir(Path::new(ROOT).join("docs/guides")).unwrap().map(|entry| entry.unwrap().path());
    let faults: Vec<String> = guides.filter_map(|path| run(&path).err()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn a_guide_that_is_wrong_fails() {
    let outcome = |guide: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("# Title\n{guide}")).unwrap();
        run(file.path())
    };
    assert_eq!(outcome("```sh\necho 3 pods\nfalse # exits with 1\n```\n\n```text\n1 pod\n```\n"), Ok(()));
    assert_eq!(outcome("```sh not-run\nfalse\n```\n"), Ok(()));
    for wrong in ["```sh\nfalse\ntrue\n```", "```sh\ntrue # exits with 1\n```", "```sh\necho a\n```\n```text\nb\n```"] {
        assert!(outcome(wrong).is_err(), "{wrong}");
    }
}
