//! Uploads that keep their place in a job.
//!
//! Each is a divisible quantum, so a large one keeps the bound and the cap on upload bytes.

use std::ops::Range;

use bytemuck::NoUninit;
use qslice_drain::{Error, Fault, Position, Quantum, Slices};

use super::{
    encoder::Encoder,
    job::WgpuJob,
    wgpu::{self, BufferUsages, COPY_BUFFER_ALIGNMENT, COPY_BYTES_PER_ROW_ALIGNMENT},
};

/// An upload is not cut finer than this, unless the policy's cap is smaller still.
const GRANULE: u64 = 64 << 10;

/// Checks that `bytes` of `buffer` can be copied, and gives their number.
pub(crate) fn check_range(
    action: &str,
    buffer: &wgpu::Buffer,
    usage: BufferUsages,
    bytes: &Range<u64>,
) -> Result<u64, Error> {
    let problem = if !buffer.usage().contains(usage) {
        format!("it was created without {usage:?}")
    } else if bytes.start > bytes.end || bytes.end > buffer.size() {
        format!("it has {} bytes", buffer.size())
    } else if !(bytes.start | bytes.end).is_multiple_of(COPY_BUFFER_ALIGNMENT) {
        "both ends must be multiples of 4".to_owned()
    } else {
        return Ok(bytes.end - bytes.start);
    };
    Err(Error::Argument(format!(
        "can't {action} bytes {bytes:?} of the buffer: {problem}"
    )))
}

impl WgpuJob<'_> {
    pub(crate) async fn write_buffer<T: NoUninit>(
        &mut self,
        buffer: &wgpu::Buffer,
        offset: u64,
        data: &[T],
    ) -> Result<Position, Error> {
        let data: &[u8] = bytemuck::cast_slice(data);
        let target = offset..offset.saturating_add(data.len() as u64);
        let size = check_range("write", buffer, BufferUsages::COPY_DST, &target)?;
        self.check_same_target((buffer, offset))?;
        let granule = (self.upload_granule() & !3).max(COPY_BUFFER_ALIGNMENT);
        self.upload("write_buffer", size, size, granule, |batch, bytes| {
            let size = bytes.end - bytes.start;
            let region = batch.stage(size, wgpu::MAP_ALIGNMENT)?;
            region.write(0, &data[bytes.start as usize..bytes.end as usize])?;
            let (commands, target) = (batch.commands(), offset + bytes.start);
            commands.copy_buffer_to_buffer(&region.buffer, region.offset, buffer, target, size);
            Ok(())
        })
        .await
    }

    pub(crate) async fn write_texture(
        &mut self,
        texture: wgpu::TexelCopyTextureInfo<'_>,
        data: &[u8],
        layout: wgpu::TexelCopyBufferLayout,
        size: wgpu::Extent3d,
    ) -> Result<Position, Error> {
        let rows = Rows::new(texture, data, layout, size)
            .map_err(|problem| Error::Argument(format!("can't write the texture: {problem}")))?;
        let origin = texture.origin;
        self.check_same_target((
            texture.texture,
            texture.mip_level,
            [origin.x, origin.y, origin.z],
        ))?;
        // Depth and stencil images can only be copied whole.
        let granule = if texture.texture.format().is_depth_stencil_format() {
            rows.per_image
        } else {
            self.upload_granule() / rows.padded.max(1)
        };
        let bytes = rows.count * rows.padded;
        self.upload(
            "write_texture",
            bytes,
            rows.count,
            granule,
            |batch, mut slice| {
                while !slice.is_empty() {
                    let image_end = (slice.start + 1).next_multiple_of(rows.per_image);
                    rows.copy(batch, slice.start..image_end.min(slice.end))?;
                    slice.start = image_end;
                }
                Ok(())
            },
        )
        .await
    }

    fn upload_granule(&self) -> u64 {
        let cap = self.inner.policy().rule().upload_bytes();
        cap.map_or(GRANULE, |cap| cap.min(GRANULE))
    }

    async fn upload(
        &mut self,
        kind: &str,
        bytes: u64,
        items: u64,
        granule: u64,
        mut copy: impl FnMut(&mut Encoder, Range<u64>) -> Result<(), Fault>,
    ) -> Result<Position, Error> {
        let quantum = Quantum::new(kind).dispatches(0).upload_bytes(bytes);
        let slices = Slices::new(0..items).granularity(granule);
        self.inner
            .push_divisible(quantum, slices, |batch, slice| {
                if !slice.is_empty() {
                    batch.attempt(|batch| copy(batch, slice));
                }
            })
            .await
    }
}

fn check_target(
    target: wgpu::TexelCopyTextureInfo<'_>,
    size: wgpu::Extent3d,
) -> Result<(), String> {
    let (texture, origin, level) = (target.texture, target.origin, target.mip_level);
    if !texture.usage().contains(wgpu::TextureUsages::COPY_DST) {
        return Err("it was created without COPY_DST".into());
    }
    if level >= texture.mip_level_count() {
        return Err(format!("it has no mip level {level}"));
    }
    let room = texture
        .size()
        .mip_level_size(level, texture.dimension())
        .physical_size(texture.format());
    let axes = [
        (origin.x, size.width, room.width),
        (origin.y, size.height, room.height),
        (
            origin.z,
            size.depth_or_array_layers,
            room.depth_or_array_layers,
        ),
    ];
    if axes
        .iter()
        .any(|&(start, len, room)| start.checked_add(len).is_none_or(|end| end > room))
    {
        return Err(format!("{size:?} at {origin:?} doesn't fit in {room:?}"));
    }
    Ok(())
}

/// A texture upload as rows of blocks, numbered through all its images.
pub(crate) struct Rows<'a> {
    texture: wgpu::TexelCopyTextureInfo<'a>,
    pub(crate) data: &'a [u8],
    width: u32,
    block_height: u32,
    count: u64,
    per_image: u64,
    /// The bytes of a row, by itself and in staging.
    bytes: u64,
    padded: u64,
    /// The distances between rows and between images in `data`.
    row_stride: u64,
    image_stride: u64,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(
        texture: wgpu::TexelCopyTextureInfo<'a>,
        data: &'a [u8],
        layout: wgpu::TexelCopyBufferLayout,
        size: wgpu::Extent3d,
    ) -> Result<Self, String> {
        check_target(texture, size)?;
        let format = texture.texture.format();
        let block = format.block_copy_size(Some(texture.aspect));
        let block = block.ok_or_else(|| format!("{format:?} can't be copied in that aspect"))?;
        let (block_width, block_height) = format.block_dimensions();
        if !size.width.is_multiple_of(block_width) || !size.height.is_multiple_of(block_height) {
            return Err(format!(
                "the size must be whole blocks of {block_width}×{block_height}"
            ));
        }
        let bytes = u64::from(size.width / block_width) * u64::from(block);
        let per_image = u64::from(size.height / block_height);
        let images = u64::from(size.depth_or_array_layers);
        let stride = |given: Option<u32>, least: u64, needed: bool, name: &str| match given {
            Some(given) if u64::from(given) >= least => Ok(u64::from(given)),
            None if !needed => Ok(least),
            _ => Err(format!("{name} must be given, and at least {least}")),
        };
        let row_stride = stride(
            layout.bytes_per_row,
            bytes,
            per_image * images > 1,
            "bytes_per_row",
        )?;
        let image_rows = stride(
            layout.rows_per_image,
            per_image,
            images > 1,
            "rows_per_image",
        )?;
        let count = if bytes == 0 { 0 } else { per_image * images };
        let mut needed = u128::from(layout.offset);
        if count > 0 {
            let last_row =
                u128::from(images - 1) * u128::from(image_rows) + u128::from(per_image - 1);
            needed += last_row * u128::from(row_stride) + u128::from(bytes);
        }
        if needed > data.len() as u128 {
            return Err(format!(
                "the layout needs {needed} bytes, and the data has {}",
                data.len()
            ));
        }
        Ok(Self {
            texture,
            data: &data[layout.offset as usize..needed as usize],
            width: size.width,
            block_height,
            count,
            per_image,
            bytes,
            padded: bytes.next_multiple_of(COPY_BYTES_PER_ROW_ALIGNMENT.into()),
            row_stride,
            image_stride: row_stride.saturating_mul(image_rows),
        })
    }

    /// Copies rows that lie in one image.
    fn copy(&self, batch: &mut Encoder, rows: Range<u64>) -> Result<(), Fault> {
        let (image, first) = (rows.start / self.per_image, rows.start % self.per_image);
        let count = rows.end - rows.start;
        let mut packed = vec![0; (count * self.padded) as usize];
        for (row, target) in (first..).zip(packed.chunks_exact_mut(self.padded as usize)) {
            let source = &self.data[(image * self.image_stride + row * self.row_stride) as usize..];
            target[..self.bytes as usize].copy_from_slice(&source[..self.bytes as usize]);
        }
        // Direct3D wants 512, and wgpu splits a copy that doesn't start there.
        let region = batch.stage(packed.len() as u64, 512)?;
        region.write(0, &packed)?;
        let source = wgpu::TexelCopyBufferInfo {
            buffer: &region.buffer,
            layout: wgpu::TexelCopyBufferLayout {
                offset: region.offset,
                bytes_per_row: u32::try_from(self.padded).ok(),
                rows_per_image: None,
            },
        };
        let mut target = self.texture;
        target.origin.y = target
            .origin
            .y
            .saturating_add(first as u32 * self.block_height);
        target.origin.z = target.origin.z.saturating_add(image as u32);
        let size = wgpu::Extent3d {
            width: self.width,
            height: count as u32 * self.block_height,
            depth_or_array_layers: 1,
        };
        batch
            .commands()
            .copy_buffer_to_texture(source, target, size);
        Ok(())
    }
}
