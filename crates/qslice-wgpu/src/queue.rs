//! wgpu as a [`WorkQueue`].

use std::{collections::VecDeque, sync::OnceLock, time::Duration};

use parking_lot::Mutex;
use qslice_drain::{Completion, Fault, Purpose, WorkQueue};
use web_time::Instant;
use wgpu::BufferUsages;

use crate::{
    SliceUniform, device,
    encoder::{Encoder, Finished},
    timestamps::Stopwatch,
};

#[derive(Debug)]
struct Outstanding {
    index: wgpu::SubmissionIndex,
    stopwatch: Option<Stopwatch>,
    /// What a callback that ran inside its submit raised.
    stray: Option<Fault>,
}

#[derive(Debug)]
pub(crate) struct WgpuQueue {
    pub(crate) device: wgpu::Device,
    queue: wgpu::Queue,
    origin: Instant,
    outstanding: Mutex<VecDeque<Outstanding>>,
    /// `None` on a device without timestamps.
    stopwatches: Option<Mutex<Vec<Stopwatch>>>,
    /// Four bytes that no batch uses.
    witness: Mutex<Result<wgpu::Buffer, Fault>>,
    slice_uniform: OnceLock<SliceUniform>,
}

impl WgpuQueue {
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let timed = device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        Self {
            device: device.clone(),
            queue: queue.clone(),
            origin: Instant::now(),
            outstanding: Mutex::default(),
            stopwatches: timed.then(Mutex::default),
            witness: Mutex::new(device::buffer(
                device,
                "qslice witness",
                4,
                BufferUsages::MAP_READ,
            )),
            slice_uniform: OnceLock::new(),
        }
    }

    pub(crate) fn slice_uniform(&self) -> &SliceUniform {
        self.slice_uniform
            .get_or_init(|| SliceUniform::new(&self.device))
    }

    /// A lost or destroyed device reports its work as done and raises no error. What it can't
    /// do is map a buffer.
    fn check_alive(&self) -> Result<(), Fault> {
        let witness = self.witness.lock();
        let witness = witness.as_ref().map_err(Fault::clone)?;
        device::read(&self.device, witness, |_| ()).map_err(|fault| match fault {
            Fault::Memory(_) => Fault::Lost("it no longer maps buffers".into()),
            fault => fault,
        })
    }

    /// On a lost device everything fails, and the loss is the cause to name. On one that is
    /// alive, a panic came from the program's callbacks, which wgpu runs in polls and submits.
    pub(crate) fn cause_of(&self, fault: Fault) -> Fault {
        match (self.check_alive(), fault) {
            (Ok(()), Fault::Lost(panic)) => Fault::Callback(panic),
            (Ok(()), fault) | (Err(_), fault @ Fault::Lost(_)) | (Err(fault), _) => fault,
        }
    }

    fn is_complete(&self, index: &wgpu::SubmissionIndex, wait: Duration) -> Result<bool, Fault> {
        let poll = wgpu::PollType::Wait {
            submission_index: Some(index.clone()),
            timeout: Some(wait),
        };
        device::poll(&self.device, poll)
    }

    fn completion(
        &self,
        index: &wgpu::SubmissionIndex,
        until: Duration,
    ) -> Result<Option<Completion>, Fault> {
        let before = self.now();
        if self.is_complete(index, Duration::ZERO)? {
            return Ok(Some(Completion::by(self.now())));
        }
        // Some backends count a wait in whole milliseconds, and so return early.
        let mut left = until.saturating_sub(before);
        while !left.is_zero() {
            if self.is_complete(index, left.min(Duration::from_secs(1)))? {
                return Ok(Some(Completion::at(self.now())));
            }
            left = until.saturating_sub(self.now());
        }
        Ok(None)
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
        let spare = self
            .stopwatches
            .as_ref()
            .filter(|_| purpose == Purpose::TimedBatch);
        // All works without a stopwatch, so one that can't be made is no error.
        let stopwatch = spare.and_then(|spare| {
            spare
                .lock()
                .pop()
                .or_else(|| Stopwatch::new(&self.device).ok())
        });
        Encoder::new(&self.device, stopwatch)
    }

    fn close(&self, encoder: Encoder) -> Result<Finished, Fault> {
        encoder.finish().map_err(|fault| self.cause_of(fault))
    }

    fn submit(&self, buffer: Finished) -> Result<(), Fault> {
        let mut index = None;
        let raised = device::catching(&self.device, || {
            index = self.queue.submit([buffer.commands])
        })
        .err();
        let Some(index) = index else {
            return Err(
                self.cause_of(raised.unwrap_or_else(|| Fault::Invalid("wgpu refused it".into())))
            );
        };
        self.outstanding.lock().push_back(Outstanding {
            index,
            stopwatch: buffer.stopwatch,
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
        let (stopwatch, stray) = self
            .outstanding
            .lock()
            .pop_front()
            .map_or((None, None), |oldest| (oldest.stopwatch, oldest.stray));
        let confirmed = completion.and_then(|completion| self.check_alive().map(|()| completion));
        let mut completion = stray
            .map_or(confirmed, Err)
            .map_err(|fault| self.cause_of(fault))?;
        if let (Some(stopwatch), Some(spare)) = (stopwatch, &self.stopwatches)
            && let Some(time) = stopwatch.read(&self.device, &self.queue)
        {
            completion = completion.gpu_time(time);
            spare.lock().push(stopwatch);
        }
        Ok(Some(completion))
    }
}
