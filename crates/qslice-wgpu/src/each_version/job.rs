//! The one implementation of a job on wgpu. Each kind of push has a file of its own.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use qslice_drain::{Error, Position, Quantum};

use super::{
    context::Context, encoder::HeldBuffers, indirect::IndirectState, queue::WgpuQueue, wgpu,
};

#[derive(Debug)]
pub(crate) struct WgpuJob<'a> {
    pub(crate) inner: qslice_drain::AsyncJob<'a, WgpuQueue>,
    pub(crate) context: Context,
    /// The index of the latest upload or dispatch, and a hash of its target.
    last_target: Option<(u64, u64)>,
    pub(crate) held: HeldBuffers,
    /// That of the latest indirect dispatch, whose rest a later call may push.
    pub(crate) indirect: IndirectState,
}

impl<'a> WgpuJob<'a> {
    pub(crate) fn new(inner: qslice_drain::AsyncJob<'a, WgpuQueue>, context: &Context) -> Self {
        Self {
            inner,
            context: context.clone(),
            last_target: None,
            held: HeldBuffers::default(),
            indirect: IndirectState::default(),
        }
    }

    /// Uploads or dispatches of one size may have one descriptor, so only the target tells the rest of
    /// an unfinished one from another.
    pub(crate) fn check_same_target(&mut self, target: impl Hash) -> Result<(), Error> {
        let (target, position) = (
            BuildHasherDefault::<DefaultHasher>::default().hash_one(target),
            self.inner.position(),
        );
        let differs = |(index, other)| index == position.quanta() && other != target;
        if position.offset() > 0 && self.last_target.is_some_and(differs) {
            return Err(Error::Argument(
                "a quantum with another target is half pushed: make that call again first".into(),
            ));
        }
        self.last_target = Some((position.quanta(), target));
        Ok(())
    }

    #[inline]
    pub(crate) async fn compute(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>),
    ) -> Result<Position, Error> {
        let isolating = self.context.isolating;
        self.inner
            .push(quantum, |batch| {
                encode(batch.pass(quantum.kind(), isolating))
            })
            .await
    }

    #[inline]
    pub(crate) async fn try_compute<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>) -> Result<(), E>,
    ) -> Result<Position, E> {
        let isolating = self.context.isolating;
        self.inner
            .try_push(quantum, |batch| {
                encode(batch.pass(quantum.kind(), isolating))
            })
            .await
    }

    pub(crate) async fn encode(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Position, Error> {
        self.inner
            .push(quantum, |batch| {
                encode(batch.commands_for_quantum(quantum.kind()))
            })
            .await
    }

    pub(crate) async fn try_encode<E: From<Error>>(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<(), E>,
    ) -> Result<Position, E> {
        self.inner
            .try_push(quantum, |batch| {
                encode(batch.commands_for_quantum(quantum.kind()))
            })
            .await
    }
}
