//! Records a compute pass.

use super::{
    bind_group::SharedGroup,
    buffer::Buffer,
    command::Command,
    compute_pipeline::ComputePipeline,
    errors::Foreign,
    pass::{Pass, Step, Timestamps},
    recording::OpenPass,
    texture::{QuerySet, View},
    wgpu::{self, custom::*},
};
use crate::wrap::uses::Access;

/// The size of an indirect dispatch's arguments.
const INDIRECT_BYTES: u64 = size_of::<wgpu::util::DispatchIndirectArgs>() as u64;

#[derive(Debug)]
pub(super) struct ComputePass {
    open: OpenPass,
    pass: Pass,
    /// The latest pipeline. Many libraries set it again for each dispatch.
    pipeline: Option<DispatchComputePipeline>,
    debug_depth: u32,
}

impl ComputePass {
    pub(super) fn new(open: OpenPass, desc: &wgpu::ComputePassDescriptor<'_>) -> Self {
        let pass = Pass {
            label: desc.label.map(Into::into),
            ..Pass::default()
        };
        let mut this = Self {
            open,
            pass,
            pipeline: None,
            debug_depth: 0,
        };
        if let Some(writes) = &desc.timestamp_writes {
            let set = this.query_set(writes.query_set.as_custom());
            this.pass.timestamps = this.open.accept(set).map(|set| Timestamps {
                set,
                beginning: writes.beginning_of_pass_write_index,
                end: writes.end_of_pass_write_index,
            });
        }
        this
    }

    #[inline]
    fn record(&mut self, step: Result<Step, Foreign>) {
        if let Some(step) = self.open.accept(step) {
            self.pass.steps.push(step);
        }
    }

    fn query_set(&mut self, set: Option<&QuerySet>) -> Result<wgpu::QuerySet, Foreign> {
        Ok(self.open.context().own(set)?.add_to(&mut self.pass.others))
    }
}

impl ComputePassInterface for ComputePass {
    fn set_pipeline(&mut self, pipeline: &DispatchComputePipeline) {
        if self.pipeline.as_ref() == Some(pipeline) {
            return;
        }
        self.pipeline = Some(pipeline.clone());
        let pipeline = self
            .open
            .context()
            .own::<ComputePipeline>(pipeline.as_custom());
        self.record(pipeline.map(|it| Step::Pipeline(it.compute.clone())));
    }

    fn set_bind_group(&mut self, index: u32, group: Option<&DispatchBindGroup>, offsets: &[u32]) {
        let group = group
            .map(|it| SharedGroup::new(self.open.context().id, it))
            .transpose();
        self.record(group.map(|it| Step::Group(index, it, offsets.into())));
    }

    fn set_immediates(&mut self, offset: u32, data: &[u8]) {
        self.record(Ok(Step::Immediates(offset, data.into())));
    }

    fn insert_debug_marker(&mut self, _: &str) {}

    fn push_debug_group(&mut self, _: &str) {
        self.debug_depth += 1;
    }

    fn pop_debug_group(&mut self) {
        match self.debug_depth.checked_sub(1) {
            Some(depth) => self.debug_depth = depth,
            None => self.record(Ok(Step::PopWithoutPush)),
        }
    }

    fn write_timestamp(&mut self, set: &DispatchQuerySet, index: u32) {
        let set = self.query_set(set.as_custom());
        self.record(set.map(|set| Step::Timestamp(set, index)));
    }

    fn begin_pipeline_statistics_query(&mut self, set: &DispatchQuerySet, index: u32) {
        let set = self.query_set(set.as_custom());
        self.pass.has_statistics = true;
        self.record(set.map(|set| Step::BeginStatistics(set, index)));
    }

    fn end_pipeline_statistics_query(&mut self) {
        self.record(Ok(Step::EndStatistics));
    }

    fn dispatch_workgroups(&mut self, x: u32, y: u32, z: u32) {
        self.record(Ok(Step::Dispatch([x, y, z])));
    }

    fn dispatch_workgroups_indirect(&mut self, buffer: &DispatchBuffer, offset: u64) {
        let step = self
            .open
            .context()
            .own::<Buffer>(buffer.as_custom())
            .map(|buffer| {
                let arguments = buffer.part(offset, Some(INDIRECT_BYTES), Access::Read);
                self.pass.others.push(arguments.clone());
                Step::Indirect(Box::new((buffer.real.clone(), arguments)))
            });
        self.record(step);
    }

    /// These only move barriers that wgpu would place anyway, and a cut would move them again.
    fn transition_resources<'a>(
        &mut self,
        buffers: &mut dyn Iterator<Item = wgpu::BufferTransition<&'a DispatchBuffer>>,
        views: &mut dyn Iterator<Item = wgpu::TextureTransition<&'a DispatchTextureView>>,
    ) {
        let context = self.open.context();
        let buffers = buffers.map(|it| {
            Ok(context
                .own::<Buffer>(it.buffer.as_custom())?
                .part(0, None, Access::None))
        });
        let views = views.map(|it| {
            Ok(context
                .own::<View>(it.texture.as_custom())?
                .used(Access::None))
        });
        let uses = buffers.chain(views).collect::<Result<Vec<_>, _>>();
        self.pass
            .others
            .extend(self.open.accept(uses).into_iter().flatten());
    }
}

impl Drop for ComputePass {
    fn drop(&mut self) {
        if self.debug_depth > 0 {
            self.record(Ok(Step::PushWithoutPop));
        }
        self.open.end(
            "ComputePass::end",
            Command::Compute(std::mem::take(&mut self.pass)),
        );
    }
}
