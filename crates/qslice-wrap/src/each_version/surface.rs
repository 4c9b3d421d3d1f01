//! Surfaces, and their textures.

use std::{sync::Arc, thread};

use parking_lot::Mutex;

use super::{
    adapter::Adapter,
    context::Context,
    device::Device,
    errors::{Foreign, catching},
    since_31,
    texture::Texture,
    until_30,
    wgpu::{self, CurrentSurfaceTexture, SurfaceStatus, custom::*},
};
use crate::{digest::Digest, resource::Resource};

#[derive(Debug)]
pub(super) struct Surface {
    id: Digest,
    /// Present until it is dropped.
    pub(super) real: Option<wgpu::Surface<'static>>,
    /// That of the device for which it was last configured.
    context: Mutex<Option<Arc<Context>>>,
}

type Acquired = (
    Option<DispatchTexture>,
    SurfaceStatus,
    DispatchSurfaceOutputDetail,
);

impl Surface {
    pub(super) fn new(real: wgpu::Surface<'static>) -> Self {
        Self {
            id: Digest::unique(),
            real: Some(real),
            context: Mutex::default(),
        }
    }

    /// Takes the result of wgpu's `as_custom`.
    pub(super) fn real_of(surface: Option<&Self>) -> Option<&wgpu::Surface<'static>> {
        surface?.real.as_ref()
    }

    fn with_adapter<T: Default>(
        &self,
        adapter: &DispatchAdapter,
        call: impl FnOnce(&wgpu::Surface<'static>, &wgpu::Adapter) -> T,
    ) -> T {
        let both = self.real.as_ref().zip(adapter.as_custom::<Adapter>());
        both.map_or_else(T::default, |(real, adapter)| call(real, &adapter.real))
    }

    fn acquire(&self) -> Acquired {
        let without_texture = |status| {
            let detail = DispatchSurfaceOutputDetail::custom(Output::default());
            (None, status, detail)
        };
        let (Some(real), Some(context)) = (&self.real, self.context.lock().clone()) else {
            log::error!("qslice: this surface has not been configured for a wrapped device");
            return without_texture(SurfaceStatus::Validation);
        };
        let (real, status) = match context.forward(|| real.get_current_texture()) {
            CurrentSurfaceTexture::Success(real) => (real, SurfaceStatus::Good),
            CurrentSurfaceTexture::Suboptimal(real) => (real, SurfaceStatus::Suboptimal),
            CurrentSurfaceTexture::Timeout => return without_texture(SurfaceStatus::Timeout),
            CurrentSurfaceTexture::Occluded => return without_texture(SurfaceStatus::Occluded),
            CurrentSurfaceTexture::Outdated => return without_texture(SurfaceStatus::Outdated),
            CurrentSurfaceTexture::Lost => return without_texture(SurfaceStatus::Lost),
            CurrentSurfaceTexture::Validation => return without_texture(SurfaceStatus::Validation),
        };
        let texture = Texture::of_surface(&context, &real.texture, self.id);
        let output = Output(Mutex::new(Some((context, texture.resource.clone(), real))));
        (
            Some(DispatchTexture::custom(texture)),
            status,
            DispatchSurfaceOutputDetail::custom(output),
        )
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

impl Drop for Surface {
    /// Vulkan waits for the device to idle there, which no submit may meet.
    fn drop(&mut self) {
        let real = self.real.take();
        if let Some(context) = self.context.get_mut() {
            context.scheduler.between_submits(|| drop(real));
        }
    }
}

/// A texture that has been acquired, until it is presented or dropped.
#[derive(Debug, Default)]
pub(super) struct Output(Mutex<Option<Presentable>>);

type Presentable = (Arc<Context>, Arc<Resource>, wgpu::SurfaceTexture);

impl Output {
    pub(super) fn present(
        context: &Context,
        detail: &DispatchSurfaceOutputDetail,
        present: impl FnOnce(&wgpu::Queue, wgpu::SurfaceTexture),
    ) {
        if !detail.as_custom::<Self>().is_some_and(|it| it.end(present)) {
            context.refuse("Queue::present", Foreign::CAUSE);
        }
    }

    /// Makes the call once the real queue has all the work that uses the texture. Says whether there was one.
    fn end(&self, call: impl FnOnce(&wgpu::Queue, wgpu::SurfaceTexture)) -> bool {
        let Some((context, resource, real)) = self.0.lock().take() else {
            return false;
        };
        for number in context.backlog.retire(&resource) {
            if context.can_wait() {
                context.backlog.wait_until_sent(number, None);
            }
        }
        let (_, error) = catching(&context.device, || call(&context.queue, real));
        context.scheduler.drawing_ended();
        if let Some(error) = error.filter(|_| !thread::panicking()) {
            context.errors.raise(error);
        }
        true
    }
}

/// The real texture's own drop chooses between the two in the same way.
impl SurfaceOutputDetailInterface for Output {
    fn texture_discard(&self) {
        self.end(|_, real| drop(real));
    }

    fn texture_release(&self) {
        self.texture_discard();
    }
}
