//! GPT-2 text generation in WGSL, under default limits and through qslice's public API alone.

mod checkpoint;
mod hub;
mod model;
mod ops;

pub use checkpoint::{Checkpoint, Config};
pub use model::{Model, greedy};
