//! A small runtime that keeps its own encoder and its own submits, and asks qslice only when.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use qslice::{
    CancelToken, Error, Fault, Policy, Progress, Quantum, Report,
    drain::{Completion, JobId, Machine, Step},
};

pub(crate) struct Runtime {
    device: wgpu::Device,
    queue: wgpu::Queue,
    origin: Instant,
    machine: Machine,
    /// The pass comes first, so that it ends before its encoder is dropped.
    open: Option<(wgpu::ComputePass<'static>, wgpu::CommandEncoder)>,
    closed: Option<wgpu::CommandBuffer>,
    submitted: VecDeque<wgpu::SubmissionIndex>,
}

/// One job of a [`Runtime`].
pub(crate) struct Stream<'a, F> {
    runtime: &'a mut Runtime,
    job: JobId,
    cancel: &'a CancelToken,
    on_progress: F,
}

impl Runtime {
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue, policy: Policy) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            origin: Instant::now(),
            machine: Machine::new(policy),
            open: None,
            closed: None,
            submitted: VecDeque::new(),
        }
    }

    pub(crate) fn stream<'a, F>(
        &'a mut self,
        cancel: &'a CancelToken,
        on_progress: F,
    ) -> Stream<'a, F> {
        Stream {
            job: self.machine.begin(self.now()),
            runtime: self,
            cancel,
            on_progress,
        }
    }

    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn submit(&mut self, job: JobId, commands: Option<wgpu::CommandBuffer>) {
        let start = self.now();
        match self.queue.submit(commands) {
            Some(index) => {
                self.submitted.push_back(index);
                self.machine.submitted(job, start..self.now());
            }
            None => self
                .machine
                .refused(job, Fault::Invalid("wgpu refused it".into())),
        }
    }

    /// Looks first, since only a wait that really waited gives the moment of a completion.
    fn wait(&mut self, until: Duration) -> Option<Progress> {
        let is_done = |timeout| {
            let submission_index = self.submitted.front().cloned();
            let wait = wgpu::PollType::Wait {
                submission_index,
                timeout: Some(timeout),
            };
            self.device.poll(wait).is_ok()
        };
        let before = self.now();
        let completion = if is_done(Duration::ZERO) {
            Completion::by(self.now())
        } else if until > before && is_done(until - before) {
            Completion::at(self.now())
        } else {
            self.machine
                .still_running(until.max(before).min(self.now()));
            return None;
        };
        self.submitted.pop_front();
        self.machine.completed(completion)
    }
}

impl<F: FnMut(&Progress)> Stream<'_, F> {
    pub(crate) fn launch(
        &mut self,
        quantum: Quantum<'_>,
        encode: impl FnOnce(&mut wgpu::ComputePass<'_>),
    ) -> Result<(), Error> {
        while !self.runtime.machine.accept(self.job, &quantum) {
            self.obey()?;
        }
        let (pass, _) = self.runtime.open.get_or_insert_with(|| {
            let mut encoder = self
                .runtime
                .device
                .create_command_encoder(&Default::default());
            (
                encoder
                    .begin_compute_pass(&Default::default())
                    .forget_lifetime(),
                encoder,
            )
        });
        encode(pass);
        self.obey()
    }

    pub(crate) fn sync(mut self) -> Result<Report, Error> {
        self.runtime.machine.drain(self.job);
        self.obey()?;
        Ok(self.runtime.machine.end(self.job))
    }

    /// Does what the machine says, until it says to go on.
    fn obey(&mut self) -> Result<(), Error> {
        let (runtime, job) = (&mut *self.runtime, self.job);
        loop {
            if self.cancel.is_cancelled() {
                runtime.machine.cancel(job);
            }
            match runtime.machine.step(job, runtime.now())? {
                Step::Continue => return Ok(()),
                Step::Close => {
                    runtime.closed = runtime.open.take().map(|(pass, encoder)| {
                        drop(pass);
                        encoder.finish()
                    });
                }
                Step::Submit => {
                    let commands = runtime.closed.take();
                    runtime.submit(job, commands);
                }
                Step::Probe => runtime.submit(job, None),
                Step::Wait { until } => runtime.wait(until).iter().for_each(&mut self.on_progress),
                Step::Idle { until } => self.cancel.sleep(until.saturating_sub(runtime.now())),
            }
        }
    }
}

impl<F> Drop for Stream<'_, F> {
    fn drop(&mut self) {
        self.runtime.machine.end(self.job);
        (self.runtime.open, self.runtime.closed) = (None, None);
    }
}
