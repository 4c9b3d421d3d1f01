use std::{
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::{
    context::{Context, Owned},
    errors::catching,
    lane::Waiter,
    mapping::{MapRequest, MappedRange},
    since_31,
    wgpu::{self, BufferAsyncError, BufferUsages, COPY_BUFFER_ALIGNMENT, MapMode, custom::*},
};
use crate::wrap::{
    RealError,
    resource::Resource,
    uses::{Access, Use},
};

/// The real device's buffer behind a wrapped device's, for the program's own renderer.
///
/// It is the same memory, and no copy. It holds the results of the submits that the wrapped device has reported
/// done, through a `poll` or `on_submitted_work_done`, and any part of later ones. So let the library write
/// another buffer while you show this one. Ask again for each result, since only this call can tell of a failure.
/// Don't map or destroy it: do that to the wrapped one. While that lives, a [discard](super::Handle::discard) is refused.
///
/// # Errors
/// If no wrapped device made it, or work that should have written it was dropped or has failed.
pub fn real_buffer(buffer: &wgpu::Buffer) -> Result<wgpu::Buffer, RealError> {
    let buffer = buffer.as_custom::<Buffer>().ok_or(RealError::NotWrapped)?;
    buffer.context.share(&buffer.resource)?;
    Ok(buffer.real.clone())
}

#[derive(Debug)]
pub(super) struct Buffer {
    context: Arc<Context>,
    pub(super) real: wgpu::Buffer,
    pub(super) resource: Arc<Resource>,
    was_mapped_at_creation: bool,
    /// The latest valid map, until the unmap.
    request: Mutex<Option<Arc<MapRequest>>>,
}

impl Buffer {
    pub(super) fn new(context: &Arc<Context>, desc: &wgpu::BufferDescriptor<'_>) -> Self {
        let (real, is_valid) = context.create(|| context.device.create_buffer(desc));
        let resource = Resource::new("Buffer", desc.label, desc.size, is_valid);
        resource
            .is_mapped
            .store(desc.mapped_at_creation && is_valid, Relaxed);
        Self {
            context: context.clone(),
            real,
            resource,
            was_mapped_at_creation: desc.mapped_at_creation,
            request: Mutex::default(),
        }
    }

    /// The real buffer, or a stand-in for it if the program has destroyed it, which the real one may not
    /// know yet. A call with this gets wgpu's own error.
    #[inline]
    pub(super) fn real_or_destroyed(&self) -> wgpu::Buffer {
        if self.resource.is_destroyed() {
            self.stand_in()
        } else {
            self.real.clone()
        }
    }

    /// A new buffer that is mapped or destroyed as this one is, if it is either.
    #[cold]
    pub(super) fn stand_in(&self) -> wgpu::Buffer {
        let (resource, device) = (&self.resource, &self.context.device);
        if resource.is_available() || !resource.is_valid {
            return self.real.clone();
        }
        let desc = wgpu::BufferDescriptor {
            label: Some(&resource.label),
            size: resource.size.next_multiple_of(COPY_BUFFER_ALIGNMENT),
            usage: self.real.usage(),
            mapped_at_creation: !resource.is_destroyed(),
        };
        let (buffer, _) = catching(device, || device.create_buffer(&desc));
        if resource.is_destroyed() {
            buffer.destroy();
        }
        buffer
    }

    /// Whether it is valid, has the usage, and holds a range that is aligned for copies.
    #[inline]
    pub(super) fn allows(&self, usage: BufferUsages, offset: u64, size: u64) -> bool {
        self.resource.is_valid
            && self.real.usage().contains(usage)
            && (offset | size).is_multiple_of(COPY_BUFFER_ALIGNMENT)
            && offset
                .checked_add(size)
                .is_some_and(|end| end <= self.resource.size)
    }

    /// Without a size it goes to the end.
    #[inline]
    pub(super) fn part(&self, offset: u64, size: Option<u64>, access: Access) -> Use {
        let size = size.unwrap_or(self.resource.size.saturating_sub(offset));
        Use::new(&self.resource, offset, size, access)
    }

    /// Ends the latest request. `unmap` is called if the real buffer knows of all that the program asked.
    fn end_map(&self, unmap: impl FnOnce()) {
        let request = self.request.lock().take();
        let (callback, is_started) = request.map_or((None, true), |request| request.cancel());
        if is_started {
            unmap();
        }
        self.resource.is_mapped.store(false, Relaxed);
        if let Some(callback) = callback {
            callback(Err(BufferAsyncError));
        }
    }
}

impl Owned for Buffer {
    fn context(&self) -> &Context {
        &self.context
    }
}

impl BufferInterface for Buffer {
    fn map_async(&self, mode: MapMode, range: Range<u64>, callback: BufferMapCallback) {
        let usage = match mode {
            MapMode::Read => BufferUsages::MAP_READ,
            MapMode::Write => BufferUsages::MAP_WRITE,
        };
        let is_valid = self.allows(usage, range.start, range.end - range.start)
            && range.start.is_multiple_of(wgpu::MAP_ALIGNMENT)
            && self.resource.is_available();
        if !is_valid {
            return self
                .context
                .forward(|| self.stand_in().map_async(mode, range, callback));
        }
        let request = MapRequest::new(
            &self.context.scheduler,
            (&self.real, &self.resource),
            mode,
            range,
            callback,
        );
        *self.request.lock() = Some(request.clone());
        self.context
            .backlog
            .after_last_use(&self.resource, Waiter::Map(request));
    }

    fn get_mapped_range(
        &self,
        range: Range<u64>,
    ) -> Result<DispatchBufferMappedRange, wgpu::MapRangeError> {
        let mode = self
            .request
            .lock()
            .as_ref()
            .map_or(MapMode::Write, |request| request.mode);
        MappedRange::new(&self.real_or_destroyed(), mode, range)
            .map(DispatchBufferMappedRange::custom)
    }

    fn unmap(&self) {
        self.end_map(|| self.context.forward(|| self.real_or_destroyed().unmap()));
    }

    fn destroy(&self) {
        // wgpu can free a buffer under the pending write of its first contents, if another thread submits just as
        // it is destroyed, and the scheduler's may. Such a buffer is left until it is dropped.
        let may_have_pending_write = self.was_mapped_at_creation && self.resource.is_unused();
        let real = (!may_have_pending_write).then(|| self.real.clone());
        let destroy = move || real.iter().for_each(wgpu::Buffer::destroy);
        self.context.destroy(&self.resource, destroy);
        self.end_map(|| {});
    }

    since_31! {
        fn size(&self) -> u64 {
            self.real.size()
        }

        fn usage(&self) -> BufferUsages {
            self.real.usage()
        }
    }
}
