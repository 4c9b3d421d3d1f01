//! The kernel in plain Rust.
//!
//! Each dispatch takes every cell one step along a generator whose period is 2³², so a dispatch
//! that is lost, repeated or run before the last one's write shows in the result. No dispatch is
//! told its index, because a changing scalar would cost CubeCL an upload for each launch.

/// The invocations of the one workgroup, and the words of the one buffer.
pub const CELLS: u32 = 32;
pub const MULTIPLIER: u32 = 1_664_525;

/// What a buffer should hold. It is never reset, so a stale result can't pass for a new one.
pub struct Model(Vec<u32>);

impl Model {
    pub fn new() -> Self {
        Self(vec![0; CELLS as usize])
    }

    pub fn advance(&mut self, dispatches: u32) -> &[u32] {
        for _ in 0..dispatches {
            for (lane, cell) in (0..).zip(&mut self.0) {
                *cell = cell.wrapping_mul(MULTIPLIER).wrapping_add(2 * lane + 1);
            }
        }
        &self.0
    }
}
