//! What `qslice-wrap` needs to replay recorded commands through a job. It is no public API.

use std::ops::Range;

use qslice_drain::{CancelToken, Error, JobId, Position, Quantum, Report, Slices};

use super::{
    AsyncJob, Bindings, Pipeline, SharedScheduler, context::Context, dispatch::Dispatch,
    encoder::Encoder, pipeline::Twin, upload::Rows, wgpu,
};
pub use super::{dispatch::Grid, indirect::IndirectState};

/// The command buffer that a quantum goes into.
#[derive(Debug)]
pub struct Batch<'a>(&'a mut Encoder, &'a Context);

impl Batch<'_> {
    /// The shared pass, and whether it is new and so has no pipeline or bindings.
    #[inline]
    pub fn pass(&mut self, kind: &str) -> (&mut wgpu::ComputePass<'static>, bool) {
        let is_new = !self.0.has_open_pass();
        (self.0.pass(kind, false), is_new)
    }

    /// Encodes a range of a dispatch's workgroups. It encodes nothing and gives `false` if the
    /// pipeline or a group has no twin.
    pub fn slice(
        &mut self,
        kind: &str,
        (pipeline, groups): (&Pipeline, &[&Bindings]),
        (grid, state): (Grid<'_>, &mut IndirectState),
        range: Range<u64>,
    ) -> bool {
        let dispatch = Dispatch {
            kind,
            pipeline,
            groups,
            grid,
            context: self.1,
        };
        let encode = |twin: (&Twin, _)| {
            self.0
                .attempt(|batch| dispatch.slice(batch, twin, (twin.0.order, state), range))
        };
        dispatch.twin().map(encode).is_some()
    }
}

/// The part of `data` that a texture upload reads, if a job would accept that upload.
pub fn texels<'a>(
    texture: wgpu::TexelCopyTextureInfo<'a>,
    data: &'a [u8],
    layout: wgpu::TexelCopyBufferLayout,
    size: wgpu::Extent3d,
) -> Option<&'a [u8]> {
    Some(Rows::new(texture, data, layout, size).ok()?.data)
}

#[doc(hidden)]
impl SharedScheduler {
    pub fn device_and_queue(&self) -> (&wgpu::Device, &wgpu::Queue) {
        self.inner.queue().handles()
    }

    /// A job for a thread of its own, which has no other tasks to yield to.
    pub fn thread_job<'a>(&self, cancel: &CancelToken) -> (AsyncJob<'a>, JobId) {
        let job = self.job(cancel).0;
        let id = job.inner.id();
        (job, id)
    }

    pub fn report_of(&self, job: JobId) -> Option<Report> {
        self.inner.report_of(job)
    }

    pub fn set_background(&self, job: JobId, duty: Option<f64>) {
        self.inner.set_background(job, duty);
    }

    pub fn drawing_began(&self, starts_frame: bool) {
        self.inner.drawing_began(starts_frame);
    }

    pub fn drawing_ended(&self) {
        self.inner.drawing_ended();
    }

    /// For a submit that goes around the jobs, and must not fall within a `configure_surface`.
    pub fn between_submits<T>(&self, call: impl FnOnce() -> T) -> T {
        self.inner.without_submits(|_| call())
    }

    pub fn is_in_callback(&self) -> bool {
        self.inner.is_in_callback()
    }
}

#[doc(hidden)]
impl AsyncJob<'_> {
    #[inline]
    pub async fn push_to_batch(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(Batch<'_>),
    ) -> Result<Position, Error> {
        self.inner
            .push(quantum, |batch| encode(Batch(batch, &self.context)))
            .await
    }

    #[inline]
    pub async fn push_divisible_to_batch(
        &mut self,
        quantum: Quantum<'_>,
        slices: Slices,
        mut encode: impl FnMut(Batch<'_>, Range<u64>),
    ) -> Result<Position, Error> {
        let encode = |batch: &mut Encoder, range| encode(Batch(batch, &self.context), range);
        self.inner.push_divisible(quantum, slices, encode).await
    }

    pub fn drop_remaining_slices(&mut self) {
        self.inner.drop_remaining_slices();
    }
}
