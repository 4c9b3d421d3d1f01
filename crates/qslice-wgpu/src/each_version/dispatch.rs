//! A dispatch of a [`Pipeline`], whole or in slices.

use std::ops::Range;

use qslice_drain::{Error, Fault, Position, Quantum, Slices};
use qslice_wgsl::GridSlice;

use super::{
    AsyncJob, Bindings, Pipeline,
    encoder::Encoder,
    pipeline::{Twin, TwinGroup, TwinUse},
    wgpu,
};

pub(super) struct Dispatch<'a> {
    pub(super) kind: &'a str,
    pub(super) pipeline: &'a Pipeline,
    pub(super) groups: &'a [&'a Bindings],
    pub(super) grid: [u32; 3],
    pub(super) isolating: bool,
}

impl Dispatch<'_> {
    /// The twin and its group 0, if it may run and has all its groups.
    pub(super) fn twin(&self) -> Option<(&Twin, &TwinGroup)> {
        let twin = self.pipeline.compiled.twin.as_ref().ok();
        let twin = twin.filter(|_| self.pipeline.refusal().is_none())?;
        let mut first = twin.first_group.as_ref();
        for group in self.groups {
            let twin_group = group.twin.as_ref()?;
            if group.index == 0 {
                first = Some(twin_group);
            }
        }
        Some((twin, first?))
    }

    fn whole(&self, batch: &mut Encoder) {
        let pass = batch.pass(self.kind, self.isolating);
        pass.set_pipeline(&self.pipeline.compiled.original);
        for group in self.groups {
            pass.set_bind_group(group.index, &group.original, &group.offsets);
        }
        self.launch(pass, self.grid);
    }

    /// The uniform is filled just ahead of each slice, so jobs can share a pipeline.
    pub(super) fn slice(
        &self,
        batch: &mut Encoder,
        (twin, first): (&Twin, &TwinGroup),
        range: Range<u64>,
    ) -> Result<(), Fault> {
        let slice = GridSlice::new(self.grid, range, self.pipeline.compiled.max_per_dimension);
        let slice = slice.ok_or_else(|| Fault::Invalid("the grid is too large to slice".into()))?;
        let size = GridSlice::UNIFORM_SIZE;
        let staged = batch.stage(size, wgpu::MAP_ALIGNMENT)?;
        staged.write(0, bytemuck::bytes_of(&slice.uniform()))?;
        batch.commands().copy_buffer_to_buffer(
            &staged.buffer,
            staged.offset,
            &first.uniform,
            0,
            size,
        );

        let pass = batch.pass(self.kind, self.isolating);
        pass.set_pipeline(&twin.pipeline);
        if let Some(own) = &twin.first_group {
            pass.set_bind_group(0, &own.group, &[]);
        }
        for group in self.groups {
            pass.set_bind_group(
                group.index,
                group.twin.as_ref().map(|it| &it.group),
                &group.offsets,
            );
        }
        slice.dispatches().for_each(|grid| self.launch(pass, grid));
        Ok(())
    }

    fn launch(&self, pass: &mut wgpu::ComputePass<'_>, [x, y, z]: [u32; 3]) {
        if !self.pipeline.immediates.is_empty() {
            pass.set_immediates(0, &self.pipeline.immediates);
        }
        pass.dispatch_workgroups(x, y, z);
    }
}

impl AsyncJob<'_> {
    /// See [`Job::dispatch`](super::Job::dispatch).
    pub async fn dispatch(
        &mut self,
        quantum: Quantum<'_>,
        pipeline: &Pipeline,
        groups: &[&Bindings],
        workgroups: [u32; 3],
    ) -> Result<Position, Error> {
        let limit = pipeline.compiled.max_per_dimension;
        let count = workgroups.iter().try_fold(1_u64, |count, &len| {
            count.checked_mul(len.into()).filter(|_| len <= limit)
        });
        let count = count.ok_or_else(|| {
            Error::Argument(format!("can't dispatch {workgroups:?} workgroups: the device allows {limit} in each dimension"))
        })?;
        if pipeline.refusal().is_none() && groups.iter().any(|group| group.twin.is_none()) {
            return Err(Error::Argument(
                "a bind group is invalid, or was made by a pipeline that has a refusal".into(),
            ));
        }
        self.check_same_target((
            &pipeline.compiled.original,
            &pipeline.immediates,
            groups,
            workgroups,
        ))?;
        let dispatch = Dispatch {
            kind: quantum.kind(),
            pipeline,
            groups,
            grid: workgroups,
            isolating: self.context.isolating,
        };
        let Some(twin) = dispatch.twin() else {
            // A divisible quantum's cost follows its length, and this one's should too.
            let quantum = if quantum.tally().work == 0 {
                quantum.work(count)
            } else {
                quantum
            };
            let pushed = self.inner.push(quantum, |batch| dispatch.whole(batch));
            return match (pushed.await, pipeline.refusal()) {
                (Err(Error::Argument(error)), Some(reason))
                    if self.report().position.offset() > 0 =>
                {
                    Err(Error::Argument(format!(
                        "{error}. This dispatch can only run whole: {reason}"
                    )))
                }
                (pushed, _) => pushed,
            };
        };
        let slices = Slices::new(0..count)
            .max_granules(GridSlice::max_len(limit))
            .prefer_whole();
        let encode = |batch: &mut Encoder, range| {
            if range == (0..count) && pipeline.compiled.twin_use != TwinUse::All {
                dispatch.whole(batch);
            } else if !Range::is_empty(&range) {
                batch.attempt(|batch| dispatch.slice(batch, twin, range));
                // A quantum that forgot to set its pipeline would run the twin, with this slice's ids.
                batch.retire_pass();
            }
        };
        self.inner.push_divisible(quantum, slices, encode).await
    }
}
