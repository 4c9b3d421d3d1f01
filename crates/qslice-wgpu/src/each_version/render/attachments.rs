//! The descriptor of a render pass, for the whole of it or for one slice.

use std::num::NonZeroU32;

use super::super::wgpu::{self, LoadOp, Operations, StoreOp};

#[derive(Debug)]
struct Color {
    view: wgpu::TextureView,
    depth_slice: Option<u32>,
    resolve_target: Option<wgpu::TextureView>,
    ops: Operations<wgpu::Color>,
}

#[derive(Debug)]
struct DepthStencil {
    view: wgpu::TextureView,
    depth_ops: Option<Operations<f32>>,
    stencil_ops: Option<Operations<u32>>,
}

/// A `RenderPassDescriptor` that owns its objects.
#[derive(Debug)]
pub(super) struct Attachments {
    label: Option<String>,
    colors: Vec<Option<Color>>,
    depth_stencil: Option<DepthStencil>,
    /// With the indices for the beginning and the end.
    timestamps: Option<(wgpu::QuerySet, Option<u32>, Option<u32>)>,
    occlusion_set: Option<wgpu::QuerySet>,
    multiview_mask: Option<NonZeroU32>,
}

/// Whether a slice has the beginning of its pass, and the end.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub(super) is_first: bool,
    pub(super) is_last: bool,
}

impl Ends {
    fn of<T>(self, ops: Operations<T>) -> Operations<T> {
        Operations {
            load: if self.is_first {
                ops.load
            } else {
                LoadOp::Load
            },
            store: if self.is_last {
                ops.store
            } else {
                StoreOp::Store
            },
        }
    }
}

impl Attachments {
    pub(super) fn new(desc: &wgpu::RenderPassDescriptor<'_>) -> Self {
        let color = |it: &wgpu::RenderPassColorAttachment<'_>| Color {
            view: it.view.clone(),
            depth_slice: it.depth_slice,
            resolve_target: it.resolve_target.cloned(),
            ops: it.ops,
        };
        Self {
            label: desc.label.map(Into::into),
            colors: desc
                .color_attachments
                .iter()
                .map(|it| it.as_ref().map(color))
                .collect(),
            depth_stencil: desc
                .depth_stencil_attachment
                .as_ref()
                .map(|it| DepthStencil {
                    view: it.view.clone(),
                    depth_ops: it.depth_ops,
                    stencil_ops: it.stencil_ops,
                }),
            timestamps: desc.timestamp_writes.as_ref().map(|it| {
                (
                    it.query_set.clone(),
                    it.beginning_of_pass_write_index,
                    it.end_of_pass_write_index,
                )
            }),
            occlusion_set: desc.occlusion_query_set.cloned(),
            multiview_mask: desc.multiview_mask,
        }
    }

    pub(super) fn views(&self) -> impl Iterator<Item = &wgpu::TextureView> {
        let colors = self.colors.iter().flatten().map(|it| &it.view);
        colors.chain(self.depth_stencil.as_ref().map(|it| &it.view))
    }

    /// Whether one of them can't be stored. The usage's name differs between versions of wgpu.
    pub(super) fn has_transient(&self) -> bool {
        let mut usages = self
            .views()
            .flat_map(|view| view.texture().usage().iter_names());
        usages.any(|(name, _)| name.starts_with("TRANSIENT"))
    }

    pub(super) fn begin<'a>(
        &self,
        encoder: &'a mut wgpu::CommandEncoder,
        ends: Ends,
    ) -> wgpu::RenderPass<'a> {
        let colors = self.colors.iter().map(|color| {
            color.as_ref().map(|it| wgpu::RenderPassColorAttachment {
                view: &it.view,
                depth_slice: it.depth_slice,
                resolve_target: it.resolve_target.as_ref().filter(|_| ends.is_last),
                ops: ends.of(it.ops),
            })
        });
        let timestamps = self.timestamps.as_ref().map(|(query_set, beginning, end)| {
            wgpu::RenderPassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: beginning.filter(|_| ends.is_first),
                end_of_pass_write_index: end.filter(|_| ends.is_last),
            }
        });
        let is_whole = ends.is_first && ends.is_last;
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            label: self.label.as_deref(),
            color_attachments: &colors.collect::<Vec<_>>(),
            depth_stencil_attachment: self.depth_stencil.as_ref().map(|it| {
                wgpu::RenderPassDepthStencilAttachment {
                    view: &it.view,
                    depth_ops: it.depth_ops.map(|ops| ends.of(ops)),
                    stencil_ops: it.stencil_ops.map(|ops| ends.of(ops)),
                }
            }),
            timestamp_writes: timestamps.filter(|it| {
                is_whole
                    || it
                        .beginning_of_pass_write_index
                        .or(it.end_of_pass_write_index)
                        .is_some()
            }),
            occlusion_query_set: self.occlusion_set.as_ref(),
            multiview_mask: self.multiview_mask,
        })
    }
}
