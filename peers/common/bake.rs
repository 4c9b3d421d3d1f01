//! Long compute work on any queue. It knows nothing of qslice.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};

/// A workgroup that is lost or repeated changes its words for good.
const SHADER: &str = "
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var word = words[id.x];
    for (var round = 0u; round < 1000u; round++) { word = word * 1664525u + id.x; }
    words[id.x] = word;
}";
const WORKGROUPS: u32 = 2048;
const BYTES: u64 = 4 * 64 * WORKGROUPS as u64;
/// A submit is made to take about this long on any adapter.
const SUBMIT_TIME: Duration = Duration::from_millis(100);

pub struct Bake {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    words: wgpu::Buffer,
    /// The dispatches that have been submitted.
    dispatches: u64,
}

fn buffer(device: &wgpu::Device, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: Some("bake"),
        size: BYTES,
        usage,
        mapped_at_creation: false,
    })
}

impl Bake {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let (label, source) = (Some("bake"), wgpu::ShaderSource::Wgsl(SHADER.into()));
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        let words = buffer(device, usage);
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: words.as_entire_binding(),
            }],
        });
        Self {
            device: device.clone(),
            queue: queue.clone(),
            pipeline,
            group,
            words,
            dispatches: 0,
        }
    }

    fn submit(&mut self, dispatches: u64) -> wgpu::SubmissionIndex {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        (0..dispatches).for_each(|_| pass.dispatch_workgroups(WORKGROUPS, 1, 1));
        drop(pass);
        self.dispatches += dispatches;
        self.queue.submit([encoder.finish()])
    }

    fn wait(&self, index: wgpu::SubmissionIndex) -> Result<()> {
        self.device.poll(wgpu::PollType::Wait {
            submission_index: Some(index),
            timeout: None,
        })?;
        Ok(())
    }

    /// The dispatches that it does in a second, over at least this time.
    pub fn rate(&mut self, time: Duration) -> Result<f64> {
        let first = self.submit(1);
        self.wait(first)?;
        let (start, before, mut count) = (Instant::now(), self.dispatches, 1);
        while start.elapsed() < time {
            let (submitted_at, index) = (Instant::now(), self.submit(count));
            self.wait(index)?;
            count *= 1 + u64::from(submitted_at.elapsed() < SUBMIT_TIME);
        }
        Ok((self.dispatches - before) as f64 / start.elapsed().as_secs_f64())
    }

    /// Whether its words are those that the dispatches so far must give.
    fn is_right(&self) -> Result<bool> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let (copy, (sender, answer)) = (buffer(&self.device, usage), mpsc::channel());
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&self.words, 0, &copy, 0, None);
        let index = self.queue.submit([encoder.finish()]);
        copy.map_async(wgpu::MapMode::Read, .., move |it| drop(sender.send(it)));
        self.wait(index)?;
        answer.recv()??;
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..)?);
        let round = |word: u32, _| word.wrapping_mul(1_664_525).wrapping_add(1);
        let unit = (0..1000 * self.dispatches).fold(0, round);
        let is_right = |(index, word): (u32, u32)| word == index.wrapping_mul(unit);
        Ok((0..).zip(words).all(is_right))
    }

    /// Runs without rest on a thread, with one submit waiting behind the one that runs. `rate` sizes the submits.
    pub fn spawn(mut self, rate: f64) -> Baking {
        let (is_over, done) = (Arc::<AtomicBool>::default(), Arc::<AtomicU64>::default());
        let count = (rate * SUBMIT_TIME.as_secs_f64()).ceil() as u64;
        let thread = thread::spawn({
            let (is_over, done) = (is_over.clone(), done.clone());
            move || {
                let mut running = self.submit(count);
                while !is_over.load(Relaxed) {
                    let next = self.submit(count);
                    self.wait(std::mem::replace(&mut running, next))?;
                    done.fetch_add(count, Relaxed);
                }
                self.is_right()
            }
        });
        Baking {
            is_over,
            done,
            thread,
        }
    }
}

pub struct Baking {
    is_over: Arc<AtomicBool>,
    done: Arc<AtomicU64>,
    thread: JoinHandle<Result<bool>>,
}

impl Baking {
    /// The dispatches that are done.
    pub fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }

    /// Says whether the result has the right bits.
    pub fn finish(self) -> Result<bool> {
        self.is_over.store(true, Relaxed);
        let outcome = self.thread.join();
        outcome.map_err(|_| anyhow!("the background work panicked"))?
    }
}
