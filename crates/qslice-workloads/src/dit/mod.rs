//! A diffusion transformer's graph: 2,553 quanta and 6,833 dispatches that end in one latent.
//!
//! The graph is that of ACE-Step 1.5 on 2,250 latent frames. This workload has **the model's
//! shape, not its weights**: the kernels are real (matrix products, attention, norms, a sampler
//! step), but every weight and input is seeded noise, and the latent is not music.
//!
//! One plan drives both [`GpuModel`] and [`CpuModel`]. Each gives the same bits on every run,
//! however its quanta are batched, and the two agree to within rounding.
//!
//! ```
//! use qslice_workloads::dit::{self, CpuModel, Scale};
//!
//! let mut model = CpuModel::new(Scale::Tiny);
//! for quantum in 0..dit::graph().len() {
//!     model.run(quantum);
//! }
//! assert_eq!(model.latent().len(), dit::LATENT_WORDS);
//! assert!(model.latent().iter().all(|word| word.is_normal()));
//! ```
//!
//! # A wrong schedule shows in the latent
//!
//! Besides passing data on, each dispatch advances an integer hash of all the dispatches before
//! it. That hash nudges the dispatch's output and seeds the sampler's noise. So dropping,
//! repeating or swapping quanta changes the latent, even where the arithmetic alone would not
//! notice, and the arithmetic need not be chaotic to remember it.
//!
//! # Where it departs from the model
//!
//! - Each quantum has the model's number of dispatches and, at [`Scale::Full`], its multiply-adds.
//!   The norms and element-wise steps between the products are plausible, not the model's own.
//! - All weight matrices are overlapping windows on one pool, so that they fit default limits.
//! - Heads are at most 16 wide, not 128, so that one fits in registers. There are more of them.
//! - Below [`Scale::Full`] the sampler works on fewer words, and the last dispatch tiles them over
//!   the latent with a little noise.

mod arena;
mod cpu;
mod gpu;
mod graph;
mod noise;
mod op;
mod plan;
mod scale;
mod uniform;

pub use cpu::CpuModel;
pub use gpu::GpuModel;
pub use graph::{LAYER_RUNS, Node, graph, layers, quantum};
pub use plan::multiply_adds;
pub use scale::{Scale, UnknownScale};

/// The `f32` words in the latent, at every scale: 2,250 frames of 128 channels.
pub const LATENT_WORDS: usize = 288_000;
