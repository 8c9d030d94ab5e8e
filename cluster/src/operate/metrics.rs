//! What Prometheus and the kubelet's probes are told.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, Result};
use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use super::status::{Phase, Status};
use crate::apply::Tally;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Amount = Gauge<f64, AtomicU64>;

/// The gauges of a standby are zero, so a sum over replicas is the leader's.
#[derive(Default)]
pub struct Metrics {
    is_ready: Arc<AtomicBool>,
    pub leader: Gauge,
    cost: Amount,
    saving_on_offer: Amount,
    saving_made: Amount,
    moves_on_offer: Gauge,
    pub last_plan: Gauge,
    evictions: Counter,
    landed: Counter,
    pub launched: Counter,
    removed: Counter,
    rounds: Family<[(&'static str, String); 1], Counter>,
}

impl Metrics {
    /// Serves them, and health, until the runtime ends.
    pub async fn serve(&self, address: SocketAddr) -> Result<()> {
        let (registry, is_ready) = (Arc::new(self.registry()), Arc::clone(&self.is_ready));
        let metrics = async move || {
            let mut text = String::new();
            let encoded = encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
            encoded.map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
        };
        let readiness = async move || match is_ready.load(Ordering::Relaxed) {
            true => (StatusCode::OK, "ok"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not in step with the API server"),
        };
        let routes = Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(async || "ok"))
            .route("/readyz", get(readiness));
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!(address = %listener.local_addr()?, "listening");
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(())
    }

    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::Relaxed);
    }

    pub fn show(&self, status: &Status) {
        self.cost.set(status.hourly_cost);
        self.saving_on_offer.set(status.hourly_saving_on_offer);
        self.saving_made.set(status.hourly_saving_made);
        self.moves_on_offer.set(status.moves_on_offer as i64);
    }

    pub fn count_round(&self, outcome: Phase) {
        self.rounds.get_or_create(&[("outcome", format!("{outcome:?}"))]).inc();
    }

    /// Counts what a run has done since `counted`, which it brings up to date.
    pub fn count_work(&self, tally: Tally, counted: &mut Tally) {
        for (counter, now, before) in [
            (&self.evictions, tally.evicted, &mut counted.evicted),
            (&self.landed, tally.landed_as_planned, &mut counted.landed_as_planned),
            (&self.launched, tally.launched, &mut counted.launched),
            (&self.removed, tally.removed, &mut counted.removed),
        ] {
            counter.inc_by(now.saturating_sub(*before) as u64);
            *before = now.max(*before);
        }
    }

    fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("podpack_operate");
        for (name, help, amount) in [
            ("hourly_cost_dollars", "What the cluster's nodes cost now", &self.cost),
            ("hourly_saving_on_offer_dollars", "What the present plan would save", &self.saving_on_offer),
            ("hourly_saving_made_dollars", "What all runs so far have taken off the cost", &self.saving_made),
        ] {
            registry.register(name, help, amount.clone());
        }
        for (name, help, gauge) in [
            ("leader", "1 on the leader, and 0 on a standby", &self.leader),
            ("moves_on_offer", "The pods that the present plan would move", &self.moves_on_offer),
            ("last_plan_timestamp_seconds", "When the last plan was made", &self.last_plan),
        ] {
            registry.register(name, help, gauge.clone());
        }
        for (name, help, counter) in [
            ("evictions", "Pods evicted", &self.evictions),
            ("planned_landings", "Evicted pods whose replacements landed on their planned nodes", &self.landed),
            ("nodes_launched", "Nodes launched", &self.launched),
            ("nodes_removed", "Nodes emptied and removed", &self.removed),
        ] {
            registry.register(name, help, counter.clone());
        }
        registry.register("rounds", "Rounds, by outcome", self.rounds.clone());
        registry
    }
}
