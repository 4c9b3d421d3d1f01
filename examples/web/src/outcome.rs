//! A run's figures as a JavaScript object.

use qslice::{Policy, Report, bits, trial::Receipt};
use qslice_workloads::rounds::ms;
use serde::Serialize;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const TYPE: &str = "
export interface Outcome {
    policy: string;
    quanta: number;
    dispatches: number;
    commandBuffers: number;
    requestedIdleMs: number;
    observedIdleMs: number;
    wallMs: number;
    p99StopMs?: number;
    maxStopMs?: number;
    overruns?: number;
    oversized?: number;
    unconfirmed: number;
    latencyMs?: number;
    latencyP99Ms?: number;
    sha256?: string;
}

export interface Comparison {
    runs: Outcome[];
    verdict?: string;
    receipt?: string;
}";

/// The whole runs, and unless they were cancelled the verdict as a table and the receipt as JSON.
#[derive(Default, Serialize)]
pub(crate) struct Comparison {
    pub(crate) runs: Vec<Outcome>,
    verdict: Option<String>,
    receipt: Option<String>,
}

impl Comparison {
    pub(crate) fn judge(&mut self, receipt: &Receipt) {
        self.verdict = Some(receipt.outcome().to_string());
        self.receipt = Some(receipt.to_json());
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outcome {
    policy: String,
    quanta: u64,
    dispatches: u64,
    command_buffers: u64,
    requested_idle_ms: f64,
    observed_idle_ms: f64,
    wall_ms: f64,
    /// Both are `None` if the run was cancelled before any batch.
    p99_stop_ms: Option<f64>,
    max_stop_ms: Option<f64>,
    overruns: Option<u64>,
    oversized: Option<u64>,
    unconfirmed: u64,
    latency_ms: Option<f64>,
    latency_p99_ms: Option<f64>,
    /// `None` if the run was cancelled.
    sha256: Option<String>,
}

impl Outcome {
    pub(crate) fn new(policy: Policy, report: &Report, latent: Option<&[f32]>) -> Self {
        Self {
            policy: policy.to_string(),
            quanta: report.tally.quanta,
            dispatches: report.tally.dispatches,
            command_buffers: report.command_buffers,
            requested_idle_ms: ms(report.idle.requested),
            observed_idle_ms: ms(report.idle.observed),
            wall_ms: ms(report.wall),
            p99_stop_ms: (report.drains > 0).then(|| ms(report.stop_times.p99())),
            max_stop_ms: (report.drains > 0).then(|| ms(report.stop_times.max())),
            overruns: report.bound.map(|_| report.overruns),
            oversized: report.bound.map(|_| report.oversized),
            unconfirmed: report.unconfirmed,
            latency_ms: report.latency.map(ms),
            latency_p99_ms: report.latency_p99.map(ms),
            sha256: latent.map(|latent| bits::sha256(latent).to_string()),
        }
    }
}
