//! The DiT graph as one job on any of the three queues, from set-up to readback.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use qslice_cpu::CpuQueue;
use qslice_drain::{CancelToken, Error, MaybeSend, Policy, Progress, Report, Scheduler, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue};

pub use crate::dit::quantum;
use crate::{
    adapter::Gpu,
    dit::{self, CpuModel, GpuModel, Node, Scale},
    experiment::{Bench, Run, RunError, Schedulers, WAIT_LIMIT},
    scenarios,
};

/// The simulated chip gets most of the way to twice its cool time in this much work at full scale.
const HEATING: Duration = Duration::from_secs(200);

/// The model, ready to run on one queue.
#[derive(Debug)]
pub struct Stage {
    graph: Vec<Node>,
    scale: Scale,
    backend: Backend,
}

#[derive(Debug)]
enum Backend {
    Wgpu(
        Box<(Gpu, GpuModel)>,
        Schedulers<qslice_wgpu::v31::Scheduler>,
    ),
    Cpu(Schedulers<Scheduler<CpuQueue<CpuModel>>>),
    Sim(
        Box<SimQueue>,
        Arc<Mutex<CpuModel>>,
        Schedulers<Scheduler<SimQueue>>,
    ),
}

/// The share of the full graph's time that a scale takes on the simulator.
fn share(scale: Scale) -> f64 {
    match scale {
        Scale::Tiny => 2e-4,
        Scale::Small => 1.0 / 30.0,
        Scale::Full => 1.0,
    }
}

impl Stage {
    /// On wgpu.
    pub fn wgpu(gpu: Gpu, scale: Scale) -> Self {
        let model = GpuModel::new(&gpu.device, &gpu.queue, scale);
        // The model's warm-up runs here, so that no arm pays for the driver's compiles.
        reset(&gpu, &model);
        Self::on(
            Backend::Wgpu(Box::new((gpu, model)), Schedulers::default()),
            scale,
        )
    }

    /// On the CPU queue, with the plain Rust kernels.
    pub fn cpu(scale: Scale) -> Self {
        Self::on(Backend::Cpu(Schedulers::default()), scale)
    }

    /// On a simulated browser with an Apple M3's costs, which smaller scales shrink. The chip heats
    /// to twice its cool time. The latent is that of the tiny Rust kernels, run as the simulated
    /// buffers complete.
    pub fn sim(scale: Scale) -> Self {
        Self::sim_heating(scale, 1.0..2.0)
    }

    fn sim_heating(scale: Scale, slowdown: Range<f64>) -> Self {
        let queue =
            SimQueue::new(Device::BROWSER).with_heating(slowdown, HEATING.mul_f64(share(scale)));
        let model = Arc::new(Mutex::new(CpuModel::new(Scale::Tiny)));
        Self::on(
            Backend::Sim(Box::new(queue), model, Schedulers::default()),
            scale,
        )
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
            Backend::Wgpu(wgpu, _) => wgpu.0.label(),
            Backend::Cpu(_) => "the CPU queue (no GPU)".into(),
            Backend::Sim(..) => "a simulated M3 that heats, in a browser (virtual time)".into(),
        }
    }

    /// On the simulator: each later policy's speed-up over the first on a segment, with the chip
    /// held at its present heat.
    pub fn true_speedups(
        &self,
        policies: &[Policy],
        segment: &Range<usize>,
    ) -> Result<Option<Vec<f64>>, RunError> {
        let Backend::Sim(queue, ..) = &self.backend else {
            return Ok(None);
        };
        let (steady, cancel) = (
            Self::sim_heating(self.scale, queue.slowdown()..queue.slowdown()),
            CancelToken::new(),
        );
        let wall = |&policy: &Policy| {
            steady.run(policy, &cancel, |_| ())?;
            let run =
                pollster::block_on(steady.run_part(policy, Some(segment.clone()), &cancel, |_| ()));
            run.map(|run| run.report.wall)
        };
        let walls = policies.iter().map(wall).collect::<Result<Vec<_>, _>>()?;
        Ok(Some(
            walls
                .iter()
                .skip(1)
                .map(|wall| walls[0].div_duration_f64(*wall))
                .collect(),
        ))
    }

    /// Runs the graph from its initial state, on a scheduler that has learned nothing.
    pub fn run(
        &self,
        policy: Policy,
        cancel: &CancelToken,
        observer: impl FnMut(&Progress) + Send,
    ) -> Result<Run, RunError> {
        pollster::block_on(self.run_part(policy, None, cancel, observer))
    }
}

impl Bench for Stage {
    /// This blocks.
    async fn run_part(
        &self,
        policy: Policy,
        segment: Option<Range<usize>>,
        cancel: &CancelToken,
        observer: impl FnMut(&Progress) + MaybeSend,
    ) -> Result<Run, RunError> {
        let (start, is_segment) = (Instant::now(), segment.is_some());
        let quanta = segment.unwrap_or(0..self.graph.len());
        let first = quanta.start;
        let nodes = quanta.clone().zip(&self.graph[quanta]);
        let run = |report: Report, result| Run {
            report,
            result,
            stage: start.elapsed(),
        };
        match &self.backend {
            Backend::Wgpu(wgpu, schedulers) => {
                let (gpu, model) = &**wgpu;
                let new = || {
                    qslice_wgpu::v31::Scheduler::new(&gpu.device, &gpu.queue, policy)
                        .with_wait_limit(WAIT_LIMIT)
                };
                let mut scheduler = schedulers.take(policy, is_segment).unwrap_or_else(new);
                reset_to(gpu, model, first);
                let mut job = scheduler.job(cancel).on_progress(observer);
                for (index, node) in nodes {
                    job.compute(quantum(node), |pass| model.encode(index, pass))?;
                }
                let (result, report) = (job.read(model.result(is_segment))?, job.finish()?);
                schedulers.keep(policy, scheduler);
                Ok(run(report, result))
            }
            Backend::Cpu(schedulers) => {
                let new = || {
                    CpuQueue::new(CpuModel::new(self.scale))
                        .map(|queue| Scheduler::new(queue, policy))
                };
                let mut scheduler = schedulers
                    .take(policy, is_segment)
                    .map_or_else(new, Ok)?
                    .with_wait_limit(WAIT_LIMIT);
                scheduler
                    .job(cancel)
                    .read_back(|batch| batch.run(move |model| model.reset_to(first)))?;
                let mut job = scheduler.job(cancel).on_progress(observer);
                for (index, node) in nodes {
                    job.push(quantum(node), |batch| {
                        batch.run(move |model| model.run(index))
                    })?;
                }
                let result =
                    qslice_cpu::read(&mut job, move |model| model.result(is_segment).to_vec())?;
                let report = job.finish()?;
                schedulers.keep(policy, scheduler);
                Ok(run(report, result))
            }
            Backend::Sim(queue, model, schedulers) => {
                let new =
                    || Scheduler::new(SimQueue::clone(queue), policy).with_wait_limit(WAIT_LIMIT);
                let (mut scheduler, start) = (
                    schedulers.take(policy, is_segment).unwrap_or_else(new),
                    queue.now(),
                );
                model.lock().reset_to(first);
                let mut job = scheduler.job(cancel).on_progress(observer);
                for (index, node) in nodes {
                    let gpu = Duration::from_secs_f64(
                        scenarios::m3_ms(node.kind) * share(self.scale) / 1e3,
                    );
                    let model = model.clone();
                    job.push(quantum(node), |batch| {
                        batch.run(Cost::new(gpu).dispatches(node.dispatches));
                        batch.then(move || model.lock().run(index));
                    })?;
                }
                job.read_back(|_| ())?;
                let (report, result) = (job.finish()?, model.lock().result(is_segment).to_vec());
                schedulers.keep(policy, scheduler);
                Ok(Run {
                    report,
                    result,
                    stage: queue.now() - start,
                })
            }
        }
    }
}

/// Restores the model's initial state, and waits until the queue is empty.
pub fn reset(gpu: &Gpu, model: &GpuModel) {
    reset_to(gpu, model, 0);
}

fn reset_to(gpu: &Gpu, model: &GpuModel, quantum: usize) {
    model.reset_to(&gpu.queue, quantum);
    let wait = wgpu::PollType::Wait {
        submission_index: None,
        timeout: Some(WAIT_LIMIT),
    };
    // A device that fails here fails the job that follows too, which names the cause.
    let _ = gpu.device.poll(wait);
}

/// Runs the graph from its initial state on `scheduler`, which may have run it before.
pub fn run_on_wgpu(
    scheduler: &mut qslice_wgpu::v31::Scheduler,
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
        result: latent,
        stage: start.elapsed(),
    })
}

/// Reads the latent that a run outside the scheduler has left.
pub fn latent(gpu: &Gpu, model: &GpuModel) -> Result<Vec<f32>, Error> {
    let policy = Policy::new(qslice_drain::Rule::unlimited());
    qslice_wgpu::v31::Scheduler::new(&gpu.device, &gpu.queue, policy)
        .job(&CancelToken::new())
        .read(model.latent())
}
