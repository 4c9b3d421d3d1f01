//! Copies and clears, whole or in slices.

use std::ops::Range;

use qslice_drain::{Error, Position, Quantum};
use qslice_wgsl::{CopyPart, CopyPlan};

use super::{encoder::Encoder, job::WgpuJob, wgpu};

/// A copy or a clear for [`Job::transfer`](super::Job::transfer), which cuts one that is too long into slices.
///
/// Each constructor takes the arguments of the [`wgpu::CommandEncoder`] method that has its name.
#[derive(Clone, Debug)]
pub struct Transfer(Command);

pub(crate) type Texture = wgpu::TexelCopyTextureInfoBase<wgpu::Texture>;
type Texels = wgpu::TexelCopyBufferInfoBase<wgpu::Buffer>;

#[derive(Clone, Debug)]
enum Command {
    /// Each buffer has its offset. A clear has no source.
    Bytes(
        Option<(wgpu::Buffer, u64)>,
        (wgpu::Buffer, u64),
        Option<u64>,
    ),
    ToTexture(Texels, Texture, wgpu::Extent3d),
    ToBuffer(Texture, Texels, wgpu::Extent3d),
    Textures(Texture, Texture, wgpu::Extent3d),
}

pub(crate) fn texture(info: wgpu::TexelCopyTextureInfo<'_>) -> Texture {
    Texture {
        texture: info.texture.clone(),
        mip_level: info.mip_level,
        origin: info.origin,
        aspect: info.aspect,
    }
}

fn texels(info: wgpu::TexelCopyBufferInfo<'_>) -> Texels {
    Texels {
        buffer: info.buffer.clone(),
        layout: info.layout,
    }
}

impl Transfer {
    /// A copy between buffers.
    pub fn copy_buffer_to_buffer(
        source: &wgpu::Buffer,
        source_offset: u64,
        target: &wgpu::Buffer,
        target_offset: u64,
        size: impl Into<Option<u64>>,
    ) -> Self {
        Self(Command::Bytes(
            Some((source.clone(), source_offset)),
            (target.clone(), target_offset),
            size.into(),
        ))
    }

    /// A clear of a buffer.
    pub fn clear_buffer(buffer: &wgpu::Buffer, offset: u64, size: Option<u64>) -> Self {
        Self(Command::Bytes(None, (buffer.clone(), offset), size))
    }

    /// A copy from a buffer to a texture.
    pub fn copy_buffer_to_texture(
        source: wgpu::TexelCopyBufferInfo<'_>,
        target: wgpu::TexelCopyTextureInfo<'_>,
        size: wgpu::Extent3d,
    ) -> Self {
        Self(Command::ToTexture(texels(source), texture(target), size))
    }

    /// A copy from a texture to a buffer.
    pub fn copy_texture_to_buffer(
        source: wgpu::TexelCopyTextureInfo<'_>,
        target: wgpu::TexelCopyBufferInfo<'_>,
        size: wgpu::Extent3d,
    ) -> Self {
        Self(Command::ToBuffer(texture(source), texels(target), size))
    }

    /// A copy between textures.
    pub fn copy_texture_to_texture(
        source: wgpu::TexelCopyTextureInfo<'_>,
        target: wgpu::TexelCopyTextureInfo<'_>,
        size: wgpu::Extent3d,
    ) -> Self {
        Self(Command::Textures(texture(source), texture(target), size))
    }

    /// Encodes all of it.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        self.0.encode(encoder, None);
    }
}

impl Command {
    fn kind(&self) -> &'static str {
        match self {
            Self::Bytes(None, ..) => "clear_buffer",
            Self::Bytes(..) => "copy_buffer_to_buffer",
            Self::ToTexture(..) => "copy_buffer_to_texture",
            Self::ToBuffer(..) => "copy_texture_to_buffer",
            Self::Textures(..) => "copy_texture_to_texture",
        }
    }

    /// The bytes of a copy between buffers, and the texels of any other.
    fn len(&self) -> u64 {
        match self {
            Self::Bytes(source, target, size) => {
                let (buffer, offset) = source.as_ref().unwrap_or(target);
                size.unwrap_or(buffer.size().saturating_sub(*offset))
            }
            Self::ToTexture(.., size) | Self::ToBuffer(.., size) | Self::Textures(.., size) => {
                (u64::from(size.width) * u64::from(size.height))
                    .saturating_mul(size.depth_or_array_layers.into())
            }
        }
    }

    /// `None` if it is small. So too if it is out of range, since some of its parts would not be.
    fn plan(&self) -> Option<CopyPlan> {
        let (side, other, texels, size) = match self {
            Self::Bytes(source, target, _) => {
                let holds = |(buffer, offset): &(wgpu::Buffer, u64)| {
                    buffer.size().checked_sub(*offset) >= Some(self.len())
                };
                let is_valid = source.iter().chain([target]).all(holds)
                    && self.len().is_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
                return CopyPlan::bytes(self.len()).filter(|_| is_valid);
            }
            Self::ToTexture(texels, side, size) | Self::ToBuffer(side, texels, size) => {
                (side, None, Some(texels), size)
            }
            Self::Textures(source, target, size) => (source, Some(target), None, size),
        };
        let format = side.texture.format();
        let (width, height) = format.block_dimensions();
        // Only depth has no size, and none has more than this.
        let block = format.block_copy_size(Some(side.aspect)).unwrap_or(4);
        let row_bytes = u64::from(size.width / width) * u64::from(block);
        let (rows, images) = (
            u64::from(size.height / height),
            u64::from(size.depth_or_array_layers),
        );
        let whole_images = format.is_depth_stencil_format() || side.texture.sample_count() > 1;
        let plan = CopyPlan::rows(row_bytes, rows, images, whole_images)?;
        let holds = |texels: &Texels| {
            let per_image = texels
                .layout
                .rows_per_image
                .map(u64::from)
                .or((images == 1).then_some(rows))?;
            let last_row = (per_image * (images - 1) + rows - 1)
                .checked_mul(texels.layout.bytes_per_row?.into())?;
            let room = texels
                .buffer
                .size()
                .checked_sub(texels.layout.offset)?
                .checked_sub(last_row)?;
            Some(per_image >= rows && room >= row_bytes)
        };
        let is_valid = size.height.is_multiple_of(height)
            && contains(side, size)
            && other.is_none_or(|other| other.texture != side.texture && contains(other, size))
            && texels.is_none_or(|it| holds(it) == Some(true));
        is_valid.then_some(plan)
    }

    fn encode(&self, encoder: &mut wgpu::CommandEncoder, part: Option<CopyPart>) {
        let [row, image] = part
            .as_ref()
            .map_or([0, 0], |it| [it.rows.start, it.images.start]);
        let len = |range: &Range<u64>| range.end - range.start;
        let block_height = |side: &Texture| side.texture.format().block_dimensions().1;
        let extent = |side: &Texture, size: &wgpu::Extent3d| {
            part.as_ref().map_or(*size, |part| wgpu::Extent3d {
                width: size.width,
                height: len(&part.rows) as u32 * block_height(side),
                depth_or_array_layers: len(&part.images) as u32,
            })
        };
        match self {
            Self::Bytes(source, (target, offset), size) => {
                let (offset, size) = (
                    offset.saturating_add(row),
                    part.as_ref().map(|it| len(&it.rows)).or(*size),
                );
                match source {
                    Some((source, start)) => encoder.copy_buffer_to_buffer(
                        source,
                        start.saturating_add(row),
                        target,
                        offset,
                        size,
                    ),
                    None => encoder.clear_buffer(target, offset, size),
                }
            }
            Self::ToTexture(source, target, size) => {
                encoder.copy_buffer_to_texture(
                    texels_from(source, row, image),
                    texture_from(target, row, image),
                    extent(target, size),
                );
            }
            Self::ToBuffer(source, target, size) => {
                encoder.copy_texture_to_buffer(
                    texture_from(source, row, image),
                    texels_from(target, row, image),
                    extent(source, size),
                );
            }
            Self::Textures(source, target, size) => {
                encoder.copy_texture_to_texture(
                    texture_from(source, row, image),
                    texture_from(target, row, image),
                    extent(source, size),
                );
            }
        }
    }
}

/// Whether a texture has the rows and the images of a copy.
fn contains(side: &Texture, size: &wgpu::Extent3d) -> bool {
    let texture = &side.texture;
    side.mip_level < texture.mip_level_count() && {
        let level = texture
            .size()
            .mip_level_size(side.mip_level, texture.dimension())
            .physical_size(texture.format());
        side.origin.y.saturating_add(size.height) <= level.height
            && side.origin.z.saturating_add(size.depth_or_array_layers)
                <= level.depth_or_array_layers
    }
}

/// One side of a copy, from this row of blocks in this image.
pub(crate) fn texture_from(side: &Texture, row: u64, image: u64) -> wgpu::TexelCopyTextureInfo<'_> {
    let y = side
        .origin
        .y
        .saturating_add(row as u32 * side.texture.format().block_dimensions().1);
    wgpu::TexelCopyTextureInfo {
        texture: &side.texture,
        mip_level: side.mip_level,
        origin: wgpu::Origin3d {
            y,
            z: side.origin.z.saturating_add(image as u32),
            ..side.origin
        },
        aspect: side.aspect,
    }
}

fn texels_from(side: &Texels, row: u64, image: u64) -> wgpu::TexelCopyBufferInfo<'_> {
    let mut layout = side.layout;
    let rows = image * u64::from(layout.rows_per_image.unwrap_or(0)) + row;
    let skipped = rows.saturating_mul(layout.bytes_per_row.unwrap_or(0).into());
    layout.offset = layout.offset.saturating_add(skipped);
    wgpu::TexelCopyBufferInfo {
        buffer: &side.buffer,
        layout,
    }
}

impl WgpuJob<'_> {
    pub(crate) async fn transfer(&mut self, transfer: &Transfer) -> Result<Position, Error> {
        let (command, quantum) = (&transfer.0, Quantum::new(transfer.0.kind()).dispatches(0));
        let Some(plan) = command.plan() else {
            return self
                .inner
                .push(quantum.work(command.len()), |batch| {
                    command.encode(batch.commands(), None)
                })
                .await;
        };
        match command {
            Command::Bytes(source, target, _) => self.check_same_target((source, target)),
            Command::ToBuffer(_, target, _) => {
                self.check_same_target((&target.buffer, target.layout.offset))
            }
            Command::ToTexture(_, target, _) | Command::Textures(_, target, _) => {
                self.check_same_target((&target.texture, target.mip_level, target.origin))
            }
        }?;
        let encode = |batch: &mut Encoder, range| {
            plan.parts(range)
                .for_each(|part| command.encode(batch.commands(), Some(part)));
        };
        // Small ones take a time of their own, which says nothing of a slice's.
        let kind = format!("large {}", command.kind());
        let quantum = Quantum::new(&kind).dispatches(0).work(plan.work());
        self.inner
            .push_divisible(quantum, plan.slices(), encode)
            .await
    }
}
