use qslice_drain::Slices;
use qslice_wgsl::{GridPlan, IndirectPlan, Order};

use super::wgpu;

/// The workgroups of a dispatch.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum Grid<'a> {
    /// Their number in each dimension.
    Direct([u32; 3]),
    /// The buffer that holds those three numbers, and their offset.
    Indirect(&'a wgpu::Buffer, u64),
}

impl Grid<'_> {
    /// The range to push, on a device that allows `limit` workgroups in each dimension.
    #[inline]
    pub(crate) fn slices(self, order: Order, limit: u32) -> Slices {
        match self {
            Self::Direct(grid) => GridPlan::new(grid, order, limit).slices(),
            Self::Indirect(..) => IndirectPlan::new(order, limit).slices(),
        }
    }

    /// Dispatches all of it.
    #[inline]
    pub(crate) fn launch(self, pass: &mut wgpu::ComputePass<'_>) {
        match self {
            Self::Direct([x, y, z]) => pass.dispatch_workgroups(x, y, z),
            Self::Indirect(buffer, offset) => pass.dispatch_workgroups_indirect(buffer, offset),
        }
    }
}
