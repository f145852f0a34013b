//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
pub struct Metrics {
    pub reconciles: Family<[(&'static str, String); 2], Counter>,
    pub pass_seconds: Histogram,
    pub cluster_ready: Family<[(&'static str, String); 2], Gauge>,
    pub leader: Gauge,
    pub started: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            reconciles: Family::default(),
            pass_seconds: Histogram::new(exponential_buckets(0.1, 3.0, 10)),
            cluster_ready: Family::default(),
            leader: Gauge::default(),
            started: Gauge::default(),
        }
    }
}

impl Metrics {
    pub fn routes(&self) -> Router {
        let mut registry = Registry::with_prefix("cloudup");
        registry.register("reconciles", "Reconciles, by kind and result", self.reconciles.clone());
        registry.register(
            "pass_seconds",
            "The length of a cluster's pass",
            self.pass_seconds.clone(),
        );
        registry.register(
            "cluster_ready",
            "Whether a cluster is ready",
            self.cluster_ready.clone(),
        );
        registry.register("leader", "Whether this replica holds the Lease", self.leader.clone());
        let started = self.started.clone();
        // A standby is ready too, or a Deployment could never finish rolling.
        let ready = async move || {
            if started.get() == 1 { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
        };
        let metrics = async |State(registry): State<Arc<Registry>>| {
            let mut text = String::new();
            let encoded =
                encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
            encoded.map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
        };
        Router::new()
            .route("/healthz", get(async || "ok"))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .with_state(Arc::new(registry))
    }
}
