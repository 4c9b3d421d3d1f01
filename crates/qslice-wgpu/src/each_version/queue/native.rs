//! The queue where a thread can wait in `Device::poll`.

use std::{
    collections::VecDeque,
    io, thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use qslice_drain::{Completion, Fault, Policy, Purpose, SharedScheduler, WorkQueue};

use super::{
    Encoder, Finished, Scopes, Stopwatches, polling, submit,
    wgpu::{self, BufferUsages},
};

/// The nap of a wait that the backend cut short.
const NAP: Duration = Duration::from_micros(100);

pub(crate) fn share(queue: WgpuQueue, policy: Policy) -> io::Result<SharedScheduler<WgpuQueue>> {
    SharedScheduler::new(queue, policy)
}

#[derive(Debug)]
struct Outstanding {
    index: wgpu::SubmissionIndex,
    buffer: Finished,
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
    /// Four bytes that no batch uses.
    witness: Mutex<Result<wgpu::Buffer, Fault>>,
}

impl WgpuQueue {
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let witness = Scopes::default().buffer(device, "qslice witness", 4, BufferUsages::MAP_READ);
        Self {
            device: device.clone(),
            queue: queue.clone(),
            origin: Instant::now(),
            outstanding: Mutex::default(),
            stopwatches: Stopwatches::new(device, queue),
            witness: Mutex::new(witness),
        }
    }

    /// A lost or destroyed device reports its work as done and raises no error. What it can't
    /// do is map a buffer.
    fn check_alive(&self) -> Result<(), Fault> {
        let witness = self.witness.lock();
        let witness = witness.as_ref().map_err(Fault::clone)?;
        polling::map(&self.device, witness)
            .and_then(|()| polling::unmap(&self.device, witness))
            .map_err(|fault| match fault {
                Fault::Memory(_) => Fault::Lost("it no longer maps buffers".into()),
                fault => fault,
            })
    }

    /// On a lost device everything fails, and the loss is the cause to name. On one that is
    /// alive, a panic came from the program's callbacks, which wgpu runs in polls and submits.
    fn cause_of(&self, fault: Fault) -> Fault {
        match (self.check_alive(), fault) {
            (Ok(()), Fault::Lost(panic)) => Fault::Callback(panic),
            (Ok(()), fault) | (Err(_), fault @ Fault::Lost(_)) | (Err(fault), _) => fault,
        }
    }

    fn completion(
        &self,
        index: &wgpu::SubmissionIndex,
        until: Duration,
    ) -> Result<Option<Completion>, Fault> {
        let before = self.now();
        if polling::is_complete(&self.device, index, Duration::ZERO)? {
            return Ok(Some(Completion::by(self.now())));
        }
        // Some backends count a wait in whole milliseconds, and so return early.
        let mut left = until.saturating_sub(before);
        while !left.is_zero() {
            if polling::is_complete(&self.device, index, left.min(Duration::from_secs(1)))? {
                return Ok(Some(Completion::at(self.now())));
            }
            left = until.saturating_sub(self.now());
            if !left.is_zero() {
                thread::sleep(left.min(NAP));
            }
        }
        Ok(None)
    }

    /// Makes sure that a complete buffer succeeded, and maps what it brought back.
    fn confirm(&self, done: Outstanding, completion: Completion) -> Result<Completion, Fault> {
        self.check_alive()?;
        done.stray.map_or(Ok(()), Err)?;
        if let Some(readback) = &done.buffer.readback {
            polling::map(&self.device, readback)?;
        }
        Ok(match done.buffer.stopwatch {
            Some(watch) if polling::map(&self.device, &watch.readable).is_ok() => {
                self.stopwatches.complete(watch, &self.device, completion)
            }
            _ => completion,
        })
    }
}

impl WorkQueue for WgpuQueue {
    type Encoder = Encoder;
    type Buffer = Finished;

    #[inline]
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn begin(&self, purpose: Purpose) -> Encoder {
        Encoder::new(&self.device, self.stopwatches.lend(&self.device, purpose))
    }

    fn time_all(&self) {
        self.stopwatches.time_all();
    }

    fn close(&self, encoder: Encoder) -> Result<Finished, Fault> {
        encoder.finish().map_err(|fault| self.cause_of(fault))
    }

    fn submit(&self, mut buffer: Finished) -> Result<(), Fault> {
        let (commands, mut index) = (buffer.take_commands(), None);
        let raised = buffer
            .scopes
            .catching(&self.device, || index = submit(&self.queue, commands))
            .err();
        let taken = |index: &_| raised.is_none() || !polling::was_refused(&self.device, index);
        let Some(index) = index.filter(taken) else {
            return Err(
                self.cause_of(raised.unwrap_or_else(|| Fault::Invalid("wgpu refused it".into())))
            );
        };
        self.outstanding.lock().push_back(Outstanding {
            index,
            buffer,
            stray: raised.map(|fault| Fault::Callback(fault.to_string())),
        });
        Ok(())
    }

    fn wait(&self, until: Duration) -> Result<Option<Completion>, Fault> {
        let oldest = self
            .outstanding
            .lock()
            .front()
            .map(|oldest| oldest.index.clone());
        let Some(completion) = oldest.and_then(|index| self.completion(&index, until).transpose())
        else {
            return Ok(None);
        };
        let Some(done) = self.outstanding.lock().pop_front() else {
            return Ok(None);
        };
        completion
            .and_then(|completion| self.confirm(done, completion))
            .map(Some)
            .map_err(|fault| self.cause_of(fault))
    }
}
