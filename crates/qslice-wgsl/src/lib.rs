//! Plans how long GPU work is cut into slices that give the same bits: a dispatch, a render pass or a copy.
//!
//! | Work | Its plan | A slice is |
//! |---|---|---|
//! | A dispatch | [`GridPlan`] | Some workgroups, scattered over the grid |
//! | An indirect dispatch | [`IndirectPlan`] | A share of whatever grid its buffer holds |
//! | A render pass | [`PassPlan`] | Some tiles, or a run of draws |
//! | A copy or a clear | [`CopyPlan`] | A range of bytes or rows |
//!
//! Each plan gives the range to push to a job, and says what to encode for each slice that the job cuts from it.
//!
//! WebGPU promises no order between the workgroups of a dispatch. Its slices run a rewritten entry point, which
//! reads its part from a uniform, and sees the built-in values of the whole dispatch.
//!
//! ```
//! use qslice_wgsl::{GridPlan, Shader, SliceConditions};
//!
//! let shader = Shader::parse(
//!     "@group(0) @binding(0) var<storage, read_write> rows: array<array<u32, 800>>;
//!      @compute @workgroup_size(8, 8)
//!      fn fill(@builtin(global_invocation_id) id: vec3u) { rows[id.y][id.x] = id.x ^ id.y; }",
//! )?;
//! shader.check_slices(Some("fill"), SliceConditions::default())?;
//! let sliced = shader.sliced(Some("fill"), 1000, &[])?;
//! assert!(sliced.source.contains("@group(0) @binding(999) var<uniform>"));
//!
//! // A thousand workgroups of a dispatch of 100 × 75.
//! let plan = GridPlan::new([100, 75, 1], sliced.order, 65_535);
//! let slice = plan.slice(250..1250).expect("the range is in the grid");
//! let _words = slice.uniform(); // write these to the uniform
//! assert!(slice.dispatches().eq([[2, 500, 1]])); // and dispatch these
//! # Ok::<(), qslice_wgsl::Error>(())
//! ```
//!
//! It reads declarations and only scans the bodies of functions, so it doesn't validate a shader.
//! What is wrong with one stays wrong after the rewrite, on the same line.

mod check;
mod copy;
mod error;
mod grid;
mod indirect;
mod order;
mod pass;
mod resources;
mod rewrite;
mod shader;
mod tokens;

pub use check::SliceConditions;
pub use copy::{CopyPart, CopyPlan};
pub use error::Error;
pub use grid::{GridPlan, GridSlice};
pub use indirect::IndirectPlan;
pub use order::Order;
pub use pass::{Draw, DrawPart, PassPlan, Rectangle};
pub use resources::Resource;
pub use rewrite::SlicedShader;
pub use shader::{Shader, Stage};
