//! Records a render pass, with the memory that it uses.

use std::{num::NonZeroU32, ops::Range};

use super::{
    SliceSize,
    command::{Command, Render},
    draw::{Bundle, Draw, Draws, shared_methods},
    errors::Foreign,
    on_wgpu::RecordedPass,
    recording::OpenPass,
    texels::Texels,
    texture::{QuerySet, View},
    wgpu::{self, custom::*},
};
use crate::wrap::uses::Access;

impl Draws {
    /// `parts` gives each part of the view that the pass has, and what it does to that.
    fn attachment<'a>(
        &mut self,
        view: &'a wgpu::TextureView,
        parts: impl FnOnce(&View) -> Vec<(Texels, Access)>,
    ) -> Result<&'a wgpu::TextureView, Foreign> {
        let view: &View = self.context.own(view.as_custom())?;
        let summary = &mut self.summary;
        summary.digest = summary.digest.and_roughly(view.texture.resource.size);
        summary.uses.push(view.used(Access::None));
        for (texels, access) in parts(view) {
            summary.uses.push(view.texture.part(&texels, access));
        }
        Ok(&view.real)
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

impl Draws {
    /// Notes the memory of a pass's attachments, and gives a pass with the real ones.
    fn begin(&mut self, desc: &wgpu::RenderPassDescriptor<'_>) -> Result<RecordedPass, Foreign> {
        let parts = |view: &View, slice, access| -> Vec<_> {
            let parts = drawn(view, slice, desc.multiview_mask).into_iter();
            parts.map(|texels| (texels, access)).collect()
        };
        let mut colors = Vec::new();
        for color in desc.color_attachments {
            let Some(color) = color else {
                colors.push(None);
                continue;
            };
            let resolve = |view| self.attachment(view, |view| parts(view, None, Access::Write));
            colors.push(Some(wgpu::RenderPassColorAttachment {
                resolve_target: color.resolve_target.map(resolve).transpose()?,
                view: self.attachment(color.view, |view| {
                    parts(view, color.depth_slice, access(Some(&color.ops)))
                })?,
                ..*color
            }));
        }
        let mut real = desc.clone();
        if let Some(it) = &mut real.depth_stencil_attachment {
            let depth = (
                wgpu::TextureAspect::DepthOnly,
                access(it.depth_ops.as_ref()),
            );
            let stencil = (
                wgpu::TextureAspect::StencilOnly,
                access(it.stencil_ops.as_ref()),
            );
            it.view = self.attachment(it.view, |view| {
                let format = view.texture.real.format();
                let aspects = [
                    format.has_depth_aspect().then_some(depth),
                    format.has_stencil_aspect().then_some(stencil),
                ];
                let of_aspect = |(aspect, access)| {
                    let parts = parts(view, None, access).into_iter();
                    parts.map(move |(texels, access)| (texels.with_aspect(aspect), access))
                };
                aspects.into_iter().flatten().flat_map(of_aspect).collect()
            })?;
        }
        let timestamps = real.timestamp_writes.as_mut().map(|it| &mut it.query_set);
        for set in timestamps.into_iter().chain(&mut real.occlusion_query_set) {
            let wrapped: &QuerySet = self.context.own(set.as_custom())?;
            wrapped.add_to(&mut self.summary.uses);
            *set = &wrapped.real;
        }
        let views = desc.color_attachments.iter().flatten().map(|it| it.view);
        let first = views
            .chain(desc.depth_stencil_attachment.as_ref().map(|it| it.view))
            .next();
        let level = first
            .and_then(|it| it.as_custom::<View>())
            .map_or(0, |it| it.texels.first_level());
        Ok(RecordedPass::new(&wgpu::RenderPassDescriptor {
            color_attachments: &colors,
            ..real
        })
        .at_mip_level(level))
    }
}

#[derive(Debug)]
pub(super) struct RenderPass {
    open: OpenPass,
    label: String,
    /// `None` if an attachment is another device's.
    pass: Option<RecordedPass>,
    occlusion_set: Option<QuerySet>,
    draws: Draws,
}

const HAS_QUERY: &str = "it has a query, which can't span a cut";

fn of_pass(
    call: impl Fn(&mut wgpu::RenderPass<'_>) + Send + Sync + 'static,
) -> Result<Draw, Foreign> {
    Ok(Draw::OfPass(Box::new(|pass| pass.add_state(call))))
}

/// A call that draws, and whose size isn't known.
fn uncut_draw(
    call: impl Fn(&mut wgpu::RenderPass<'_>) + Send + Sync + 'static,
) -> Result<Draw, Foreign> {
    let add = |pass: &mut RecordedPass| {
        pass.add_draw(qslice_wgsl::Draw::indirect(), move |pass, _| call(pass))
    };
    Ok(Draw::OfPass(Box::new(add)))
}

impl RenderPass {
    pub(super) fn new(mut open: OpenPass, desc: &wgpu::RenderPassDescriptor<'_>) -> Self {
        let mut draws = Draws::new(open.context());
        Self {
            pass: open.accept(draws.begin(desc)),
            open,
            label: desc.label.unwrap_or("render pass").into(),
            occlusion_set: desc
                .occlusion_query_set
                .and_then(|set| set.as_custom().cloned()),
            draws,
        }
    }

    fn record(&mut self, call: impl Fn(&mut wgpu::RenderPass<'_>) + Send + Sync + 'static) {
        self.draws.record(|_| of_pass(call));
    }
}

/// The method for a draw that reads its arguments from buffers, each at an offset. A count may follow those.
macro_rules! indirect_draw {
    ($name:ident($($buffer:ident, $offset:ident);+) $(, $count:ident)?) => {
        fn $name(&mut self, $($buffer: &DispatchBuffer, $offset: u64,)+ $($count: u32)?) {
            self.draws.record(|draws| {
                $(let $buffer = draws.arguments($buffer, $offset)?;)+
                uncut_draw(move |pass| pass.$name($(&$buffer, $offset,)+ $($count)?))
            });
        }
    };
}

impl RenderPassInterface for RenderPass {
    shared_methods!();

    fn set_blend_constant(&mut self, color: wgpu::Color) {
        self.record(move |pass| pass.set_blend_constant(color));
    }

    fn set_scissor_rect(&mut self, x: u32, y: u32, width: u32, height: u32) {
        self.draws.list.push(Draw::OfPass(Box::new(move |pass| {
            pass.set_scissor_rect(x, y, width, height)
        })));
    }

    fn set_viewport(&mut self, x: f32, y: f32, width: f32, height: f32, near: f32, far: f32) {
        self.record(move |pass| pass.set_viewport(x, y, width, height, near, far));
    }

    fn set_stencil_reference(&mut self, reference: u32) {
        self.record(move |pass| pass.set_stencil_reference(reference));
    }

    fn draw_mesh_tasks(&mut self, x: u32, y: u32, z: u32) {
        self.draws.count(&(0..x), &(0..y.saturating_mul(z)));
        self.draws
            .record(|_| uncut_draw(move |pass| pass.draw_mesh_tasks(x, y, z)));
    }

    indirect_draw!(draw_mesh_tasks_indirect(buffer, offset));
    indirect_draw!(multi_draw_indirect(buffer, offset), count);
    indirect_draw!(multi_draw_indexed_indirect(buffer, offset), count);
    indirect_draw!(multi_draw_mesh_tasks_indirect(buffer, offset), count);
    indirect_draw!(multi_draw_indirect_count(buffer, offset; counts, at), most);
    indirect_draw!(multi_draw_indexed_indirect_count(buffer, offset; counts, at), most);
    indirect_draw!(multi_draw_mesh_tasks_indirect_count(buffer, offset; counts, at), most);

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
        self.draws.summary.refusal = Some(HAS_QUERY);
        self.draws.record(|draws| {
            let set = draws.query_set(set.as_custom())?;
            of_pass(move |pass| pass.write_timestamp(&set, index))
        });
    }

    fn begin_occlusion_query(&mut self, index: u32) {
        self.draws.summary.refusal = Some(HAS_QUERY);
        if let Some(set) = &self.occlusion_set {
            self.draws.write_query(set, index);
        }
        self.record(move |pass| pass.begin_occlusion_query(index));
    }

    fn end_occlusion_query(&mut self) {
        self.record(|pass| pass.end_occlusion_query());
    }

    fn begin_pipeline_statistics_query(&mut self, set: &DispatchQuerySet, index: u32) {
        self.draws.summary.refusal = Some(HAS_QUERY);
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
                    summary.refusal = summary.refusal.or(bundle.summary.refusal);
                    real.push((bundle.draws, bundle.real.clone()));
                }
                Ok(Draw::OfPass(Box::new(move |pass| {
                    // Even an empty list unbinds all.
                    pass.add_state(|pass| pass.execute_bundles([]));
                    pass.set_loops(None);
                    for (draws, bundle) in real {
                        pass.add_draw(draws, move |pass, _| pass.execute_bundles([&bundle]));
                    }
                })))
            },
        );
    }
}

impl Drop for RenderPass {
    fn drop(&mut self) {
        self.open.accept(self.draws.outcome);
        let (summary, calls) = (
            std::mem::take(&mut self.draws.summary),
            std::mem::take(&mut self.draws.list),
        );
        let mut pass = self
            .pass
            .take()
            .unwrap_or_else(|| RecordedPass::new(&Default::default()));
        let count = calls.len() as u64 + 1;
        calls.into_iter().for_each(|call| call.add_to(&mut pass));
        let render = Render {
            kind: summary
                .digest
                .and_roughly(summary.vertices)
                .name(&self.label),
            label: std::mem::take(&mut self.label),
            refusal: summary.refusal.or(pass.refusal()),
            uses: summary.uses,
            count,
            pass,
        };
        self.open
            .end("RenderPass::end", Command::Render(Box::new(render)));
    }
}
