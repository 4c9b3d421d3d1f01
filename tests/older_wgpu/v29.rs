//! The suites on wgpu 29.

#![allow(unexpected_cfgs, reason = "the suites name a feature of the facade")]

extern crate wgpu_29 as wgpu;

use qslice::wgpu::v29 as on_wgpu;

include!("suites.rs");
