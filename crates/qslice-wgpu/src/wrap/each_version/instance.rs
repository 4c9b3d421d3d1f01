use std::{future::ready, pin::Pin, time::Duration};

use futures_lite::future::block_on;
use qslice_drain::Policy;

use super::{
    adapter::Adapter,
    device::Device,
    errors::catching,
    since_31,
    surface::{Acquired, Surface},
    until_30,
    wgpu::{self, custom::*, wgt::PollType},
    wrapping::Wrapping,
};

/// Gives wrapped surfaces and adapters.
#[derive(Debug)]
pub(super) struct Instance {
    pub(super) real: wgpu::Instance,
    pub(super) policy: Policy,
    pub(super) wrapping: Wrapping,
}

impl Instance {
    fn wrap(&self, real: wgpu::Adapter) -> DispatchAdapter {
        DispatchAdapter::custom(Adapter {
            real,
            policy: self.policy,
            wrapping: self.wrapping.clone(),
        })
    }
}

impl InstanceInterface for Instance {
    /// The trait asks for it, and wgpu never calls it.
    fn new(desc: wgpu::InstanceDescriptor) -> Self {
        Self {
            real: wgpu::Instance::new(desc),
            policy: Policy::stop_within(Duration::from_millis(16)).expect("it is a valid bound"),
            wrapping: Wrapping::default(),
        }
    }

    #[allow(
        unsafe_code,
        reason = "the trait declares it unsafe, as is the call that it forwards to"
    )]
    unsafe fn create_surface(
        &self,
        target: wgpu::SurfaceTargetUnsafe,
    ) -> Result<DispatchSurface, wgpu::CreateSurfaceError> {
        // SAFETY: The caller vouches that the window outlives the wrapped surface, which owns the real one.
        let real = unsafe { self.real.create_surface_unsafe(target) }?;
        Ok(DispatchSurface::custom(Surface::new(real)))
    }

    fn request_adapter(
        &self,
        options: &wgpu::RequestAdapterOptions<'_, '_>,
    ) -> Pin<Box<dyn RequestAdapterFuture>> {
        let mut options = options.clone();
        if let Some(surface) = &mut options.compatible_surface {
            *surface = Surface::real_of(surface.as_custom()).unwrap_or(surface);
        }
        let real = block_on(self.real.request_adapter(&options));
        Box::pin(ready(real.map(|real| self.wrap(real))))
    }

    fn poll_all_devices(&self, force_wait: bool) -> bool {
        let poll = if force_wait {
            PollType::wait_indefinitely()
        } else {
            PollType::Poll
        };
        let devices = self.wrapping.devices.alive();
        let statuses: Vec<_> = devices.iter().map(|it| it.poll(poll.clone())).collect();
        statuses
            .iter()
            .all(|it| matches!(it, Ok(wgpu::PollStatus::QueueEmpty)))
    }

    fn wgsl_language_features(&self) -> wgpu::WgslLanguageFeatures {
        self.real.wgsl_language_features()
    }

    fn enumerate_adapters(&self, backends: wgpu::Backends) -> Pin<Box<dyn EnumerateAdapterFuture>> {
        let real = block_on(self.real.enumerate_adapters(backends));
        Box::pin(ready(real.into_iter().map(|it| self.wrap(it)).collect()))
    }
}

impl Surface {
    fn with_adapter<T: Default>(
        &self,
        adapter: &DispatchAdapter,
        call: impl FnOnce(&wgpu::Surface<'static>, &wgpu::Adapter) -> T,
    ) -> T {
        let both = self.real.as_ref().zip(adapter.as_custom::<Adapter>());
        both.map_or_else(T::default, |(real, adapter)| call(real, &adapter.real))
    }
}

impl SurfaceInterface for Surface {
    fn get_capabilities(&self, adapter: &DispatchAdapter) -> wgpu::SurfaceCapabilities {
        self.with_adapter(adapter, wgpu::Surface::get_capabilities)
    }

    fn display_hdr_info(&self, adapter: &DispatchAdapter) -> wgpu::DisplayHdrInfo {
        self.with_adapter(adapter, wgpu::Surface::display_hdr_info)
    }

    fn configure(&self, device: &DispatchDevice, config: &wgpu::SurfaceConfiguration) {
        let (Some(real), Some(device)) = (&self.real, device.as_custom::<Device>()) else {
            return log::error!(
                "qslice: the surface of a wrapped instance needs a device from that instance"
            );
        };
        let context = &device.threads.context;
        context.backlog.add_surface();
        let configure = || context.scheduler.configure_surface(real, config);
        match catching(&context.device, configure).1 {
            None => *self.context.lock() = Some(context.clone()),
            Some(error) => context.errors.raise(error),
        }
        context.run_callbacks();
    }

    until_30! {
        fn get_current_texture(&self) -> Acquired {
            self.acquire()
        }
    }

    since_31! {
        fn get_current_texture(&self, _: Option<wgpu::TextureDescriptor<'static>>) -> Acquired {
            self.acquire()
        }
    }
}
