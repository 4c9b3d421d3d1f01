use std::{io, time::Duration};

use qslice_drain::{CancelToken, CostsError, Error, Policy, Tracer};

use super::{
    AsyncJob, FrameJob, SliceUniform,
    context::Context,
    job::WgpuJob,
    queue::{self, WgpuQueue},
    scheduler_methods::scheduler_methods,
    wgpu,
};

/// Runs jobs on a wgpu queue from async code, a browser, a frame loop or several threads.
///
/// Clones share one queue, one policy, one wait limit and one tracer. Each job encodes where it is called, and a batch belongs
/// to one job, so one job's cancel or error spares the others. Jobs take turns, batch by batch
/// and by their [`Priority`](qslice_drain::Priority), and one bound covers them all.
///
/// Natively it has one thread, which makes its submits, polls the device and keeps its timers, so
/// your wgpu callbacks may run there. In a browser a task of the event loop does that. Either ends
/// when the last clone and the last job are dropped. Because of that thread, resize a window with
/// [`configure_surface`](Self::configure_surface).
#[derive(Clone, Debug)]
pub struct SharedScheduler {
    pub(crate) inner: qslice_drain::SharedScheduler<WgpuQueue>,
    context: Context,
}

impl SharedScheduler {
    /// A scheduler that has learned nothing. It keeps clones of the two handles.
    ///
    /// # Errors
    /// If the system refuses a thread, or the device is a browser's WebGL2.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, policy: Policy) -> io::Result<Self> {
        Ok(Self {
            inner: queue::share(WgpuQueue::new(device, queue), policy)?,
            context: Context::new(device),
        })
    }

    scheduler_methods!();

    /// Begins a job whose calls block. A browser has none.
    #[cfg(not(target_family = "wasm"))]
    pub fn job<'a>(&self, cancel: &CancelToken) -> super::Job<'a> {
        let inner = self.inner.job(cancel).into_async();
        super::Job {
            job: WgpuJob::new(inner, &self.context),
        }
    }

    /// Begins a job whose calls are futures.
    pub fn async_job<'a>(&self, cancel: &CancelToken) -> AsyncJob<'a> {
        AsyncJob {
            job: WgpuJob::new(self.inner.async_job(cancel), &self.context),
        }
    }

    /// Begins a job that a renderer pumps once a frame.
    pub fn frame_job<'a>(&self, cancel: &CancelToken) -> FrameJob<'a> {
        FrameJob {
            job: self.async_job(cancel).job,
        }
    }

    /// Configures a surface for this scheduler's device, as when its window is resized. Call it in
    /// place of [`wgpu::Surface::configure`], which fails if another thread submits meanwhile, as this
    /// scheduler's may at any moment.
    ///
    /// It blocks until the queue is empty, which under a bound takes about that long at most, and
    /// holds the submits of all jobs back until it returns. They lose nothing. In a browser it
    /// waits for nothing. Errors go where those of [`wgpu::Surface::configure`] do.
    pub fn configure_surface(
        &self,
        surface: &wgpu::Surface<'_>,
        config: &wgpu::SurfaceConfiguration,
    ) {
        // wgpu itself waits for what the queue already has.
        self.inner
            .without_submits(|_| surface.configure(&self.context.device, config));
    }

    /// Changes the policy, also of the jobs that are open: every batch that they begin from now on
    /// follows it. Learned costs are kept if the new one has a bound too.
    ///
    /// # Errors
    /// None at present.
    pub fn set_policy(&self, policy: Policy) -> Result<(), Error> {
        self.inner.set_policy(policy)
    }

    /// See [`Scheduler::load_costs`](super::Scheduler::load_costs).
    pub fn load_costs(&self, text: &str) -> Result<(), CostsError> {
        self.inner.load_costs(text)
    }
}
