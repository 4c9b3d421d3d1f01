//! Reading buffers back.

use std::ops::Range;

use bytemuck::Pod;
use qslice_drain::Error;
use wgpu::BufferUsages;

use crate::{Job, device, upload::check_range};

impl Job<'_> {
    /// Waits for all that was pushed, and reads a whole buffer. It needs `COPY_SRC`.
    ///
    /// A read is a command buffer of its own, and is not a quantum.
    pub fn read<T: Pod>(&mut self, buffer: &wgpu::Buffer) -> Result<Vec<T>, Error> {
        self.read_range(buffer, 0..buffer.size())
    }

    /// Like [`read`](Self::read), for a range of bytes whose ends are multiples of 4.
    pub fn read_range<T: Pod>(
        &mut self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Vec<T>, Error> {
        let size = check_range("read", buffer, BufferUsages::COPY_SRC, &bytes)?;
        let item = size_of::<T>() as u64;
        if size.checked_rem(item) != Some(0) {
            return Err(Error::Argument(format!(
                "can't read {size} bytes as items of {item} bytes"
            )));
        }
        if size == 0 {
            return self.drain().map(|()| Vec::new());
        }
        let queue = self.inner.queue();
        let staging = self.inner.read_back(|batch| {
            batch.attempt(|batch| {
                let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
                let staging = device::buffer(&queue.device, "qslice readback", size, usage)?;
                batch
                    .commands()
                    .copy_buffer_to_buffer(buffer, bytes.start, &staging, 0, size);
                Ok(staging)
            })
        })?;
        let staging = staging.expect("a readback whose buffer wasn't made fails when it closes");
        device::read(&queue.device, &staging, bytemuck::pod_collect_to_vec)
            .map_err(|fault| self.inner.fail(queue.cause_of(fault)))
    }
}
