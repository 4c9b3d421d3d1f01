//! The wrapped device on the latest wgpu. `older_wgpu` runs the same suite on the one before.

use qslice::{wgpu::v31 as on_wgpu, wrap::v31 as wrapped};

mod suite;
