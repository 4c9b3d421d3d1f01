//! Times one command buffer on the GPU, with pass timestamps, the kind that WebGPU has too.

use std::time::Duration;

use qslice_drain::Fault;
use wgpu::BufferUsages;

use crate::device;

const BYTES: u64 = 2 * wgpu::QUERY_SIZE as u64;

#[derive(Debug)]
pub(crate) struct Stopwatch {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    readable: wgpu::Buffer,
}

impl Stopwatch {
    pub(crate) fn new(device: &wgpu::Device) -> Result<Self, Fault> {
        let descriptor = wgpu::QuerySetDescriptor {
            label: Some("qslice timestamps"),
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        };
        let buffer = |usage| device::buffer(device, "qslice timestamps", BYTES, usage);
        Ok(Self {
            queries: device::catching(device, || device.create_query_set(&descriptor))?,
            resolved: buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?,
            readable: buffer(BufferUsages::COPY_DST | BufferUsages::MAP_READ)?,
        })
    }

    /// The first pass stamps the start. Every pass stamps the end, and the last one stands.
    pub(crate) fn writes(&self, first: bool) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: first.then_some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    pub(crate) fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.queries, 0..2, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readable, 0, BYTES);
    }

    /// The time between the stamps of a complete buffer. `None` where they make no sense:
    /// a device may reset its counter, or leave a stamp at zero.
    pub(crate) fn read(&self, device: &wgpu::Device, queue: &wgpu::Queue) -> Option<Duration> {
        let stamps = device::read(
            device,
            &self.readable,
            bytemuck::pod_read_unaligned::<[u64; 2]>,
        );
        let [start, end] = stamps.ok().filter(|&[start, _]| start > 0)?;
        let nanos = end.checked_sub(start)? as f64 * f64::from(queue.get_timestamp_period());
        Some(Duration::from_nanos(nanos as u64))
    }
}
