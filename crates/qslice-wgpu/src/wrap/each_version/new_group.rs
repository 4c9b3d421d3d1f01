//! Creates bind groups and their layouts on the real device, and notes the memory that each binds.

use std::slice::from_ref;

use smallvec::SmallVec;

use super::{
    bind_group::{Element, Group, GroupLayout, Object, Origin, Sampler, buffer_binding},
    buffer::Buffer,
    context::Context,
    errors::{Foreign, pop},
    texture::View,
    wgpu::{self, BindingResource, BindingType},
};
use crate::wrap::{
    digest::Digest,
    uses::{Access, Extent, Use},
};

/// Finding which entries share a resource takes quadratic time, so wgpu checks each use of a larger group.
const MOST_COMPARED_ENTRIES: usize = 64;

impl GroupLayout {
    pub(super) fn new(context: &Context, desc: &wgpu::BindGroupLayoutDescriptor<'_>) -> Self {
        let real = context.forward(|| context.device.create_bind_group_layout(desc));
        let mut entries = desc.entries.to_vec();
        entries.sort_by_key(|entry| entry.binding);
        Self {
            real,
            key: Digest::of(&entries),
            origin: Origin::Entries(entries.into()),
        }
    }

    /// For a binding that has no entry.
    fn may_write(&self, binding: u32) -> bool {
        match &self.origin {
            Origin::Pipeline(_, group, Some(written)) => written.contains(&(*group, binding)),
            _ => true,
        }
    }

    fn binding_type(&self, binding: u32) -> Option<BindingType> {
        let Origin::Entries(entries) = &self.origin else {
            return None;
        };
        let index = entries.binary_search_by_key(&binding, |entry| entry.binding);
        Some(entries[index.ok()?].ty)
    }
}

impl Group {
    pub(super) fn new(
        context: &Context,
        desc: &wgpu::BindGroupDescriptor<'_>,
    ) -> Result<Self, Foreign> {
        let layout: &GroupLayout = desc.layout.as_custom().ok_or(Foreign)?;
        let (mut elements, mut has_arrays) = (Vec::with_capacity(desc.entries.len()), false);
        for entry in desc.entries {
            has_arrays |= add_elements(context, layout, entry, &mut elements)?;
        }
        let (real, is_valid) = with_real_entries(desc.entries, &elements, has_arrays, |entries| {
            let desc = wgpu::BindGroupDescriptor {
                label: desc.label,
                layout: &layout.real,
                entries,
            };
            // Libraries make a group for each dispatch, so the scope for internal errors is spared. It has none.
            let memory = context
                .device
                .push_error_scope(wgpu::ErrorFilter::OutOfMemory);
            let validation = context
                .device
                .push_error_scope(wgpu::ErrorFilter::Validation);
            let real = context.device.create_bind_group(&desc);
            let error = pop(validation).or(pop(memory));
            (
                real,
                error.map(|error| context.errors.raise(error)).is_none(),
            )
        });
        if !elements.is_sorted_by_key(|element| element.binding) {
            elements.sort_by_key(|element| element.binding);
        }
        Ok(Self {
            device: context.id,
            real,
            is_valid,
            layout_key: layout.key,
            derived_from: match layout.origin {
                Origin::Pipeline(id, ..) => Some(id),
                Origin::Entries(_) => None,
            },
            shape: shape(layout.key, &elements),
            elements,
            has_arrays,
        })
    }
}

fn shape(layout: Digest, elements: &[Element]) -> Option<Digest> {
    if elements.len() > MOST_COMPARED_ENTRIES {
        return None;
    }
    let mut shape = layout;
    for (index, element) in elements.iter().enumerate() {
        shape = shape.and(element.memory().map_or(0, Use::len));
        for (earlier, other) in elements[..index].iter().enumerate() {
            if element.aliases(other)? {
                shape = shape.and(!(earlier as u64));
                break;
            }
        }
    }
    Some(shape)
}

/// Gives whether the entry is an array.
#[inline]
fn add_elements(
    context: &Context,
    layout: &GroupLayout,
    entry: &wgpu::BindGroupEntry<'_>,
    elements: &mut Vec<Element>,
) -> Result<bool, Foreign> {
    use wgpu::{BufferBindingType::*, StorageTextureAccess::ReadOnly};

    let (binding, limits) = (entry.binding, &context.limits);
    let (can_write, dynamic_alignment) = match layout.binding_type(binding) {
        Some(BindingType::Buffer {
            ty,
            has_dynamic_offset,
            ..
        }) => {
            let alignment = match ty {
                Uniform => limits.min_uniform_buffer_offset_alignment,
                Storage { .. } => limits.min_storage_buffer_offset_alignment,
            };
            (
                ty == Storage { read_only: false },
                has_dynamic_offset.then_some(alignment),
            )
        }
        Some(BindingType::StorageTexture { access, .. }) => (access != ReadOnly, None),
        other => (other.is_none() && layout.may_write(binding), None),
    };
    let access = |is_storage| {
        if can_write && is_storage {
            Access::ReadWrite
        } else {
            Access::Read
        }
    };
    let mut add = |object| {
        elements.push(Element {
            binding,
            object,
            dynamic_alignment,
        })
    };
    let (buffers, views, samplers): (&[_], &[_], &[_]) = match &entry.resource {
        BindingResource::Buffer(it) => (from_ref(it), &[], &[]),
        BindingResource::TextureView(it) => (&[], from_ref(it), &[]),
        BindingResource::Sampler(it) => (&[], &[], from_ref(it)),
        BindingResource::BufferArray(it) => (it, &[], &[]),
        BindingResource::TextureViewArray(it) => (&[], it, &[]),
        BindingResource::SamplerArray(it) => (&[], &[], it),
        _ => return Err(Foreign),
    };
    for part in buffers {
        let buffer: &Buffer = context.own(part.buffer.as_custom())?;
        let access = access(buffer.real.usage().contains(wgpu::BufferUsages::STORAGE));
        let memory = Use {
            extent: Extent::Binding,
            ..buffer.part(part.offset, part.size.map(u64::from), access)
        };
        add(Object::Buffer(
            buffer.real_or_destroyed(),
            part.size,
            memory,
        ));
    }
    for view in views {
        let view: &View = context.own(view.as_custom())?;
        let access = access(
            view.texture
                .real
                .usage()
                .contains(wgpu::TextureUsages::STORAGE_BINDING),
        );
        add(Object::View(
            view.real_or_destroyed().into_owned(),
            view.used(access),
        ));
    }
    for sampler in samplers {
        let Sampler(sampler) = sampler.as_custom().ok_or(Foreign)?;
        add(Object::Sampler(sampler.clone()));
    }
    Ok(!matches!(
        entry.resource,
        BindingResource::Buffer(_) | BindingResource::TextureView(_) | BindingResource::Sampler(_)
    ))
}

/// Calls `create` with the program's entries, in which the real objects have taken the wrapped ones' places.
#[inline]
fn with_real_entries<T>(
    entries: &[wgpu::BindGroupEntry<'_>],
    elements: &[Element],
    has_arrays: bool,
    create: impl FnOnce(&[wgpu::BindGroupEntry<'_>]) -> T,
) -> T {
    if !has_arrays {
        let mut real = SmallVec::<[_; 8]>::new();
        elements
            .iter()
            .for_each(|element| real.push(element.entry()));
        return create(&real);
    }
    let (mut buffers, mut views, mut samplers) = (Vec::new(), Vec::new(), Vec::new());
    for element in elements {
        match &element.object {
            Object::Buffer(buffer, size, memory) => {
                buffers.push(buffer_binding(buffer, *size, memory))
            }
            Object::View(view, _) => views.push(view),
            Object::Sampler(sampler) => samplers.push(sampler),
        }
    }
    fn take<'a, T>(rest: &mut &'a [T], len: usize) -> &'a [T] {
        rest.split_off(..len).unwrap_or_default()
    }
    let (buffers, views, samplers) = (&mut &buffers[..], &mut &views[..], &mut &samplers[..]);
    let real = entries.iter().map(|entry| wgpu::BindGroupEntry {
        binding: entry.binding,
        resource: match &entry.resource {
            BindingResource::Buffer(_) => BindingResource::Buffer(take(buffers, 1)[0].clone()),
            BindingResource::TextureView(_) => BindingResource::TextureView(take(views, 1)[0]),
            BindingResource::Sampler(_) => BindingResource::Sampler(take(samplers, 1)[0]),
            BindingResource::BufferArray(it) => {
                BindingResource::BufferArray(take(buffers, it.len()))
            }
            BindingResource::TextureViewArray(it) => {
                BindingResource::TextureViewArray(take(views, it.len()))
            }
            BindingResource::SamplerArray(it) => {
                BindingResource::SamplerArray(take(samplers, it.len()))
            }
            other => other.clone(),
        },
    });
    create(&real.collect::<Vec<_>>())
}
