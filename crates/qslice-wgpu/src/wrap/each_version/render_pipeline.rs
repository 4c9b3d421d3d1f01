//! Render pipelines, and what their shaders mean for the cutting of a pass.

use std::sync::Arc;

use qslice_wgsl::{Shader, Stage};

use super::{
    context::Context,
    errors::Foreign,
    pipeline::{Layout, ShaderModule, real_cache},
    wgpu::{self, custom::*},
};
use crate::wrap::digest::Digest;

#[derive(Debug)]
pub(super) struct RenderPipeline {
    context: Arc<Context>,
    pub(super) real: wgpu::RenderPipeline,
    layout: Layout,
    pub(super) stages: Stages,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stages {
    /// Of their shaders and entry points.
    pub(super) digest: Digest,
    /// Whether the shaders before the rasterizer may loop, and whether the fragment shader may.
    pub(super) loops: [bool; 2],
    /// Whether a cut could change what they write to storage.
    pub(super) forbid_cuts: bool,
    /// Whether one isn't WGSL, so that nothing is known of what it writes.
    pub(super) are_unread: bool,
}

impl Stages {
    /// Swaps a stage's module for the real one, and adds the stage. A task or mesh shader counts as a vertex shader.
    fn add(
        &mut self,
        stage: Stage,
        module: &mut &wgpu::ShaderModule,
        entry_point: Option<&str>,
    ) -> Result<(), Foreign> {
        let wrapped = ShaderModule::of(module)?;
        (*module, self.digest) = (
            &wrapped.real,
            Digest::of((self.digest, wrapped.digest, entry_point)),
        );
        let is_fragment = stage == Stage::Fragment;
        let shader = wrapped
            .source
            .as_deref()
            .and_then(|source| Shader::parse(source).ok());
        match shader.map(|shader| shader.check_draws(stage, entry_point)) {
            Some(Ok(loops)) => self.loops[usize::from(is_fragment)] |= loops,
            Some(Err(_)) => (self.loops[1], self.forbid_cuts) = (true, true),
            None => (self.loops[1], self.are_unread) = (true, true),
        }
        Ok(())
    }
}

impl RenderPipeline {
    pub(super) fn new(
        context: &Arc<Context>,
        desc: &wgpu::RenderPipelineDescriptor<'_>,
    ) -> Result<Self, Foreign> {
        let fragment = desc.fragment.iter().map(|it| it.module);
        let layout = Layout::of(desc.layout, fragment.chain([desc.vertex.module]))?;
        let (mut desc, mut stages) = (desc.clone(), Stages::default());
        (desc.layout, desc.cache) = (layout.1, real_cache(desc.cache)?);
        stages.add(
            Stage::Vertex,
            &mut desc.vertex.module,
            desc.vertex.entry_point,
        )?;
        if let Some(stage) = &mut desc.fragment {
            stages.add(Stage::Fragment, &mut stage.module, stage.entry_point)?;
        }
        let real = context.forward(|| context.device.create_render_pipeline(&desc));
        Ok(Self {
            context: context.clone(),
            real,
            layout: layout.0,
            stages,
        })
    }

    pub(super) fn mesh(
        context: &Arc<Context>,
        desc: &wgpu::MeshPipelineDescriptor<'_>,
    ) -> Result<Self, Foreign> {
        let fragment = desc.fragment.iter().map(|it| it.module);
        let task = desc.task.iter().map(|it| it.module);
        let layout = Layout::of(desc.layout, fragment.chain(task).chain([desc.mesh.module]))?;
        let (mut desc, mut stages) = (desc.clone(), Stages::default());
        (desc.layout, desc.cache) = (layout.1, real_cache(desc.cache)?);
        stages.add(Stage::Vertex, &mut desc.mesh.module, desc.mesh.entry_point)?;
        if let Some(stage) = &mut desc.task {
            stages.add(Stage::Vertex, &mut stage.module, stage.entry_point)?;
        }
        if let Some(stage) = &mut desc.fragment {
            stages.add(Stage::Fragment, &mut stage.module, stage.entry_point)?;
        }
        let real = context.forward(|| context.device.create_mesh_pipeline(&desc));
        Ok(Self {
            context: context.clone(),
            real,
            layout: layout.0,
            stages,
        })
    }
}

impl RenderPipelineInterface for RenderPipeline {
    fn get_bind_group_layout(&self, index: u32) -> DispatchBindGroupLayout {
        let real = self
            .context
            .forward(|| self.real.get_bind_group_layout(index));
        self.layout.group(index, real)
    }
}
