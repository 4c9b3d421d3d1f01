// The suites take their device and kernels from `qslice_workloads`, which is built on the latest
// wgpu. Here the same files are compiled again, under that name.
extern crate self as qslice_workloads;

#[path = "../../crates/qslice-workloads/src/adapter.rs"]
pub mod adapter;
#[path = "../../crates/qslice-workloads/src/journal.rs"]
pub mod journal;
#[path = "../../crates/qslice-workloads/src/setup.rs"]
pub mod setup;

#[path = "../conformance/main.rs"]
mod conformance;
#[path = "../wgpu/main.rs"]
mod particulars;
