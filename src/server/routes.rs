//! The routes, and what every request passes through.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};

use super::access::Access;
use super::body::{Upload, Uploads};
use super::jobs::{Answer, Job, Planner};
use super::limits::Limits;
use super::metrics::{self, Metrics};
use super::openapi;
use super::query::{self, CheckQuery, RepackQuery, SolveQuery, ValidateQuery};
use super::refusal::Refusal;
use super::workers::Workers;

const HEALTH: &str = "/healthz";
// Proxies and clients refuse a response whose headers are too many, or pass a few kilobytes.
const MOST_WARNINGS: usize = 20;
const WARNING_BYTES: usize = 3000;

/// What all requests share.
pub struct Service {
    pub limits: Limits,
    pub access: Access,
    pub planner: Planner,
    pub uploads: Uploads,
    pub workers: Workers,
    pub metrics: Metrics,
}

pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route(SolveQuery::PATH, post(run_job::<SolveQuery>))
        .route(RepackQuery::PATH, post(run_job::<RepackQuery>))
        .route(CheckQuery::PATH, post(run_job::<CheckQuery>))
        .route(ValidateQuery::PATH, post(run_job::<ValidateQuery>))
        .route(HEALTH, get(async || "ok\n"))
        .route("/metrics", get(report_metrics))
        .route("/openapi.json", get(async || Json(openapi::document())))
        .fallback(async |request| refuse(request, StatusCode::NOT_FOUND, "no such route; see /openapi.json"))
        .method_not_allowed_fallback(async |request| {
            refuse(request, StatusCode::METHOD_NOT_ALLOWED, "the route does not take this method")
        })
        .layer(middleware::from_fn_with_state(Arc::clone(&service), authorize_and_record))
        .with_state(service)
}

fn refuse(request: Request, code: StatusCode, message: &str) -> Response {
    drop(Upload::new(request.into_body()));
    Refusal::new(code, message).into_response()
}

async fn authorize_and_record(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("other", MatchedPath::as_str);
    let response = if route == HEALTH || service.access.admits(request.headers()) {
        next.run(request).await
    } else {
        refuse(request, StatusCode::UNAUTHORIZED, "a valid bearer token is required")
    };
    let (code, took) = (response.status().as_u16(), started.elapsed());
    service.metrics.record(route, code, took);
    // Health probes and metric scrapes are too frequent to log.
    if !(method.is_safe() && response.status().is_success()) {
        tracing::info!(%method, route, code, seconds = took.as_secs_f64(), "answered");
    }
    response
}

async fn run_job<J: Job>(State(service): State<Arc<Service>>, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let upload = Upload::new(body);
    let job: J = query::parse(head.uri.query().unwrap_or_default())?;
    let max_body = service.limits.max_body;
    upload.check_length(max_body)?;
    let queued = service.workers.count_as_queued()?;
    // Unfinished bodies share the memory of the queue's free places, so its length bounds that of all bodies.
    let body =
        upload.read(&service.uploads, max_body, || service.workers.free_places().saturating_mul(max_body)).await?;

    let (threads, shared) = (job.input().threads, Arc::clone(&service));
    let answer =
        service.workers.run(queued, threads, move |deadlines| job.run(&shared.planner, body, deadlines)).await?;
    Ok(respond(answer))
}

/// Warnings travel as the Kubernetes API server's do, in `Warning` headers.
fn respond(answer: Answer) -> Response {
    let mut response = ([(header::CONTENT_TYPE, "application/json")], answer.json).into_response();
    let mut room = WARNING_BYTES;
    for warning in answer.warnings.iter().take(MOST_WARNINGS) {
        let plain = |c: char| if c == ' ' || c.is_ascii_graphic() { c } else { '?' };
        let text: String = warning.message.chars().map(plain).take(room).collect();
        room -= text.len();
        let quoted = text.replace('\\', r"\\").replace('"', r#"\""#);
        if !text.is_empty()
            && let Ok(value) = HeaderValue::try_from(format!(r#"299 - "{quoted}""#))
        {
            response.headers_mut().append(header::WARNING, value);
        }
    }
    response
}

async fn report_metrics(State(service): State<Arc<Service>>) -> Result<Response, Refusal> {
    let text = service.metrics.text().map_err(Refusal::internal)?;
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}
