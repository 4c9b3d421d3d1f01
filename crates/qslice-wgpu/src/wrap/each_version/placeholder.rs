//! What a wrapped device gives for an object that it can't make, after it has raised an error.

use super::{
    since_31,
    wgpu::{self, custom::*},
};

pub(super) const NO_RAY_TRACING: &str = "a device that qslice has wrapped has no ray tracing";

/// Features whose objects a wrapped device can't make, and which it therefore doesn't report.
pub(super) fn without_unsupported(features: wgpu::Features) -> wgpu::Features {
    let is_unsupported = |name: &str| {
        ["_RAY_", "ACCELERATION_STRUCTURE", "EXTERNAL_TEXTURE"]
            .iter()
            .any(|part| name.contains(part))
    };
    let unsupported = features
        .iter_names()
        .filter(|(name, _)| is_unsupported(name));
    unsupported.fold(features, |features, (_, feature)| features - feature)
}

/// Every use of it is an error, since it is no object of a wrapped device.
#[derive(Debug)]
pub(super) struct Placeholder;

impl BindGroupInterface for Placeholder {}
impl BindGroupLayoutInterface for Placeholder {}
impl PipelineLayoutInterface for Placeholder {}
impl RenderBundleInterface for Placeholder {}
impl TlasInterface for Placeholder {}

impl ExternalTextureInterface for Placeholder {
    fn destroy(&self) {}
}

impl BlasInterface for Placeholder {
    fn prepare_compact_async(&self, callback: BlasCompactCallback) {
        callback(Err(wgpu::BlasAsyncError));
    }

    fn ready_for_compaction(&self) -> bool {
        false
    }
}

impl RenderPipelineInterface for Placeholder {
    fn get_bind_group_layout(&self, _: u32) -> DispatchBindGroupLayout {
        DispatchBindGroupLayout::custom(Self)
    }
}

impl ComputePipelineInterface for Placeholder {
    fn get_bind_group_layout(&self, _: u32) -> DispatchBindGroupLayout {
        DispatchBindGroupLayout::custom(Self)
    }

    since_31! {
        fn get_subgroup_size(&self) -> Option<u32> {
            None
        }
    }
}

since_31! {
    impl RayTracingPipelineInterface for Placeholder {
        fn get_bind_group_layout(&self, _: u32) -> DispatchBindGroupLayout {
            DispatchBindGroupLayout::custom(Self)
        }
    }

    /// Its encoder has been made invalid.
    #[derive(Debug)]
    pub(super) struct RayTracingPass;

    impl RayTracingPassInterface for RayTracingPass {
        fn set_pipeline(&mut self, _: &DispatchRayTracingPipeline) {}
        fn set_bind_group(&mut self, _: u32, _: Option<&DispatchBindGroup>, _: &[u32]) {}
        fn set_immediates(&mut self, _: u32, _: &[u8]) {}
        fn insert_debug_marker(&mut self, _: &str) {}
        fn push_debug_group(&mut self, _: &str) {}
        fn pop_debug_group(&mut self) {}
        fn trace_rays(&mut self, _: u32, _: u32, _: u32) {}
        fn trace_rays_indirect(&mut self, _: &DispatchBuffer, _: u64) {}
    }

    impl Drop for RayTracingPass {
        fn drop(&mut self) {}
    }
}
