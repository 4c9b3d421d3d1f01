//! A device with the model on it, which runs the graph under one policy after another.

use std::{cell::Cell, ops::Range, time::Duration};

use js_sys::Function;
use qslice::{CancelToken, Error, Policy, Progress, drain::MaybeSend, wgpu::v31::SharedScheduler};
use qslice_workloads::{
    adapter::Gpu,
    device_file::DeviceFile,
    dit::{self, GpuModel, Node, Scale},
    experiment::{Bench, Event, Experiment, Run, RunError, Schedulers, WAIT_LIMIT},
};
use wasm_bindgen::prelude::*;
use web_time::Instant;

use crate::outcome::{Comparison, Outcome};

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
    scale: Scale,
    schedulers: Schedulers<SharedScheduler>,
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
            scale,
            schedulers: Schedulers::default(),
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
        let observer = |batch: &Progress| tell(&progress, self.share(batch));
        let outcome = match self
            .alone(self.run_part(policy, None, &cancel.0, observer))
            .await?
        {
            Ok(run) => Outcome::new(policy, &run.report, Some(&run.result)),
            Err(RunError::Job(Error::Cancelled(report))) => Outcome::new(policy, &report, None),
            Err(error) => return Err(error.into()),
        };
        Ok(serde_wasm_bindgen::to_value(&outcome)?)
    }

    /// Measures the browser's own costs and delays, as a file for `qslice replay --device`.
    #[wasm_bindgen(js_name = measureDevice)]
    pub async fn measure_device(&self, adapter: &str) -> Result<String, JsError> {
        let measure = async {
            self.reset_to(0).await;
            DeviceFile::measure(&self.gpu, adapter).await
        };
        Ok(self.alone(measure).await??.to_json())
    }

    /// Compares the published arms and a bound: whole runs for their bits, then balanced rounds
    /// for `seconds` or the usual time, then paired whole runs if `confirm` is set.
    #[wasm_bindgen(unchecked_return_type = "Comparison")]
    pub async fn compare(
        &self,
        seconds: Option<f64>,
        confirm: bool,
        adapter: &str,
        cancel: &Cancel,
        #[wasm_bindgen(unchecked_param_type = "(share: number) => void")] progress: Function,
    ) -> Result<JsValue, JsError> {
        let mut experiment = Experiment {
            confirm,
            ..Experiment::new(self.scale)
        };
        experiment.budget = seconds.map_or(Ok(experiment.budget), Duration::try_from_secs_f64)?;
        let mut comparison = Comparison::default();
        let trial = experiment.run(self, &cancel.0, |event| {
            match event {
                Event::Progress(_, batch) => tell(&progress, self.share(batch)),
                Event::Checked(policy, run) => {
                    comparison
                        .runs
                        .push(Outcome::new(policy, &run.report, Some(&run.result)))
                }
                Event::Receipt(receipt) => {
                    receipt.set_adapter(adapter);
                    receipt.note("scale", self.scale);
                    tell(
                        &progress,
                        receipt.outcome().rounds as f64 / receipt.protocol().rounds() as f64,
                    );
                }
            }
            Ok(())
        });
        match self.alone(trial).await? {
            Ok(Some((receipt, _))) => comparison.judge(&receipt),
            Ok(None) | Err(RunError::Job(Error::Cancelled(_))) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(serde_wasm_bindgen::to_value(&comparison)?)
    }
}

/// A broken progress bar is no reason to lose the run.
fn tell(progress: &Function, share: f64) {
    let _ = progress.call1(&JsValue::NULL, &share.into());
}

impl Bench for Session {
    async fn run_part(
        &self,
        policy: Policy,
        segment: Option<Range<usize>>,
        cancel: &CancelToken,
        observer: impl FnMut(&Progress) + MaybeSend,
    ) -> Result<Run, RunError> {
        let (start, is_segment) = (Instant::now(), segment.is_some());
        let new = || SharedScheduler::new(&self.gpu.device, &self.gpu.queue, policy);
        let scheduler = self
            .schedulers
            .take(policy, is_segment)
            .map_or_else(new, Ok)?
            .with_wait_limit(WAIT_LIMIT);
        let quanta = segment.unwrap_or(0..self.graph.len());
        self.reset_to(quanta.start).await;
        let mut job = scheduler.async_job(cancel).on_progress(observer);
        for index in quanta {
            job.compute(dit::quantum(&self.graph[index]), |pass| {
                self.model.encode(index, pass)
            })
            .await?;
        }
        let result = job.read(self.model.result(is_segment)).await?;
        let report = job.finish().await?;
        self.schedulers.keep(policy, scheduler);
        Ok(Run {
            report,
            result,
            stage: start.elapsed(),
        })
    }
}

impl Session {
    fn share(&self, batch: &Progress) -> f64 {
        batch.positions.end.quanta() as f64 / self.graph.len() as f64
    }

    async fn alone<T>(&self, work: impl Future<Output = T>) -> Result<T, JsError> {
        if self.running.replace(true) {
            return Err(JsError::new("a session has one model: await its last run"));
        }
        let value = work.await;
        self.running.set(false);
        Ok(value)
    }

    /// It waits, so that no run pays for the reset or for the driver's compiles.
    async fn reset_to(&self, quantum: usize) {
        self.model.reset_to(&self.gpu.queue, quantum);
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
