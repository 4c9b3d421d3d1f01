//! Records a command buffer.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    buffer::Buffer,
    command::{Command, Transfer, Whole},
    compute_pass::ComputePass,
    context::{Context, Owned},
    errors::{Foreign, catching},
    on_wgpu,
    placeholder::NO_RAY_TRACING,
    recording::{LOCKED, OpenPass, Recording, Shared},
    render_pass::RenderPass,
    since_31,
    texels::Texels,
    texture::{QuerySet, Texture},
    validate::validate,
    wgpu::{self, BufferUsages, custom::*},
};
use crate::wrap::uses::{Access, Extent, Rows, Use};

#[derive(Debug)]
pub(super) struct Encoder {
    shared: Arc<Shared>,
    label: Option<String>,
}

#[derive(Debug)]
pub(super) struct CommandBuffer {
    context: Arc<Context>,
    /// Its commands, or a real one that is invalid, whose submit gives wgpu's error. A submit takes them.
    pub(super) content: Mutex<Option<Result<Valid, wgpu::CommandBuffer>>>,
}

/// The commands of a valid command buffer, and the real one if that was kept.
type Valid = (Vec<Command>, Option<wgpu::CommandBuffer>);

impl Owned for CommandBuffer {
    fn context(&self) -> &Context {
        &self.context
    }
}

impl CommandBufferInterface for CommandBuffer {}

impl Encoder {
    pub(super) fn new(context: &Arc<Context>, label: Option<&str>) -> Self {
        let shared = Shared {
            context: context.clone(),
            recording: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            label: label.map(Into::into),
        }
    }

    fn change(&self, change: impl FnOnce(&mut Recording) -> Result<(), &'static str>) {
        let mut recording = self.shared.recording.lock();
        let outcome = if recording.has_open_pass {
            Err(LOCKED)
        } else {
            change(&mut recording)
        };
        recording.refusal = recording.refusal.or(outcome.err());
    }

    fn record(&self, command: impl FnOnce(&Context) -> Result<Command, Foreign>) {
        let command = command(&self.shared.context).map_err(|_| Foreign::CAUSE);
        self.change(|recording| command.map(|command| recording.commands.push(command)));
    }

    fn record_whole(&self, command: impl FnOnce(&Context) -> Result<Whole, Foreign>) {
        self.record(|context| command(context).map(Command::Whole));
    }

    fn open_pass(&self, label: Option<&str>) -> OpenPass {
        let mut recording = self.shared.recording.lock();
        let was_open = std::mem::replace(&mut recording.has_open_pass, true);
        let is_nested = was_open && recording.refusal.is_none();
        if is_nested {
            recording.refusal = Some(LOCKED);
        }
        OpenPass {
            shared: self.shared.clone(),
            label: label.map(Into::into),
            is_nested,
            has_foreign_object: false,
        }
    }

    /// A real command buffer that is invalid, and wgpu's own error for an encoder that was locked.
    fn locked_real_buffer(&self) -> (wgpu::CommandBuffer, Option<wgpu::Error>) {
        let (device, label) = (&self.shared.context.device, self.label.as_deref());
        catching(device, || {
            let mut encoder =
                device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label });
            let pass = encoder
                .begin_compute_pass(&Default::default())
                .forget_lifetime();
            encoder.insert_debug_marker("");
            drop(pass);
            encoder.finish()
        })
    }
}

/// The buffer's side of a copy of texels: the same on the real buffer, and the memory that it uses.
fn texel_buffer<'a>(
    context: &Context,
    info: wgpu::TexelCopyBufferInfo<'a>,
    wgpu::TexelCopyTextureInfo {
        texture, aspect, ..
    }: wgpu::TexelCopyTextureInfo<'_>,
    size: wgpu::Extent3d,
    access: Access,
) -> Result<(wgpu::TexelCopyBufferInfo<'a>, Use), Foreign> {
    let (buffer, format) = (
        context.own::<Buffer>(info.buffer.as_custom())?,
        texture.format(),
    );
    let (block_width, block_height) = format.block_dimensions();
    let row_stride = u64::from(info.layout.bytes_per_row.unwrap_or(0));
    let rows = Rows {
        start: info.layout.offset,
        len: u64::from(size.width / block_width)
            * u64::from(format.block_copy_size(Some(aspect)).unwrap_or(0)),
        per_image: (size.height / block_height).into(),
        images: size.depth_or_array_layers.into(),
        row_stride,
        image_stride: row_stride * u64::from(info.layout.rows_per_image.unwrap_or(0)),
    };
    let memory = Use {
        extent: Extent::Rows([rows].into()),
        ..Use::whole(&buffer.resource, access)
    };
    let buffer = &buffer.real;
    Ok((wgpu::TexelCopyBufferInfo { buffer, ..info }, memory))
}

/// A copy to or from a texture, which wgpu validates.
fn of_texels(real: on_wgpu::Transfer, uses: Vec<Use>) -> Command {
    Command::Transfer(Transfer {
        real,
        uses,
        is_known_valid: false,
    })
}

impl CommandEncoderInterface for Encoder {
    fn copy_buffer_to_buffer(
        &self,
        source: &DispatchBuffer,
        start: u64,
        target: &DispatchBuffer,
        offset: u64,
        size: Option<u64>,
    ) {
        self.record(|context| {
            let (source, target): (&Buffer, &Buffer) = (
                context.own(source.as_custom())?,
                context.own(target.as_custom())?,
            );
            let read = source.part(start, size, Access::Read);
            let len = size.unwrap_or(read.len());
            Ok(Command::Transfer(Transfer {
                real: on_wgpu::Transfer::copy_buffer_to_buffer(
                    &source.real,
                    start,
                    &target.real,
                    offset,
                    size,
                ),
                uses: vec![target.part(offset, Some(len), Access::Write), read],
                // Some adapters restrict the copies of index buffers.
                is_known_valid: source.allows(BufferUsages::COPY_SRC, start, len)
                    && target.allows(BufferUsages::COPY_DST, offset, len)
                    && source.real != target.real
                    && !(source.real.usage() | target.real.usage()).contains(BufferUsages::INDEX),
            }))
        });
    }

    fn clear_buffer(&self, target: &DispatchBuffer, offset: u64, size: Option<u64>) {
        self.record(|context| {
            let target: &Buffer = context.own(target.as_custom())?;
            let written = target.part(offset, size, Access::Write);
            Ok(Command::Transfer(Transfer {
                real: on_wgpu::Transfer::clear_buffer(&target.real, offset, size),
                is_known_valid: target.allows(
                    BufferUsages::COPY_DST,
                    offset,
                    size.unwrap_or(written.len()),
                ),
                uses: vec![written],
            }))
        });
    }

    fn copy_buffer_to_texture(
        &self,
        source: wgpu::TexelCopyBufferInfo<'_>,
        target: wgpu::TexelCopyTextureInfo<'_>,
        size: wgpu::Extent3d,
    ) {
        self.record(|context| {
            let (target, written) = Texture::side_of_copy(context, target, size, Access::Write)?;
            let (source, read) = texel_buffer(context, source, target, size, Access::Read)?;
            let real = on_wgpu::Transfer::copy_buffer_to_texture(source, target, size);
            Ok(of_texels(real, vec![written, read]))
        });
    }

    fn copy_texture_to_buffer(
        &self,
        source: wgpu::TexelCopyTextureInfo<'_>,
        target: wgpu::TexelCopyBufferInfo<'_>,
        size: wgpu::Extent3d,
    ) {
        self.record(|context| {
            let (source, read) = Texture::side_of_copy(context, source, size, Access::Read)?;
            let (target, written) = texel_buffer(context, target, source, size, Access::Write)?;
            let real = on_wgpu::Transfer::copy_texture_to_buffer(source, target, size);
            Ok(of_texels(real, vec![written, read]))
        });
    }

    fn copy_texture_to_texture(
        &self,
        source: wgpu::TexelCopyTextureInfo<'_>,
        target: wgpu::TexelCopyTextureInfo<'_>,
        size: wgpu::Extent3d,
    ) {
        self.record(|context| {
            let (source, read) = Texture::side_of_copy(context, source, size, Access::Read)?;
            let (target, written) = Texture::side_of_copy(context, target, size, Access::Write)?;
            let real = on_wgpu::Transfer::copy_texture_to_texture(source, target, size);
            Ok(of_texels(real, vec![written, read]))
        });
    }

    fn clear_texture(&self, texture: &DispatchTexture, range: &wgpu::ImageSubresourceRange) {
        self.record_whole(|context| {
            let texture: &Texture = context.own(texture.as_custom())?;
            let (real, range) = (texture.real.clone(), *range);
            let uses = vec![texture.part(&Texels::of_layers(&real, &range), Access::Write)];
            let whole = Whole::new("clear_texture", uses, move |encoder| {
                encoder.clear_texture(&real, &range)
            });
            Ok(Whole {
                work: texture.resource.size,
                ..whole
            })
        });
    }

    fn begin_compute_pass(&self, desc: &wgpu::ComputePassDescriptor<'_>) -> DispatchComputePass {
        DispatchComputePass::custom(ComputePass::new(self.open_pass(desc.label), desc))
    }

    fn begin_render_pass(&self, desc: &wgpu::RenderPassDescriptor<'_>) -> DispatchRenderPass {
        DispatchRenderPass::custom(RenderPass::new(self.open_pass(desc.label), desc))
    }

    since_31! {
        fn begin_ray_tracing_pass(&self, _: &wgpu::RayTracingPassDescriptor<'_>) -> DispatchRayTracingPass {
            self.change(|_| Err(NO_RAY_TRACING));
            DispatchRayTracingPass::custom(super::placeholder::RayTracingPass)
        }
    }

    fn finish(&mut self) -> DispatchCommandBuffer {
        let finished = Recording {
            is_finished: true,
            ..Recording::default()
        };
        let recording = std::mem::replace(&mut *self.shared.recording.lock(), finished);
        let context = &self.shared.context;
        let mut commands = recording.commands;
        if recording.debug_depth > 0 {
            let unpopped = Whole::new("", Vec::new(), |encoder| encoder.push_debug_group(""));
            commands.push(Command::Whole(unpopped));
        }
        let content = match recording
            .refusal
            .or(recording.has_open_pass.then_some(LOCKED))
        {
            Some(cause) => {
                let (real, error) = self.locked_real_buffer();
                match error {
                    Some(error) if cause == LOCKED => context.errors.raise(error),
                    _ => context.refuse("CommandEncoder::finish", cause),
                }
                Err(real)
            }
            None => validate(context, self.label.as_deref(), &mut commands)
                .map(|real| (commands, real))
                .map_err(|invalid| {
                    context.errors.raise(invalid.0);
                    invalid.1
                }),
        };
        DispatchCommandBuffer::custom(CommandBuffer {
            context: context.clone(),
            content: Mutex::new(Some(content)),
        })
    }

    /// Debug groups and markers are left out, since a cut could split a group. Only their errors are kept.
    fn insert_debug_marker(&self, _: &str) {
        self.change(|_| Ok(()));
    }

    fn push_debug_group(&self, _: &str) {
        self.change(|recording| {
            recording.debug_depth += 1;
            Ok(())
        });
    }

    fn pop_debug_group(&self) {
        self.change(|recording| {
            let unpushed = || {
                Command::Whole(Whole::new(
                    "",
                    Vec::new(),
                    wgpu::CommandEncoder::pop_debug_group,
                ))
            };
            match recording.debug_depth.checked_sub(1) {
                Some(depth) => recording.debug_depth = depth,
                None => recording.commands.push(unpushed()),
            }
            Ok(())
        });
    }

    fn write_timestamp(&self, set: &DispatchQuerySet, index: u32) {
        self.record_whole(|context| {
            let mut uses = Vec::new();
            let set = context.own::<QuerySet>(set.as_custom())?.add_to(&mut uses);
            Ok(Whole::new("write_timestamp", uses, move |encoder| {
                encoder.write_timestamp(&set, index)
            }))
        });
    }

    fn resolve_query_set(
        &self,
        set: &DispatchQuerySet,
        first: u32,
        count: u32,
        target: &DispatchBuffer,
        offset: u64,
    ) {
        self.record_whole(|context| {
            let target: &Buffer = context.own(target.as_custom())?;
            let size = u64::from(count) * u64::from(wgpu::QUERY_SIZE);
            let set: &QuerySet = context.own(set.as_custom())?;
            let uses = vec![
                target.part(offset, Some(size), Access::Write),
                set.part(first..first.saturating_add(count), Access::Read),
            ];
            let (set, target) = (set.real.clone(), target.real.clone());
            Ok(Whole::new("resolve_query_set", uses, move |encoder| {
                encoder.resolve_query_set(&set, first..first + count, &target, offset);
            }))
        });
    }

    fn mark_acceleration_structures_built<'a>(
        &self,
        _: &mut dyn Iterator<Item = &'a wgpu::Blas>,
        _: &mut dyn Iterator<Item = &'a wgpu::Tlas>,
    ) {
        self.change(|_| Err(NO_RAY_TRACING));
    }

    fn build_acceleration_structures<'a>(
        &self,
        _: &mut dyn Iterator<Item = &'a wgpu::BlasBuildEntry<'a>>,
        _: &mut dyn Iterator<Item = &'a wgpu::Tlas>,
    ) {
        self.change(|_| Err(NO_RAY_TRACING));
    }

    fn transition_resources<'a>(
        &mut self,
        buffers: &mut dyn Iterator<Item = wgpu::BufferTransition<&'a DispatchBuffer>>,
        textures: &mut dyn Iterator<Item = wgpu::TextureTransition<&'a DispatchTexture>>,
    ) {
        self.record_whole(|context| {
            let (mut uses, mut real_buffers, mut real_textures) =
                (Vec::new(), Vec::new(), Vec::new());
            for transition in buffers {
                let buffer: &Buffer = context.own(transition.buffer.as_custom())?;
                uses.push(Use::whole(&buffer.resource, Access::None));
                real_buffers.push((buffer.real.clone(), transition.state));
            }
            for transition in textures {
                let texture: &Texture = context.own(transition.texture.as_custom())?;
                uses.push(Use::whole(&texture.resource, Access::None));
                real_textures.push((texture.real.clone(), transition.selector, transition.state));
            }
            Ok(Whole::new("transition_resources", uses, move |encoder| {
                encoder.transition_resources(
                    real_buffers
                        .iter()
                        .map(|(buffer, state)| wgpu::BufferTransition {
                            buffer,
                            state: *state,
                        }),
                    real_textures.iter().map(|(texture, selector, state)| {
                        wgpu::TextureTransition {
                            texture,
                            selector: selector.clone(),
                            state: *state,
                        }
                    }),
                );
            }))
        });
    }
}
