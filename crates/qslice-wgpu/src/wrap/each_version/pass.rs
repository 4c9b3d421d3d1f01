//! A recorded compute pass.

use std::sync::Arc;

use super::{
    bind_group::SharedGroup,
    pipeline::{Compute, Kind},
    wgpu,
};
use crate::wrap::uses::Use;

#[derive(Debug)]
pub(super) enum Step {
    Pipeline(Arc<Compute>),
    Group(u32, Option<SharedGroup>, Box<[u32]>),
    Immediates(u32, Box<[u8]>),
    Dispatch([u32; 3]),
    Indirect(Box<(wgpu::Buffer, Use)>),
    Timestamp(wgpu::QuerySet, u32),
    BeginStatistics(wgpu::QuerySet, u32),
    EndStatistics,
    /// Debug groups are left out, since a cut could split one. These two keep their errors.
    PushWithoutPop,
    PopWithoutPush,
}

#[derive(Debug)]
pub(super) struct Timestamps {
    pub(super) set: wgpu::QuerySet,
    pub(super) beginning: Option<u32>,
    pub(super) end: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Pass {
    pub(super) label: Option<String>,
    pub(super) timestamps: Option<Timestamps>,
    pub(super) steps: Vec<Step>,
    /// The resources that are in no bind group.
    pub(super) others: Vec<Use>,
    /// One for each dispatch, once its encoder is finished.
    pub(super) kinds: Vec<Arc<Kind>>,
    /// A query of statistics can't span a cut.
    pub(super) has_statistics: bool,
}

impl Pass {
    #[inline]
    pub(super) fn for_each_use(&self, visit: &mut impl FnMut(&Use)) {
        for step in &self.steps {
            if let Step::Group(_, Some(group), _) = step {
                group
                    .elements
                    .iter()
                    .filter_map(|it| it.memory())
                    .for_each(&mut *visit);
            }
        }
        self.others.iter().for_each(&mut *visit);
    }

    /// Encodes it as one pass.
    pub(super) fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: self.label.as_deref(),
            timestamp_writes: self
                .timestamps
                .as_ref()
                .map(|it| wgpu::ComputePassTimestampWrites {
                    query_set: &it.set,
                    beginning_of_pass_write_index: it.beginning,
                    end_of_pass_write_index: it.end,
                }),
        });
        self.steps.iter().for_each(|step| step.encode(&mut pass));
    }
}

impl Step {
    #[inline]
    pub(super) fn encode(&self, pass: &mut wgpu::ComputePass<'_>) {
        match self {
            Self::Pipeline(pipeline) => pass.set_pipeline(&pipeline.real),
            Self::Group(index, group, offsets) => {
                pass.set_bind_group(*index, group.as_ref().map(|it| &it.real), offsets)
            }
            Self::Immediates(offset, data) => pass.set_immediates(*offset, data),
            Self::Dispatch([x, y, z]) => pass.dispatch_workgroups(*x, *y, *z),
            Self::Indirect(arguments) => {
                pass.dispatch_workgroups_indirect(&arguments.0, arguments.1.range.start)
            }
            Self::Timestamp(set, index) => pass.write_timestamp(set, *index),
            Self::BeginStatistics(set, index) => pass.begin_pipeline_statistics_query(set, *index),
            Self::EndStatistics => pass.end_pipeline_statistics_query(),
            Self::PushWithoutPop => pass.push_debug_group(""),
            Self::PopWithoutPush => pass.pop_debug_group(),
        }
    }
}
