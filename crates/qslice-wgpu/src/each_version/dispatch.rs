//! A dispatch of a [`Pipeline`], whole or in slices.

use std::ops::Range;

use qslice_drain::{Error, Fault, Position, Quantum};
use qslice_wgsl::{GridPlan, IndirectPlan, Order};

use super::{
    Bindings, Pipeline,
    context::Context,
    encoder::Encoder,
    grid::Grid,
    indirect::IndirectState,
    job::WgpuJob,
    pipeline::{SlicedGroup, SlicedPipeline, SlicedUse},
    wgpu,
};

pub(crate) struct Dispatch<'a> {
    pub(crate) context: &'a Context,
    pub(crate) kind: &'a str,
    pub(crate) pipeline: &'a Pipeline,
    pub(crate) groups: &'a [&'a Bindings],
    pub(crate) grid: Grid<'a>,
}

impl Dispatch<'_> {
    /// The sliced copy and its group 0, if it may run and has all its groups.
    pub(crate) fn sliced(&self) -> Option<(&SlicedPipeline, &SlicedGroup)> {
        let sliced = self.pipeline.compiled.sliced.as_ref().ok();
        let sliced = sliced.filter(|_| self.pipeline.refusal().is_none())?;
        let mut first = sliced.first_group.as_ref();
        for group in self.groups {
            let sliced_group = group.sliced.as_ref()?;
            if group.index == 0 {
                first = Some(sliced_group);
            }
        }
        Some((sliced, first?))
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
    pub(crate) fn slice(
        &self,
        batch: &mut Encoder,
        (sliced, first): (&SlicedPipeline, &SlicedGroup),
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
                self.bind(pass, sliced);
                slice
                    .dispatches()
                    .for_each(|grid| Grid::Direct(grid).launch(pass));
            }
            Grid::Indirect(..) => {
                if range.start == 0 {
                    *state = IndirectState::default();
                }
                let plan = IndirectPlan::new(order, limit);
                let (kernels, request) =
                    (&self.context.indirect_kernels, plan.request(range.clone()));
                let planner = state.request(
                    kernels,
                    batch,
                    (self.kind, self.grid),
                    &first.uniform,
                    &request,
                )?;
                let pass = batch.pass(self.kind, false);
                for _ in 0..plan.rounds(range) {
                    planner.run(pass, Grid::Direct([1; 3]));
                    self.bind(pass, sliced);
                    Grid::Indirect(&first.uniform, IndirectPlan::ARGUMENTS_AT).launch(pass);
                }
            }
        }
        Ok(())
    }

    fn bind(&self, pass: &mut wgpu::ComputePass<'_>, sliced: &SlicedPipeline) {
        pass.set_pipeline(&sliced.pipeline);
        if let Some(own) = &sliced.first_group {
            pass.set_bind_group(0, &own.group, &[]);
        }
        for group in self.groups {
            pass.set_bind_group(
                group.index,
                group.sliced.as_ref().map(|it| &it.group),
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

impl WgpuJob<'_> {
    pub(crate) async fn dispatch(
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

    pub(crate) async fn dispatch_indirect(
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
        if pipeline.refusal().is_none() && groups.iter().any(|group| group.sliced.is_none()) {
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
        let Some(sliced) = dispatch.sliced() else {
            let pushed = self.inner.push(quantum, |batch| dispatch.whole(batch));
            return match (pushed.await, pipeline.refusal()) {
                (Err(Error::Argument(error)), Some(reason))
                    if self.inner.report().position.offset() > 0 =>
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
            sliced.0.order
        };
        let slices = grid.slices(order, pipeline.compiled.max_per_dimension);
        let (all, state) = (slices.remaining(), &mut self.indirect);
        let encode = |batch: &mut Encoder, range| {
            if range == all && pipeline.compiled.sliced_use != SlicedUse::All {
                dispatch.whole(batch);
            } else if !Range::is_empty(&range) {
                batch.attempt(|batch| dispatch.slice(batch, sliced, (order, state), range));
                // A quantum that forgot to set its pipeline would run the sliced copy, with this slice's ids.
                batch.retire_pass();
            }
        };
        self.inner.push_divisible(quantum, slices, encode).await
    }
}
