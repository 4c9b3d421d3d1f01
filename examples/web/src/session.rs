//! A device with the model on it, which runs the graph under one policy after another.

use std::{cell::Cell, time::Duration};

use js_sys::Function;
use qslice::{CancelToken, Error, Policy, Report, wgpu::SharedScheduler};
use qslice_workloads::{
    adapter::Gpu,
    dit::{self, GpuModel, Node, Scale},
};
use wasm_bindgen::prelude::*;

use crate::outcome::Outcome;

/// `batch=all` at full scale is one buffer that runs for minutes.
const WAIT_LIMIT: Duration = Duration::from_secs(1800);

/// Throws if `policy` doesn't parse, with the reason.
#[wasm_bindgen(js_name = checkPolicy)]
pub fn check_policy(policy: &str) -> Result<(), JsError> {
    Ok(policy.parse::<Policy>().map(drop)?)
}

/// Stops the runs that it was given to.
#[wasm_bindgen]
#[derive(Debug, Default)]
pub struct Cancel(CancelToken);

#[wasm_bindgen]
impl Cancel {
    /// One that is not cancelled.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks the runs to stop, and returns at once.
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

/// A device with default limits and no optional features, and the model at one scale.
#[wasm_bindgen]
#[derive(Debug)]
pub struct Session {
    gpu: Gpu,
    model: GpuModel,
    graph: Vec<Node>,
    running: Cell<bool>,
}

#[wasm_bindgen]
impl Session {
    /// Opens a device and compiles the model. `scale` is `tiny`, `small` or `full`.
    pub async fn open(scale: &str) -> Result<Session, JsError> {
        let scale: Scale = scale.parse()?;
        let gpu = Gpu::request(wgpu::Features::empty()).await?;
        Ok(Self {
            model: GpuModel::new(&gpu.device, &gpu.queue, scale),
            gpu,
            graph: dit::graph(),
            running: Cell::new(false),
        })
    }

    /// Runs the graph from its initial state, on a scheduler that has learned nothing.
    /// `progress` is told the share that is done. A cancelled run has no `sha256`.
    #[wasm_bindgen(unchecked_return_type = "Outcome")]
    pub async fn run(
        &self,
        policy: &str,
        cancel: &Cancel,
        #[wasm_bindgen(unchecked_param_type = "(share: number) => void")] progress: Function,
    ) -> Result<JsValue, JsError> {
        let policy: Policy = policy.parse()?;
        let scheduler = SharedScheduler::new(&self.gpu.device, &self.gpu.queue, policy)?
            .with_wait_limit(WAIT_LIMIT);
        if self.running.replace(true) {
            return Err(JsError::new("a session has one model: await its last run"));
        }
        let result = self.run_graph(&scheduler, &cancel.0, &progress).await;
        self.running.set(false);
        let outcome = match result {
            Ok((report, latent)) => Outcome::new(policy, &report, Some(&latent)),
            Err(Error::Cancelled(report)) => Outcome::new(policy, &report, None),
            Err(error) => return Err(error.into()),
        };
        Ok(serde_wasm_bindgen::to_value(&outcome)?)
    }
}

impl Session {
    async fn run_graph(
        &self,
        scheduler: &SharedScheduler,
        cancel: &CancelToken,
        progress: &Function,
    ) -> Result<(Report, Vec<f32>), Error> {
        self.reset().await;
        let total = self.graph.len() as f64;
        let mut job = scheduler.async_job(cancel).on_progress(|batch| {
            let share = batch.quanta.end.quanta() as f64 / total;
            // A broken progress bar is no reason to lose the run.
            let _ = progress.call1(&JsValue::NULL, &share.into());
        });
        for (index, node) in self.graph.iter().enumerate() {
            job.compute(dit::quantum(node), |pass| self.model.encode(index, pass))
                .await?;
        }
        let latent = job.read(self.model.latent()).await?;
        Ok((job.finish().await?, latent))
    }

    /// It waits, so that no run pays for the reset or for the driver's compiles.
    async fn reset(&self) {
        self.model.reset(&self.gpu.queue);
        let (done, wait) = futures_channel::oneshot::channel();
        self.gpu.queue.on_submitted_work_done(move || {
            let _ = done.send(());
        });
        // A device that fails here fails the job that follows too, which names the cause.
        let _ = wait.await;
    }
}

impl Drop for Session {
    /// A browser would otherwise keep the model's memory until it collects garbage.
    fn drop(&mut self) {
        self.gpu.device.destroy();
    }
}
