//! Runs long GPU compute at full speed, and still stops within a time bound.
//!
//! One submit for each operation wastes the GPU, and big batches can't be cancelled. With qslice
//! you say "stop within 16 ms". It learns what your work costs while it runs, and gives you all
//! the speed that this bound allows, in the same order and with the same bits.
//!
//! ```
//! use std::time::Duration;
//! use qslice::{CancelToken, Policy, Quantum, wgpu::v31::Scheduler};
//!
//! # fn run(
//! #     device: &wgpu::Device, queue: &wgpu::Queue, pipeline: &wgpu::ComputePipeline,
//! #     layers: &[wgpu::BindGroup], output: &wgpu::Buffer,
//! # ) -> Result<(), Box<dyn std::error::Error>> {
//! let mut gpu = Scheduler::new(device, queue, Policy::stop_within(Duration::from_millis(16))?);
//! let cancel = CancelToken::new(); // a clone of it stops the job from any thread
//! let mut job = gpu.job(&cancel);
//! for layer in layers {
//!     job.compute(Quantum::new("layer"), |pass| {
//!         pass.set_pipeline(pipeline);
//!         pass.set_bind_group(0, layer, &[]);
//!         pass.dispatch_workgroups(256, 1, 1);
//!     })?;
//! }
//! let result: Vec<f32> = job.read(output)?;
//! println!("{}", job.finish()?);
//! # Ok(())
//! # }
//! ```
//!
//! This crate only re-exports. Each module but `wrap` is a crate that can be used alone. No feature is on by
//! default: choose the one for your version of wgpu, and the tools that you want.
//!
//! | Module | Feature | Its job |
//! |---|---|---|
//! | `wgpu::v31`, `v30`, `v29` | `wgpu-31`, `wgpu-30`, `wgpu-29` | The scheduler on that version of wgpu. Start here |
//! | `wrap::v31`, `v30` | `wrap`, with `wgpu-31` or `wgpu-30` | A wrapped device, for a library that you don't own |
//! | `coalesce` | | Where batches end: counts, caps and the learned cost model |
//! | `pace` | | When to idle |
//! | `drain` | | The scheduler for any queue, and its state machine |
//! | `wgsl` | `wgsl` | Rewrites a shader to run a part of its grid, for runtimes with their own pipelines |
//! | `cpu` | `cpu` | A queue on a worker thread |
//! | `sim` | `sim` | A queue in virtual time |
//! | `bits` | `bits` | The raw-bit comparator |
//! | `trace` | `trace` | Timelines, and where the GPU sat idle |
//! | `trial` | `trial` | Comparisons of speed that drift can't fool |
//! | `tune` | `tune` | Sweeps of knobs, and the layer split |
//!
//! The `csv` feature lets a [`Recording`] be written for `qslice replay`.
//! The `tracing` feature gives events for jobs and batches, under the target `qslice`.
//! The `files` feature lets `bits` read `.npy`, `.npz` and `.safetensors` files.

#[cfg(feature = "bits")]
pub use qslice_bits as bits;
pub use qslice_coalesce as coalesce;
#[cfg(feature = "cpu")]
pub use qslice_cpu as cpu;
pub use qslice_drain as drain;
pub use qslice_drain::{
    CancelToken, CostsError, Error, Failure, Fault, Pace, PauseToken, Policy, PolicyError,
    Position, Priority, Progress, Quantum, Recording, Report, Rule, Slices,
};
pub use qslice_pace as pace;
#[cfg(feature = "sim")]
pub use qslice_sim as sim;
#[cfg(feature = "trace")]
pub use qslice_trace as trace;
#[cfg(feature = "trial")]
pub use qslice_trial as trial;
#[cfg(feature = "tune")]
pub use qslice_tune as tune;
#[cfg(any(feature = "wgpu-29", feature = "wgpu-30", feature = "wgpu-31"))]
pub use qslice_wgpu as wgpu;
#[cfg(all(feature = "wrap", not(target_family = "wasm")))]
pub use qslice_wgpu::wrap;
#[cfg(feature = "wgsl")]
pub use qslice_wgsl as wgsl;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/libraries.md")]
struct Libraries;

#[cfg(doctest)]
#[doc = include_str!("../../docs/background.md")]
struct Background;

#[cfg(doctest)]
#[doc = include_str!("../../docs/reference.md")]
struct Reference;

#[cfg(doctest)]
#[doc = include_str!("../../docs/commands/trial.md")]
struct Trials;

#[cfg(doctest)]
#[doc = include_str!("../../docs/commands/gaps.md")]
struct Gaps;
