//! What Prometheus is told.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    pub queued: Gauge,
    pub running: Gauge,
    pub abandoned: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let millisecond_to_minutes: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 10));
        let mut metrics = Self {
            registry: Registry::with_prefix("podpack"),
            requests: Family::default(),
            durations: Family::new_with_constructor(millisecond_to_minutes),
            queued: Gauge::default(),
            running: Gauge::default(),
            abandoned: Counter::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("requests", "Requests answered, by route and status code", metrics.requests.clone());
        registry.register("request_duration_seconds", "Time to answer, queue included", metrics.durations.clone());
        registry.register("requests_queued", "Requests that are uploading or waiting", metrics.queued.clone());
        registry.register("solves_running", "Requests that are being solved", metrics.running.clone());
        registry.register("requests_abandoned", "Requests whose client left first", metrics.abandoned.clone());
        metrics
    }

    /// `route` must be one of a fixed few, or clients could grow the registry without bound.
    pub fn record(&self, route: &str, code: u16, took: Duration) {
        self.requests.get_or_create(&[("route", route.into()), ("code", code.to_string())]).inc();
        self.durations.get_or_create(&[("route", route.into())]).observe(took.as_secs_f64());
    }

    pub fn text(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
