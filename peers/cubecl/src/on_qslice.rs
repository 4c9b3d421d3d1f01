//! The same dispatches on qslice, grouped into the graph's quanta.

use anyhow::{Context, Result};
use qslice_wgpu::{CancelToken, v31::Scheduler};
use qslice_workloads::{adapter::Gpu, dit::Node, setup, stage::quantum};

use crate::model::{CELLS, MULTIPLIER};

pub struct OnQslice<'a> {
    pub adapter: String,
    graph: &'a [Node],
    gpu: Gpu,
    pipeline: wgpu::ComputePipeline,
    cells: wgpu::Buffer,
    /// One for each dispatch of each node, as a captured graph has. wgpu would skip the rebinding
    /// of a shared one, and that saving isn't the scheduler's.
    bindings: Vec<Vec<wgpu::BindGroup>>,
}

impl<'a> OnQslice<'a> {
    pub fn new(graph: &'a [Node]) -> Result<Self> {
        let gpu = Gpu::open(wgpu::Features::TIMESTAMP_QUERY).context("wgpu found no adapter")?;
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> cells: array<u32>;

            @compute @workgroup_size({CELLS})
            fn advance(@builtin(local_invocation_id) id: vec3u) {{
                cells[id.x] = cells[id.x] * {MULTIPLIER}u + (2u * id.x + 1u);
            }}"
        );
        let (cells, layout, _) = setup::storage(&gpu.device, u64::from(CELLS) * 4);
        let bind = |_| {
            gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &layout,
                entries: &[wgpu::BindGroupEntry {
                    binding: 0,
                    resource: cells.as_entire_binding(),
                }],
            })
        };
        let info = &gpu.info;
        Ok(Self {
            adapter: format!("{} ({}, {})", info.name, info.backend, info.driver_info),
            pipeline: setup::pipeline(&gpu.device, &source, "advance", &[Some(&layout)]),
            bindings: graph
                .iter()
                .map(|node| (0..node.dispatches).map(bind).collect())
                .collect(),
            graph,
            gpu,
            cells,
        })
    }

    /// A scheduler that has learned nothing.
    pub fn scheduler(&self) -> Result<Scheduler> {
        let policy = "bound=16ms".parse()?;
        Ok(Scheduler::new(&self.gpu.device, &self.gpu.queue, policy))
    }

    pub fn run(&self, scheduler: &mut Scheduler) -> Result<()> {
        let mut job = scheduler.job(&CancelToken::new());
        for (node, bindings) in self.graph.iter().zip(&self.bindings) {
            job.compute(quantum(node), |pass| {
                pass.set_pipeline(&self.pipeline);
                for group in bindings {
                    pass.set_bind_group(0, group, &[]);
                    pass.dispatch_workgroups(1, 1, 1);
                }
            })?;
        }
        job.finish()?;
        Ok(())
    }

    /// Reads on a scheduler of its own, so that the timed ones learn only from timed work.
    pub fn read(&self) -> Result<Vec<u32>> {
        let mut scheduler = self.scheduler()?;
        let mut job = scheduler.job(&CancelToken::new());
        let cells = job.read(&self.cells)?;
        job.finish()?;
        Ok(cells)
    }
}
