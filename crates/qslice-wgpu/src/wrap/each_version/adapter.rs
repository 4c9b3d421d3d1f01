use std::{future::ready, pin::Pin};

use futures_lite::future::block_on;
use qslice_drain::Policy;

use super::{
    on_wgpu::SharedScheduler,
    placeholder::without_unsupported,
    since_31,
    surface::Surface,
    wgpu::{self, RequestDeviceError, custom::*},
    wrapping::Wrapping,
};

/// Gives wrapped devices, each with a scheduler of its own.
#[derive(Debug)]
pub(super) struct Adapter {
    pub(super) real: wgpu::Adapter,
    pub(super) policy: Policy,
    pub(super) wrapping: Wrapping,
}

impl Adapter {
    fn open(
        &self,
        desc: &wgpu::DeviceDescriptor<'_>,
    ) -> Result<(DispatchDevice, DispatchQueue), RequestDeviceError> {
        let (device, queue) = block_on(self.real.request_device(desc))?;
        let wrapped = SharedScheduler::new(&device, &queue, self.policy)
            .and_then(|it| self.wrapping.wrap(&it));
        let device = wrapped.map_err(|error| {
            RequestDeviceError::from_message(format!("qslice can't wrap the device: {error}"))
        })?;
        let queue = device.queue.clone();
        Ok((DispatchDevice::custom(device), queue))
    }
}

impl AdapterInterface for Adapter {
    fn request_device(
        &self,
        desc: &wgpu::DeviceDescriptor<'_>,
    ) -> Pin<Box<dyn RequestDeviceFuture>> {
        Box::pin(ready(self.open(desc)))
    }

    fn is_surface_supported(&self, surface: &DispatchSurface) -> bool {
        Surface::real_of(surface.as_custom())
            .is_some_and(|real| self.real.is_surface_supported(real))
    }

    fn features(&self) -> wgpu::Features {
        without_unsupported(self.real.features())
    }

    fn limits(&self) -> wgpu::Limits {
        self.real.limits()
    }

    fn downlevel_capabilities(&self) -> wgpu::DownlevelCapabilities {
        self.real.get_downlevel_capabilities()
    }

    fn get_info(&self) -> wgpu::AdapterInfo {
        self.real.get_info()
    }

    fn get_texture_format_features(
        &self,
        format: wgpu::TextureFormat,
    ) -> wgpu::TextureFormatFeatures {
        self.real.get_texture_format_features(format)
    }

    fn get_presentation_timestamp(&self) -> wgpu::PresentationTimestamp {
        self.real.get_presentation_timestamp()
    }

    fn cooperative_matrix_properties(&self) -> Vec<wgpu::wgt::CooperativeMatrixProperties> {
        self.real.cooperative_matrix_properties()
    }

    since_31! {
        fn ray_tracing_invocation_reorder_mode(&self) -> wgpu::wgt::RayTracingInvocationReorderMode {
            self.real.ray_tracing_invocation_reorder_mode()
        }
    }
}
