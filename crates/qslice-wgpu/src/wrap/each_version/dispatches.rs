//! Replays a compute pass: each dispatch is a quantum in the batch's shared pass, and a long one is sliced.

use std::ops::Range;

use qslice_drain::{Error, Quantum};

use super::{
    on_wgpu::{
        self, dispatch::Dispatch, encoder::Encoder, grid::Grid, indirect::IndirectState, kernel,
    },
    pass::{Pass, Step},
    pass_state::{MOST_GROUPS, PassState},
    pipeline::Compute,
    replay::{Replay, block_on},
    wgpu,
};
use crate::wrap::{digest::Digest, uses::pass_on_marks};

const EMPTY_SHADER: &str = "@compute @workgroup_size(1) fn main() {}";

/// The recorded state, and which parts of it the batch's open pass lacks.
struct Binder<'a> {
    state: PassState<'a>,
    is_pipeline_stale: bool,
    are_immediates_stale: bool,
    /// Bits for the indices of bind groups.
    stale_groups: u8,
    bound_groups: u8,
}

impl<'a> Binder<'a> {
    #[inline]
    fn apply(&mut self, step: &'a Step) {
        match step {
            Step::Pipeline(pipeline) => {
                self.is_pipeline_stale |= self
                    .state
                    .pipeline
                    .is_none_or(|it| !std::ptr::eq(it, &**pipeline));
            }
            Step::Group(index, ..) => self.stale_groups |= 1_u8.checked_shl(*index).unwrap_or(0),
            Step::Immediates(..) => self.are_immediates_stale = true,
            _ => {}
        }
        self.state.apply(step);
    }

    /// A bit for each index at which the recorded state has a bind group.
    fn recorded_groups(&self) -> u8 {
        self.state
            .bound()
            .fold(0, |bits, (index, _)| bits | 1 << index)
    }

    /// The open pass is new, or a slice has bound its own pipeline and groups there.
    fn forget(&mut self, bound_groups: u8) {
        let recorded = self.recorded_groups();
        (self.is_pipeline_stale, self.stale_groups, self.bound_groups) =
            (true, recorded | bound_groups, bound_groups);
    }

    /// Gives the open pass, with the recorded state set.
    #[inline]
    fn bind<'b>(
        &mut self,
        batch: &'b mut Encoder,
        kind: &str,
    ) -> &'b mut wgpu::ComputePass<'static> {
        if !batch.has_open_pass() {
            self.forget(0);
        }
        let pass = batch.pass(kind, false);
        if let Some(pipeline) = self
            .state
            .pipeline
            .filter(|_| std::mem::take(&mut self.is_pipeline_stale))
        {
            pass.set_pipeline(&pipeline.real);
            self.are_immediates_stale = true;
        }
        while self.stale_groups != 0 {
            let index = self.stale_groups.trailing_zeros();
            let (bound, bit) = (self.state.groups[index as usize], 1 << index);
            pass.set_bind_group(
                index,
                bound.map(|it| &it.0.real),
                bound.map_or(&[], |it| it.1),
            );
            self.stale_groups &= !bit;
            self.bound_groups = self.bound_groups & !bit | if bound.is_some() { bit } else { 0 };
        }
        if std::mem::take(&mut self.are_immediates_stale) && !self.state.immediates.is_empty() {
            pass.set_immediates(0, &self.state.immediates);
        }
        pass
    }
}

const _: () = assert!(MOST_GROUPS <= u8::BITS as usize);

/// The pipeline and the bind groups for the slices of one dispatch.
struct SlicedDispatch {
    pipeline: on_wgpu::Pipeline,
    groups: Vec<on_wgpu::Bindings>,
    indirect: IndirectState,
}

impl SlicedDispatch {
    fn new(state: &PassState<'_>) -> Option<Self> {
        let pipeline = state.pipeline?.sliced()?.with_immediates(&state.immediates);
        let groups = state.taken().map(|(index, (group, offsets))| {
            let sliced =
                pipeline.bind_group_around(group.real.clone(), index as u32, &group.entries()?);
            Some(sliced.with_offsets(offsets))
        });
        Some(Self {
            groups: groups.collect::<Option<_>>()?,
            pipeline,
            indirect: IndirectState::default(),
        })
    }

    /// It encodes nothing and gives `false` if the pipeline or a group has no sliced copy.
    fn encode(
        &mut self,
        batch: &mut Encoder,
        context: &on_wgpu::context::Context,
        (kind, grid): (&str, Grid<'_>),
        range: Range<u64>,
    ) -> bool {
        let groups = &self.groups.iter().collect::<Vec<_>>();
        let dispatch = Dispatch {
            context,
            kind,
            pipeline: &self.pipeline,
            groups,
            grid,
        };
        let Some(sliced) = dispatch.sliced() else {
            return false;
        };
        batch.attempt(|batch| {
            dispatch.slice(batch, sliced, (sliced.0.order, &mut self.indirect), range)
        });
        true
    }
}

impl Replay<'_> {
    pub(super) fn replay_pass(&mut self, pass: &Pass) -> Result<(), Error> {
        if pass.has_statistics {
            return self.replay_uncut(pass);
        }
        let timestamps = pass.timestamps.as_ref();
        self.write_timestamp(timestamps.and_then(|it| Some((&it.set, it.beginning?))))?;
        let mut binder = Binder {
            state: PassState::default(),
            is_pipeline_stale: true,
            are_immediates_stale: true,
            // The pass before may have left groups in the batch's open pass.
            stale_groups: self.bound_groups,
            bound_groups: self.bound_groups,
        };
        let mut kinds = pass.kinds.iter();
        for step in &pass.steps {
            match step {
                // A lost device accepts an invalid pass, which lacks kinds.
                Step::Dispatch(_) | Step::Indirect(_) => {
                    match (kinds.next(), binder.state.pipeline) {
                        (Some(kind), Some(pipeline)) => {
                            self.replay_dispatch(&mut binder, pipeline, &kind.name, step)?
                        }
                        _ => break,
                    }
                }
                Step::Timestamp(set, index) => self.write_timestamp(Some((set, *index)))?,
                _ => binder.apply(step),
            }
        }
        self.bound_groups = binder.bound_groups;
        self.write_timestamp(timestamps.and_then(|it| Some((&it.set, it.end?))))
    }

    /// Whether a discard has dropped the dispatch or its input. If so, its output is marked.
    #[inline]
    fn is_dropped(&self, state: &PassState<'_>, dispatch: &Step, is_droppable: bool) -> bool {
        let discarded = self.context.backlog.discarded();
        if discarded == 0 {
            return false;
        }
        let mut uses = state.uses();
        if let Step::Indirect(arguments) = dispatch {
            uses.push(arguments.1.clone());
        }
        pass_on_marks(&uses, is_droppable && self.number <= discarded)
    }

    #[inline]
    fn replay_dispatch(
        &mut self,
        binder: &mut Binder<'_>,
        pipeline: &Compute,
        kind: &str,
        step: &Step,
    ) -> Result<(), Error> {
        let (grid, count) = match step {
            Step::Dispatch(grid) => (
                Grid::Direct(*grid),
                Some(grid.map(u64::from).into_iter().fold(1, u64::saturating_mul)),
            ),
            Step::Indirect(arguments) => {
                (Grid::Indirect(&arguments.0, arguments.1.range.start), None)
            }
            _ => return Ok(()),
        };
        if count == Some(0) || self.is_dropped(&binder.state, step, true) {
            return Ok(());
        }
        let (context, number, quantum) = (
            self.context,
            self.number,
            Quantum::new(kind).dispatches(1).work(count.unwrap_or(0)),
        );
        let is_discarded = || number <= context.backlog.discarded();
        let order = (count != Some(1)).then(|| pipeline.order());
        let pushed = match order.flatten() {
            Some(order) => {
                let slices =
                    grid.slices(order, context.limits.max_compute_workgroups_per_dimension);
                let (count, mut sliced) = (slices.remaining().end, None);
                let encode = |batch: &mut Encoder, range: Range<u64>| {
                    let is_first = range.start == 0;
                    if is_first && range.end < count {
                        sliced = SlicedDispatch::new(&binder.state);
                    }
                    if sliced.as_mut().is_some_and(|sliced| {
                        sliced.encode(batch, &self.job.context, (kind, grid), range)
                    }) {
                        // A slice also binds its uniform in group 0.
                        binder.forget(binder.bound_groups | binder.recorded_groups() | 1);
                    } else if is_first {
                        // Without a sliced copy the first slice stands for all, and the others are empty.
                        step.encode(binder.bind(batch, kind));
                    }
                };
                block_on(
                    &self.waker,
                    self.job.inner.push_divisible(quantum, slices, encode),
                    is_discarded,
                )
            }
            None => {
                let encode = |batch: &mut Encoder| step.encode(binder.bind(batch, kind));
                block_on(
                    &self.waker,
                    self.job.inner.push(quantum, encode),
                    is_discarded,
                )
            }
        };
        match pushed {
            Some(position) => position.map(|position| self.position = position),
            None => {
                self.is_dropped(&binder.state, step, true);
                self.job.inner.drop_remaining_slices();
                // The job reports positions with its batches, so one must hold the position after the slices.
                self.push(async |job| job.inner.push(Quantum::new("discard"), |_| {}).await)
            }
        }
    }

    /// A discard doesn't drop such a pass, but it passes on marks as a render pass does.
    fn replay_uncut(&mut self, pass: &Pass) -> Result<(), Error> {
        let (mut state, mut digest) = (PassState::default(), Digest::default());
        for step in &pass.steps {
            match step {
                Step::Dispatch(grid) => {
                    digest = grid
                        .iter()
                        .map(|&len| len.into())
                        .fold(digest, Digest::and_roughly)
                }
                Step::Indirect(_) => {}
                _ => {
                    state.apply(step);
                    continue;
                }
            }
            self.is_dropped(&state, step, false);
        }
        let kinds: Vec<_> = pass.kinds.iter().map(|kind| &kind.name).collect();
        let kind =
            Digest::of((digest, &kinds)).name(pass.label.as_deref().unwrap_or("compute pass"));
        let quantum = Quantum::new(&kind).dispatches(kinds.len() as u32);
        self.push(async |job| job.encode(quantum, |encoder| pass.encode(encoder)).await)
    }

    /// The shared pass has the scheduler's timestamps, so each of the program's gets a pass of its own.
    #[inline]
    fn write_timestamp(&mut self, query: Option<(&wgpu::QuerySet, u32)>) -> Result<(), Error> {
        let Some((query_set, index)) = query else {
            return Ok(());
        };
        let filler = self
            .filler
            .get_or_insert_with(|| {
                kernel::compile(
                    &self.context.device,
                    "qslice timestamp",
                    EMPTY_SHADER,
                    "main",
                )
            })
            .clone();
        let encode = |encoder: &mut wgpu::CommandEncoder| {
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: Some("qslice timestamp"),
                timestamp_writes: Some(wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: None,
                    end_of_pass_write_index: Some(index),
                }),
            });
            pass.set_pipeline(&filler);
            pass.dispatch_workgroups(1, 1, 1);
        };
        self.push(async |job| job.encode(Quantum::new("write_timestamp"), encode).await)
    }
}
