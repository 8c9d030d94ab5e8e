//! The GitHub Action's script and the GitLab job's, in a scratch repository and against a mock API on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use podpack_testbed::objects::{deployment, list};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::{ROOT, bash_in, cloud, running, running_node};

const TOKEN: &str = "test-token";

/// The comments of pull request 7 of `shop/app`, and the notes of merge request 7 of project 1.
struct Mock {
    url: String,
    comments: Arc<Mutex<Vec<Value>>>,
}

impl Mock {
    fn start(comments: Vec<Value>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, comments) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(comments)));
        let served = comments.clone();
        std::thread::spawn(move || listener.incoming().for_each(|stream| answer(stream.unwrap(), &served)));
        Self { url, comments }
    }

    fn bodies(&self) -> Vec<String> {
        self.comments.lock().unwrap().iter().map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }
}

fn answer(mut stream: TcpStream, comments: &Mutex<Vec<Value>>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = vec![0; header("Content-Length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let text = || serde_json::from_slice::<Value>(&body).unwrap()["body"].take();
    let token = header("Authorization").and_then(|value| value.strip_prefix("Bearer ")).or(header("PRIVATE-TOKEN"));

    let mut comments = comments.lock().unwrap();
    let request = head[0].trim_end_matches(" HTTP/1.1");
    let number_after = |prefix: &str| request.strip_prefix(prefix).map(|number| number.parse::<usize>().unwrap());
    let (code, reply) = if token != Some(TOKEN) {
        (403, json!({}))
    } else if let Some(page) = number_after("GET /repos/shop/app/issues/7/comments?per_page=100&page=") {
        (200, comments.iter().skip(100 * (page - 1)).take(100).cloned().collect())
    } else if let Some(id) = number_after("PATCH /repos/shop/app/issues/comments/") {
        comments[id]["body"] = text();
        (200, json!({}))
    } else if request == "POST /repos/shop/app/issues/7/comments" {
        let id = comments.len();
        comments.push(json!({"id": id, "user": {"type": "Bot"}, "body": text()}));
        (201, json!({}))
    } else if request == "POST /projects/1/merge_requests/7/notes" {
        comments.push(json!({"body": form_urlencoded::parse(&body).find(|(key, _)| key == "body").unwrap().1}));
        (201, json!({}))
    } else {
        (404, json!({}))
    };
    let reply = reply.to_string();
    write!(stream, "HTTP/1.1 {code} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n{reply}", reply.len()).unwrap();
}

/// Its last commit adds two replicas to `web` and deletes `old`, which together add $180 a month.
fn repository() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, objects: &[Value]| {
        fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        fs::write(folder.path().join(path), list(objects)).unwrap();
    };
    let commit = |first: &str| {
        let script = format!("{first} && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm c");
        assert!(bash_in(folder.path()).args(["-c", &script]).status().unwrap().success());
    };
    write("cluster/cloud.json", &cloud());
    write("dump.json", &[running_node("one", "a"), running(&deployment("web", 4, "1"), &["one"; 4])].concat());
    write("my manifests/web.json", &[deployment("web", 4, "1")]);
    write("my manifests/old.json", &[deployment("old", 1, "1")]);
    commit("git init -q");
    write("my manifests/web.json", &[deployment("web", 6, "1")]);
    commit("rm 'my manifests/old.json'");
    folder
}

fn finish(command: &mut Command) -> (i32, String) {
    let output = command.env("no_proxy", "127.0.0.1").output().unwrap();
    (output.status.code().unwrap(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(format!("{ROOT}/integrations/{path}")).unwrap()).unwrap()
}

/// Runs the Action's step as a runner would, with these inputs over its defaults.
fn action(repository: &TempDir, mock: &Mock, inputs: &[(&str, &str)]) -> (i32, String) {
    let (action, mut bash) = (yaml("github/action.yml"), bash_in(repository.path()));
    let step = &action["runs"]["steps"][0];
    let given = [inputs, &[("manifests", "my manifests\n"), ("context", "cluster"), ("token", TOKEN)]].concat();
    for (variable, expression) in step["env"].as_object().unwrap() {
        let value = match expression.as_str().unwrap().trim_matches(['$', '{', '}', ' ']) {
            "github.event.pull_request.number" => "7",
            input => {
                let name = input.strip_prefix("inputs.").unwrap();
                let given = given.iter().find(|(key, _)| *key == name).map(|(_, value)| *value);
                given.or(action["inputs"][name]["default"].as_str()).unwrap()
            }
        };
        bash.env(variable, value);
    }
    bash.env("GITHUB_ACTION_PATH", format!("{ROOT}/integrations/github")).env("GITHUB_STEP_SUMMARY", "summary.md");
    bash.env("GITHUB_API_URL", &mock.url).env("GITHUB_REPOSITORY", "shop/app");
    finish(bash.args(["-c", step["run"].as_str().unwrap()]))
}

#[test]
fn the_action_comments_once_and_fails_over_the_limit() {
    let talk = |id: usize| json!({"id": id, "user": {"type": "User"}, "body": "looks good"});
    let (repository, mock) = (repository(), Mock::start((0..120).map(talk).collect()));
    let (status, log) = action(&repository, &mock, &[("max-increase", "200")]);
    assert_eq!(status, 0, "{log}");
    let first = mock.bodies().pop().unwrap();
    assert!(first.contains(r"adds \$18") && first.contains("| `default/old` | `Deployment` | 1 to 0 |"), "{first}");

    // Someone else's comment that starts alike is not the Action's to edit.
    mock.comments.lock().unwrap()[0]["body"] = first.clone().into();
    assert_eq!(action(&repository, &mock, &[("max-increase", "100")]).0, 1);
    let bodies = mock.bodies();
    assert!(bodies.len() == 121 && bodies[0] == first && bodies[120].contains("over the limit"), "{bodies:?}");
}

#[test]
fn the_action_lays_the_manifests_over_a_dump() {
    let mock = Mock::start(Vec::new());
    let (status, log) = action(&repository(), &mock, &[("cluster", "dump.json"), ("flags", "--discount\n50")]);
    assert!(status == 0 && mock.bodies()[0].contains(r"adds \$18"), "{log}{:?}", mock.bodies());
    assert!(mock.bodies()[0].contains("1 node must be launched now"));
}

#[test]
fn the_action_needs_no_right_to_comment_and_refuses_bad_inputs() {
    let (repository, mock) = (repository(), Mock::start(Vec::new()));
    let (status, log) = action(&repository, &mock, &[("token", "read-only")]);
    assert!(status == 0 && log.contains("::warning::") && !log.contains("read-only"), "{log}");
    assert!(fs::read_to_string(repository.path().join("summary.md")).unwrap().contains("This change adds"));

    for (input, said) in [
        (("manifests", "misspelt"), "misspelt is neither"),
        (("base", "HEAD~5"), "fetch-depth"),
        (("max-increase", "$(touch ran)"), "expected a number"),
    ] {
        let (status, log) = action(&repository, &mock, &[input]);
        assert!(status == 2 && log.contains(said), "{log}");
    }
    assert!(mock.bodies().is_empty() && !repository.path().join("ran").exists());
}

#[test]
fn the_gitlab_job_leaves_a_note_and_fails_over_the_limit() {
    let (repository, mock, pipeline) = (repository(), Mock::start(Vec::new()), yaml("gitlab/gitlab-ci.yml"));
    let mut bash = bash_in(repository.path());
    bash.envs([
        ("MANIFESTS", "my manifests"),
        ("CONTEXT", "cluster"),
        ("MAX_INCREASE", "100"),
        ("PODPACK_TOKEN", TOKEN),
    ]);
    bash.envs([("CI_MERGE_REQUEST_PROJECT_ID", "1"), ("CI_MERGE_REQUEST_IID", "7"), ("CI_API_V4_URL", &mock.url)]);
    bash.env("CI_MERGE_REQUEST_DIFF_BASE_SHA", "HEAD^").env("TMPDIR", repository.path());
    let (status, log) =
        finish(bash.args(["-eo", "pipefail", "-c", pipeline["podpack-check"]["script"][0].as_str().unwrap()]));
    assert!(status == 1 && mock.bodies()[0].contains(r"adds \$18"), "{log}");
}
