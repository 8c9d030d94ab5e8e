//! The server under more than it can take, and at its end.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use podpack_testbed::{run, wait_until};

use super::server::Server;
use crate::fixtures::{assert_cost, hard_problem, items, list, web};

const LONG_SOLVE: &str = "/v1/solve?time-limit=5m&threads=1";

fn status_line(stream: TcpStream) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn input_past_a_limit_is_413_however_it_is_sent() {
    let server = Server::start(&["--max-body", "64Ki", "--max-pods", "100"]);
    let padded = |bytes| list(&web(2)) + &" ".repeat(bytes);
    server.send("POST", "/v1/solve", &[], padded(8 << 20).as_bytes()).assert_refused(413, "--max-body");
    let chunked = format!("Transfer-Encoding: chunked\r\n\r\n20000\r\n{}\r\n0\r\n\r\n", " ".repeat(0x20000));
    assert!(status_line(server.begin_raw("/v1/solve", &chunked)).contains("413"));
    assert!(status_line(server.begin_raw("/v1/solve", "Content-Length: 99999999999\r\n\r\n")).contains("413"));
    server.send("POST", "/v1/solve", &[], &gzip(&padded(8 << 20))).assert_refused(413, "limit");
    server.post("/v1/solve", &web(101)).assert_refused(413, "100");
    assert_cost(&server.send("POST", "/v1/solve", &[], &gzip(&padded(128 << 10))).json(), 0.1);
}

#[test]
fn a_full_queue_is_429_until_clients_leave_and_their_solves_are_cancelled() {
    let server = Server::start(&["--max-solves", "1", "--max-queue", "1"]);
    let running = server.begin(LONG_SOLVE, &hard_problem());
    server.wait_for_metric("podpack_solves_running 1");
    // An upload counts as queued before it has its place, so only a refusal shows that the queue is full.
    let waiting = [(); 2].map(|()| server.begin(LONG_SOLVE, &hard_problem()));
    server.wait_for_metric(r#"podpack_requests_total{route="/v1/solve",code="429"} 1"#);
    server.wait_for_metric("podpack_requests_queued 1");

    let refused = server.post("/v1/solve", &web(2));
    refused.assert_refused(429, "queue");
    assert_eq!(refused.headers["retry-after"], "1");
    assert_eq!(server.get("/healthz").code, 200);

    drop(waiting);
    server.wait_for_metric("podpack_requests_queued 0");
    drop(running);
    server.wait_for_metric("podpack_solves_running 0");
    assert_cost(&server.post("/v1/solve", &web(2)).json(), 0.1);
}

#[test]
fn neither_a_long_solve_nor_a_stalled_upload_holds_up_other_requests() {
    let server = Server::start(&["--max-solves", "2"]);
    let _long = server.begin(LONG_SOLVE, &hard_problem());
    let _stalled = server.begin_raw("/v1/solve", "Content-Length: 1000\r\n\r\n{");
    server.wait_for_metric("podpack_solves_running 1");
    thread::scope(|scope| {
        for pairs in 1..=12 {
            let server = &server;
            scope.spawn(move || assert_cost(&server.post("/v1/solve", &web(2 * pairs)).json(), 0.1 * f64::from(pairs)));
        }
    });
    server.wait_for_metric("podpack_solves_running 1");
}

#[test]
fn stalled_uploads_do_not_shut_others_out_however_much_they_have_sent() {
    let server = Server::start(&["--max-body", "16Ki"]);
    for sent in [1, (16 << 10) - 1] {
        let head = format!("Content-Length: {}\r\n\r\n{}", 16 << 10, " ".repeat(sent));
        let stalled: Vec<_> = (0..72).map(|_| server.begin_raw("/v1/solve", &head)).collect();
        // An upload that is dropped while its bytes are still arriving is refused at once.
        let refused = r#"podpack_requests_total{route="/v1/solve",code="429"}"#;
        let seen = || Ok(server.metric(refused) + server.metric("podpack_requests_queued") == 72);
        wait_until("every upload to start", Duration::from_secs(60), seen).unwrap();
        assert_cost(&server.post("/v1/solve", &web(2)).json(), 0.1);

        // The bodies that there was no memory for are refused if they go on.
        let finish = |mut upload: TcpStream| {
            upload.write_all(" ".repeat((16 << 10) - sent).as_bytes()).ok();
            status_line(upload)
        };
        let dropped = stalled.into_iter().map(finish).filter(|status| status.contains("429")).count();
        assert!(if sent == 1 { dropped == 0 } else { dropped >= 36 }, "{dropped} dropped after {sent} bytes");
        server.wait_for_metric("podpack_requests_queued 0");
    }
}

#[test]
fn a_kept_alive_connection_that_dribbles_its_next_headers_is_closed() {
    let server = Server::start(&[]);
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    assert!(status_line(stream.try_clone().unwrap()).contains("200"));
    stream.write_all(b"GET /healthz HTTP/1.1\r\nX-Slow: ").unwrap();
    wait_until("the server to hang up", Duration::from_secs(60), || Ok(stream.write_all(b"x").is_err())).unwrap();
}

#[test]
fn a_solve_that_reaches_max_time_answers_with_its_best_plan_and_says_so() {
    // The default effort grows with the pods, and for these is many times the limit.
    let mut workloads = hard_problem();
    workloads.iter_mut().for_each(|workload| workload["spec"]["replicas"] = 100.into());
    let plan = Server::start(&["--max-time", "2s", "--threads", "1"]).post("/v1/solve", &workloads).json();
    assert_eq!(plan["summary"]["placed"], 40_000, "{}", plan["summary"]);
    assert!(items(&plan["warnings"]).iter().any(|warning| warning["code"] == "Interrupted"), "{}", plan["warnings"]);
}

#[test]
fn max_time_stops_the_reading_too() {
    Server::start(&["--max-time", "1ms"]).post("/v1/solve", &web(900_000)).assert_refused(408, "--max-time");
}

#[test]
fn sigterm_lets_a_request_finish_and_then_ends_the_server() {
    let mut server = Server::start(&[]);
    let body = list(&web(2));
    let mut unfinished = server.begin_raw("/v1/solve", &format!("Content-Length: {}\r\n\r\n", body.len()));
    server.wait_for_metric("podpack_requests_queued 1");
    assert_eq!(run("sh", &["-c", &format!("kill -TERM {}", server.child.id())], "").status, 0);
    server.wait_for_log("draining");

    unfinished.write_all(body.as_bytes()).unwrap();
    let mut response = String::new();
    unfinished.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 200") && response.contains("default/web-1"), "{response}");
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
}
