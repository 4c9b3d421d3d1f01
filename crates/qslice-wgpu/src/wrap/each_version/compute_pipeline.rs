use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{
    context::{Context, Owned},
    errors::Foreign,
    pipeline::{Compute, Layout, ShaderModule, real_cache},
    since_31,
    wgpu::{self, custom::*},
};
use crate::wrap::digest::Digest;

#[derive(Debug)]
pub(super) struct ComputePipeline {
    context: Arc<Context>,
    pub(super) compute: Arc<Compute>,
}

impl ComputePipeline {
    pub(super) fn new(
        context: &Arc<Context>,
        desc: &wgpu::ComputePipelineDescriptor<'_>,
    ) -> Result<Self, Foreign> {
        let (module, (layout, real_layout)) = (
            ShaderModule::of(desc.module)?,
            Layout::of(desc.layout, [desc.module])?,
        );
        let desc = wgpu::ComputePipelineDescriptor {
            layout: real_layout,
            module: &module.real,
            cache: real_cache(desc.cache)?,
            ..desc.clone()
        };
        let (real, is_valid) = context.create(|| context.device.create_compute_pipeline(&desc));
        let options = &desc.compilation_options;
        let constants = options.constants.iter();
        let values: Vec<_> = constants
            .clone()
            .map(|(name, value)| (name, value.to_bits()))
            .collect();
        let label = desc.label.filter(|label| !label.is_empty());
        let compute = Compute {
            device: context.device.clone(),
            slicing: context.slicing.clone(),
            real,
            is_valid,
            layout,
            label: label.or(desc.entry_point).unwrap_or("dispatch").into(),
            digest: Digest::of((module.digest, desc.entry_point, values)),
            kinds: Mutex::default(),
            source: module.source.clone(),
            entry_point: desc.entry_point.map(Into::into),
            constants: constants
                .map(|&(name, value)| (name.into(), value))
                .collect(),
            zero_initialize_workgroup_memory: options.zero_initialize_workgroup_memory,
            order: OnceLock::new(),
            sliced: OnceLock::new(),
            access: OnceLock::new(),
            derived_immediate_size: OnceLock::new(),
        };
        Ok(Self {
            context: context.clone(),
            compute: Arc::new(compute),
        })
    }
}

impl Owned for ComputePipeline {
    fn context(&self) -> &Context {
        &self.context
    }
}

impl ComputePipelineInterface for ComputePipeline {
    fn get_bind_group_layout(&self, index: u32) -> DispatchBindGroupLayout {
        let real = self
            .context
            .forward(|| self.compute.real.get_bind_group_layout(index));
        self.compute.layout.group(index, real)
    }

    since_31! {
        fn get_subgroup_size(&self) -> Option<u32> {
            self.compute.real.get_subgroup_size()
        }
    }
}
