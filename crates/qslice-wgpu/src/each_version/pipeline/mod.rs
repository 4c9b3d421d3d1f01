//! Pipelines whose dispatches can be sliced: the shader as it was written, and a sliced copy.

use std::sync::Arc;

use bytemuck::NoUninit;
use qslice_drain::Error;
use qslice_wgsl::{IndirectPlan, Order, Shader, SliceConditions};

use super::{
    kernel::create_group,
    scopes::{Scopes, message_of},
    wgpu,
};

/// A compute pipeline for [`Job::dispatch`](super::Job::dispatch), which cuts a dispatch that is too
/// long into slices. The shader needs no change.
///
/// Slices run a rewritten copy of the shader, which sees the built-in values of the whole dispatch.
/// It takes one more uniform buffer, at a free binding of group 0. The results are those of the whole
/// dispatch. A shader for which that is in doubt runs whole, and has a [refusal](Self::refusal): see
/// [`PipelineBuilder::allow_slices`].
#[derive(Clone, Debug)]
pub struct Pipeline {
    pub(super) compiled: Arc<Compiled>,
    pub(super) immediates: Vec<u8>,
}

#[derive(Debug)]
pub(super) struct Compiled {
    device: wgpu::Device,
    pub(super) max_per_dimension: u32,
    pub(super) original: wgpu::ComputePipeline,
    /// Or why there is none.
    pub(super) sliced: Result<SlicedPipeline, String>,
    pub(super) sliced_use: SlicedUse,
}

/// Which dispatches run a pipeline's sliced copy, if it has one.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum SlicedUse {
    Slices,
    /// Whole ones too, since the original might get another subgroup size.
    All,
    /// None, for this reason. The sliced copy only serves to make groups that other pipelines can use.
    Never(String),
}

#[derive(Debug)]
pub(crate) struct SlicedPipeline {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(crate) order: Order,
    binding: u32,
    uniform: wgpu::Buffer,
    /// Present if the program has nothing in group 0.
    pub(super) first_group: Option<SlicedGroup>,
}

/// A bind group of a sliced copy, and the uniform that it binds if it is group 0.
#[derive(Clone, Debug, Hash)]
pub(crate) struct SlicedGroup {
    pub(super) group: wgpu::BindGroup,
    pub(super) uniform: wgpu::Buffer,
}

/// The resources of one group of a [`Pipeline`]. As in wgpu, it serves other pipelines too if their
/// layouts were given and are equal.
#[derive(Clone, Debug, Hash)]
pub struct Bindings {
    pub(super) index: u32,
    pub(super) original: wgpu::BindGroup,
    pub(super) sliced: Option<SlicedGroup>,
    pub(super) offsets: Vec<u32>,
}

/// Describes a [`Pipeline`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PipelineBuilder<'a> {
    source: &'a str,
    label: Option<&'a str>,
    entry_point: Option<&'a str>,
    options: wgpu::PipelineCompilationOptions<'a>,
    layout: Option<&'a [&'a [wgpu::BindGroupLayoutEntry]]>,
    immediate_size: u32,
    allows_slices: bool,
}

impl Pipeline {
    /// Begins a pipeline from WGSL source.
    pub fn builder(source: &str) -> PipelineBuilder<'_> {
        PipelineBuilder {
            source,
            label: None,
            entry_point: None,
            options: Default::default(),
            layout: None,
            immediate_size: 0,
            allows_slices: false,
        }
    }

    /// Why its dispatches always run whole, if they do.
    pub fn refusal(&self) -> Option<&str> {
        match (&self.compiled.sliced, &self.compiled.sliced_use) {
            (Err(reason), _) | (_, SlicedUse::Never(reason)) => Some(reason),
            _ => None,
        }
    }

    /// Makes the bind group with this index. Errors go where those of
    /// [`wgpu::Device::create_bind_group`] do.
    pub fn bind_group(&self, index: u32, entries: &[wgpu::BindGroupEntry<'_>]) -> Bindings {
        let Compiled {
            device, original, ..
        } = &*self.compiled;
        let original = create_group(device, original, index, entries);
        self.bind_group_around(original, index, entries)
    }

    /// The same for a group that has been made already, from these entries.
    pub(crate) fn bind_group_around(
        &self,
        original: wgpu::BindGroup,
        index: u32,
        entries: &[wgpu::BindGroupEntry<'_>],
    ) -> Bindings {
        let Compiled { device, sliced, .. } = &*self.compiled;
        Bindings {
            index,
            original,
            // It can only fail as the original has, and that error was raised already.
            sliced: sliced.as_ref().ok().and_then(|sliced| {
                let create = || sliced.group(device, index, entries);
                Scopes::default().catching(device, create).ok()
            }),
            offsets: Vec::new(),
        }
    }

    /// The same pipeline, which sets this immediate data before each dispatch.
    #[must_use]
    pub fn with_immediates<T: NoUninit>(&self, data: &[T]) -> Self {
        Self {
            compiled: self.compiled.clone(),
            immediates: bytemuck::cast_slice(data).to_vec(),
        }
    }
}

impl Bindings {
    /// The same group, bound with these dynamic offsets.
    #[must_use]
    pub fn with_offsets(&self, offsets: &[u32]) -> Self {
        Self {
            offsets: offsets.to_vec(),
            ..self.clone()
        }
    }
}

impl SlicedPipeline {
    fn group(
        &self,
        device: &wgpu::Device,
        index: u32,
        entries: &[wgpu::BindGroupEntry<'_>],
    ) -> SlicedGroup {
        let mut entries = entries.to_vec();
        if index == 0 {
            let resource = self.uniform.as_entire_binding();
            entries.push(wgpu::BindGroupEntry {
                binding: self.binding,
                resource,
            });
        }
        SlicedGroup {
            group: create_group(device, &self.pipeline, index, &entries),
            uniform: self.uniform.clone(),
        }
    }
}

impl<'a> PipelineBuilder<'a> {
    /// Its name in errors and GPU debuggers.
    pub fn label(self, label: &'a str) -> Self {
        Self {
            label: Some(label),
            ..self
        }
    }

    /// The entry point. It can be left out if the shader has only one for compute.
    pub fn entry_point(self, name: &'a str) -> Self {
        Self {
            entry_point: Some(name),
            ..self
        }
    }

    /// The values of its overrides, and wgpu's other options.
    pub fn compilation_options(self, options: wgpu::PipelineCompilationOptions<'a>) -> Self {
        Self { options, ..self }
    }

    /// The entries of each bind group's layout, and the bytes of immediate data. Without this call
    /// the layout is derived from the shader.
    pub fn layout(
        self,
        groups: &'a [&'a [wgpu::BindGroupLayoutEntry]],
        immediate_size: u32,
    ) -> Self {
        Self {
            layout: Some(groups),
            immediate_size,
            ..self
        }
    }

    /// Cuts two kinds of shader that would otherwise run whole, whatever that does to the bound:
    ///
    /// - One that reads a storage atomic in a loop. With this call you declare that no workgroup
    ///   waits there for another, which might be in a later slice.
    /// - One that uses subgroups, on an adapter that chooses their size for each compilation. All its
    ///   dispatches then run the rewritten copy, so that no result depends on where they are cut.
    pub fn allow_slices(self) -> Self {
        Self {
            allows_slices: true,
            ..self
        }
    }

    /// Compiles the shader, and its rewritten copy. A browser needs [`build_async`](Self::build_async).
    ///
    /// # Errors
    /// [`Error::Argument`] with wgpu's message, if the pipeline is invalid as it was written. One that
    /// only can't be sliced has a [refusal](Pipeline::refusal).
    #[cfg(not(target_family = "wasm"))]
    pub fn build(self, device: &wgpu::Device) -> Result<Pipeline, Error> {
        futures_lite::future::block_on(self.build_async(device))
    }

    /// Like [`build`](Self::build), and waits for a browser to say whether the pipelines are valid.
    pub async fn build_async(self, device: &wgpu::Device) -> Result<Pipeline, Error> {
        let original = self.compile(device, self.source, None).await;
        let original = original
            .map_err(|cause| Error::Argument(format!("can't build the pipeline: {cause}")))?;
        let (size_varies, may_replace) = (|| subgroup_size_varies(device), self.allows_slices);
        Ok(self.pair(device, original, size_varies, may_replace).await)
    }

    /// The same for a pipeline that has been made already, from this description. The caller runs
    /// that one for whole dispatches, so there is a refusal wherever the two might differ.
    #[allow(dead_code, reason = "only the wrapped device calls it")]
    pub(crate) async fn build_around(
        self,
        device: &wgpu::Device,
        original: wgpu::ComputePipeline,
    ) -> Pipeline {
        let size_varies = || subgroup_size_varies(device);
        self.pair(device, original, size_varies, false).await
    }

    /// Gives `original` its sliced copy. `may_replace` says whether that may run whole dispatches too.
    #[cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]
    async fn pair(
        &self,
        device: &wgpu::Device,
        original: wgpu::ComputePipeline,
        size_varies: impl FnOnce() -> bool,
        may_replace: bool,
    ) -> Pipeline {
        let shader = Shader::parse(self.source).map_err(|error| error.to_string());
        let sliced_use = match &shader {
            Ok(shader) => self.sliced_use(shader, size_varies, may_replace),
            Err(reason) => SlicedUse::Never(reason.clone()),
        };
        let sliced = match (shader, &sliced_use) {
            (Err(reason), _) => Err(reason),
            // The groups of a derived layout serve no other pipeline.
            (_, SlicedUse::Never(reason)) if self.layout.is_none() => Err(reason.clone()),
            (Ok(shader), _) => self.sliced(device, &shader).await,
        };
        let compiled = Compiled {
            original,
            sliced,
            sliced_use,
            max_per_dimension: device.limits().max_compute_workgroups_per_dimension,
            device: device.clone(),
        };
        Pipeline {
            compiled: Arc::new(compiled),
            immediates: Vec::new(),
        }
    }

    fn sliced_use(
        &self,
        shader: &Shader<'_>,
        size_varies: impl FnOnce() -> bool,
        may_replace: bool,
    ) -> SlicedUse {
        use qslice_wgsl::Error::{MayWait, SubgroupSize};

        let check = |subgroup_size_varies| {
            let conditions = SliceConditions {
                allow_waits: self.allows_slices,
                subgroup_size_varies,
            };
            shader.check_slices(self.entry_point, conditions)
        };
        let checked = match check(true) {
            Err(SubgroupSize) if !size_varies() => check(false),
            checked => checked,
        };
        match checked {
            Ok(()) => SlicedUse::Slices,
            Err(SubgroupSize) if may_replace => SlicedUse::All,
            Err(error @ (MayWait | SubgroupSize)) if !self.allows_slices => {
                SlicedUse::Never(format!("{error} (see allow_slices)"))
            }
            Err(error) => SlicedUse::Never(error.to_string()),
        }
    }

    async fn sliced(
        &self,
        device: &wgpu::Device,
        shader: &Shader<'_>,
    ) -> Result<SlicedPipeline, String> {
        let laid_out = self
            .layout
            .and_then(<[_]>::first)
            .copied()
            .unwrap_or_default();
        let laid_out: Vec<_> = laid_out.iter().map(|entry| entry.binding).collect();
        let rewritten = shader.sliced(
            self.entry_point,
            device.limits().max_bindings_per_bind_group,
            &laid_out,
        );
        let rewritten = rewritten.map_err(|error| error.to_string())?;
        let binding = rewritten.binding;
        let refused = |cause| format!("the device refuses the rewritten shader: {cause}");
        let pipeline = self
            .compile(device, &rewritten.source, Some(binding))
            .await
            .map_err(refused)?;
        let create = |more| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: Some("qslice slice"),
                size: IndirectPlan::UNIFORM_SIZE,
                usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST | more,
                mapped_at_creation: false,
            })
        };
        // A device without indirect dispatches refuses that usage, and needs neither.
        let for_indirect = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::INDIRECT;
        let uniform = match Scopes::checked(device, || create(for_indirect)).await {
            Err(_) => Scopes::checked(device, || create(wgpu::BufferUsages::empty())).await,
            uniform => uniform,
        };
        let mut sliced = SlicedPipeline {
            pipeline,
            order: rewritten.order,
            binding,
            uniform: uniform.map_err(message_of)?,
            first_group: None,
        };
        // Only the device knows what a derived layout holds.
        sliced.first_group = Scopes::checked(device, || sliced.group(device, 0, &[]))
            .await
            .ok();
        Ok(sliced)
    }

    /// `slice_binding` is where the source has the uniform, if it is the rewritten one.
    async fn compile(
        &self,
        device: &wgpu::Device,
        source: &str,
        slice_binding: Option<u32>,
    ) -> Result<wgpu::ComputePipeline, String> {
        let (label, source, mut module) =
            (self.label, wgpu::ShaderSource::Wgsl(source.into()), None);
        let create = || {
            let layout = self
                .layout
                .map(|groups| self.create_layout(device, groups, slice_binding));
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: layout.as_ref(),
                module: module.insert(
                    device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
                ),
                entry_point: self.entry_point,
                compilation_options: self.options.clone(),
                cache: None,
            })
        };
        match (Scopes::checked(device, create).await, module) {
            (Err(fault), Some(module)) => {
                // Since version 31, only this says what is wrong with a shader.
                let mut messages = module.get_compilation_info().await.messages.into_iter();
                let error =
                    messages.find(|it| it.message_type == wgpu::CompilationMessageType::Error);
                Err(error.map_or_else(|| message_of(fault), |error| error.message))
            }
            (outcome, _) => outcome.map_err(message_of),
        }
    }

    fn create_layout(
        &self,
        device: &wgpu::Device,
        groups: &[&[wgpu::BindGroupLayoutEntry]],
        slice_binding: Option<u32>,
    ) -> wgpu::PipelineLayout {
        let (label, mut groups) = (
            self.label,
            groups
                .iter()
                .map(|group| group.to_vec())
                .collect::<Vec<_>>(),
        );
        groups.resize(groups.len().max(1), Vec::new());
        groups[0].extend(slice_binding.map(|binding| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Uniform,
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        }));
        let create = |entries: &Vec<_>| {
            let descriptor = wgpu::BindGroupLayoutDescriptor { label, entries };
            (!entries.is_empty()).then(|| device.create_bind_group_layout(&descriptor))
        };
        let layouts: Vec<_> = groups.iter().map(create).collect();
        device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &layouts.iter().map(Option::as_ref).collect::<Vec<_>>(),
            immediate_size: self.immediate_size,
        })
    }
}

pub(crate) fn subgroup_size_varies(device: &wgpu::Device) -> bool {
    let info = device.adapter_info();
    info.subgroup_min_size != info.subgroup_max_size
}

#[cfg(all(test, not(target_family = "wasm")))]
mod tests;
