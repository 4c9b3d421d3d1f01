//! Command buffers that were finished elsewhere.

use std::{collections::VecDeque, fmt, sync::Arc};

use parking_lot::Mutex;
use qslice_drain::{Error, Position, Quantum};

use super::{AsyncJob, wgpu};

/// A job's finished buffers, from their push until their submit. A batch only keeps their places,
/// so one that is dropped takes none with it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Escrow(Arc<Mutex<VecDeque<wgpu::CommandBuffer>>>);

impl Escrow {
    pub(crate) fn release(&self) -> Option<wgpu::CommandBuffer> {
        self.0.lock().pop_front()
    }
}

/// The error of a job that stopped, with the finished command buffers that it never submitted.
#[derive(Debug)]
#[non_exhaustive]
pub struct Refused {
    /// Why it stopped, and how far it got.
    pub error: Error,
    /// In the order pushed. The one that was just refused is the last.
    pub buffers: Vec<wgpu::CommandBuffer>,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Refused {}

impl From<Refused> for Error {
    fn from(refused: Refused) -> Self {
        refused.error
    }
}

impl AsyncJob<'_> {
    /// See [`Job::push_finished`](super::Job::push_finished). Dropping the future drops the buffer.
    pub async fn push_finished(
        &mut self,
        quantum: Quantum<'_>,
        buffer: wgpu::CommandBuffer,
    ) -> Result<Position, Refused> {
        let mut buffer = Some(buffer);
        let pushed = self.push_finished_with(quantum, || buffer.take()).await;
        pushed.map_err(|error| {
            let mut buffers = self.take_unsubmitted();
            buffers.extend(buffer);
            Refused { error, buffers }
        })
    }

    pub(crate) async fn push_finished_with(
        &mut self,
        quantum: Quantum<'_>,
        buffer: impl FnOnce() -> Option<wgpu::CommandBuffer>,
    ) -> Result<Position, Error> {
        let escrow = &self.escrow;
        self.inner
            .push(quantum, |batch| {
                if let Some(buffer) = buffer() {
                    escrow.0.lock().push_back(buffer);
                    batch.add_held(escrow);
                }
            })
            .await
    }

    /// See [`Job::take_unsubmitted`](super::Job::take_unsubmitted).
    pub fn take_unsubmitted(&mut self) -> Vec<wgpu::CommandBuffer> {
        if self.inner.has_stopped() {
            self.escrow.0.lock().drain(..).collect()
        } else {
            Vec::new()
        }
    }
}
