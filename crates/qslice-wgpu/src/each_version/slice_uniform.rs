//! The uniform with the bounds of a slice.

use std::num::NonZeroU64;

use qslice_drain::Fault;

use super::{encoder::Encoder, wgpu};

/// The slices that one copy into the uniform serves. Each copy ends the shared pass.
const SLOTS: u32 = 32;
/// The start and the end, padded to the 16 bytes that some backends round a uniform up to.
const BINDING_SIZE: Option<NonZeroU64> = NonZeroU64::new(16);

/// The uniform through which a shader reads the bounds of its slice, under default limits.
///
/// ```wgsl
/// struct Slice { start: u32, end: u32 }
/// @group(1) @binding(0) var<uniform> slice: Slice;
///
/// @compute @workgroup_size(64)
/// fn main(@builtin(global_invocation_id) id: vec3u) {
///     if id.x >= slice.end - slice.start { return; }
///     let item = slice.start + id.x;
/// }
/// ```
///
/// It has a dynamic offset, which wgpu's automatic layouts lack. So put
/// [`layout`](Self::layout) in the pipeline's layout and call [`Slice::bind`](super::Slice::bind). With no group to
/// spare, put [`binding`](Self::binding) in one of your own and pass [`Slice::dynamic_offset`](super::Slice::dynamic_offset).
/// Bind groups belong to one scheduler, and pipelines to any.
#[derive(Clone, Debug)]
pub struct SliceUniform {
    buffer: wgpu::Buffer,
    pub(super) group: wgpu::BindGroup,
    stride: u32,
    pub(super) most_workgroups: u32,
}

impl SliceUniform {
    /// The binding's type, for a layout of your own.
    pub const BINDING_TYPE: wgpu::BindingType = wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Uniform,
        has_dynamic_offset: true,
        min_binding_size: BINDING_SIZE,
    };

    pub(crate) fn new(device: &wgpu::Device) -> Self {
        let (label, limits) = (Some("qslice slice"), device.limits());
        let stride = limits.min_uniform_buffer_offset_alignment.max(16);
        // If this fails the objects are invalid, and so is the first batch that uses them.
        let _memory = device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let _validation = device.push_error_scope(wgpu::ErrorFilter::Validation);
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size: u64::from(SLOTS * stride),
            usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let layout = Self::layout(device);
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &layout,
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: binding_of(&buffer),
            }],
        });
        Self {
            buffer,
            group,
            stride,
            most_workgroups: limits.max_compute_workgroups_per_dimension,
        }
    }

    /// The layout of a group that has the uniform at binding 0.
    pub fn layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: Some("qslice slice"),
            entries: &[wgpu::BindGroupLayoutEntry {
                binding: 0,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: Self::BINDING_TYPE,
                count: None,
            }],
        })
    }

    /// The uniform, for a group of your own.
    pub fn binding(&self) -> wgpu::BindingResource<'_> {
        binding_of(&self.buffer)
    }

    /// Puts a slice's bounds in a slot, and gives the slot's offset.
    ///
    /// The table of slots is copied in from staging memory that stays mapped until the batch
    /// closes, so one copy ahead of the pass serves the slices that come after it.
    pub(super) fn place(&self, batch: &mut Encoder, bounds: [u32; 2]) -> Result<u32, Fault> {
        let (table, slot) = match batch.slice_slots.take() {
            Some((table, taken)) if taken < SLOTS => (table, taken),
            _ => {
                let size = self.buffer.size();
                let table = batch.stage(size, wgpu::MAP_ALIGNMENT)?;
                let commands = batch.commands();
                commands.copy_buffer_to_buffer(&table.buffer, table.offset, &self.buffer, 0, size);
                (table, 0)
            }
        };
        let offset = slot * self.stride;
        table.write(offset.into(), bytemuck::bytes_of(&bounds))?;
        batch.slice_slots = Some((table, slot + 1));
        Ok(offset)
    }
}

fn binding_of(buffer: &wgpu::Buffer) -> wgpu::BindingResource<'_> {
    wgpu::BindingResource::Buffer(wgpu::BufferBinding {
        buffer,
        offset: 0,
        size: BINDING_SIZE,
    })
}
