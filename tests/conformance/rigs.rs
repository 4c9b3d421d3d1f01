//! The three queues behind one face. On each, a quantum appends a number to a journal.

use std::{ops::Range, sync::Arc, time::Duration};

use parking_lot::Mutex;
use qslice::{
    CancelToken, Error, Policy, Position, Progress, Quantum, Report, Slices,
    cpu::CpuQueue,
    drain::{self, WorkQueue},
    sim::{Cost, Device, SimQueue},
};
use qslice_workloads::{adapter::Gpu, journal::Journal, on_wgpu};

pub(crate) type Observer<'a> = Box<dyn FnMut(&Progress) + Send + 'a>;

pub(crate) enum Start {
    Afresh,
    Resume(Position),
    Skip(Position),
}

pub(crate) trait Rig {
    fn job_from<'a>(
        &'a mut self,
        cancel: &CancelToken,
        start: Start,
        observer: Observer<'a>,
    ) -> Box<dyn Job + 'a>;

    fn job(&mut self, cancel: &CancelToken) -> Box<dyn Job + '_> {
        self.job_from(cancel, Start::Afresh, Box::new(|_| ()))
    }

    /// All that has run, in order.
    fn journal(&mut self) -> Vec<u32> {
        self.job(&CancelToken::new()).read().unwrap()
    }
}

pub(crate) trait Job {
    /// Encodes the quantum, and then calls `after`, still inside the closure.
    fn append_then(
        &mut self,
        quantum: Quantum<'_>,
        entry: u32,
        after: &dyn Fn() -> Result<(), Error>,
    ) -> Result<Position, Error>;
    fn append_range(&mut self, quantum: Quantum<'_>, slices: Slices) -> Result<Position, Error>;
    fn read(&mut self) -> Result<Vec<u32>, Error>;
    fn flush(&mut self) -> Result<(), Error>;
    /// Whether a position is submitted, and whether it is done.
    fn state_of(&self, position: Position) -> (bool, bool);
    fn finish(self: Box<Self>) -> Result<Report, Error>;

    fn append(&mut self, entry: u32) -> Result<Position, Error> {
        self.append_then(
            Quantum::new("append").dispatches(2).work(10),
            entry,
            &|| Ok(()),
        )
    }

    fn append_all(&mut self, mut entries: Range<u32>) -> Result<(), Error> {
        entries.try_for_each(|entry| self.append(entry).map(drop))
    }
}

pub(crate) fn wgpu(policy: Policy) -> Option<Box<dyn Rig>> {
    let gpu = Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY)?;
    let scheduler = on_wgpu::Scheduler::new(&gpu.device, &gpu.queue, policy);
    Some(Box::new((scheduler, Journal::new(&gpu.device))))
}

/// As on Metal, where each batch proves that it ran.
pub(crate) fn proving_wgpu(policy: Policy) -> Option<Box<dyn Rig>> {
    let gpu = Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY)?;
    let scheduler = on_wgpu::Scheduler::new(&gpu.device, &gpu.queue, policy).proving();
    Some(Box::new((scheduler, Journal::new(&gpu.device))))
}

pub(crate) fn cpu(policy: Policy) -> Option<Box<dyn Rig>> {
    let scheduler = drain::Scheduler::new(CpuQueue::new(()).unwrap(), policy);
    Some(Box::new((scheduler, Entries::default())))
}

pub(crate) fn shared_wgpu(policy: Policy) -> Option<Box<dyn Rig>> {
    let gpu = Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY)?;
    let scheduler = on_wgpu::SharedScheduler::new(&gpu.device, &gpu.queue, policy).unwrap();
    Some(Box::new((scheduler, Journal::new(&gpu.device))))
}

pub(crate) fn shared_cpu(policy: Policy) -> Option<Box<dyn Rig>> {
    let scheduler = drain::SharedScheduler::new(CpuQueue::new(()).unwrap(), policy).unwrap();
    Some(Box::new((scheduler, Entries::default())))
}

pub(crate) fn sim(policy: Policy) -> Option<Box<dyn Rig>> {
    let scheduler = drain::Scheduler::new(SimQueue::new(Device::BROWSER), policy);
    Some(Box::new((scheduler, Entries::default())))
}

macro_rules! rig {
    ($($queue:ident)?; $scheduler:ty, $journal:ty) => {
        impl$(<$queue: Host>)? Rig for ($scheduler, $journal) {
            fn job_from<'a>(
                &'a mut self,
                cancel: &CancelToken,
                start: Start,
                observer: Observer<'a>,
            ) -> Box<dyn Job + 'a> {
                let job = self.0.job(cancel).on_progress(observer);
                let job = match start {
                    Start::Afresh => job,
                    Start::Resume(position) => job.resume_at(position),
                    Start::Skip(position) => job.skip_to(position),
                };
                Box::new((job, &self.1))
            }
        }
    };
}

rig!(; on_wgpu::Scheduler, Journal);
rig!(; on_wgpu::SharedScheduler, Journal);
rig!(Q; drain::Scheduler<Q>, Entries);
rig!(Q; drain::SharedScheduler<Q>, Entries);

impl Job for (on_wgpu::Job<'_>, &Journal) {
    fn append_then(
        &mut self,
        quantum: Quantum<'_>,
        entry: u32,
        after: &dyn Fn() -> Result<(), Error>,
    ) -> Result<Position, Error> {
        self.0.try_compute(quantum, |pass| {
            self.1.append(entry, pass);
            after()
        })
    }

    fn append_range(&mut self, quantum: Quantum<'_>, slices: Slices) -> Result<Position, Error> {
        self.0.compute_divisible(quantum, slices, |pass, slice| {
            self.1.append_slice(slice, pass)
        })
    }

    fn read(&mut self) -> Result<Vec<u32>, Error> {
        Ok(Journal::entries(&self.0.read(&self.1.buffer)?))
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.0.flush()
    }

    fn state_of(&self, position: Position) -> (bool, bool) {
        (self.0.is_submitted(position), self.0.is_done(position))
    }

    fn finish(self: Box<Self>) -> Result<Report, Error> {
        self.0.finish()
    }
}

type Entries = Arc<Mutex<Vec<u32>>>;

/// A queue whose quanta are closures.
trait Host: WorkQueue {
    fn run(encoder: &mut Self::Encoder, items: u64, effect: impl FnOnce() + Send + 'static);
}

impl Host for CpuQueue<()> {
    fn run(encoder: &mut Self::Encoder, _: u64, effect: impl FnOnce() + Send + 'static) {
        encoder.run(|()| effect());
    }
}

impl Host for SimQueue {
    fn run(encoder: &mut Self::Encoder, items: u64, effect: impl FnOnce() + Send + 'static) {
        encoder.run(Cost::new(Duration::from_micros(100 * items)));
        encoder.then(effect);
    }
}

impl<Q: Host> Job for (drain::Job<'_, Q>, &Entries) {
    fn append_then(
        &mut self,
        quantum: Quantum<'_>,
        entry: u32,
        after: &dyn Fn() -> Result<(), Error>,
    ) -> Result<Position, Error> {
        let entries = self.1.clone();
        self.0.try_push(quantum, |encoder| {
            Q::run(encoder, 1, move || entries.lock().push(entry));
            after()
        })
    }

    fn append_range(&mut self, quantum: Quantum<'_>, slices: Slices) -> Result<Position, Error> {
        self.0.push_divisible(quantum, slices, |encoder, slice| {
            let (entries, items) = (self.1.clone(), slice.end - slice.start);
            Q::run(encoder, items, move || {
                entries.lock().extend(slice.map(|item| item as u32))
            });
        })
    }

    fn read(&mut self) -> Result<Vec<u32>, Error> {
        let (entries, copy) = (self.1.clone(), Entries::default());
        let target = copy.clone();
        self.0.read_back(|encoder| {
            Q::run(encoder, 0, move || {
                target.lock().clone_from(&entries.lock())
            })
        })?;
        Ok(copy.lock().clone())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.0.flush()
    }

    fn state_of(&self, position: Position) -> (bool, bool) {
        (self.0.is_submitted(position), self.0.is_done(position))
    }

    fn finish(self: Box<Self>) -> Result<Report, Error> {
        self.0.finish()
    }
}
