//! The DiT graph as one job on any of the three queues, from set-up to readback.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use qslice_cpu::CpuQueue;
use qslice_drain::{CancelToken, Error, Policy, Progress, Report, Scheduler, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue};

pub use crate::dit::quantum;
use crate::{
    adapter::Gpu,
    dit::{self, CpuModel, GpuModel, Node, Scale},
    scenarios,
};

/// `batch=all` at full scale is one buffer that runs for minutes.
const WAIT_LIMIT: Duration = Duration::from_secs(1800);

/// The three arms of the published experiment.
pub const PUBLISHED_ARMS: [&str; 3] = ["batch=1,idle=1ms", "batch=8,idle=1ms", "batch=16,idle=1ms"];

/// The model, ready to run on one queue.
#[derive(Debug)]
pub struct Stage {
    graph: Vec<Node>,
    scale: Scale,
    backend: Backend,
}

#[derive(Debug)]
enum Backend {
    Wgpu(Box<(Gpu, GpuModel)>),
    Cpu,
    Sim,
}

/// One finished run.
#[derive(Clone, Debug)]
pub struct Run {
    /// The job's books.
    pub report: Report,
    /// The result.
    pub latent: Vec<f32>,
    /// The time of the graph with its set-up and readback.
    pub stage: Duration,
}

/// Why a run gave no result.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The job stopped.
    #[error(transparent)]
    Job(#[from] Error),
    /// The CPU queue got no thread.
    #[error("can't start the CPU queue: {0}")]
    Thread(#[from] io::Error),
}

impl Stage {
    /// On wgpu.
    pub fn wgpu(gpu: Gpu, scale: Scale) -> Self {
        let model = GpuModel::new(&gpu.device, &gpu.queue, scale);
        // The model's warm-up runs here, so that no arm pays for the driver's compiles.
        reset(&gpu, &model);
        Self::on(Backend::Wgpu(Box::new((gpu, model))), scale)
    }

    /// On the CPU queue, with the plain Rust kernels.
    pub fn cpu(scale: Scale) -> Self {
        Self::on(Backend::Cpu, scale)
    }

    /// On a simulated browser with an Apple M3's costs, which smaller scales shrink. The latent
    /// is that of the tiny Rust kernels, run as the simulated buffers complete.
    pub fn sim(scale: Scale) -> Self {
        Self::on(Backend::Sim, scale)
    }

    fn on(backend: Backend, scale: Scale) -> Self {
        Self {
            graph: dit::graph(),
            scale,
            backend,
        }
    }

    /// What the figures were measured on.
    pub fn label(&self) -> String {
        match &self.backend {
            Backend::Wgpu(wgpu) => wgpu.0.label(),
            Backend::Cpu => "the CPU queue (no GPU)".into(),
            Backend::Sim => "a simulated browser (virtual time)".into(),
        }
    }

    /// The device and the model, if it is on wgpu.
    pub fn gpu(&self) -> Option<(&Gpu, &GpuModel)> {
        match &self.backend {
            Backend::Wgpu(wgpu) => Some((&wgpu.0, &wgpu.1)),
            _ => None,
        }
    }

    /// Runs the graph from its initial state, on a scheduler that has learned nothing.
    pub fn run(
        &self,
        policy: Policy,
        cancel: &CancelToken,
        observer: impl FnMut(&Progress) + Send,
    ) -> Result<Run, RunError> {
        match &self.backend {
            Backend::Wgpu(wgpu) => {
                let scheduler = qslice_wgpu::Scheduler::new(&wgpu.0.device, &wgpu.0.queue, policy);
                let mut scheduler = scheduler.with_wait_limit(WAIT_LIMIT);
                Ok(run_on_wgpu(
                    &mut scheduler,
                    (&wgpu.0, &wgpu.1),
                    &self.graph,
                    cancel,
                    observer,
                )?)
            }
            Backend::Cpu => self.run_on_cpu(policy, cancel, observer),
            Backend::Sim => Ok(self.run_on_sim(policy, cancel, observer)?),
        }
    }

    fn run_on_cpu(
        &self,
        policy: Policy,
        cancel: &CancelToken,
        observer: impl FnMut(&Progress) + Send,
    ) -> Result<Run, RunError> {
        let start = Instant::now();
        let queue = CpuQueue::new(CpuModel::new(self.scale))?;
        let mut scheduler = Scheduler::new(queue, policy).with_wait_limit(WAIT_LIMIT);
        let mut job = scheduler.job(cancel).on_progress(observer);
        for (index, node) in self.graph.iter().enumerate() {
            job.push(quantum(node), |batch| {
                batch.run(move |model| model.run(index))
            })?;
        }
        let latent = qslice_cpu::read(&mut job, |model| model.latent().to_vec())?;
        Ok(Run {
            report: job.finish()?,
            latent,
            stage: start.elapsed(),
        })
    }

    fn run_on_sim(
        &self,
        policy: Policy,
        cancel: &CancelToken,
        observer: impl FnMut(&Progress) + Send,
    ) -> Result<Run, Error> {
        let share = match self.scale {
            Scale::Tiny => 2e-4,
            Scale::Small => 1.0 / 30.0,
            Scale::Full => 1.0,
        };
        let model = Arc::new(Mutex::new(CpuModel::new(Scale::Tiny)));
        let queue = SimQueue::new(Device::BROWSER);
        let mut scheduler = Scheduler::new(queue.clone(), policy).with_wait_limit(WAIT_LIMIT);
        let mut job = scheduler.job(cancel).on_progress(observer);
        for (index, node) in self.graph.iter().enumerate() {
            let gpu = Duration::from_secs_f64(scenarios::m3_ms(node.kind) * share / 1e3);
            let model = model.clone();
            job.push(quantum(node), |batch| {
                batch.run(Cost::new(gpu).dispatches(node.dispatches));
                batch.then(move || model.lock().run(index));
            })?;
        }
        job.read_back(|_| ())?;
        Ok(Run {
            report: job.finish()?,
            latent: model.lock().latent().to_vec(),
            stage: queue.now(),
        })
    }
}

/// Restores the model's initial state, and waits until the queue is empty.
pub fn reset(gpu: &Gpu, model: &GpuModel) {
    model.reset(&gpu.queue);
    let wait = wgpu::PollType::Wait {
        submission_index: None,
        timeout: Some(WAIT_LIMIT),
    };
    // A device that fails here fails the job that follows too, which names the cause.
    let _ = gpu.device.poll(wait);
}

/// Runs the graph from its initial state on `scheduler`, which may have run it before.
pub fn run_on_wgpu(
    scheduler: &mut qslice_wgpu::Scheduler,
    (gpu, model): (&Gpu, &GpuModel),
    graph: &[Node],
    cancel: &CancelToken,
    observer: impl FnMut(&Progress) + Send,
) -> Result<Run, Error> {
    let start = Instant::now();
    reset(gpu, model);
    let mut job = scheduler.job(cancel).on_progress(observer);
    for (index, node) in graph.iter().enumerate() {
        job.compute(quantum(node), |pass| model.encode(index, pass))?;
    }
    let latent = job.read(model.latent())?;
    Ok(Run {
        report: job.finish()?,
        latent,
        stage: start.elapsed(),
    })
}

/// Reads the latent that a run outside the scheduler has left.
pub fn latent(gpu: &Gpu, model: &GpuModel) -> Result<Vec<f32>, Error> {
    let policy = Policy::new(qslice_drain::Rule::unlimited());
    qslice_wgpu::Scheduler::new(&gpu.device, &gpu.queue, policy)
        .job(&CancelToken::new())
        .read(model.latent())
}
