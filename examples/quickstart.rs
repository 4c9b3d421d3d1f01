//! A wgpu compute loop that can be stopped within 16 ms.

use qslice::{CancelToken, Policy, Quantum, wgpu::v31::Scheduler};
use std::time::Duration;
use wgpu::util::DeviceExt;

const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> cells: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { cells[id.x] += 1; }";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let adapter = wgpu::Instance::default().request_adapter(&Default::default());
    let adapter =
        pollster::block_on(adapter).map_err(|e| format!("this needs a GPU driver: {e}"))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let (pipeline, cells, bindings) = set_up(&device);

    let policy = Policy::stop_within(Duration::from_millis(16))?;
    let mut gpu = Scheduler::new(&device, &queue, policy);
    let cancel = CancelToken::new(); // a clone of it stops the job from any thread
    let mut job = gpu.job(&cancel);
    for _ in 0..10_000 {
        job.compute(Quantum::new("count"), |pass| {
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.dispatch_workgroups(64, 1, 1);
        })?; // blocks only while the GPU has enough work, and fails once cancelled
    }
    let counts: Vec<u32> = job.read(&cells)?;
    println!("counted to {}\n{}", counts[0], job.finish()?);
    Ok(())
}

/// Plain wgpu, with nothing of qslice in it.
fn set_up(device: &wgpu::Device) -> (wgpu::ComputePipeline, wgpu::Buffer, wgpu::BindGroup) {
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(SHADER.into()),
    });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let cells = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: &[0; 4 * 64 * 64],
        usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
    });
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry {
            binding: 0,
            resource: cells.as_entire_binding(),
        }],
    });
    (pipeline, cells, bindings)
}
