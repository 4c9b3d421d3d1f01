//! A surface's texture, from its acquire until its present.

use std::{sync::Arc, thread};

use parking_lot::Mutex;

use super::{
    context::Context,
    errors::{Foreign, catching},
    wgpu::{self, custom::*},
};
use crate::wrap::resource::Resource;

/// A texture that has been acquired, until it is presented or dropped.
#[derive(Debug, Default)]
pub(super) struct Output(pub(super) Mutex<Option<Presentable>>);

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
        context.scheduler.inner.drawing_ended();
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
