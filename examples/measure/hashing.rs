//! A shader that knows nothing of slices, and takes as long as is asked.

use std::time::Duration;

use qslice::{
    CancelToken, Error, Policy, Position, Quantum,
    wgpu::v31::{Bindings, Job, Pipeline, Scheduler},
};
use qslice_workloads::{adapter::Gpu, setup::storage};

const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let item = id.x + 8u * grid.x * id.y;
    var word = words[item] + item;
    for (var round = 0u; round < ROUNDS; round++) { word = (word ^ (word >> 15u)) * 2246822519u + round; }
    words[item] += word;
}";

pub(crate) struct Hashing {
    pub(crate) words: wgpu::Buffer,
    pipeline: Pipeline,
    group: Bindings,
    side: u32,
}

impl Hashing {
    fn new(gpu: &Gpu, side: u32, rounds: u32) -> Result<Self, Error> {
        let words = storage(&gpu.device, 4 * u64::from(8 * side).pow(2)).0;
        let pipeline =
            Pipeline::builder(&format!("const ROUNDS = {rounds}u; {SHADER}")).build(&gpu.device)?;
        let group = pipeline.bind_group(
            0,
            &[wgpu::BindGroupEntry {
                binding: 0,
                resource: words.as_entire_binding(),
            }],
        );
        Ok(Self {
            words,
            pipeline,
            group,
            side,
        })
    }

    /// One whose dispatch of `side` × `side` workgroups takes this adapter about `time`.
    pub(crate) fn lasting(gpu: &Gpu, side: u32, time: Duration) -> anyhow::Result<Self> {
        let (mut scheduler, mut rounds) = (
            Scheduler::new(&gpu.device, &gpu.queue, Policy::batch(1)?),
            256,
        );
        for _ in 0..3 {
            let (kernel, mut least) = (Self::new(gpu, side, rounds)?, Duration::MAX);
            for _ in 0..2 {
                let mut job = scheduler.job(&CancelToken::new());
                kernel.push(&mut job, "hash")?;
                least = least.min(job.finish()?.wall);
            }
            rounds = (f64::from(rounds) * time.div_duration_f64(least).min(50.0)).max(1.0) as u32;
        }
        Ok(Self::new(gpu, side, rounds)?)
    }

    pub(crate) fn push(&self, job: &mut Job<'_>, kind: &str) -> Result<Position, Error> {
        job.dispatch(
            Quantum::new(kind),
            &self.pipeline,
            &[&self.group],
            [self.side, self.side, 1],
        )
    }
}
