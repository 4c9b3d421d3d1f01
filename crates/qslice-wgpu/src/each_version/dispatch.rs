//! A dispatch of a [`Pipeline`], whole or in slices.

use std::ops::Range;

use qslice_drain::{Error, Fault, Position, Quantum, Slices};
use qslice_wgsl::{GridPlan, IndirectPlan, Order};

use super::{
    AsyncJob, Bindings, Pipeline,
    context::Context,
    encoder::Encoder,
    indirect::IndirectState,
    pipeline::{Twin, TwinGroup, TwinUse},
    wgpu,
};

/// The workgroups of a dispatch.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Grid<'a> {
    /// Their number in each dimension.
    Direct([u32; 3]),
    /// The buffer that holds those three numbers, and their offset.
    Indirect(&'a wgpu::Buffer, u64),
}

impl Grid<'_> {
    /// The range to push, on a device that allows `limit` workgroups in each dimension.
    #[inline]
    pub fn slices(self, order: Order, limit: u32) -> Slices {
        match self {
            Self::Direct(grid) => GridPlan::new(grid, order, limit).slices(),
            Self::Indirect(..) => IndirectPlan::new(order, limit).slices(),
        }
    }

    /// Dispatches all of it.
    #[inline]
    pub fn launch(self, pass: &mut wgpu::ComputePass<'_>) {
        match self {
            Self::Direct([x, y, z]) => pass.dispatch_workgroups(x, y, z),
            Self::Indirect(buffer, offset) => pass.dispatch_workgroups_indirect(buffer, offset),
        }
    }
}

pub(super) struct Dispatch<'a> {
    pub(super) context: &'a Context,
    pub(super) kind: &'a str,
    pub(super) pipeline: &'a Pipeline,
    pub(super) groups: &'a [&'a Bindings],
    pub(super) grid: Grid<'a>,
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
        let pass = batch.pass(self.kind, self.context.isolating);
        pass.set_pipeline(&self.pipeline.compiled.original);
        for group in self.groups {
            pass.set_bind_group(group.index, &group.original, &group.offsets);
        }
        self.set_immediates(pass);
        self.grid.launch(pass);
    }

    /// The uniform is filled just ahead of each slice, so jobs can share a pipeline. `state` goes from one slice to the next.
    pub(super) fn slice(
        &self,
        batch: &mut Encoder,
        (twin, first): (&Twin, &TwinGroup),
        (order, state): (Order, &mut IndirectState),
        range: Range<u64>,
    ) -> Result<(), Fault> {
        let limit = self.pipeline.compiled.max_per_dimension;
        match self.grid {
            Grid::Direct(grid) => {
                let slice = GridPlan::new(grid, order, limit).slice(range);
                let slice =
                    slice.ok_or_else(|| Fault::Invalid("the grid is too large to slice".into()))?;
                batch.write(&first.uniform, &slice.uniform())?;
                let pass = batch.pass(self.kind, self.context.isolating);
                self.bind(pass, twin);
                slice
                    .dispatches()
                    .for_each(|grid| Grid::Direct(grid).launch(pass));
            }
            Grid::Indirect(..) => {
                if range.start == 0 {
                    *state = IndirectState::default();
                }
                let plan = IndirectPlan::new(order, limit);
                let planner =
                    state.request(self, batch, &first.uniform, &plan.request(range.clone()))?;
                let pass = batch.pass(self.kind, false);
                for _ in 0..plan.rounds(range) {
                    planner.run(pass, Grid::Direct([1; 3]));
                    self.bind(pass, twin);
                    Grid::Indirect(&first.uniform, IndirectPlan::ARGUMENTS_AT).launch(pass);
                }
            }
        }
        Ok(())
    }

    fn bind(&self, pass: &mut wgpu::ComputePass<'_>, twin: &Twin) {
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
        self.set_immediates(pass);
    }

    fn set_immediates(&self, pass: &mut wgpu::ComputePass<'_>) {
        if !self.pipeline.immediates.is_empty() {
            pass.set_immediates(0, &self.pipeline.immediates);
        }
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
        // A divisible quantum's cost follows its length, and one that runs whole should too.
        let has_no_figure = quantum.tally().work == 0 && pipeline.refusal().is_some();
        let quantum = if has_no_figure {
            quantum.work(count)
        } else {
            quantum
        };
        self.push_dispatch(quantum, pipeline, groups, Grid::Direct(workgroups))
            .await
    }

    /// See [`Job::dispatch_indirect`](super::Job::dispatch_indirect).
    pub async fn dispatch_indirect(
        &mut self,
        quantum: Quantum<'_>,
        pipeline: &Pipeline,
        groups: &[&Bindings],
        buffer: &wgpu::Buffer,
        offset: u64,
    ) -> Result<Position, Error> {
        self.push_dispatch(quantum, pipeline, groups, Grid::Indirect(buffer, offset))
            .await
    }

    async fn push_dispatch(
        &mut self,
        quantum: Quantum<'_>,
        pipeline: &Pipeline,
        groups: &[&Bindings],
        grid: Grid<'_>,
    ) -> Result<Position, Error> {
        if pipeline.refusal().is_none() && groups.iter().any(|group| group.twin.is_none()) {
            return Err(Error::Argument(
                "a bind group is invalid, or was made by a pipeline that has a refusal".into(),
            ));
        }
        self.check_same_target((
            &pipeline.compiled.original,
            &pipeline.immediates,
            groups,
            grid,
        ))?;
        let dispatch = Dispatch {
            kind: quantum.kind(),
            pipeline,
            groups,
            grid,
            context: &self.context,
        };
        let Some(twin) = dispatch.twin() else {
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
        // A dispatch goes on in the order that it began in.
        let order = if self.inner.resumes_in_order() {
            Order::Grid
        } else {
            twin.0.order
        };
        let slices = grid.slices(order, pipeline.compiled.max_per_dimension);
        let (all, state) = (slices.remaining(), &mut self.indirect);
        let encode = |batch: &mut Encoder, range| {
            if range == all && pipeline.compiled.twin_use != TwinUse::All {
                dispatch.whole(batch);
            } else if !Range::is_empty(&range) {
                batch.attempt(|batch| dispatch.slice(batch, twin, (order, state), range));
                // A quantum that forgot to set its pipeline would run the twin, with this slice's ids.
                batch.retire_pass();
            }
        };
        self.inner.push_divisible(quantum, slices, encode).await
    }
}
