//! What is bound at some step of a recorded compute pass.

use super::{LAYOUT_CLEARS_IMMEDIATES, bind_group::Group, pass::Step, pipeline::Compute};
use crate::wrap::uses::{Access, Use};

/// No adapter has more, as wgpu-hal's `MAX_BIND_GROUPS` says.
pub(super) const MOST_GROUPS: usize = 8;

/// A bind group and its dynamic offsets.
pub(super) type Bound<'a> = (&'a Group, &'a [u32]);

#[derive(Default)]
pub(super) struct PassState<'a> {
    pub(super) pipeline: Option<&'a Compute>,
    pub(super) groups: [Option<Bound<'a>>; MOST_GROUPS],
    /// One more than the highest index that has been bound.
    group_count: usize,
    pub(super) immediates: Vec<u8>,
    has_set_immediates: bool,
}

impl<'a> PassState<'a> {
    /// Follows a step. The offset of immediate data must be within the device's limit.
    #[inline]
    pub(super) fn apply(&mut self, step: &'a Step) {
        match step {
            Step::Pipeline(pipeline) => {
                let before = self.pipeline.replace(pipeline);
                if LAYOUT_CLEARS_IMMEDIATES
                    && before.is_some_and(|it| it.layout.id != pipeline.layout.id)
                {
                    self.immediates.clear();
                    // What was set stays valid to read, as zeros. The batch's pass may never have had it set.
                    if self.has_set_immediates {
                        self.reserve_immediates(pipeline.immediate_size() as usize);
                    }
                }
                self.reserve_immediates(pipeline.layout.immediate_size as usize);
            }
            Step::Group(index, group, offsets) => {
                if let Some(bound) = self.groups.get_mut(*index as usize) {
                    *bound = group.as_deref().map(|group| (group, &**offsets));
                    self.group_count = self.group_count.max(*index as usize + 1);
                }
            }
            Step::Immediates(offset, data) => {
                let range = *offset as usize..*offset as usize + data.len();
                self.has_set_immediates = true;
                self.reserve_immediates(range.end);
                self.immediates[range].copy_from_slice(data);
            }
            _ => {}
        }
    }

    #[inline]
    fn reserve_immediates(&mut self, len: usize) {
        if len > self.immediates.len() {
            self.immediates.resize(len, 0);
        }
    }

    /// Every bound group, with its index.
    #[inline]
    pub(super) fn bound(&self) -> impl Iterator<Item = (usize, Bound<'a>)> + Clone {
        let groups = self.groups[..self.group_count].iter().enumerate();
        groups.filter_map(|(index, bound)| Some((index, (*bound)?)))
    }

    /// Those that the pipeline takes.
    #[inline]
    pub(super) fn taken(&self) -> impl Iterator<Item = (usize, Bound<'a>)> + Clone {
        self.bound().filter(|(index, (group, _))| {
            self.pipeline
                .is_some_and(|it| it.layout.takes(*index, group))
        })
    }

    /// What a dispatch would read and write.
    pub(super) fn uses(&self) -> Vec<Use> {
        let shader = self.pipeline.and_then(Compute::access);
        let mut uses = Vec::new();
        for (index, (group, offsets)) in self.taken() {
            for (element, mut memory) in group.uses(offsets) {
                memory.access = match shader.map(|it| it.at(index as u32, element.binding)) {
                    // The shader may write any one element of an array.
                    Some(Access::Write) if group.has_arrays => Access::ReadWrite,
                    access => access.unwrap_or(memory.access),
                };
                uses.push(memory);
            }
        }
        uses
    }
}
