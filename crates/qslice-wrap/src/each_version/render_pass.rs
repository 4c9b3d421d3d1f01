//! Records a render pass, which is replayed as one quantum.

use std::{num::NonZeroU32, ops::Range};

use super::{
    SliceSize,
    command::{Command, Whole},
    compute_pass::Timestamps,
    draw::{Bundle, Draw, Draws, shared_methods},
    encoder::OpenPass,
    errors::Foreign,
    texels::Texels,
    texture::{QuerySet, View},
    wgpu::{self, custom::*},
};
use crate::uses::Access;

#[derive(Debug)]
struct Color {
    view: wgpu::TextureView,
    depth_slice: Option<u32>,
    resolve_target: Option<wgpu::TextureView>,
    ops: wgpu::Operations<wgpu::Color>,
}

#[derive(Debug)]
struct DepthStencil {
    view: wgpu::TextureView,
    depth_ops: Option<wgpu::Operations<f32>>,
    stencil_ops: Option<wgpu::Operations<u32>>,
}

/// A `RenderPassDescriptor` that owns its real objects.
#[derive(Debug, Default)]
struct Descriptor {
    label: Option<String>,
    colors: Vec<Option<Color>>,
    depth_stencil: Option<DepthStencil>,
    timestamps: Option<Timestamps>,
    occlusion_set: Option<wgpu::QuerySet>,
    multiview_mask: Option<NonZeroU32>,
}

impl Draws {
    /// `parts` gives each part of the view that the pass has, and what it does to that.
    fn attachment(
        &mut self,
        view: &wgpu::TextureView,
        parts: impl FnOnce(&View) -> Vec<(Texels, Access)>,
    ) -> Result<wgpu::TextureView, Foreign> {
        let view: &View = self.context.own(view.as_custom())?;
        let summary = &mut self.summary;
        summary.digest = summary.digest.and_roughly(view.texture.resource.size);
        summary.uses.push(view.used(Access::None));
        for (texels, access) in parts(view) {
            summary.uses.push(view.texture.part(&texels, access));
        }
        Ok(view.real.clone())
    }

    fn query_set(&mut self, set: Option<&QuerySet>) -> Result<wgpu::QuerySet, Foreign> {
        Ok(self.context.own(set)?.add_to(&mut self.summary.uses))
    }

    fn write_query(&mut self, set: &QuerySet, index: u32) {
        let query = set.part(index..index.saturating_add(1), Access::Write);
        self.summary.uses.push(query);
    }
}

/// The layers or the slice of a view that a pass draws to.
fn drawn(view: &View, slice: Option<u32>, multiview_mask: Option<NonZeroU32>) -> Vec<Texels> {
    let image = |index| view.texels.clone().image(index);
    match (slice, multiview_mask) {
        (Some(slice), _) => vec![image(slice)],
        (None, Some(mask)) => (0..u32::BITS)
            .filter(|bit| mask.get() >> bit & 1 == 1)
            .map(image)
            .collect(),
        (None, None) => vec![view.texels.clone()],
    }
}

/// An aspect with no operations is only read.
fn access<T>(ops: Option<&wgpu::Operations<T>>) -> Access {
    match ops.map(|ops| &ops.load) {
        Some(wgpu::LoadOp::Clear(_)) => Access::Write,
        Some(_) => Access::ReadWrite,
        None => Access::Read,
    }
}

impl Descriptor {
    fn new(draws: &mut Draws, desc: &wgpu::RenderPassDescriptor<'_>) -> Result<Self, Foreign> {
        let parts = |view: &View, slice, access| -> Vec<_> {
            let parts = drawn(view, slice, desc.multiview_mask).into_iter();
            parts.map(|texels| (texels, access)).collect()
        };
        let mut color = |it: &wgpu::RenderPassColorAttachment<'_>| {
            Ok(Color {
                view: draws.attachment(it.view, |view| {
                    parts(view, it.depth_slice, access(Some(&it.ops)))
                })?,
                depth_slice: it.depth_slice,
                resolve_target: it
                    .resolve_target
                    .map(|view| draws.attachment(view, |view| parts(view, None, Access::Write)))
                    .transpose()?,
                ops: it.ops,
            })
        };
        let colors = desc
            .color_attachments
            .iter()
            .map(|it| it.as_ref().map(&mut color).transpose());
        let colors = colors.collect::<Result<_, _>>()?;
        let depth_stencil = desc.depth_stencil_attachment.as_ref().map(|it| {
            let aspects = |view: &View| {
                let format = view.texture.real.format();
                let depth = (
                    wgpu::TextureAspect::DepthOnly,
                    access(it.depth_ops.as_ref()),
                );
                let stencil = (
                    wgpu::TextureAspect::StencilOnly,
                    access(it.stencil_ops.as_ref()),
                );
                let aspects = [
                    format.has_depth_aspect().then_some(depth),
                    format.has_stencil_aspect().then_some(stencil),
                ];
                let of_aspect = |(aspect, access)| {
                    let parts = parts(view, None, access).into_iter();
                    parts.map(move |(texels, access)| (texels.with_aspect(aspect), access))
                };
                aspects.into_iter().flatten().flat_map(of_aspect).collect()
            };
            Ok(DepthStencil {
                view: draws.attachment(it.view, aspects)?,
                depth_ops: it.depth_ops,
                stencil_ops: it.stencil_ops,
            })
        });
        let timestamps = desc.timestamp_writes.as_ref().map(|it| {
            Ok(Timestamps {
                set: draws.query_set(it.query_set.as_custom())?,
                beginning: it.beginning_of_pass_write_index,
                end: it.end_of_pass_write_index,
            })
        });
        Ok(Self {
            label: desc.label.map(Into::into),
            colors,
            depth_stencil: depth_stencil.transpose()?,
            timestamps: timestamps.transpose()?,
            occlusion_set: desc
                .occlusion_query_set
                .map(|set| draws.query_set(set.as_custom()))
                .transpose()?,
            multiview_mask: desc.multiview_mask,
        })
    }

    fn begin<'a>(&self, encoder: &'a mut wgpu::CommandEncoder) -> wgpu::RenderPass<'a> {
        let colors = self.colors.iter().map(|color| {
            color.as_ref().map(|it| wgpu::RenderPassColorAttachment {
                view: &it.view,
                depth_slice: it.depth_slice,
                resolve_target: it.resolve_target.as_ref(),
                ops: it.ops,
            })
        });
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            label: self.label.as_deref(),
            color_attachments: &colors.collect::<Vec<_>>(),
            depth_stencil_attachment: self.depth_stencil.as_ref().map(|it| {
                wgpu::RenderPassDepthStencilAttachment {
                    view: &it.view,
                    depth_ops: it.depth_ops,
                    stencil_ops: it.stencil_ops,
                }
            }),
            timestamp_writes: self
                .timestamps
                .as_ref()
                .map(|it| wgpu::RenderPassTimestampWrites {
                    query_set: &it.set,
                    beginning_of_pass_write_index: it.beginning,
                    end_of_pass_write_index: it.end,
                }),
            occlusion_query_set: self.occlusion_set.as_ref(),
            multiview_mask: self.multiview_mask,
        })
    }
}

#[derive(Debug)]
pub(super) struct RenderPass {
    open: OpenPass,
    descriptor: Descriptor,
    occlusion_set: Option<QuerySet>,
    draws: Draws,
}

fn of_pass(
    call: impl Fn(&mut wgpu::RenderPass<'_>) + Send + Sync + 'static,
) -> Result<Draw, Foreign> {
    Ok(Draw::OfPass(Box::new(call)))
}

impl RenderPass {
    pub(super) fn new(mut open: OpenPass, desc: &wgpu::RenderPassDescriptor<'_>) -> Self {
        let mut draws = Draws::new(open.context());
        let descriptor = open
            .accept(Descriptor::new(&mut draws, desc))
            .unwrap_or_default();
        Self {
            open,
            descriptor,
            occlusion_set: desc
                .occlusion_query_set
                .and_then(|set| set.as_custom().cloned()),
            draws,
        }
    }

    fn record(&mut self, call: impl Fn(&mut wgpu::RenderPass<'_>) + Send + Sync + 'static) {
        self.draws.record(|_| of_pass(call));
    }

    fn indirect(
        &mut self,
        buffer: &DispatchBuffer,
        offset: u64,
        call: impl Fn(&mut wgpu::RenderPass<'_>, &wgpu::Buffer) + Send + Sync + 'static,
    ) {
        self.draws.record(|draws| {
            let buffer = draws.arguments(buffer, offset)?;
            of_pass(move |pass| call(pass, &buffer))
        });
    }

    fn counted(
        &mut self,
        [(buffer, offset), (counts, count_offset)]: [(&DispatchBuffer, u64); 2],
        call: impl Fn(&mut wgpu::RenderPass<'_>, &wgpu::Buffer, &wgpu::Buffer) + Send + Sync + 'static,
    ) {
        self.draws.record(|draws| {
            let (buffer, counts) = (
                draws.arguments(buffer, offset)?,
                draws.arguments(counts, count_offset)?,
            );
            of_pass(move |pass| call(pass, &buffer, &counts))
        });
    }
}

impl RenderPassInterface for RenderPass {
    shared_methods!();

    fn set_blend_constant(&mut self, color: wgpu::Color) {
        self.record(move |pass| pass.set_blend_constant(color));
    }

    fn set_scissor_rect(&mut self, x: u32, y: u32, width: u32, height: u32) {
        self.record(move |pass| pass.set_scissor_rect(x, y, width, height));
    }

    fn set_viewport(&mut self, x: f32, y: f32, width: f32, height: f32, near: f32, far: f32) {
        self.record(move |pass| pass.set_viewport(x, y, width, height, near, far));
    }

    fn set_stencil_reference(&mut self, reference: u32) {
        self.record(move |pass| pass.set_stencil_reference(reference));
    }

    fn draw_mesh_tasks(&mut self, x: u32, y: u32, z: u32) {
        self.draws.count(&(0..x), &(0..y.saturating_mul(z)));
        self.record(move |pass| pass.draw_mesh_tasks(x, y, z));
    }

    fn draw_mesh_tasks_indirect(&mut self, buffer: &DispatchBuffer, offset: u64) {
        self.indirect(buffer, offset, move |pass, buffer| {
            pass.draw_mesh_tasks_indirect(buffer, offset)
        });
    }

    fn multi_draw_indirect(&mut self, buffer: &DispatchBuffer, offset: u64, count: u32) {
        self.indirect(buffer, offset, move |pass, buffer| {
            pass.multi_draw_indirect(buffer, offset, count)
        });
    }

    fn multi_draw_indexed_indirect(&mut self, buffer: &DispatchBuffer, offset: u64, count: u32) {
        self.indirect(buffer, offset, move |pass, buffer| {
            pass.multi_draw_indexed_indirect(buffer, offset, count)
        });
    }

    fn multi_draw_mesh_tasks_indirect(&mut self, buffer: &DispatchBuffer, offset: u64, count: u32) {
        self.indirect(buffer, offset, move |pass, buffer| {
            pass.multi_draw_mesh_tasks_indirect(buffer, offset, count)
        });
    }

    fn multi_draw_indirect_count(
        &mut self,
        buffer: &DispatchBuffer,
        offset: u64,
        counts: &DispatchBuffer,
        count_offset: u64,
        most: u32,
    ) {
        self.counted(
            [(buffer, offset), (counts, count_offset)],
            move |pass, buffer, counts| {
                pass.multi_draw_indirect_count(buffer, offset, counts, count_offset, most);
            },
        );
    }

    fn multi_draw_indexed_indirect_count(
        &mut self,
        buffer: &DispatchBuffer,
        offset: u64,
        counts: &DispatchBuffer,
        count_offset: u64,
        most: u32,
    ) {
        self.counted(
            [(buffer, offset), (counts, count_offset)],
            move |pass, buffer, counts| {
                pass.multi_draw_indexed_indirect_count(buffer, offset, counts, count_offset, most);
            },
        );
    }

    fn multi_draw_mesh_tasks_indirect_count(
        &mut self,
        buffer: &DispatchBuffer,
        offset: u64,
        counts: &DispatchBuffer,
        count_offset: u64,
        most: u32,
    ) {
        self.counted(
            [(buffer, offset), (counts, count_offset)],
            move |pass, buffer, counts| {
                pass.multi_draw_mesh_tasks_indirect_count(
                    buffer,
                    offset,
                    counts,
                    count_offset,
                    most,
                );
            },
        );
    }

    fn insert_debug_marker(&mut self, label: &str) {
        let label = label.to_owned();
        self.record(move |pass| pass.insert_debug_marker(&label));
    }

    fn push_debug_group(&mut self, label: &str) {
        let label = label.to_owned();
        self.record(move |pass| pass.push_debug_group(&label));
    }

    fn pop_debug_group(&mut self) {
        self.record(|pass| pass.pop_debug_group());
    }

    fn write_timestamp(&mut self, set: &DispatchQuerySet, index: u32) {
        self.draws.record(|draws| {
            let set = draws.query_set(set.as_custom())?;
            of_pass(move |pass| pass.write_timestamp(&set, index))
        });
    }

    fn begin_occlusion_query(&mut self, index: u32) {
        if let Some(set) = &self.occlusion_set {
            self.draws.write_query(set, index);
        }
        self.record(move |pass| pass.begin_occlusion_query(index));
    }

    fn end_occlusion_query(&mut self) {
        self.record(|pass| pass.end_occlusion_query());
    }

    fn begin_pipeline_statistics_query(&mut self, set: &DispatchQuerySet, index: u32) {
        self.draws.record(|draws| {
            let set: &QuerySet = draws.context.own(set.as_custom())?;
            draws.write_query(set, index);
            let set = set.real.clone();
            of_pass(move |pass| pass.begin_pipeline_statistics_query(&set, index))
        });
    }

    fn end_pipeline_statistics_query(&mut self) {
        self.record(|pass| pass.end_pipeline_statistics_query());
    }

    fn execute_bundles(&mut self, bundles: &mut dyn Iterator<Item = &DispatchRenderBundle>) {
        self.draws.record(
            |Draws {
                 context, summary, ..
             }| {
                let mut real = Vec::new();
                for bundle in bundles {
                    let bundle: &Bundle = context.own(bundle.as_custom())?;
                    summary.uses.extend_from_slice(&bundle.summary.uses);
                    summary.digest = summary.digest.and(bundle.summary.digest.0);
                    summary.vertices = summary.vertices.saturating_add(bundle.summary.vertices);
                    real.push(bundle.real.clone());
                }
                of_pass(move |pass| pass.execute_bundles(&real))
            },
        );
    }
}

impl Drop for RenderPass {
    fn drop(&mut self) {
        self.open.accept(self.draws.outcome);
        let (descriptor, summary) = (
            std::mem::take(&mut self.descriptor),
            std::mem::take(&mut self.draws.summary),
        );
        let draws = std::mem::take(&mut self.draws.list);
        let label = descriptor.label.as_deref().unwrap_or("render pass");
        let (kind, count) = (
            summary.digest.and_roughly(summary.vertices).name(label),
            draws.len() as u64 + 1,
        );
        let whole = Whole::new(kind, summary.uses, move |encoder| {
            let mut pass = descriptor.begin(encoder);
            for draw in &draws {
                match draw {
                    Draw::OfPass(call) => call(&mut pass),
                    draw => draw.encode(&mut pass),
                }
            }
        });
        self.open
            .end("RenderPass::end", Command::Whole(Whole { count, ..whole }));
    }
}
