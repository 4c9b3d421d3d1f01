//! The suites on wgpu 30.

#![allow(unexpected_cfgs, reason = "the suites name a feature of the facade")]

extern crate wgpu_30 as wgpu;

use qslice::{wgpu::v30 as on_wgpu, wrap::v30 as wrapped};

#[path = "../wrap/suite/mod.rs"]
mod wrap;

#[cfg(target_os = "linux")]
mod display;
#[cfg(target_os = "linux")]
mod windowed;

include!("suites.rs");
