//! The loop of a Gaussian-splat trainer, whose host work has to hide behind its shorter buffer.

use std::time::{Duration, Instant};

use qslice_drain::{CancelToken, Error, Policy, Quantum, Scheduler, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue};
use qslice_trace::{Recorder, Timeline};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::Exp1;

use crate::{adapter::Gpu, setup};

/// The published times, in milliseconds. The last is that of 121 refine steps.
const FORWARD: f64 = 2.0;
const BACKWARD: f64 = 6.379;
const HOST: f64 = 1.871;
const REFINES: f64 = 3054.0;

/// One loop's length and depth.
#[derive(Clone, Copy, Debug)]
pub struct Training {
    /// Each has a forward and a backward buffer.
    pub iterations: u64,
    /// From this iteration on, every hundredth drains the queue for a refine step.
    pub first_refine: u64,
    /// How many buffers may be outstanding.
    pub depth: usize,
}

/// What a loop runs on. Times are milliseconds.
trait Trainer {
    /// Waits for room, calls `prepare`, and submits a buffer that runs for about `gpu`.
    fn push(&mut self, label: &str, gpu: f64, prepare: impl FnOnce()) -> Result<(), Error>;
    fn drain(&mut self) -> Result<(), Error>;
}

impl Trainer for qslice_drain::Job<'_, SimQueue> {
    fn push(&mut self, label: &str, gpu: f64, prepare: impl FnOnce()) -> Result<(), Error> {
        let encode = |encoder: &mut qslice_sim::SimEncoder| {
            prepare();
            encoder.run(Cost::new(time(gpu)));
        };
        qslice_drain::Job::push(self, Quantum::new(label), encode).map(drop)
    }

    fn drain(&mut self) -> Result<(), Error> {
        qslice_drain::Job::drain(self)
    }
}

impl Trainer for (qslice_wgpu::v31::Job<'_>, &Kernel) {
    fn push(&mut self, label: &str, gpu: f64, prepare: impl FnOnce()) -> Result<(), Error> {
        let encode = |pass: &mut wgpu::ComputePass<'_>| {
            prepare();
            self.1.encode(gpu, pass);
        };
        self.0.compute(Quantum::new(label), encode).map(drop)
    }

    fn drain(&mut self) -> Result<(), Error> {
        self.0.drain()
    }
}

fn time(ms: f64) -> Duration {
    Duration::from_secs_f64(ms / 1e3)
}

impl Training {
    /// The published loop.
    pub const PUBLISHED: Self = Self {
        iterations: 12_500,
        first_refine: 500,
        depth: 2,
    };

    fn policy(&self) -> Policy {
        Policy::batch(1)
            .and_then(|policy| policy.with_depth(self.depth.max(1)))
            .expect("neither is zero")
    }

    fn run(
        &self,
        mut trainer: impl Trainer,
        recorder: &Recorder,
        work: impl Fn(Duration),
    ) -> Result<Timeline, Error> {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let work = |name, ms| {
            let _span = recorder.span(name);
            work(time(ms));
        };
        for iteration in 1..=self.iterations {
            recorder.iteration(iteration);
            let refines = iteration >= self.first_refine && iteration % 100 == 0;
            if refines {
                trainer.drain()?;
                work("refine", REFINES / 121.0);
            }
            trainer.push(
                if refines {
                    "forward after refine"
                } else {
                    "forward"
                },
                FORWARD,
                || (),
            )?;
            // The spread is not published. This one is a sixth of the mean, with a long tail.
            let host = HOST * (5.0 + rng.sample::<f64, _>(Exp1)) / 6.0;
            trainer.push("backward", BACKWARD, || work("prepare", host))?;
        }
        trainer.drain().map(|()| recorder.timeline())
    }

    /// On a simulated device whose completions take as long to notice as the published gaps imply.
    pub fn on_sim(&self) -> Result<Timeline, Error> {
        let mut device = Device::NATIVE;
        (device.notice, device.buffer) = (Duration::from_micros(680), Duration::ZERO);
        let queue = SimQueue::new(device).with_timestamps(Duration::ZERO);
        let clock = queue.clone();
        let recorder = Recorder::with_clock(move || clock.now());
        let mut scheduler =
            Scheduler::new(queue.clone(), self.policy()).with_tracer(recorder.clone());
        self.run(scheduler.job(&CancelToken::new()), &recorder, |time| {
            queue.advance(time)
        })
    }

    /// With real kernels, and a host that spins.
    pub fn on_wgpu(&self, gpu: &Gpu, kernel: &Kernel) -> Result<Timeline, Error> {
        let recorder = Recorder::new();
        let mut scheduler =
            qslice_wgpu::v31::Scheduler::new(&gpu.device, &gpu.queue, self.policy())
                .with_tracer(recorder.clone());
        self.run(
            (scheduler.job(&CancelToken::new()), kernel),
            &recorder,
            |time| {
                let start = Instant::now();
                while start.elapsed() < time {}
            },
        )
    }
}

const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> cells: array<f32, 65536>;

@compute @workgroup_size(64)
fn descend(@builtin(global_invocation_id) id: vec3u) {
    var value = cells[id.x % 65536u];
    for (var step = 0; step < 400; step++) { value -= 0.01 * sin(value + f32(id.x)); }
    cells[id.x % 65536u] = value;
}";

/// A kernel that can be dispatched to take about a given time.
#[derive(Debug)]
pub struct Kernel {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    workgroups_per_ms: f64,
}

impl Kernel {
    /// Compiles and times it.
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        const AIM: f64 = 20.0;
        let (_, layout, bindings) = setup::storage(&gpu.device, 4 << 16);
        let pipeline = setup::pipeline(&gpu.device, SHADER, "descend", &[Some(&layout)]);
        let mut kernel = Self {
            pipeline,
            bindings,
            workgroups_per_ms: 1.0,
        };
        let mut scheduler =
            qslice_wgpu::v31::Scheduler::new(&gpu.device, &gpu.queue, Training::PUBLISHED.policy());
        for _ in 0..8 {
            let mut job = scheduler.job(&CancelToken::new());
            job.compute(Quantum::new("calibrate"), |pass| kernel.encode(AIM, pass))?;
            kernel.workgroups_per_ms *= time(AIM).div_duration_f64(job.finish()?.wall).min(16.0);
        }
        Ok(kernel)
    }

    /// Encodes about `ms` of it.
    pub fn encode(&self, ms: f64, pass: &mut wgpu::ComputePass<'_>) {
        let workgroups = (ms * self.workgroups_per_ms).ceil() as u32;
        let rows = workgroups.div_ceil(32_768).max(1);
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(workgroups / rows, rows, 1);
    }
}
