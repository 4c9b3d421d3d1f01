use std::time::Duration;

use qslice_drain::{CancelToken, CostsError, Policy, Tracer};

use super::{
    Job, SliceUniform, context::Context, job::WgpuJob, queue::WgpuQueue,
    scheduler_methods::scheduler_methods, wgpu,
};

/// Runs jobs on a wgpu queue, one after another.
///
/// Keep it for as long as the device: it remembers what each kind of quantum costs, and its
/// memory doesn't grow with the number of batches. It acts only inside the calls of its
/// [`Job`]s, and blocks the caller when it must wait. For async code, a browser, a frame loop or
/// several jobs at once, use a [`SharedScheduler`](super::SharedScheduler).
///
/// If the device has [`wgpu::Features::TIMESTAMP_QUERY`], it times batches whose completions
/// the host would notice late.
#[derive(Debug)]
pub struct Scheduler {
    inner: qslice_drain::Scheduler<WgpuQueue>,
    context: Context,
}

impl Scheduler {
    /// A scheduler that has learned nothing. It keeps clones of the two handles.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, policy: Policy) -> Self {
        Self {
            inner: qslice_drain::Scheduler::new(WgpuQueue::new(device, queue), policy),
            context: Context::new(device),
        }
    }

    /// Has every batch prove that it ran, as on Metal, whatever the back end. Call it before any job.
    #[must_use]
    #[doc(hidden)]
    pub fn proving(self) -> Self {
        self.inner.queue().prove_batches();
        self
    }

    scheduler_methods!();

    /// Begins a job that `cancel` can stop.
    pub fn job(&mut self, cancel: &CancelToken) -> Job<'_> {
        let inner = self.inner.job(cancel).into_async();
        Job {
            job: WgpuJob::new(inner, &self.context),
        }
    }

    /// Changes the policy. Learned costs are kept if the new one has a bound too.
    pub fn set_policy(&mut self, policy: Policy) {
        self.inner.set_policy(policy);
    }

    /// Starts from saved costs. They are only a first guess: each is checked when its kind first
    /// runs, and all are dropped if they prove wrong.
    ///
    /// # Errors
    /// If the text is damaged, or from another adapter, another driver or a later qslice. The
    /// scheduler is then unchanged.
    pub fn load_costs(&mut self, text: &str) -> Result<(), CostsError> {
        self.inner.load_costs(text)
    }
}
