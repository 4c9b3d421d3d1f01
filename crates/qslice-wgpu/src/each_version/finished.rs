//! Command buffers that were finished elsewhere.

use qslice_drain::{Error, Position, Quantum};

use super::{job::WgpuJob, wgpu};

/// The error of a job that stopped, with the finished command buffers that it never submitted.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Refused {
    /// Why it stopped, and how far it got.
    pub error: Error,
    /// In the order pushed. The one that was just refused is the last.
    pub buffers: Vec<wgpu::CommandBuffer>,
}

impl From<Refused> for Error {
    fn from(refused: Refused) -> Self {
        refused.error
    }
}

impl WgpuJob<'_> {
    pub(crate) async fn push_finished(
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
        let held = &self.held;
        self.inner
            .push(quantum, |batch| {
                if let Some(buffer) = buffer() {
                    held.0.lock().push_back(buffer);
                    batch.add_held(held);
                }
            })
            .await
    }

    pub(crate) fn take_unsubmitted(&mut self) -> Vec<wgpu::CommandBuffer> {
        if self.inner.has_stopped() {
            self.held.0.lock().drain(..).collect()
        } else {
            Vec::new()
        }
    }
}
