//! Shaders, layouts and compute pipelines.

use std::{
    future::ready,
    pin::Pin,
    sync::{Arc, OnceLock, atomic::AtomicBool},
};

use futures_lite::future::block_on;
use nohash_hasher::IntMap;
use parking_lot::Mutex;
use qslice_wgsl::{Order, Shader};

use super::{
    bind_group::{Group, GroupLayout, Origin, Written},
    errors::{Errors, Foreign, catching},
    on_wgpu,
    shader_access::ShaderAccess,
    wgpu::{self, custom::*},
};
use crate::wrap::{
    digest::Digest,
    slicing::{Candidate, Slicing},
};

#[derive(Debug)]
pub(super) struct ShaderModule {
    pub(super) real: wgpu::ShaderModule,
    /// Present if it is WGSL, which alone can be sliced.
    pub(super) source: Option<Arc<str>>,
    pub(super) digest: Digest,
    written: OnceLock<Written>,
}

impl ShaderModule {
    pub(super) fn new(real: wgpu::ShaderModule, source: Option<Arc<str>>) -> Self {
        let digest = source.as_ref().map_or_else(Digest::unique, Digest::of);
        Self {
            real,
            source,
            digest,
            written: OnceLock::new(),
        }
    }

    fn written(&self) -> Option<&[(u32, u32)]> {
        let find = || {
            let resources = Shader::parse(self.source.as_ref()?).ok()?.resources()?;
            let written = resources.iter().filter(|it| it.is_written);
            Some(written.map(|it| (it.group, it.binding)).collect())
        };
        self.written.get_or_init(find).as_deref()
    }

    pub(super) fn of(module: &wgpu::ShaderModule) -> Result<&Self, Foreign> {
        module.as_custom().ok_or(Foreign)
    }
}

impl ShaderModuleInterface for ShaderModule {
    fn get_compilation_info(&self) -> Pin<Box<dyn ShaderCompilationInfoFuture>> {
        Box::pin(ready(block_on(self.real.get_compilation_info())))
    }
}

#[derive(Debug)]
pub(super) struct PipelineCache(pub(super) wgpu::PipelineCache);

impl PipelineCacheInterface for PipelineCache {
    fn get_data(&self) -> Option<Vec<u8>> {
        self.0.get_data()
    }
}

pub(super) fn real_cache(
    cache: Option<&wgpu::PipelineCache>,
) -> Result<Option<&wgpu::PipelineCache>, Foreign> {
    let real = cache.map(|cache| {
        cache
            .as_custom::<PipelineCache>()
            .map(|it| &it.0)
            .ok_or(Foreign)
    });
    real.transpose()
}

#[derive(Debug)]
pub(super) struct PipelineLayout {
    real: wgpu::PipelineLayout,
    layout: Layout,
}

impl PipelineLayoutInterface for PipelineLayout {}

/// The key and the origin of the layout at one index, if there is one.
type GroupSlot = Option<(Digest, Origin)>;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) id: Digest,
    /// It is `None` if they were derived from the shader.
    groups: Option<Arc<[GroupSlot]>>,
    /// Zero if it was derived.
    pub(super) immediate_size: u32,
    /// That of the shaders that it was derived from.
    written: Written,
}

impl PipelineLayout {
    pub(super) fn new(
        errors: &Errors,
        device: &wgpu::Device,
        desc: &wgpu::PipelineLayoutDescriptor<'_>,
    ) -> Result<Self, Foreign> {
        let groups = desc.bind_group_layouts.iter();
        let groups = groups.map(|group| {
            group
                .map(|it| it.as_custom::<GroupLayout>().ok_or(Foreign))
                .transpose()
        });
        let groups = groups.collect::<Result<Vec<_>, _>>()?;
        let real: Vec<_> = groups
            .iter()
            .map(|group| group.map(|it| &it.real))
            .collect();
        let desc = wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &real,
            ..*desc
        };
        Ok(Self {
            real: errors
                .forward(device, || device.create_pipeline_layout(&desc))
                .0,
            layout: Layout {
                id: Digest::unique(),
                groups: Some(
                    groups
                        .iter()
                        .map(|group| group.map(|it| (it.key, it.origin.clone())))
                        .collect(),
                ),
                immediate_size: desc.immediate_size,
                written: None,
            },
        })
    }
}

impl Layout {
    pub(super) fn of<'a, 'b>(
        layout: Option<&'a wgpu::PipelineLayout>,
        modules: impl IntoIterator<Item = &'b wgpu::ShaderModule>,
    ) -> Result<(Self, Option<&'a wgpu::PipelineLayout>), Foreign> {
        let Some(layout) = layout else {
            let written = |module| ShaderModule::of(module).ok()?.written();
            let written: Option<Vec<_>> = modules.into_iter().map(written).collect();
            return Ok((
                Self {
                    id: Digest::unique(),
                    groups: None,
                    immediate_size: 0,
                    written: written.map(|each| each.concat().into()),
                },
                None,
            ));
        };
        let PipelineLayout { real, layout } = layout.as_custom().ok_or(Foreign)?;
        Ok((layout.clone(), Some(real)))
    }

    pub(super) fn group(&self, index: u32, real: wgpu::BindGroupLayout) -> DispatchBindGroupLayout {
        let given = self
            .groups
            .as_ref()
            .and_then(|groups| groups.get(index as usize)?.clone());
        let (key, origin) = given.unwrap_or_else(|| {
            let origin = Origin::Pipeline(self.id, index, self.written.clone());
            (self.id.and(index.into()), origin)
        });
        DispatchBindGroupLayout::custom(GroupLayout { real, key, origin })
    }

    /// Whether a bound group is the pipeline's, and not left over from another.
    #[inline]
    pub(super) fn takes(&self, index: usize, group: &Group) -> bool {
        match &self.groups {
            Some(groups) => {
                matches!(groups.get(index), Some(Some(_))) && !group.elements.is_empty()
            }
            None => group.derived_from == Some(self.id),
        }
    }
}

/// What is known of the dispatches of one pipeline with bind groups of one shape.
#[derive(Debug)]
pub(super) struct Kind {
    pub(super) name: String,
    /// Set once wgpu has accepted one.
    pub(super) is_valid: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Compute {
    pub(super) device: wgpu::Device,
    pub(super) slicing: Arc<Slicing>,
    pub(super) real: wgpu::ComputePipeline,
    pub(super) is_valid: bool,
    pub(super) layout: Layout,
    pub(super) label: String,
    /// Of its source, its entry point and its constants.
    pub(super) digest: Digest,
    pub(super) kinds: Mutex<IntMap<u64, Arc<Kind>>>,
    pub(super) source: Option<Arc<str>>,
    pub(super) entry_point: Option<String>,
    pub(super) constants: Vec<(String, f64)>,
    pub(super) zero_initialize_workgroup_memory: bool,
    pub(super) order: OnceLock<Option<Order>>,
    pub(super) sliced: OnceLock<Option<on_wgpu::Pipeline>>,
    pub(super) access: OnceLock<Option<ShaderAccess>>,
    pub(super) derived_immediate_size: OnceLock<u32>,
}

impl Compute {
    /// The order of its slices if it can have any, as far as is known without compiling anything.
    #[inline]
    pub(super) fn order(&self) -> Option<Order> {
        let check = || {
            self.slicing.order(&Candidate {
                label: &self.label,
                source: self.source.as_deref(),
                entry_point: self.entry_point.as_deref(),
                subgroup_size_varies: on_wgpu::pipeline::subgroup_size_varies(&self.device),
            })
        };
        self.order
            .get_or_init(check)
            .filter(|_| !matches!(self.sliced.get(), Some(None)))
    }

    /// The pipeline for slices. It is compiled when the first one is needed.
    pub(super) fn sliced(&self) -> Option<&on_wgpu::Pipeline> {
        let warn = |cause: String| self.slicing.warn(&self.label, &cause);
        let compile = || self.compile_sliced().map_err(warn).ok();
        self.sliced.get_or_init(compile).as_ref()
    }

    fn compile_sliced(&self) -> Result<on_wgpu::Pipeline, String> {
        let constants: Vec<_> = self
            .constants
            .iter()
            .map(|(name, value)| (name.as_str(), *value))
            .collect();
        let mut builder = on_wgpu::Pipeline::builder(self.source.as_deref().unwrap_or_default())
            .label(&self.label)
            // `order` has decided that.
            .allow_slices()
            .compilation_options(wgpu::PipelineCompilationOptions {
                constants: &constants,
                zero_initialize_workgroup_memory: self.zero_initialize_workgroup_memory,
            });
        if let Some(name) = &self.entry_point {
            builder = builder.entry_point(name);
        }
        let mut entries = Vec::new();
        if let Some(groups) = &self.layout.groups {
            for group in groups.iter() {
                entries.push(match group {
                    Some((_, Origin::Entries(entries))) => &entries[..],
                    Some((_, Origin::Pipeline(..))) => {
                        return Err("its layout has a part of a derived one".into());
                    }
                    None => &[],
                });
            }
            builder = builder.layout(&entries, self.layout.immediate_size);
        }
        let pipeline = block_on(builder.build_around(&self.device, self.real.clone()));
        let refusal = pipeline.refusal().map(String::from);
        refusal.map_or(Ok(pipeline), Err)
    }

    /// What its entry point reads and writes, if that can be told.
    pub(super) fn access(&self) -> Option<&ShaderAccess> {
        let find = || ShaderAccess::of(self.source.as_ref()?, self.entry_point.as_deref());
        self.access.get_or_init(find).as_ref()
    }

    /// The bytes of immediate data in its layout. wgpu 30 tells those of a derived one only by refusing more.
    pub(super) fn immediate_size(&self) -> u32 {
        if self.layout.groups.is_some() {
            return self.layout.immediate_size;
        }
        let has_word_at = |offset: &u32| {
            let set = || {
                let mut encoder = self.device.create_command_encoder(&Default::default());
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(&self.real);
                pass.set_immediates(*offset, &[0; 4]);
                drop(pass);
                encoder.finish()
            };
            catching(&self.device, set).1.is_none()
        };
        *self.derived_immediate_size.get_or_init(|| {
            let limit = self.device.limits().max_immediate_size;
            let offsets: Vec<_> = (0..limit).step_by(4).collect();
            4 * offsets.partition_point(has_word_at) as u32
        })
    }
}
