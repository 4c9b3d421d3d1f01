//! The queue where a thread can wait in `Device::poll`.

use std::{
    collections::VecDeque,
    io,
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use qslice_drain::{Completion, Fault, Policy, Purpose, SharedScheduler, WorkQueue};

use super::{
    Encoder, Finished, Scopes, Stopwatches,
    closed::{Closed, PassesAhead, Ready},
    ending::Ending,
    polling,
    proof::{Prover, hides_killed_batches},
    submit,
    waiting::wait_in_parts,
    wgpu::{self, BufferUsages},
};
use crate::panics::caught;

pub(crate) fn share(queue: WgpuQueue, policy: Policy) -> io::Result<SharedScheduler<WgpuQueue>> {
    SharedScheduler::new(queue, policy)
}

#[derive(Debug)]
struct Outstanding {
    ending: Ending,
    ready: Ready,
    /// What a callback that ran inside its submit raised.
    stray: Option<Fault>,
}

#[derive(Debug)]
pub(crate) struct WgpuQueue {
    device: wgpu::Device,
    queue: wgpu::Queue,
    origin: Instant,
    outstanding: Mutex<VecDeque<Outstanding>>,
    stopwatches: Stopwatches,
    /// Present where each batch must prove that it ran.
    prover: OnceLock<Result<Prover, Fault>>,
    passes_ahead: PassesAhead,
    /// Buffers of four bytes that no batch uses. A check takes one out, since it runs callbacks.
    completion_buffers: Mutex<Vec<wgpu::Buffer>>,
}

fn completion_buffer(device: &wgpu::Device) -> Result<wgpu::Buffer, Fault> {
    Scopes::default().buffer(device, "qslice completion", 4, BufferUsages::MAP_READ)
}

impl WgpuQueue {
    #[allow(dead_code, reason = "only the wrapped device calls it")]
    pub(crate) fn handles(&self) -> (&wgpu::Device, &wgpu::Queue) {
        (&self.device, &self.queue)
    }

    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let this = Self {
            device: device.clone(),
            queue: queue.clone(),
            origin: Instant::now(),
            outstanding: Mutex::default(),
            stopwatches: Stopwatches::new(device, queue),
            prover: OnceLock::new(),
            passes_ahead: PassesAhead::default(),
            completion_buffers: Mutex::new(completion_buffer(device).into_iter().collect()),
        };
        let runs_compute = device.limits().max_compute_workgroups_per_dimension > 0;
        if runs_compute && hides_killed_batches(device.adapter_info().backend) {
            this.prove_batches();
        }
        this
    }

    /// Has every batch prove that it ran. This must come before the first.
    pub(crate) fn prove_batches(&self) {
        self.prover.get_or_init(|| Prover::new(&self.device));
    }

    fn prover(&self) -> Result<Option<&Prover>, Fault> {
        let prover = self.prover.get().map(Result::as_ref);
        prover.transpose().map_err(Fault::clone)
    }

    fn finish(&self, mut encoder: Encoder) -> Result<Ready, Fault> {
        let finish = || {
            let ask = |prover: &Prover| prover.ask(&self.device, &mut encoder);
            let proof = self.prover()?.map(ask).transpose()?;
            let buffer = encoder.finish()?;
            Ok(Ready { buffer, proof })
        };
        finish().map_err(|fault| self.cause_of(fault))
    }

    /// A lost or destroyed device reports its work as done and raises no error. What it can't
    /// do is map a buffer.
    fn check_alive(&self) -> Result<(), Fault> {
        let spare = self.completion_buffers.lock().pop();
        let buffer = spare.map_or_else(|| completion_buffer(&self.device), Ok)?;
        let mapped = polling::map(&self.device, &buffer)
            .and_then(|()| polling::unmap(&self.device, &buffer));
        self.completion_buffers.lock().push(buffer);
        mapped
    }

    /// On a lost device everything fails, and the loss is the cause to name.
    fn cause_of(&self, fault: Fault) -> Fault {
        if !polling::is_lost(&self.device) {
            return fault;
        }
        Fault::Lost(match fault {
            Fault::Callback(panic) => panic,
            fault => format!("it no longer works ({fault})"),
        })
    }

    fn completion(&self, ending: &Ending, until: Duration) -> Result<Option<Completion>, Fault> {
        let is_complete = |wait| ending.has_come(&self.device, wait);
        if is_complete(Duration::ZERO)? {
            return Ok(Some(Completion::by(self.now())));
        }
        let ended = wait_in_parts(until, || self.now(), is_complete, thread::sleep)?;
        Ok(ended.then(|| Completion::at(self.now())))
    }

    /// Maps what a complete buffer brought back.
    fn collect(&self, buffer: Finished, completion: Completion) -> Result<Completion, Fault> {
        if let Some(readback) = &buffer.readback {
            polling::map(&self.device, readback)?;
        }
        let Some(watch) = buffer.stopwatch else {
            return Ok(completion);
        };
        match polling::map(&self.device, &watch.readable) {
            Ok(()) => Ok(self.stopwatches.complete(watch, &self.device, completion)),
            Err(fault @ Fault::Callback(_)) => Err(fault),
            // All works without timestamps.
            Err(_) => Ok(completion),
        }
    }
}

impl WorkQueue for WgpuQueue {
    type Encoder = Encoder;
    type Buffer = Closed;

    #[inline]
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn begin(&self, purpose: Purpose) -> Encoder {
        let stopwatch = self.stopwatches.lend(&self.device, purpose);
        let prover = self.prover().ok().flatten();
        Encoder::new(&self.device, stopwatch, prover.map(|it| it.counter.clone()))
    }

    fn identity(&self) -> String {
        super::identity(&self.device)
    }

    fn time_all(&self) {
        self.stopwatches.time_all();
    }

    #[inline]
    fn is_full(&self, encoder: &Encoder) -> bool {
        encoder.is_full()
    }

    fn close(&self, encoder: Encoder) -> Result<Closed, Fault> {
        Ok(match self.passes_ahead.reserve(&encoder) {
            Some(reservation) => Closed::Finished(self.finish(encoder)?, reservation),
            None => Closed::Deferred(encoder),
        })
    }

    fn submit(&self, closed: Closed) -> Result<(), Fault> {
        let (mut ready, _reservation) = match closed {
            Closed::Finished(ready, reservation) => (ready, Some(reservation)),
            Closed::Deferred(encoder) => (self.finish(encoder)?, None),
        };
        let (commands, mut submitted) = (ready.buffer.take_commands(), Ok(None));
        let call = || submitted = caught(|| submit(&self.queue, commands));
        let raised = ready.buffer.scopes.catching(&self.device, call).err();
        let prover = self.prover().ok().flatten();
        // wgpu runs callbacks once the work is on its queue, so after their panic it may run.
        let index = submitted.map_err(|panic| {
            if let Some((prover, proof)) = prover.zip(ready.proof.as_ref()) {
                prover.may_have_been_submitted(proof);
            }
            self.cause_of(Fault::Callback(panic))
        })?;
        let taken = |index: &_| raised.is_none() || !polling::was_refused(&self.device, index);
        let Some(index) = index.filter(taken) else {
            return Err(
                self.cause_of(raised.unwrap_or_else(|| Fault::Invalid("wgpu refused it".into())))
            );
        };
        if let Some((prover, proof)) = prover.zip(ready.proof.as_mut()) {
            prover.submitted(proof);
        }
        let ending = Ending::new(&self.queue, index);
        self.outstanding.lock().push_back(Outstanding {
            ending,
            ready,
            stray: raised.map(|fault| Fault::Callback(fault.to_string())),
        });
        Ok(())
    }

    fn wait(&self, until: Duration) -> Result<Option<Completion>, Fault> {
        let oldest = self
            .outstanding
            .lock()
            .front()
            .map(|oldest| oldest.ending.clone());
        let Some(completion) = oldest.and_then(|it| self.completion(&it, until).transpose()) else {
            return Ok(None);
        };
        let Some(done) = self.outstanding.lock().pop_front() else {
            return Ok(None);
        };
        let Ready { buffer, proof } = done.ready;
        let completion = completion.and_then(|completion| done.stray.map_or(Ok(completion), Err));
        // Reading a proof takes a map, which also shows that the device is alive.
        let ran = match (self.prover()?.zip(proof), &completion) {
            (Some((prover, proof)), Ok(_)) => prover.check(&self.device, proof),
            (None, Ok(_)) => self.check_alive().map(|()| true),
            (asked, Err(fault)) => {
                asked.inspect(|(prover, proof)| prover.skip(proof));
                Err(fault.clone())
            }
        };
        if !ran.map_err(|fault| self.cause_of(fault))? {
            let cause = "the batch was reported as done but didn't run to its end, as when the \
                         system's watchdog stops it";
            return Err(Fault::Lost(cause.into()));
        }
        self.collect(buffer, completion?)
            .map(Some)
            .map_err(|fault| self.cause_of(fault))
    }
}
