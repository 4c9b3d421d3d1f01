//! Numbers the texel blocks of a texture, so that a part of it can be marked as a part of a buffer is.

use std::ops::Range;

use super::wgpu::{self, TextureAspect};
use crate::wrap::uses::{Extent, Rows};

/// Each plane of each mip level has this many bits for the numbers of its blocks.
const PLANE_BITS: u32 = 52;
const MOST_PLANES: u32 = 4;

/// A box in some mip levels. It is cut to the size of each.
#[derive(Clone, Debug)]
pub(super) struct Texels {
    aspect: TextureAspect,
    levels: Range<u32>,
    origin: wgpu::Origin3d,
    size: wgpu::Extent3d,
}

impl Texels {
    pub(super) fn of_copy<T>(
        corner: &wgpu::TexelCopyTextureInfoBase<T>,
        size: wgpu::Extent3d,
    ) -> Self {
        Self {
            aspect: corner.aspect,
            levels: corner.mip_level..corner.mip_level.saturating_add(1),
            origin: corner.origin,
            size,
        }
    }

    pub(super) fn first_level(&self) -> u32 {
        self.levels.start
    }

    /// Whole layers. A volume is one layer.
    pub(super) fn of_layers(texture: &wgpu::Texture, range: &wgpu::ImageSubresourceRange) -> Self {
        let is_volume = texture.dimension() == wgpu::TextureDimension::D3;
        let layers = range.array_layer_count.filter(|_| !is_volume);
        let levels = range.mip_level_count.unwrap_or(u32::MAX);
        Self {
            aspect: range.aspect,
            levels: range.base_mip_level..range.base_mip_level.saturating_add(levels),
            origin: wgpu::Origin3d {
                z: range.base_array_layer,
                ..wgpu::Origin3d::ZERO
            },
            size: wgpu::Extent3d {
                width: u32::MAX,
                height: u32::MAX,
                depth_or_array_layers: layers.unwrap_or(u32::MAX),
            },
        }
    }

    /// Only one of its layers, or one slice of a volume.
    pub(super) fn image(mut self, index: u32) -> Self {
        self.origin.z = self.origin.z.saturating_add(index);
        self.size.depth_or_array_layers = 1;
        self
    }

    pub(super) fn with_aspect(self, aspect: TextureAspect) -> Self {
        Self { aspect, ..self }
    }

    /// Depth and stencil count as planes.
    fn planes(&self, format: wgpu::TextureFormat) -> Range<u32> {
        let stencil = u32::from(format.is_combined_depth_stencil_format());
        match self.aspect {
            TextureAspect::All => 0..format.planes().unwrap_or(1 + stencil),
            TextureAspect::DepthOnly | TextureAspect::Plane0 => 0..1,
            TextureAspect::StencilOnly => stencil..stencil + 1,
            TextureAspect::Plane1 => 1..2,
            TextureAspect::Plane2 => 2..3,
        }
    }

    /// The texture must be valid, but the box need not be.
    pub(super) fn extent(&self, texture: &wgpu::Texture) -> Extent {
        let levels = self.levels.start..self.levels.end.min(texture.mip_level_count());
        let planes = self.planes(texture.format());
        let parts = levels.flat_map(|level| planes.clone().map(move |plane| (level, plane)));
        Extent::Rows(
            parts
                .map(|(level, plane)| self.rows(texture, level, plane))
                .collect(),
        )
    }

    fn rows(&self, texture: &wgpu::Texture, level: u32, plane: u32) -> Rows {
        let (format, origin, size) = (texture.format(), self.origin, self.size);
        let room = texture.size().mip_level_size(level, texture.dimension());
        let (block_width, block_height) = format.block_dimensions();
        let (across, down) = match format.planes() {
            Some(planes) if plane < planes => format.subsampling_factors(Some(plane)),
            _ => (1, 1),
        };
        // The first block, the number of blocks, and the number that there is room for.
        let axis = |start: u32, len: u32, room: u32, block: u32| {
            let room = room.div_ceil(block);
            let first = (start / block).min(room);
            [first, len.div_ceil(block).min(room - first), room].map(u64::from)
        };
        let [x, len, width] = axis(origin.x, size.width, room.width / across, block_width);
        let [y, per_image, height] = axis(origin.y, size.height, room.height / down, block_height);
        let [z, images, _] = axis(
            origin.z,
            size.depth_or_array_layers,
            room.depth_or_array_layers,
            1,
        );
        Rows {
            start: (u64::from(level * MOST_PLANES + plane) << PLANE_BITS)
                + (z * height + y) * width
                + x,
            len,
            per_image,
            images,
            row_stride: width,
            image_stride: width * height,
        }
    }
}
