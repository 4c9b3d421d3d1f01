//! Bind groups and their layouts, and samplers.

use std::{ops::Deref, sync::Arc};

use super::{
    errors::Foreign,
    wgpu::{self, BindingResource, custom::*},
};
use crate::wrap::{digest::Digest, uses::Use};

#[derive(Debug)]
pub(super) struct Sampler(pub(super) wgpu::Sampler);

impl SamplerInterface for Sampler {}

#[derive(Debug)]
pub(super) struct GroupLayout {
    pub(super) real: wgpu::BindGroupLayout,
    /// Layouts with one key are interchangeable.
    pub(super) key: Digest,
    pub(super) origin: Origin,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    /// In the order of their bindings.
    Entries(Arc<[wgpu::BindGroupLayoutEntry]>),
    /// It was derived from the shaders of the pipeline with this id, for the group at this index.
    Pipeline(Digest, u32, Written),
}

/// The groups and bindings that some shaders may write to, if that can be told.
pub(super) type Written = Option<Arc<[(u32, u32)]>>;

impl BindGroupLayoutInterface for GroupLayout {}

#[derive(Debug)]
pub(super) enum Object {
    /// With the size as it was given. Without one, wgpu 30 lets a shader see the padding of a vertex buffer.
    Buffer(wgpu::Buffer, Option<wgpu::BufferSize>, Use),
    View(wgpu::TextureView, Use),
    Sampler(wgpu::Sampler),
}

/// An entry, or one element of an entry's array.
#[derive(Debug)]
pub(super) struct Element {
    pub(super) binding: u32,
    pub(super) object: Object,
    /// What its dynamic offset must be a multiple of, if it has one.
    pub(super) dynamic_alignment: Option<u32>,
}

impl Element {
    /// Its access is the most that a shader could do.
    #[inline]
    pub(super) fn memory(&self) -> Option<&Use> {
        match &self.object {
            Object::Buffer(.., memory) | Object::View(_, memory) => Some(memory),
            Object::Sampler(_) => None,
        }
    }

    /// Whether the two bind one resource. It is `None` for a texture, where subresources would matter.
    #[inline]
    pub(super) fn aliases(&self, other: &Self) -> Option<bool> {
        match (&self.object, &other.object) {
            (Object::Buffer(.., this), Object::Buffer(.., other)) => {
                Some(Arc::ptr_eq(&this.resource, &other.resource))
            }
            (Object::View(_, this), Object::View(_, other))
                if Arc::ptr_eq(&this.resource, &other.resource) =>
            {
                None
            }
            _ => Some(false),
        }
    }

    #[inline]
    pub(super) fn entry(&self) -> wgpu::BindGroupEntry<'_> {
        let resource = match &self.object {
            Object::Buffer(buffer, size, memory) => {
                BindingResource::Buffer(buffer_binding(buffer, *size, memory))
            }
            Object::View(view, _) => BindingResource::TextureView(view),
            Object::Sampler(sampler) => BindingResource::Sampler(sampler),
        };
        wgpu::BindGroupEntry {
            binding: self.binding,
            resource,
        }
    }
}

#[inline]
pub(super) fn buffer_binding<'a>(
    buffer: &'a wgpu::Buffer,
    size: Option<wgpu::BufferSize>,
    memory: &Use,
) -> wgpu::BufferBinding<'a> {
    wgpu::BufferBinding {
        buffer,
        offset: memory.range.start,
        size,
    }
}

#[derive(Debug)]
pub(super) struct Group {
    /// The id of its wrapped device.
    pub(super) device: Digest,
    pub(super) real: wgpu::BindGroup,
    pub(super) is_valid: bool,
    pub(super) layout_key: Digest,
    /// The id of the pipeline that its layout was derived from, if it was.
    pub(super) derived_from: Option<Digest>,
    /// In the order of their bindings.
    pub(super) elements: Vec<Element>,
    pub(super) has_arrays: bool,
    /// All that decides whether a dispatch with it is valid: the layout, the sizes, and which entries share
    /// a buffer. It is `None` if there is more to it.
    pub(super) shape: Option<Digest>,
}

impl BindGroupInterface for Group {}

/// A recorded pass's hold on a group. It shares wgpu's allocation, since libraries make a group for each dispatch.
#[derive(Debug)]
pub(super) struct SharedGroup(DispatchBindGroup);

impl SharedGroup {
    #[inline]
    pub(super) fn new(device: Digest, group: &DispatchBindGroup) -> Result<Self, Foreign> {
        let is_own = group
            .as_custom::<Group>()
            .is_some_and(|it| it.device == device);
        is_own.then(|| Self(group.clone())).ok_or(Foreign)
    }
}

impl Deref for SharedGroup {
    type Target = Group;

    #[inline]
    fn deref(&self) -> &Group {
        self.0.as_custom().expect("`new` has checked its type")
    }
}

impl Group {
    /// The entries to make it again for another layout, unless it has arrays.
    pub(super) fn entries(&self) -> Option<Vec<wgpu::BindGroupEntry<'_>>> {
        (!self.has_arrays).then(|| self.elements.iter().map(Element::entry).collect())
    }

    /// Each element with its memory, moved by its dynamic offset.
    pub(super) fn uses(&self, offsets: &[u32]) -> impl Iterator<Item = (&Element, Use)> {
        let mut offsets = offsets.iter();
        self.elements.iter().filter_map(move |element| {
            let offset = element
                .dynamic_alignment
                .and_then(|_| offsets.next().copied());
            let memory = element.memory()?;
            let start = memory
                .range
                .start
                .saturating_add(offset.unwrap_or(0).into());
            let range = start..start.saturating_add(memory.len());
            Some((
                element,
                Use {
                    range,
                    ..memory.clone()
                },
            ))
        })
    }

    /// Whether it is valid, and can be bound with these dynamic offsets.
    #[inline]
    pub(super) fn allows(&self, offsets: &[u32]) -> bool {
        let mut offsets = offsets.iter();
        let fits = |element: &Element| {
            let (Some(alignment), Some(memory)) = (element.dynamic_alignment, element.memory())
            else {
                return true;
            };
            offsets.next().is_some_and(|&offset| {
                offset.is_multiple_of(alignment)
                    && memory.range.end + u64::from(offset) <= memory.resource.size
            })
        };
        self.is_valid && self.elements.iter().all(fits) && offsets.next().is_none()
    }
}
