//! What recording and replay add to a trivial dispatch. Run it under an instruction counter, with two counts.

use std::time::Instant;

use anyhow::{Context, ensure};
use qslice::{CancelToken, Policy, wgpu::v31::Scheduler, wrap::v31::Wrapper};
use qslice_workloads::adapter::Gpu;

const COUNT: &str = "
    @group(0) @binding(0) var<storage> step: u32;
    @group(0) @binding(1) var<storage, read_write> sum: atomic<u32>;
    @compute @workgroup_size(1) fn main() { atomicAdd(&sum, step + 1); }";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The wrapped device's policy. Without one the device is plain
    #[arg(long)]
    policy: Option<Policy>,
    #[arg(long, default_value = "1000")]
    submits: u32,
    /// The dispatches in each submit
    #[arg(long, default_value = "32")]
    dispatches: u32,
    /// The workgroups of each dispatch. With more than one it could be sliced
    #[arg(long, default_value = "2")]
    workgroups: u32,
    /// Use two bind groups in turn, in place of a new one for each dispatch
    #[arg(long)]
    reuse_groups: bool,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let real = Gpu::open(wgpu::Features::empty()).context("wgpu found no adapter")?;
    let wrapped = args
        .policy
        .map(|policy| Wrapper::new().wrap_device(&real.device, &real.queue, policy))
        .transpose()?;
    let (device, queue) = wrapped
        .as_ref()
        .map_or((&real.device, &real.queue), |it| (&it.0, &it.1));
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(COUNT.into()),
        }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    let buffers = [(); 2].map(|()| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 4,
            usage,
            mapped_at_creation: false,
        })
    });
    let layout = &pipeline.get_bind_group_layout(0);
    let entries = &[0, 1].map(|binding| wgpu::BindGroupEntry {
        binding,
        resource: buffers[binding as usize].as_entire_binding(),
    });
    let new_group = || {
        device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries,
        })
    };
    let kept = [new_group(), new_group()];

    let start = Instant::now();
    for _ in 0..args.submits {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for group in kept.iter().cycle().take(args.dispatches as usize) {
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(
                0,
                (!args.reuse_groups)
                    .then(new_group)
                    .as_ref()
                    .unwrap_or(group),
                &[],
            );
            pass.dispatch_workgroups(args.workgroups, 1, 1);
        }
        drop(pass);
        queue.submit([encoder.finish()]);
    }
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let (wall, count) = (start.elapsed(), args.submits.wrapping_mul(args.dispatches));

    let sum = qslice::wrap::v31::real_buffer(&buffers[1]).unwrap_or(buffers[1].clone());
    let mut reader = Scheduler::new(&real.device, &real.queue, "batch=1".parse()?);
    ensure!(
        reader.job(&CancelToken::new()).read::<u32>(&sum)? == [count.wrapping_mul(args.workgroups)],
        "the sum is wrong"
    );
    println!("{count} dispatches in {wall:.1?}, on {}", real.label());
    Ok(())
}
