use std::sync::{Arc, OnceLock};

use super::{SliceUniform, indirect::Kernels, wgpu};

/// What a scheduler's jobs need of it, besides the queue.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub(crate) device: wgpu::Device,
    slice_uniform: Arc<OnceLock<SliceUniform>>,
    pub(crate) indirect_kernels: Arc<Kernels>,
    pub(crate) isolating: bool,
}

impl Context {
    pub(crate) fn new(device: &wgpu::Device) -> Self {
        Self {
            device: device.clone(),
            slice_uniform: Arc::default(),
            indirect_kernels: Arc::default(),
            isolating: false,
        }
    }

    pub(crate) fn slice_uniform(&self) -> &SliceUniform {
        self.slice_uniform
            .get_or_init(|| SliceUniform::new(&self.device))
    }
}
