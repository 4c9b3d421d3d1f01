//! Divisible compute quanta.

use std::ops::Range;

use qslice_drain::{Error, Position, Quantum, Slices};

use super::{SliceUniform, job::WgpuJob, wgpu};

/// The part of a divisible quantum that a closure is asked to encode.
#[derive(Clone, Debug)]
pub struct Slice<'a> {
    range: Range<u32>,
    workgroups: u32,
    dynamic_offset: u32,
    uniform: &'a SliceUniform,
}

impl Slice<'_> {
    /// Its items.
    pub fn range(&self) -> Range<u32> {
        self.range.clone()
    }

    /// How many granules it has: the workgroups to dispatch, if each handles one granule.
    /// That is never more than the device allows in one dimension.
    pub fn workgroups(&self) -> u32 {
        self.workgroups
    }

    /// Binds its bounds as group `index`, whose layout is [`SliceUniform::layout`].
    pub fn bind(&self, pass: &mut wgpu::ComputePass<'_>, index: u32) {
        pass.set_bind_group(index, &self.uniform.group, &[self.dynamic_offset]);
    }

    /// The dynamic offset at which [`SliceUniform::binding`] holds its bounds.
    pub fn dynamic_offset(&self) -> u32 {
        self.dynamic_offset
    }
}

impl WgpuJob<'_> {
    pub(crate) async fn compute_divisible(
        &mut self,
        quantum: Quantum<'_>,
        slices: Slices,
        mut encode: impl FnMut(&mut wgpu::ComputePass<'_>, &Slice<'_>),
    ) -> Result<Position, Error> {
        let end = slices.remaining().end;
        if u32::try_from(end).is_err() {
            return Err(Error::Argument(format!(
                "the range ends at {end}, past what a shader's u32 holds: push it in parts"
            )));
        }
        let (uniform, isolating) = (self.context.slice_uniform(), self.context.isolating);
        let slices = slices.max_granules(uniform.most_workgroups.into());
        self.inner
            .push_divisible(quantum, slices.clone(), |batch, range| {
                let workgroups = (range.end - range.start).div_ceil(slices.granule()) as u32;
                let range = range.start as u32..range.end as u32;
                if !range.is_empty()
                    && let Some(dynamic_offset) =
                        batch.attempt(|batch| uniform.place(batch, [range.start, range.end]))
                {
                    let slice = Slice {
                        range,
                        workgroups,
                        dynamic_offset,
                        uniform,
                    };
                    encode(batch.pass(quantum.kind(), isolating), &slice);
                }
            })
            .await
    }
}
