//! The kernels that size the slices of an indirect dispatch on the GPU.

use std::sync::OnceLock;

use qslice_drain::Fault;
use qslice_wgsl::IndirectPlan;

use super::{
    encoder::Encoder,
    grid::Grid,
    kernel::{self, BoundKernel},
    wgpu::{self, BufferUsages},
};

const LABEL: &str = "qslice indirect";

/// `measure` and `plan`, which are compiled at their first use.
pub(crate) type Kernels = OnceLock<[wgpu::ComputePipeline; 2]>;

/// What the slices of one indirect dispatch share, from the first on: the buffer with its grid, and the kernel that reads that.
#[derive(Debug, Default)]
pub(crate) struct IndirectState(Option<(wgpu::Buffer, BoundKernel)>);

impl IndirectState {
    /// Encodes the request for a slice, and gives the kernel that then fills `uniform`.
    pub(super) fn request(
        &mut self,
        kernels: &Kernels,
        batch: &mut Encoder,
        (kind, grid): (&str, Grid<'_>),
        uniform: &wgpu::Buffer,
        request: &[u32],
    ) -> Result<&BoundKernel, Fault> {
        let create = |device: &wgpu::Device| {
            let compile = |name| kernel::compile(device, LABEL, IndirectPlan::SOURCE, name);
            let [measure, plan] = kernels.get_or_init(|| ["measure", "plan"].map(compile));
            let state = device.create_buffer(&wgpu::BufferDescriptor {
                label: Some(LABEL),
                size: IndirectPlan::STATE_SIZE,
                usage: BufferUsages::STORAGE | BufferUsages::COPY_DST,
                mapped_at_creation: false,
            });
            let plan = BoundKernel::new(device, plan, &[&state, uniform]);
            (BoundKernel::new(device, measure, &[&state]), (state, plan))
        };
        let (measure, begun) = match self.0.take() {
            Some(begun) => (None, begun),
            None => batch
                .catching(create)
                .map(|(measure, new)| (Some(measure), new))?,
        };
        let (state, plan) = self.0.insert(begun);
        batch.write(state, request)?;
        if let Some(measure) = measure {
            measure.run(batch.pass(kind, false), grid);
        }
        Ok(plan)
    }
}
