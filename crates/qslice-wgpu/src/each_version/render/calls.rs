//! The calls that a [`RecordedPass`] takes.

use std::ops::Range;

use qslice_wgsl::Draw;

use super::{super::wgpu, RecordedPass};

fn owned(slice: wgpu::BufferSlice<'_>) -> (wgpu::Buffer, Range<u64>) {
    #[allow(
        clippy::useless_conversion,
        reason = "the type differs between versions"
    )]
    let end = slice.offset() + u64::from(slice.size());
    (slice.buffer().clone(), slice.offset()..end)
}

fn part_of(all: &Range<u32>, part: Option<Range<u32>>) -> Range<u32> {
    part.map_or(all.clone(), |part| {
        all.start + part.start..all.start + part.end
    })
}

impl RecordedPass {
    /// See [`wgpu::RenderPass::set_pipeline`].
    pub fn set_pipeline(&mut self, pipeline: &wgpu::RenderPipeline) {
        let pipeline = pipeline.clone();
        self.add_state(move |pass| pass.set_pipeline(&pipeline));
    }

    /// See [`wgpu::RenderPass::set_bind_group`].
    pub fn set_bind_group<'a>(
        &mut self,
        index: u32,
        group: impl Into<Option<&'a wgpu::BindGroup>>,
        offsets: &[u32],
    ) {
        let (group, offsets) = (group.into().cloned(), offsets.to_vec());
        self.add_state(move |pass| pass.set_bind_group(index, group.as_ref(), &offsets));
    }

    /// See [`wgpu::RenderPass::set_vertex_buffer`].
    pub fn set_vertex_buffer(&mut self, slot: u32, slice: wgpu::BufferSlice<'_>) {
        let (buffer, range) = owned(slice);
        self.add_state(move |pass| pass.set_vertex_buffer(slot, buffer.slice(range.clone())));
    }

    /// See [`wgpu::RenderPass::set_index_buffer`].
    pub fn set_index_buffer(&mut self, slice: wgpu::BufferSlice<'_>, format: wgpu::IndexFormat) {
        let (buffer, range) = owned(slice);
        self.add_state(move |pass| pass.set_index_buffer(buffer.slice(range.clone()), format));
    }

    /// See [`wgpu::RenderPass::set_immediates`].
    pub fn set_immediates(&mut self, offset: u32, data: &[u8]) {
        let data = data.to_vec();
        self.add_state(move |pass| pass.set_immediates(offset, &data));
    }

    /// See [`wgpu::RenderPass::set_scissor_rect`].
    pub fn set_scissor_rect(&mut self, x: u32, y: u32, width: u32, height: u32) {
        self.scissor = Some([x, y, width, height]);
        self.add_state(move |pass| pass.set_scissor_rect(x, y, width, height));
    }

    /// See [`wgpu::RenderPass::set_viewport`].
    pub fn set_viewport(&mut self, x: f32, y: f32, width: f32, height: f32, near: f32, far: f32) {
        self.add_state(move |pass| pass.set_viewport(x, y, width, height, near, far));
    }

    /// See [`wgpu::RenderPass::set_blend_constant`].
    pub fn set_blend_constant(&mut self, color: wgpu::Color) {
        self.add_state(move |pass| pass.set_blend_constant(color));
    }

    /// See [`wgpu::RenderPass::set_stencil_reference`].
    pub fn set_stencil_reference(&mut self, reference: u32) {
        self.add_state(move |pass| pass.set_stencil_reference(reference));
    }

    /// See [`wgpu::RenderPass::draw`].
    pub fn draw(&mut self, vertices: Range<u32>, instances: Range<u32>) {
        let draw = Draw::new(vertices.len() as u32, instances.len() as u32);
        self.add_draw(draw, move |pass, part| {
            pass.draw(vertices.clone(), part_of(&instances, part))
        });
    }

    /// See [`wgpu::RenderPass::draw_indexed`].
    pub fn draw_indexed(&mut self, indices: Range<u32>, base_vertex: i32, instances: Range<u32>) {
        let draw = Draw::new(indices.len() as u32, instances.len() as u32);
        self.add_draw(draw, move |pass, part| {
            pass.draw_indexed(indices.clone(), base_vertex, part_of(&instances, part))
        });
    }

    /// See [`wgpu::RenderPass::draw_indirect`]. The pass may be cut before it and after it.
    pub fn draw_indirect(&mut self, buffer: &wgpu::Buffer, offset: u64) {
        let buffer = buffer.clone();
        self.add_draw(Draw::indirect(), move |pass, _| {
            pass.draw_indirect(&buffer, offset)
        });
    }

    /// See [`wgpu::RenderPass::draw_indexed_indirect`]. The pass may be cut before it and after it.
    pub fn draw_indexed_indirect(&mut self, buffer: &wgpu::Buffer, offset: u64) {
        let buffer = buffer.clone();
        self.add_draw(Draw::indirect(), move |pass, _| {
            pass.draw_indexed_indirect(&buffer, offset)
        });
    }

    /// See [`wgpu::RenderPass::execute_bundles`]. The pass may be cut between them.
    pub fn execute_bundles<'a>(
        &mut self,
        bundles: impl IntoIterator<Item = &'a wgpu::RenderBundle>,
    ) {
        for bundle in bundles {
            let bundle = bundle.clone();
            self.add_draw(Draw::indirect(), move |pass, _| {
                pass.execute_bundles([&bundle])
            });
        }
    }
}
