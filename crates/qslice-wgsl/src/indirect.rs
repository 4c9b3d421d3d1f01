//! The slices of an indirect dispatch, whose grid the host never learns.

use std::ops::Range;

use qslice_coalesce::Slices;

use crate::{GridSlice, Order};

/// How an indirect dispatch is cut. Its items are 4,096 equal shares of whatever grid it has.
///
/// Two kernels of [`SOURCE`](Self::SOURCE) do the host's part on the GPU. Both have a new buffer of
/// [`STATE_SIZE`](Self::STATE_SIZE) bytes at binding 0.
///
/// 1. Dispatch `measure` once, with the program's indirect buffer. It runs an empty thread for each workgroup,
///    and keeps the grid. So that buffer needs no further usage, and a grid that the device skips stays empty.
/// 2. For each slice, write [`request`](Self::request) to the start of the state.
/// 3. For each of its [`rounds`](Self::rounds), dispatch one workgroup of `plan`, with the rewritten shader's uniform at
///    binding 1. Then dispatch that shader, with the arguments at [`ARGUMENTS_AT`](Self::ARGUMENTS_AT) in its uniform.
///
/// A grid of over half a billion workgroups runs whole, in the last slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndirectPlan {
    order: Order,
    max_per_dimension: u32,
}

impl IndirectPlan {
    /// The WGSL of the kernels `measure` and `plan`.
    pub const SOURCE: &str = include_str!("indirect.wgsl");
    /// The number of items. The kernel has it too.
    pub(crate) const SHARES: u64 = 4096;
    /// The size of the state in bytes.
    pub const STATE_SIZE: u64 = 36;
    /// Where in the uniform's buffer `plan` leaves the arguments of a dispatch.
    pub const ARGUMENTS_AT: u64 = GridSlice::UNIFORM_SIZE;
    /// The size that the uniform's buffer then needs. It also needs the usages `STORAGE` and `INDIRECT`.
    pub const UNIFORM_SIZE: u64 = Self::ARGUMENTS_AT + 16;

    /// The plan on a device that allows `max_per_dimension` workgroups in each dimension.
    pub fn new(order: Order, max_per_dimension: u32) -> Self {
        Self {
            order,
            max_per_dimension,
        }
    }

    /// The range to push.
    pub fn slices(&self) -> Slices {
        self.order
            .apply(Slices::new(0..Self::SHARES).prefer_whole())
    }

    /// The words that ask for one slice of that range.
    pub fn request(&self, range: Range<u64>) -> [u32; 5] {
        let scatters = self.order == Order::Scattered;
        [
            range.start as u32,
            range.end as u32,
            scatters.into(),
            self.max_per_dimension,
            0,
        ]
    }

    /// The rounds of a slice. The last has a second, for the workgroups that fill no whole run.
    pub fn rounds(&self, range: Range<u64>) -> u32 {
        1 + u32::from(range.end == Self::SHARES)
    }
}
