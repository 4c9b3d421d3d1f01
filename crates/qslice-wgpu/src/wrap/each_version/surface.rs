//! A wrapped surface. `instance.rs` joins it to adapters and devices.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    context::Context,
    surface_texture::Output,
    texture::Texture,
    wgpu::{self, CurrentSurfaceTexture, SurfaceStatus, custom::*},
};
use crate::wrap::digest::Digest;

#[derive(Debug)]
pub(super) struct Surface {
    id: Digest,
    /// Present until it is dropped.
    pub(super) real: Option<wgpu::Surface<'static>>,
    /// That of the device for which it was last configured.
    pub(super) context: Mutex<Option<Arc<Context>>>,
}

pub(super) type Acquired = (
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

    pub(super) fn acquire(&self) -> Acquired {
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

impl Drop for Surface {
    /// Vulkan waits for the device to idle there, which no submit may meet.
    fn drop(&mut self) {
        let real = self.real.take();
        if let Some(context) = self.context.get_mut() {
            context.scheduler.inner.without_submits(|_| drop(real));
        }
    }
}
