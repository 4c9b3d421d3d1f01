use std::{future::ready, pin::Pin, sync::Arc};

use super::{
    bind_group::{Group, GroupLayout, Sampler},
    buffer::Buffer,
    compute_pipeline::ComputePipeline,
    context::Context,
    draw::BundleEncoder,
    encoder::Encoder,
    errors::Foreign,
    pipeline::{PipelineCache, PipelineLayout, ShaderModule},
    placeholder::{NO_RAY_TRACING, Placeholder, without_unsupported},
    render_pipeline::RenderPipeline,
    since_31,
    texture::{QuerySet, Texture},
    threads::ReplayThreads,
    wgpu::{self, custom::*},
};

#[derive(Debug)]
pub(super) struct Device {
    pub(super) threads: Arc<ReplayThreads>,
    /// Queues are compared by address, so the device always gives this one.
    pub(super) queue: DispatchQueue,
}

impl Device {
    fn context(&self) -> &Arc<Context> {
        &self.threads.context
    }

    fn forward<T>(&self, call: impl FnOnce(&wgpu::Device) -> T) -> T {
        self.context().forward(|| call(&self.context().device))
    }

    fn refuse(&self, call: &str, cause: &str) -> Placeholder {
        self.context().refuse(call, cause);
        Placeholder
    }
}

/// Gives the object that was created, or raises the error that it refers to a foreign one and gives a placeholder.
macro_rules! created {
    ($device:ident, $dispatch:ident, $call:literal, $object:expr) => {
        match $object {
            Ok(object) => $dispatch::custom(object),
            Err(Foreign) => {
                $dispatch::custom($device.refuse(concat!("Device::", $call), Foreign::CAUSE))
            }
        }
    };
}

impl DeviceInterface for Device {
    fn features(&self) -> wgpu::Features {
        without_unsupported(self.context().device.features())
    }

    fn limits(&self) -> wgpu::Limits {
        self.context().limits.clone()
    }

    fn adapter_info(&self) -> wgpu::AdapterInfo {
        self.context().device.adapter_info()
    }

    since_31! {
        fn is_surface_supported(&self, surface: &DispatchSurface) -> bool {
            let real = super::surface::Surface::real_of(surface.as_custom());
            real.is_some_and(|real| self.context().device.is_surface_supported(real))
        }

        fn queue(&self) -> DispatchQueue {
            self.queue.clone()
        }

        fn create_ray_tracing_pipeline(&self, _: &wgpu::RayTracingPipelineDescriptor<'_>) -> DispatchRayTracingPipeline {
            let call = "Device::create_ray_tracing_pipeline";
            DispatchRayTracingPipeline::custom(self.refuse(call, NO_RAY_TRACING))
        }
    }

    /// A shader always gets wgpu's checks at run time, since only an unsafe call could leave them out.
    fn create_shader_module(
        &self,
        desc: wgpu::ShaderModuleDescriptor<'_>,
        _: wgpu::ShaderRuntimeChecks,
    ) -> DispatchShaderModule {
        let source = match &desc.source {
            wgpu::ShaderSource::Wgsl(source) => Some(source.as_ref().into()),
            _ => None,
        };
        DispatchShaderModule::custom(ShaderModule::new(
            self.forward(|it| it.create_shader_module(desc)),
            source,
        ))
    }

    #[allow(
        unsafe_code,
        reason = "the trait declares it unsafe, as is the call that it forwards to"
    )]
    unsafe fn create_shader_module_passthrough(
        &self,
        desc: &wgpu::ShaderModuleDescriptorPassthrough<'_>,
    ) -> DispatchShaderModule {
        // SAFETY: The caller vouches for this shader on this adapter. It is never rewritten.
        let real = self.forward(|it| unsafe { it.create_shader_module_passthrough(desc.clone()) });
        DispatchShaderModule::custom(ShaderModule::new(real, None))
    }

    fn create_bind_group_layout(
        &self,
        desc: &wgpu::BindGroupLayoutDescriptor<'_>,
    ) -> DispatchBindGroupLayout {
        DispatchBindGroupLayout::custom(GroupLayout::new(self.context(), desc))
    }

    fn create_bind_group(&self, desc: &wgpu::BindGroupDescriptor<'_>) -> DispatchBindGroup {
        created!(
            self,
            DispatchBindGroup,
            "create_bind_group",
            Group::new(self.context(), desc)
        )
    }

    fn create_pipeline_layout(
        &self,
        desc: &wgpu::PipelineLayoutDescriptor<'_>,
    ) -> DispatchPipelineLayout {
        created!(
            self,
            DispatchPipelineLayout,
            "create_pipeline_layout",
            PipelineLayout::new(&self.context().errors, &self.context().device, desc)
        )
    }

    fn create_render_pipeline(
        &self,
        desc: &wgpu::RenderPipelineDescriptor<'_>,
    ) -> DispatchRenderPipeline {
        created!(
            self,
            DispatchRenderPipeline,
            "create_render_pipeline",
            RenderPipeline::new(self.context(), desc)
        )
    }

    fn create_mesh_pipeline(
        &self,
        desc: &wgpu::MeshPipelineDescriptor<'_>,
    ) -> DispatchRenderPipeline {
        created!(
            self,
            DispatchRenderPipeline,
            "create_mesh_pipeline",
            RenderPipeline::mesh(self.context(), desc)
        )
    }

    fn create_compute_pipeline(
        &self,
        desc: &wgpu::ComputePipelineDescriptor<'_>,
    ) -> DispatchComputePipeline {
        created!(
            self,
            DispatchComputePipeline,
            "create_compute_pipeline",
            ComputePipeline::new(self.context(), desc)
        )
    }

    #[allow(
        unsafe_code,
        reason = "the trait declares it unsafe, as is the call that it forwards to"
    )]
    unsafe fn create_pipeline_cache(
        &self,
        desc: &wgpu::PipelineCacheDescriptor<'_>,
    ) -> DispatchPipelineCache {
        // SAFETY: The caller vouches that the data came from `get_data`, which gives the real cache's.
        DispatchPipelineCache::custom(PipelineCache(
            self.forward(|it| unsafe { it.create_pipeline_cache(desc) }),
        ))
    }

    fn create_buffer(&self, desc: &wgpu::BufferDescriptor<'_>) -> DispatchBuffer {
        DispatchBuffer::custom(Buffer::new(self.context(), desc))
    }

    fn create_texture(&self, desc: &wgpu::TextureDescriptor<'_>) -> DispatchTexture {
        DispatchTexture::custom(Texture::new(self.context(), desc))
    }

    fn create_external_texture(
        &self,
        _: &wgpu::ExternalTextureDescriptor<'_>,
        _: &[&wgpu::TextureView],
    ) -> DispatchExternalTexture {
        let cause = "a device that qslice has wrapped has no external textures";
        DispatchExternalTexture::custom(self.refuse("Device::create_external_texture", cause))
    }

    fn create_blas(
        &self,
        _: &wgpu::CreateBlasDescriptor<'_>,
        _: wgpu::BlasGeometrySizeDescriptors,
    ) -> (Option<u64>, DispatchBlas) {
        (
            None,
            DispatchBlas::custom(self.refuse("Device::create_blas", NO_RAY_TRACING)),
        )
    }

    fn create_tlas(&self, _: &wgpu::CreateTlasDescriptor<'_>) -> DispatchTlas {
        DispatchTlas::custom(self.refuse("Device::create_tlas", NO_RAY_TRACING))
    }

    fn create_sampler(&self, desc: &wgpu::SamplerDescriptor<'_>) -> DispatchSampler {
        DispatchSampler::custom(Sampler(self.forward(|it| it.create_sampler(desc))))
    }

    fn create_query_set(&self, desc: &wgpu::QuerySetDescriptor<'_>) -> DispatchQuerySet {
        DispatchQuerySet::custom(QuerySet::new(self.context(), desc))
    }

    fn create_command_encoder(
        &self,
        desc: &wgpu::CommandEncoderDescriptor<'_>,
    ) -> DispatchCommandEncoder {
        DispatchCommandEncoder::custom(Encoder::new(self.context(), desc.label))
    }

    fn create_render_bundle_encoder(
        &self,
        desc: &wgpu::RenderBundleEncoderDescriptor<'_>,
    ) -> DispatchRenderBundleEncoder {
        DispatchRenderBundleEncoder::custom(BundleEncoder::new(self.context(), desc))
    }

    fn set_device_lost_callback(&self, callback: BoxDeviceLostCallback) {
        self.context().loss.set_callback(callback);
    }

    fn on_uncaptured_error(&self, handler: Arc<dyn wgpu::UncapturedErrorHandler>) {
        let _replaced = self.context().errors.handler.lock().replace(handler);
    }

    fn push_error_scope(&self, filter: wgpu::ErrorFilter) -> u32 {
        self.context().errors.push_scope(filter)
    }

    fn pop_error_scope(&self, index: u32) -> Pin<Box<dyn PopErrorScopeFuture>> {
        Box::pin(ready(self.context().errors.pop_scope(index)))
    }

    #[allow(
        unsafe_code,
        reason = "the trait declares it unsafe, as is the call that it forwards to"
    )]
    unsafe fn start_graphics_debugger_capture(&self) {
        // SAFETY: The caller vouches that no other capture is active, which holds for the real device too.
        unsafe { self.context().device.start_graphics_debugger_capture() }
    }

    #[allow(
        unsafe_code,
        reason = "the trait declares it unsafe, as is the call that it forwards to"
    )]
    unsafe fn stop_graphics_debugger_capture(&self) {
        // SAFETY: The caller vouches that a capture is active, which was started on the real device.
        unsafe { self.context().device.stop_graphics_debugger_capture() }
    }

    fn poll(
        &self,
        poll_type: wgpu::wgt::PollType<u64>,
    ) -> Result<wgpu::PollStatus, wgpu::PollError> {
        self.context().poll(poll_type)
    }

    fn get_internal_counters(&self) -> wgpu::InternalCounters {
        self.context().device.get_internal_counters()
    }

    fn generate_allocator_report(&self) -> Option<wgpu::AllocatorReport> {
        self.context().device.generate_allocator_report()
    }

    /// The real device lives on, since the program and other libraries may use it.
    fn destroy(&self) {
        let context = self.context();
        context.errors.silence();
        context.loss.destroyed();
        context.cancel.cancel();
        context.backlog.destroy();
    }
}
