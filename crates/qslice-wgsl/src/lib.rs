//! Rewrites a WGSL compute shader so that one dispatch can run in parts.
//!
//! WebGPU promises no order between the workgroups of a dispatch. So its grid may be numbered with
//! x first, then y, then z, and run as consecutive ranges. The rewritten entry point reads its range
//! from a uniform, and sees the built-in values of the whole dispatch.
//!
//! ```
//! use qslice_wgsl::{GridSlice, Shader, SliceConditions};
//!
//! let shader = Shader::parse(
//!     "@group(0) @binding(0) var<storage, read_write> rows: array<array<u32, 800>>;
//!      @compute @workgroup_size(8, 8)
//!      fn fill(@builtin(global_invocation_id) id: vec3u) { rows[id.y][id.x] = id.x ^ id.y; }",
//! )?;
//! shader.check_slices(Some("fill"), SliceConditions::new())?;
//! assert!(!shader.declares_binding(1));
//! let source = shader.rewrite(Some("fill"), 0, 1)?;
//! assert!(source.contains("@group(0) @binding(1) var<uniform>"));
//!
//! // The workgroups 250 to 1,249 of a dispatch of 100 × 75.
//! let slice = GridSlice::new([100, 75, 1], 250..1250, 65_535).expect("the range is in the grid");
//! let _words = slice.uniform(); // write these to the uniform
//! assert!(slice.dispatches().eq([[1000, 1, 1]])); // and dispatch these
//! # Ok::<(), qslice_wgsl::Error>(())
//! ```
//!
//! It reads declarations and only scans the bodies of functions, so it doesn't validate a shader.
//! What is wrong with one stays wrong after the rewrite, on the same line.

mod check;
mod error;
mod grid;
mod resources;
mod rewrite;
mod shader;
mod tokens;

pub use check::SliceConditions;
pub use error::Error;
pub use grid::GridSlice;
pub use resources::Resource;
pub use shader::Shader;
