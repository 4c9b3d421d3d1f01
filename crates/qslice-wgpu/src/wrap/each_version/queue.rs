use std::{borrow::Cow, sync::Arc};

use parking_lot::Mutex;

use super::{
    backlog::Pushed,
    buffer::Buffer,
    command::Work,
    context::Context,
    direct::Parts,
    encoder::CommandBuffer,
    errors::{Foreign, catching},
    lane::Waiter,
    on_wgpu::{transfer, upload::Rows},
    placeholder::{NO_RAY_TRACING, Placeholder},
    since_31,
    surface_texture::Output,
    texels::Texels,
    texture::Texture,
    threads::ReplayThreads,
    until_30,
    wgpu::{self, BufferSize, BufferUsages, WriteOnly, custom::*},
};
use crate::wrap::{resource::QueueId, uses::Access};

#[derive(Debug)]
pub(super) struct Queue {
    threads: Arc<ReplayThreads>,
    id: QueueId,
}

impl Queue {
    pub(super) fn new(threads: &Arc<ReplayThreads>, id: QueueId) -> Self {
        Self {
            threads: threads.clone(),
            id,
        }
    }

    fn context(&self) -> &Arc<Context> {
        &self.threads.context
    }

    /// The work is made once there is room, so a caller that waits holds no copy of its data. A submit has `parts`.
    fn push(&self, call: &str, parts: Option<Parts>, work: impl FnOnce() -> Work) -> Option<u64> {
        let (context, backlog) = (self.context(), &self.context().backlog);
        backlog.wait_for_room(self.id, || context.can_wait());
        let outcome = match parts.filter(|_| self.id == QueueId::Own && backlog.has_surface()) {
            Some(parts) => context.submit_frame_work(work(), parts),
            None => backlog
                .push(self.id, work(), false)
                .map(|(Pushed::Held(number) | Pushed::Direct(number, _))| number),
        };
        outcome.map_err(|cause| context.refuse(call, &cause)).ok()
    }

    /// The buffer, if a write to it is valid. If not, `forward` makes the call on the real queue, for its error.
    fn writable<'a>(
        &self,
        buffer: &'a DispatchBuffer,
        (offset, size): (u64, u64),
        forward: impl FnOnce(&wgpu::Queue, &wgpu::Buffer),
    ) -> Option<&'a Buffer> {
        let context = self.context();
        match context.own::<Buffer>(buffer.as_custom()) {
            Ok(it)
                if it.allows(BufferUsages::COPY_DST, offset, size)
                    && it.resource.is_available() =>
            {
                return Some(it);
            }
            Ok(it) => context.forward(|| forward(&context.queue, &it.stand_in())),
            Err(Foreign) => context.refuse("Queue::write_buffer", Foreign::CAUSE),
        }
        None
    }

    fn push_write(&self, buffer: &Buffer, offset: u64, data: Cow<'_, [u8]>) {
        let target = buffer.part(offset, Some(data.len() as u64), Access::Write);
        let context = self.context();
        if context.backlog.may_write_directly(self.id, &target) {
            return context.forward(|| context.queue.write_buffer(&buffer.real, offset, &data));
        }
        self.push("Queue::write_buffer", None, || Work::WriteBuffer {
            buffer: buffer.real.clone(),
            target,
            data: data.into_owned(),
        });
    }

    fn write_staged(
        &self,
        buffer: &DispatchBuffer,
        offset: u64,
        staging: &DispatchQueueWriteBuffer,
    ) {
        let Some(Staging(data)) = staging.as_custom() else {
            return self
                .context()
                .refuse("Queue::write_buffer_with", Foreign::CAUSE);
        };
        let data = std::mem::take(&mut *data.lock());
        let forward = |queue: &wgpu::Queue, real: &_| {
            BufferSize::new(data.len() as u64)
                .map(|size| queue.write_buffer_with(real, offset, size));
        };
        if let Some(buffer) = self.writable(buffer, (offset, data.len() as u64), forward) {
            self.push_write(buffer, offset, data.into());
        }
    }

    /// As in wgpu, nothing of a submit runs if any of it is invalid.
    fn submit_all(&self, buffers: &mut dyn Iterator<Item = DispatchCommandBuffer>) -> Option<u64> {
        let (context, mut commands, mut invalid) = (self.context(), Vec::new(), None);
        let mut parts = Parts::new();
        // wgpu needs the iterator to be used up.
        for buffer in buffers {
            let buffer = context.own::<CommandBuffer>(buffer.as_custom());
            match buffer.ok().and_then(|it| it.content.lock().take()) {
                _ if invalid.is_some() => {}
                Some(Ok((more, real))) => {
                    parts.push((more.len(), real));
                    if commands.is_empty() {
                        commands = more;
                    } else {
                        commands.extend(more);
                    }
                }
                content => invalid = Some(content.and_then(Result::err)),
            }
        }
        let work = Work::Submit(commands);
        let Some(invalid) = invalid else {
            let index = self.push("Queue::submit", Some(parts), || work);
            context.run_callbacks();
            return index;
        };
        // The error is that of the first command buffer that has one.
        match (work.check_available(), invalid) {
            (Err(cause), _) => context.refuse("Queue::submit", &cause),
            (Ok(()), Some(real)) => context.forward(|| {
                let submit = || _ = context.queue.submit([real]);
                if context.scheduler.inner.is_in_callback() {
                    submit();
                } else {
                    context.scheduler.inner.without_submits(|_| submit());
                }
            }),
            (Ok(()), None) => context.refuse("Queue::submit", Foreign::CAUSE),
        }
        None
    }
}

impl QueueInterface for Queue {
    fn write_buffer(&self, buffer: &DispatchBuffer, offset: u64, data: &[u8]) {
        let forward = |queue: &wgpu::Queue, real: &_| queue.write_buffer(real, offset, data);
        if let Some(buffer) = self.writable(buffer, (offset, data.len() as u64), forward) {
            self.push_write(buffer, offset, data.into());
        }
    }

    fn create_staging_buffer(&self, size: BufferSize) -> Option<DispatchQueueWriteBuffer> {
        let data = vec![0; size.get().try_into().ok()?];
        Some(DispatchQueueWriteBuffer::custom(Staging(Mutex::new(data))))
    }

    fn validate_write_buffer(
        &self,
        buffer: &DispatchBuffer,
        offset: u64,
        size: BufferSize,
    ) -> Option<()> {
        // wgpu lets a destroyed buffer pass here, and refuses the write itself.
        let passes = |it: &Buffer| {
            it.allows(BufferUsages::COPY_DST, offset, size.get()) && !it.resource.is_mapped()
        };
        let forward =
            |queue: &wgpu::Queue, real: &_| drop(queue.write_buffer_with(real, offset, size));
        let is_valid = self.context().own(buffer.as_custom()).is_ok_and(passes)
            || self
                .writable(buffer, (offset, size.get()), forward)
                .is_some();
        is_valid.then_some(())
    }

    until_30! {
        fn write_staging_buffer(&self, buffer: &DispatchBuffer, offset: u64, staging: &DispatchQueueWriteBuffer) {
            self.write_staged(buffer, offset, staging);
        }

        fn submit(&self, buffers: &mut dyn Iterator<Item = DispatchCommandBuffer>) -> u64 {
            let latest = || self.context().backlog.submitted_and_done()[self.id].0;
            self.submit_all(buffers).unwrap_or_else(latest)
        }
    }

    since_31! {
        fn write_staging_buffer(&self, buffer: &DispatchBuffer, offset: u64, staging: DispatchQueueWriteBuffer) {
            self.write_staged(buffer, offset, &staging);
        }

        fn submit(&self, buffers: &mut dyn Iterator<Item = DispatchCommandBuffer>) -> Option<u64> {
            self.submit_all(buffers)
        }
    }

    fn write_texture(
        &self,
        info: wgpu::TexelCopyTextureInfo<'_>,
        data: &[u8],
        layout: wgpu::TexelCopyBufferLayout,
        size: wgpu::Extent3d,
    ) {
        let context = self.context();
        let Ok(texture) = context.own::<Texture>(info.texture.as_custom()) else {
            return context.refuse("Queue::write_texture", Foreign::CAUSE);
        };
        let real = texture.real_or_destroyed();
        let write = |size| {
            context.queue.write_texture(
                wgpu::TexelCopyTextureInfo {
                    texture: &real,
                    ..info
                },
                data,
                layout,
                size,
            )
        };
        // A write of no layers has wgpu check all but the layers and the data's length.
        let is_allowed = || {
            catching(&context.device, || {
                write(wgpu::Extent3d {
                    depth_or_array_layers: 0,
                    ..size
                })
            })
            .1
            .is_none()
        };
        let is_usable = texture.resource.is_valid && texture.resource.is_available();
        let real_info = wgpu::TexelCopyTextureInfo {
            texture: &texture.real,
            ..info
        };
        let texels = is_usable.then(|| Rows::new(real_info, data, layout, size).ok());
        let Some(Rows { data, .. }) = texels.flatten().filter(|_| is_allowed()) else {
            return context.forward(|| write(size));
        };
        let target = texture.part(&Texels::of_copy(&info, size), Access::Write);
        if context.backlog.may_write_directly(self.id, &target) {
            return context.forward(|| write(size));
        }
        let layout = wgpu::TexelCopyBufferLayout {
            offset: 0,
            ..layout
        };
        self.push("Queue::write_texture", None, || Work::WriteTexture {
            corner: transfer::texture(real_info),
            target,
            data: data.to_vec(),
            layout,
            size,
        });
    }

    fn get_timestamp_period(&self) -> f32 {
        self.context().queue.get_timestamp_period()
    }

    fn on_submitted_work_done(&self, callback: BoxSubmittedWorkDoneCallback) {
        self.context()
            .backlog
            .after_last_submit(self.id, Waiter::Callback(callback));
    }

    fn compact_blas(&self, _: &DispatchBlas) -> (Option<u64>, DispatchBlas) {
        self.context().refuse("Queue::compact_blas", NO_RAY_TRACING);
        (None, DispatchBlas::custom(Placeholder))
    }

    fn present(&self, detail: &DispatchSurfaceOutputDetail) {
        Output::present(self.context(), detail, wgpu::Queue::present);
    }

    since_31! {
        fn present_with_damage(&self, detail: &DispatchSurfaceOutputDetail, damage: &[wgpu::wgt::Rect<u32>]) {
            Output::present(self.context(), detail, |queue, real| queue.present_with_damage(real, damage));
        }
    }
}

/// The memory of a `write_buffer_with`. wgpu hands it back by reference, so a lock lets it be taken.
#[derive(Debug)]
struct Staging(Mutex<Vec<u8>>);

impl QueueWriteBufferInterface for Staging {
    fn len(&self) -> usize {
        self.0.lock().len()
    }

    #[allow(
        unsafe_code,
        reason = "the trait declares it unsafe, and its body is safe"
    )]
    unsafe fn write_slice(&mut self) -> WriteOnly<'_, [u8]> {
        WriteOnly::from_mut(self.0.get_mut())
    }
}
