//! The one dispatch of qslice's own: it adds one to a number on the GPU.
//!
//! It shows that a pass ran to its end, and by a mark that the copies before that pass did. It also
//! fills a pass that is only there for a timestamp, since Metal stamps no empty pass.

use qslice_drain::Fault;

use super::{
    grid::Grid,
    kernel::{self, BoundKernel},
    mapped,
    scopes::Scopes,
    wgpu::{self, BufferUsages},
};

const SHADER: &str = "
struct Counter { count: u32, mark: u32 }
@group(0) @binding(0) var<storage, read_write> counter: Counter;

@compute @workgroup_size(1)
fn count() {
    counter.count += 1u + counter.mark;
    counter.mark = 0u;
}";

#[derive(Clone, Debug)]
pub(crate) struct Counter {
    kernel: BoundKernel,
    /// The count, and then the mark.
    pub(crate) value: wgpu::Buffer,
    /// It holds the number 1.
    one: wgpu::Buffer,
}

impl Counter {
    pub(crate) fn new(device: &wgpu::Device) -> Result<Self, Fault> {
        let (label, mut scopes) = ("qslice counter", Scopes::default());
        let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
        let one = scopes.buffer(device, label, 4, usage)?;
        mapped(|| one.get_mapped_range_mut(..))?.copy_from_slice(&1_u32.to_le_bytes());
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let value = scopes.buffer(device, label, 8, usage)?;
        scopes.catching(device, || {
            one.unmap();
            let pipeline = kernel::compile(device, label, SHADER, "count");
            let kernel = BoundKernel::new(device, &pipeline, &[&value]);
            Self { kernel, value, one }
        })
    }

    /// Ends a run of copies with one more, which makes the next count add two.
    pub(crate) fn mark(&self, commands: &mut wgpu::CommandEncoder) {
        commands.copy_buffer_to_buffer(&self.one, 0, &self.value, 4, 4);
    }

    pub(crate) fn count(&self, pass: &mut wgpu::ComputePass<'_>) {
        self.kernel.run(pass, Grid::Direct([1; 3]));
    }
}
