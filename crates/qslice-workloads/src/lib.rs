//! The graphs and kernels that qslice's examples, benches and tests run.

pub mod adapter;
