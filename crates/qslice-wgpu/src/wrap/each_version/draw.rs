//! Records what render passes and render bundles have in common, and makes bundles.

use std::{fmt, ops::Range, sync::Arc};

use super::{
    SliceSize,
    bind_group::SharedGroup,
    buffer::Buffer,
    context::{Context, Owned},
    errors::{Foreign, catching},
    on_wgpu::RecordedPass,
    placeholder::Placeholder,
    render_pipeline::RenderPipeline,
    since_31,
    wgpu::{self, custom::*, util::RenderEncoder},
};
use crate::wrap::{
    digest::Digest,
    uses::{Access, Use},
};

pub(super) enum Draw {
    /// With whether its vertex and its fragment shader may loop.
    Pipeline(wgpu::RenderPipeline, [bool; 2]),
    Group(u32, Option<wgpu::BindGroup>, Box<[u32]>),
    Indices((wgpu::Buffer, Range<u64>), wgpu::IndexFormat),
    Vertices(u32, Option<(wgpu::Buffer, Range<u64>)>),
    Immediates(u32, Box<[u8]>),
    Direct(Range<u32>, Range<u32>),
    Indexed(Range<u32>, i32, Range<u32>),
    Indirect(wgpu::Buffer, u64),
    IndexedIndirect(wgpu::Buffer, u64),
    /// One that a bundle can't hold.
    OfPass(Box<dyn FnOnce(&mut RecordedPass) + Send + Sync>),
}

impl Draw {
    /// It passes over one that only a pass can hold.
    pub(super) fn encode<'a>(&'a self, encoder: &mut impl RenderEncoder<'a>) {
        let slice = |(buffer, range): &'a (wgpu::Buffer, Range<u64>)| buffer.slice(range.clone());
        match self {
            Self::Pipeline(pipeline, _) => encoder.set_pipeline(pipeline),
            Self::Group(index, group, offsets) => {
                encoder.set_bind_group(*index, group.as_ref(), offsets)
            }
            Self::Indices(part, format) => encoder.set_index_buffer(slice(part), *format),
            Self::Vertices(slot, part) => {
                encoder.set_vertex_buffer(*slot, part.as_ref().map(slice))
            }
            Self::Immediates(offset, data) => encoder.set_immediates(*offset, data),
            Self::Direct(vertices, instances) => encoder.draw(vertices.clone(), instances.clone()),
            Self::Indexed(indices, base, instances) => {
                encoder.draw_indexed(indices.clone(), *base, instances.clone())
            }
            Self::Indirect(buffer, offset) => encoder.draw_indirect(buffer, *offset),
            Self::IndexedIndirect(buffer, offset) => encoder.draw_indexed_indirect(buffer, *offset),
            Self::OfPass(_) => {}
        }
    }

    pub(super) fn add_to(self, pass: &mut RecordedPass) {
        match self {
            Self::Pipeline(pipeline, loops) => {
                pass.set_loops(Some(loops));
                pass.set_pipeline(&pipeline);
            }
            Self::Group(index, group, offsets) => {
                pass.set_bind_group(index, group.as_ref(), &offsets)
            }
            Self::Indices((buffer, range), format) => {
                pass.set_index_buffer(buffer.slice(range), format)
            }
            Self::Vertices(slot, Some((buffer, range))) => {
                pass.set_vertex_buffer(slot, buffer.slice(range))
            }
            Self::Vertices(slot, None) => {
                pass.add_state(move |pass| pass.set_vertex_buffer(slot, None))
            }
            Self::Immediates(offset, data) => pass.set_immediates(offset, &data),
            Self::Direct(vertices, instances) => pass.draw(vertices, instances),
            Self::Indexed(indices, base, instances) => pass.draw_indexed(indices, base, instances),
            Self::Indirect(buffer, offset) => pass.draw_indirect(&buffer, offset),
            Self::IndexedIndirect(buffer, offset) => pass.draw_indexed_indirect(&buffer, offset),
            Self::OfPass(add) => add(pass),
        }
    }
}

impl fmt::Debug for Draw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draw").finish_non_exhaustive()
    }
}

/// What some draws use, and what their cost follows.
#[derive(Debug, Default)]
pub(super) struct Summary {
    pub(super) uses: Vec<Use>,
    /// Of their pipelines.
    pub(super) digest: Digest,
    pub(super) vertices: u64,
    /// Why their pass can't be cut.
    pub(super) refusal: Option<&'static str>,
    has_unread_shader: bool,
    binds_writable: bool,
}

impl Summary {
    fn check_unread(&mut self) {
        if self.has_unread_shader && self.binds_writable {
            self.refusal = Some("it binds writable storage, and has a shader that isn't WGSL");
        }
    }
}

#[derive(Debug)]
pub(super) struct Draws {
    pub(super) context: Arc<Context>,
    pub(super) list: Vec<Draw>,
    pub(super) summary: Summary,
    pub(super) outcome: Result<(), Foreign>,
}

impl Draws {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            list: Vec::new(),
            summary: Summary::default(),
            outcome: Ok(()),
        }
    }

    pub(super) fn record(&mut self, draw: impl FnOnce(&mut Self) -> Result<Draw, Foreign>) {
        match draw(self) {
            Ok(draw) => self.list.push(draw),
            Err(foreign) => self.outcome = Err(foreign),
        }
    }

    pub(super) fn pipeline(&mut self, pipeline: &DispatchRenderPipeline) -> Result<Draw, Foreign> {
        let pipeline: &RenderPipeline = pipeline.as_custom().ok_or(Foreign)?;
        self.summary.digest = self.summary.digest.and(pipeline.stages.digest.0);
        self.summary.has_unread_shader |= pipeline.stages.are_unread;
        self.summary.check_unread();
        if pipeline.stages.forbid_cuts {
            self.summary.refusal =
                Some("a shader of it writes to storage in a way that a cut could change");
        }
        Ok(Draw::Pipeline(pipeline.real.clone(), pipeline.stages.loops))
    }

    pub(super) fn group(
        &mut self,
        group: &DispatchBindGroup,
        offsets: &[u32],
    ) -> Result<wgpu::BindGroup, Foreign> {
        let group = SharedGroup::new(self.context.id, group)?;
        for (_, memory) in group.uses(offsets) {
            self.summary.binds_writable |=
                matches!(memory.access, Access::Write | Access::ReadWrite);
            self.summary.uses.push(memory);
        }
        self.summary.check_unread();
        Ok(group.real.clone())
    }

    /// Gives the real buffer, and the range that is read.
    pub(super) fn read(
        &mut self,
        buffer: &DispatchBuffer,
        offset: u64,
        size: Option<SliceSize>,
    ) -> Result<(wgpu::Buffer, Range<u64>), Foreign> {
        let buffer: &Buffer = self.context.own(buffer.as_custom())?;
        #[allow(
            clippy::useless_conversion,
            reason = "the type differs between versions"
        )]
        let part = buffer.part(offset, size.map(u64::from), Access::Read);
        self.summary.uses.push(part.clone());
        Ok((buffer.real.clone(), part.range))
    }

    /// Gives the real buffer that has an indirect draw's arguments.
    pub(super) fn arguments(
        &mut self,
        buffer: &DispatchBuffer,
        offset: u64,
    ) -> Result<wgpu::Buffer, Foreign> {
        Ok(self.read(buffer, offset, None)?.0)
    }

    pub(super) fn count(&mut self, vertices: &Range<u32>, instances: &Range<u32>) {
        self.summary.vertices = self
            .summary
            .vertices
            .saturating_add(vertices.len() as u64 * instances.len() as u64);
    }
}

/// The methods that the traits for passes and for bundles share, for a type with the field `draws`.
macro_rules! shared_methods {
    () => {
        fn set_pipeline(&mut self, pipeline: &DispatchRenderPipeline) {
            self.draws.record(|draws| draws.pipeline(pipeline));
        }

        fn set_bind_group(
            &mut self,
            index: u32,
            group: Option<&DispatchBindGroup>,
            offsets: &[u32],
        ) {
            self.draws.record(|draws| {
                let group = group.map(|group| draws.group(group, offsets)).transpose()?;
                Ok(Draw::Group(index, group, offsets.into()))
            });
        }

        fn set_index_buffer(
            &mut self,
            buffer: &DispatchBuffer,
            format: wgpu::IndexFormat,
            offset: u64,
            size: Option<SliceSize>,
        ) {
            self.draws
                .record(|draws| Ok(Draw::Indices(draws.read(buffer, offset, size)?, format)));
        }

        fn set_vertex_buffer(
            &mut self,
            slot: u32,
            buffer: Option<&DispatchBuffer>,
            offset: u64,
            size: Option<SliceSize>,
        ) {
            self.draws.record(|draws| {
                let part = buffer.map(|buffer| draws.read(buffer, offset, size));
                Ok(Draw::Vertices(slot, part.transpose()?))
            });
        }

        fn set_immediates(&mut self, offset: u32, data: &[u8]) {
            self.draws.list.push(Draw::Immediates(offset, data.into()));
        }

        fn draw(&mut self, vertices: Range<u32>, instances: Range<u32>) {
            self.draws.count(&vertices, &instances);
            self.draws.list.push(Draw::Direct(vertices, instances));
        }

        fn draw_indexed(&mut self, indices: Range<u32>, base: i32, instances: Range<u32>) {
            self.draws.count(&indices, &instances);
            self.draws
                .list
                .push(Draw::Indexed(indices, base, instances));
        }

        fn draw_indirect(&mut self, buffer: &DispatchBuffer, offset: u64) {
            self.draws
                .record(|draws| Ok(Draw::Indirect(draws.arguments(buffer, offset)?, offset)));
        }

        fn draw_indexed_indirect(&mut self, buffer: &DispatchBuffer, offset: u64) {
            self.draws.record(|draws| {
                Ok(Draw::IndexedIndirect(
                    draws.arguments(buffer, offset)?,
                    offset,
                ))
            });
        }
    };
}
pub(super) use shared_methods;

#[derive(Debug)]
pub(super) struct Bundle {
    context: Arc<Context>,
    pub(super) real: wgpu::RenderBundle,
    pub(super) summary: Summary,
    pub(super) draws: qslice_wgsl::Draw,
}

/// What the plan of a pass needs to know of a bundle with these calls.
fn joined(list: &[Draw]) -> qslice_wgsl::Draw {
    let mut loops = [false; 2];
    qslice_wgsl::Draw::bundle(list.iter().filter_map(|call| {
        let mut draw = match call {
            Draw::Pipeline(_, of_pipeline) => {
                loops = *of_pipeline;
                return None;
            }
            Draw::Direct(vertices, instances) | Draw::Indexed(vertices, _, instances) => {
                qslice_wgsl::Draw::new(vertices.len() as u32, instances.len() as u32)
            }
            Draw::Indirect(..) | Draw::IndexedIndirect(..) => qslice_wgsl::Draw::indirect(),
            _ => return None,
        };
        [draw.vertex_loops, draw.fragment_loops] = loops;
        Some(draw)
    }))
}

impl Owned for Bundle {
    fn context(&self) -> &Context {
        &self.context
    }
}

impl RenderBundleInterface for Bundle {}

/// wgpu's own can't be kept, since it borrows all that it records and isn't `Send`.
#[derive(Debug)]
pub(super) struct BundleEncoder {
    draws: Draws,
    label: Option<String>,
    color_formats: Vec<Option<wgpu::TextureFormat>>,
    rest: wgpu::RenderBundleEncoderDescriptor<'static>,
    /// Whether each call on a debug group was a push. Only their errors are kept.
    #[allow(dead_code, reason = "wgpu 30 has no debug groups in bundles")]
    debug_calls: Vec<bool>,
}

impl BundleEncoder {
    pub(super) fn new(
        context: &Arc<Context>,
        desc: &wgpu::RenderBundleEncoderDescriptor<'_>,
    ) -> Self {
        context.forward(|| context.device.create_render_bundle_encoder(desc));
        Self {
            draws: Draws::new(context),
            label: desc.label.map(Into::into),
            color_formats: desc.color_formats.to_vec(),
            debug_calls: Vec::new(),
            rest: wgpu::RenderBundleEncoderDescriptor {
                label: None,
                color_formats: &[],
                ..*desc
            },
        }
    }
}

impl RenderBundleEncoderInterface for BundleEncoder {
    shared_methods!();

    since_31! {
        fn insert_debug_marker(&mut self, _: &str) {}

        fn push_debug_group(&mut self, _: &str) {
            self.debug_calls.push(true);
        }

        fn pop_debug_group(&mut self) {
            self.debug_calls.push(false);
        }
    }

    fn finish(self, desc: &wgpu::RenderBundleDescriptor<'_>) -> DispatchRenderBundle {
        let Draws {
            context,
            list,
            summary,
            outcome,
        } = self.draws;
        if outcome.is_err() {
            context.refuse("RenderBundleEncoder::finish", Foreign::CAUSE);
            return DispatchRenderBundle::custom(Placeholder);
        }
        let (label, color_formats) = (self.label.as_deref(), &self.color_formats);
        let encoder_desc = wgpu::RenderBundleEncoderDescriptor {
            label,
            color_formats,
            ..self.rest
        };
        // An error in the descriptor has been raised already.
        let (mut encoder, _) = catching(&context.device, || {
            context.device.create_render_bundle_encoder(&encoder_desc)
        });
        let real = context.forward(|| {
            list.iter().for_each(|draw| draw.encode(&mut encoder));
            since_31! {
                for &is_push in &self.debug_calls {
                    if is_push {
                        encoder.push_debug_group("");
                    } else {
                        encoder.pop_debug_group();
                    }
                }
            }
            encoder.finish(desc)
        });
        DispatchRenderBundle::custom(Bundle {
            context,
            real,
            summary,
            draws: joined(&list),
        })
    }

    fn finish_boxed(
        self: Box<Self>,
        desc: &wgpu::RenderBundleDescriptor<'_>,
    ) -> DispatchRenderBundle {
        (*self).finish(desc)
    }
}
