//! The graphs and kernels that qslice's examples, benches and tests run.

pub mod adapter;
pub mod calibration;
pub mod device_file;
pub mod devices;
pub mod dit;
pub mod experiment;
pub mod grids;
pub mod journal;
pub mod null;
#[cfg(not(target_family = "wasm"))]
pub mod peers;
#[cfg(not(target_family = "wasm"))]
pub mod prefill;
pub mod random;
pub mod rounds;
pub mod scenarios;
pub mod setup;
#[cfg(not(target_family = "wasm"))]
pub mod stage;
#[cfg(not(target_family = "wasm"))]
pub mod training;

/// The version of wgpu under test. `tests/older_wgpu` puts others in its place.
pub use qslice_wgpu::v31 as on_wgpu;
