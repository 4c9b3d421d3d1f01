//! Host-visible memory that a command buffer copies from.
//!
//! `Queue::write_buffer` runs before work that is encoded and not yet submitted, so an upload
//! that keeps its place must be a copy inside the command buffer.

use qslice_drain::Fault;

use super::{
    mapped,
    scopes::Scopes,
    wgpu::{self, BufferUsages},
};

/// Small uploads share a buffer of this size, since creating one costs far more than filling it.
const CHUNK: u64 = 64 << 10;

/// Bytes in a staging buffer, which stays mapped until its command buffer is closed.
#[derive(Debug)]
pub(crate) struct Region {
    pub(crate) buffer: wgpu::Buffer,
    pub(crate) offset: u64,
}

impl Region {
    /// Writes `data` at `offset`, a multiple of 8. Its length is a multiple of 4.
    pub(crate) fn write(&self, offset: u64, data: &[u8]) -> Result<(), Fault> {
        let start = self.offset + offset;
        let bytes = start..start + data.len() as u64;
        mapped(|| self.buffer.get_mapped_range_mut(bytes))?.copy_from_slice(data);
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Staging {
    buffers: Vec<wgpu::Buffer>,
    used: u64,
}

impl Staging {
    /// Reserves `size` bytes at a multiple of `alignment`.
    pub(crate) fn reserve(
        &mut self,
        device: &wgpu::Device,
        scopes: &mut Scopes,
        size: u64,
        alignment: u64,
    ) -> Result<Region, Fault> {
        let offset = self.used.next_multiple_of(alignment);
        let region = match self.buffers.last() {
            Some(buffer) if offset + size <= buffer.size() => Region {
                buffer: buffer.clone(),
                offset,
            },
            _ => {
                let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
                let buffer = scopes.buffer(device, "qslice staging", size.max(CHUNK), usage)?;
                self.buffers.push(buffer.clone());
                Region { buffer, offset: 0 }
            }
        };
        self.used = region.offset + size;
        Ok(region)
    }

    pub(crate) fn unmap(&mut self) {
        self.buffers.drain(..).for_each(|buffer| buffer.unmap());
    }
}
