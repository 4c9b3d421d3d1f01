//! Textures, their views, and query sets.

use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use super::{
    context::{Context, Owned},
    errors::{Foreign, catching},
    since_31,
    texels::Texels,
    until_30,
    wgpu::{self, custom::*},
};
use crate::wrap::{
    RealError,
    digest::Digest,
    resource::Resource,
    uses::{Access, Use},
};

/// The real device's texture behind a wrapped device's. It is like [`real_buffer`](super::real_buffer).
///
/// # Errors
/// If no wrapped device made it, or work that should have written it was dropped or has failed.
pub fn real_texture(texture: &wgpu::Texture) -> Result<wgpu::Texture, RealError> {
    let texture = texture
        .as_custom::<Texture>()
        .ok_or(RealError::NotWrapped)?;
    texture.context.share(&texture.resource)?;
    Ok(texture.real.clone())
}

#[derive(Clone, Debug)]
pub(super) struct Texture {
    context: Arc<Context>,
    pub(super) real: wgpu::Texture,
    pub(super) resource: Arc<Resource>,
}

impl Texture {
    pub(super) fn new(context: &Arc<Context>, desc: &wgpu::TextureDescriptor<'_>) -> Self {
        let (real, is_valid) = context.create(|| context.device.create_texture(desc));
        Self::around(context, real, desc.label, is_valid)
    }

    pub(super) fn of_surface(context: &Arc<Context>, real: &wgpu::Texture, id: Digest) -> Self {
        let this = Self::around(context, real.clone(), Some("<Surface Texture>"), true);
        this.resource.surface.store(id.0, Relaxed);
        this
    }

    fn around(
        context: &Arc<Context>,
        real: wgpu::Texture,
        label: Option<&str>,
        is_valid: bool,
    ) -> Self {
        let size = if is_valid {
            real.format().theoretical_memory_footprint(real.size())
        } else {
            0
        };
        Self {
            context: context.clone(),
            resource: Resource::new("Texture", label, size.max(1), is_valid),
            real,
        }
    }

    /// The real texture, or what `make` made of it. If the program has destroyed it, which the real one may
    /// not know yet, that is made of a destroyed stand-in. A call with this gets wgpu's own error.
    fn or_destroyed<'a, T: Clone>(
        &self,
        real: &'a T,
        make: impl FnOnce(&wgpu::Texture) -> T,
    ) -> Cow<'a, T> {
        if !self.resource.is_destroyed() || !self.resource.is_valid {
            return Cow::Borrowed(real);
        }
        let desc = descriptor_of(&self.real, &self.resource.label);
        let create = || {
            let texture = self.context.device.create_texture(&desc);
            let made = make(&texture);
            texture.destroy();
            made
        };
        Cow::Owned(catching(&self.context.device, create).0)
    }

    pub(super) fn real_or_destroyed(&self) -> Cow<'_, wgpu::Texture> {
        self.or_destroyed(&self.real, Clone::clone)
    }

    /// One side of a copy of this size: the same on the real texture, and the memory that it uses.
    pub(super) fn side_of_copy<'a>(
        context: &Context,
        info: wgpu::TexelCopyTextureInfo<'a>,
        size: wgpu::Extent3d,
        access: Access,
    ) -> Result<(wgpu::TexelCopyTextureInfo<'a>, Use), Foreign> {
        let this: &Self = context.own(info.texture.as_custom())?;
        let texture = &this.real;
        let memory = this.part(&Texels::of_copy(&info, size), access);
        Ok((wgpu::TexelCopyTextureInfo { texture, ..info }, memory))
    }

    pub(super) fn part(&self, texels: &Texels, access: Access) -> Use {
        let mut part = Use::whole(&self.resource, access);
        if self.resource.is_valid {
            part.extent = texels.extent(&self.real);
        }
        part
    }
}

/// One for a texture like this, without its view formats.
fn descriptor_of<'a>(texture: &wgpu::Texture, label: &'a str) -> wgpu::TextureDescriptor<'a> {
    macro_rules! with {
        ($($more:tt)*) => {
            wgpu::TextureDescriptor {
                label: Some(label),
                size: texture.size(),
                mip_level_count: texture.mip_level_count(),
                sample_count: texture.sample_count(),
                dimension: texture.dimension(),
                format: texture.format(),
                usage: texture.usage(),
                view_formats: &[],
                $($more)*
            }
        };
    }
    until_30! {
        let desc = with!();
    }
    since_31! {
        let desc = with!(texture_binding_view_dimension: texture.texture_binding_view_dimension());
    }
    desc
}

impl Owned for Texture {
    fn context(&self) -> &Context {
        &self.context
    }
}

impl TextureInterface for Texture {
    fn create_view(&self, desc: &wgpu::TextureViewDescriptor<'_>) -> DispatchTextureView {
        let real = self
            .context
            .forward(|| self.real_or_destroyed().create_view(desc));
        let range = wgpu::ImageSubresourceRange {
            aspect: desc.aspect,
            base_mip_level: desc.base_mip_level,
            mip_level_count: desc.mip_level_count,
            base_array_layer: desc.base_array_layer,
            array_layer_count: desc.array_layer_count.or(match desc.dimension {
                Some(wgpu::TextureViewDimension::D2) => Some(1),
                Some(wgpu::TextureViewDimension::Cube) => Some(6),
                _ => None,
            }),
        };
        let texels = Texels::of_layers(&self.real, &range);
        DispatchTextureView::custom(View {
            texture: self.clone(),
            real,
            memory: self.part(&texels, Access::None),
            texels,
        })
    }

    fn destroy(&self) {
        let real = self.real.clone();
        self.context.destroy(&self.resource, move || real.destroy());
    }

    since_31! {
        fn size(&self) -> wgpu::Extent3d {
            self.real.size()
        }

        fn mip_level_count(&self) -> u32 {
            self.real.mip_level_count()
        }

        fn sample_count(&self) -> u32 {
            self.real.sample_count()
        }

        fn dimension(&self) -> wgpu::TextureDimension {
            self.real.dimension()
        }

        fn format(&self) -> wgpu::TextureFormat {
            self.real.format()
        }

        fn usage(&self) -> wgpu::TextureUsages {
            self.real.usage()
        }

        fn texture_binding_view_dimension(&self) -> Option<wgpu::TextureViewDimension> {
            self.real.texture_binding_view_dimension()
        }
    }
}

#[derive(Debug)]
pub(super) struct View {
    pub(super) texture: Texture,
    pub(super) real: wgpu::TextureView,
    pub(super) texels: Texels,
    memory: Use,
}

impl View {
    pub(super) fn real_or_destroyed(&self) -> Cow<'_, wgpu::TextureView> {
        self.texture.or_destroyed(&self.real, |texture| {
            texture.create_view(&Default::default())
        })
    }

    pub(super) fn used(&self, access: Access) -> Use {
        Use {
            access,
            ..self.memory.clone()
        }
    }
}

impl Owned for View {
    fn context(&self) -> &Context {
        &self.texture.context
    }
}

impl TextureViewInterface for View {}

#[derive(Clone, Debug)]
pub(super) struct QuerySet {
    context: Arc<Context>,
    pub(super) real: wgpu::QuerySet,
    pub(super) resource: Arc<Resource>,
}

impl QuerySet {
    pub(super) fn new(context: &Arc<Context>, desc: &wgpu::QuerySetDescriptor<'_>) -> Self {
        let (real, is_valid) = context.create(|| context.device.create_query_set(desc));
        let size = u64::from(desc.count) * u64::from(wgpu::QUERY_SIZE);
        let resource = Resource::new("QuerySet", desc.label, size, is_valid);
        Self {
            context: context.clone(),
            real,
            resource,
        }
    }

    pub(super) fn part(&self, queries: Range<u32>, access: Access) -> Use {
        let bytes = |count| u64::from(count) * u64::from(wgpu::QUERY_SIZE);
        let size = bytes(queries.end - queries.start);
        Use::new(&self.resource, bytes(queries.start), size, access)
    }

    /// Gives the real set, and notes in a list that it has to be alive.
    pub(super) fn add_to(&self, uses: &mut Vec<Use>) -> wgpu::QuerySet {
        uses.push(Use::whole(&self.resource, Access::None));
        self.real.clone()
    }
}

impl Owned for QuerySet {
    fn context(&self) -> &Context {
        &self.context
    }
}

impl QuerySetInterface for QuerySet {
    fn destroy(&self) {
        let real = self.real.clone();
        self.context.destroy(&self.resource, move || real.destroy());
    }

    since_31! {
        fn ty(&self) -> wgpu::QueryType {
            self.real.ty()
        }

        fn count(&self) -> u32 {
            self.real.count()
        }
    }
}
