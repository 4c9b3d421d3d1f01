//! A kernel that appends numbers to a list, so that a test can read off what ran, in what order.

use crate::{
    on_wgpu::{Slice, SliceUniform},
    setup::{pipeline, storage},
};

const SHADER: &str = "
struct Journal { len: u32, entries: array<u32> }
struct Slice { start: u32, end: u32 }
@group(0) @binding(0) var<storage, read_write> journal: Journal;
@group(1) @binding(0) var<uniform> slice: Slice;

fn append(entry: u32) {
    journal.entries[journal.len] = entry;
    journal.len += 1u;
}

// The entry travels as the size of the dispatch, which needs no upload.
@compute @workgroup_size(1)
fn one(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) size: vec3u) {
    if id.x == 0u { append(size.x - 1u); }
}

@compute @workgroup_size(1)
fn range() {
    for (var item = slice.start; item < slice.end; item++) { append(item); }
}";

/// A list of up to 16,383 numbers on a device.
#[derive(Debug)]
pub struct Journal {
    /// Its length and then its entries, as `u32`.
    pub buffer: wgpu::Buffer,
    bindings: wgpu::BindGroup,
    one: wgpu::ComputePipeline,
    range: wgpu::ComputePipeline,
}

impl Journal {
    /// An empty list.
    pub fn new(device: &wgpu::Device) -> Self {
        let (buffer, layout, bindings) = storage(device, 1 << 16);
        let slice = SliceUniform::layout(device);
        Self {
            buffer,
            bindings,
            one: pipeline(device, SHADER, "one", &[Some(&layout)]),
            range: pipeline(device, SHADER, "range", &[Some(&layout), Some(&slice)]),
        }
    }

    /// Encodes one dispatch that appends `entry`, which is below 65,535.
    pub fn append(&self, entry: u32, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.one);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(entry + 1, 1, 1);
    }

    /// Encodes one dispatch that appends each item of a slice.
    pub fn append_slice(&self, slice: &Slice<'_>, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.range);
        pass.set_bind_group(0, &self.bindings, &[]);
        slice.bind(pass, 1);
        pass.dispatch_workgroups(1, 1, 1);
    }

    /// The entries among the words of [`buffer`](Self::buffer).
    pub fn entries(words: &[u32]) -> Vec<u32> {
        words[1..=words[0] as usize].to_vec()
    }
}
