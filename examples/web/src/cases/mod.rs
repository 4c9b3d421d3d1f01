//! The Rust halves of `tests/library.test.js`. Each case panics if its claim is false.

pub mod faults;
pub mod jobs;
mod rig;
