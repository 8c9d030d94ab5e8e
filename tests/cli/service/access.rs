//! Tokens and TLS.

use podpack_testbed::run;

use super::server::{Server, file_with};
use crate::fixtures::{list, podpack_with, web};

#[test]
fn a_token_guards_every_route_but_healthz() {
    let (_file, path) = file_with("\u{feff}s3cret\r\n");
    let server = Server::start(&["--token-file", &path]);
    let solve =
        |credential| server.send("POST", "/v1/solve", &[("Authorization", credential)], list(&web(1)).as_bytes());
    assert_eq!(solve("Bearer s3cret").code, 200);
    for wrong in ["Bearer s3cre", "Bearer s3cret2", "Bearer ", "Basic s3cret", "s3cret"] {
        solve(wrong).assert_refused(401, "token");
    }
    server.get("/metrics").assert_refused(401, "token");
    assert_eq!(server.get("/healthz").code, 200);
}

#[test]
fn an_empty_token_file_is_refused() {
    let (_file, path) = file_with("\n");
    let refused = podpack_with(&["serve", "--listen", "127.0.0.1:0", "--token-file", &path], "");
    assert_eq!(refused.status, 2);
    assert!(refused.stderr.contains(&path), "{}", refused.stderr);
}

#[test]
fn it_serves_tls_from_pem_files() {
    let ((_cert, cert), (_key, key)) = (file_with(""), file_with(""));
    let flags = ["--tls-cert", &cert, "--tls-key", &key];
    let refused = podpack_with(&[&["serve", "--listen", "127.0.0.1:0"][..], &flags].concat(), "");
    assert!(refused.status == 2 && refused.stderr.contains(&cert), "{}", refused.stderr);

    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(' ');
    assert_eq!(run("openssl", &request.chain(["-out", &cert, "-keyout", &key]).collect::<Vec<_>>(), "").status, 0);
    let server = Server::start(&flags);
    let url = format!("https://{}/v1/solve", server.address);
    let solved = run("curl", &["-sS", "--noproxy", "*", "--cacert", &cert, "--data-binary", "@-", &url], list(&web(2)));
    assert_eq!(solved.json()["summary"]["placed"], 2);
}
