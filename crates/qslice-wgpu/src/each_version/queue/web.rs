//! The queue in a browser, where nothing waits and every completion comes by promise.
//!
//! `onSubmittedWorkDone` resolves on a lost device too. So each command buffer ends by clearing
//! four bytes of its own, and it is complete once those can be mapped: that happens only after it
//! has run, and only on a device that is alive.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
    time::Duration,
};

use futures_channel::oneshot;
use qslice_drain::{Completion, Fault, Purpose, WorkQueue};
use web_time::Instant;

use super::{
    Encoder, Finished, Scopes, Stopwatches, submit,
    wgpu::{self, BufferUsages},
};

/// Holds a command buffer's outcome once the browser has given it.
type Outcome = Rc<Cell<Option<Result<Completion, Fault>>>>;

/// The four bytes that show a command buffer's end.
pub(crate) struct CompletionBuffer {
    buffer: wgpu::Buffer,
    /// Around its allocation, if it is new.
    scopes: Scopes,
}

#[derive(Clone)]
pub(crate) struct WgpuQueue(Rc<Inner>);

struct Inner {
    device: wgpu::Device,
    queue: wgpu::Queue,
    origin: Instant,
    stopwatches: Stopwatches,
    completion_buffers: RefCell<Vec<wgpu::Buffer>>,
    outstanding: RefCell<VecDeque<Outcome>>,
    listener: RefCell<Option<Box<dyn Fn()>>>,
}

impl WgpuQueue {
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self(Rc::new(Inner {
            device: device.clone(),
            queue: queue.clone(),
            origin: Instant::now(),
            stopwatches: Stopwatches::new(device, queue),
            completion_buffers: RefCell::default(),
            outstanding: RefCell::default(),
            listener: RefCell::default(),
        }))
    }

    pub(super) fn limits(&self) -> wgpu::Limits {
        self.0.device.limits()
    }

    /// Has `listener` called at every completion.
    pub(super) fn listen(&self, listener: impl Fn() + 'static) {
        self.0.listener.replace(Some(Box::new(listener)));
    }

    pub(super) fn submit_nothing(&self) {
        submit(&self.0.queue, Vec::new());
    }

    /// Calls back after a round trip to the browser's GPU process, which is never throttled.
    pub(super) fn echo(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.queue.on_submitted_work_done(callback);
    }
}

/// Asks for a map at once, and gives its answer later.
fn map(buffer: &wgpu::Buffer) -> impl Future<Output = bool> + use<> {
    let (sender, receiver) = oneshot::channel();
    buffer.map_async(wgpu::MapMode::Read, .., |result| drop(sender.send(result)));
    async { matches!(receiver.await, Ok(Ok(()))) }
}

impl Inner {
    /// Follows a buffer that was just submitted to its end.
    fn follow(
        self: Rc<Self>,
        mut buffer: Finished,
        end_buffer: CompletionBuffer,
    ) -> Result<impl Future<Output = Result<Completion, Fault>>, Fault> {
        let commands = buffer.take_commands();
        let (ran, read, timed) = buffer.scopes.catching(&self.device, || {
            submit(&self.queue, commands);
            let timed = buffer.stopwatch.as_ref().map(|watch| map(&watch.readable));
            let read = buffer.readback.as_ref().map(map);
            (map(&end_buffer.buffer), read, timed)
        })?;
        Ok(async move {
            let ran = ran.await;
            let mut completion = Completion::at(self.origin.elapsed());
            // One that got no memory doesn't map either, on a device that is alive.
            end_buffer.scopes.answers().await?;
            if !ran {
                return Err(Fault::Lost("it no longer maps buffers".into()));
            }
            end_buffer.buffer.unmap();
            self.completion_buffers.borrow_mut().push(end_buffer.buffer);
            buffer.scopes.answers().await?;
            if let Some(read) = read
                && !read.await
            {
                return Err(Fault::Memory("the browser refused to map a read".into()));
            }
            if let (Some(stopwatch), Some(timed)) = (buffer.stopwatch, timed)
                && timed.await
            {
                completion = self
                    .stopwatches
                    .complete(stopwatch, &self.device, completion);
            }
            Ok(completion)
        })
    }
}

impl WorkQueue for WgpuQueue {
    type Encoder = Encoder;
    type Buffer = (Finished, CompletionBuffer);

    fn now(&self) -> Duration {
        self.0.origin.elapsed()
    }

    fn begin(&self, purpose: Purpose) -> Encoder {
        Encoder::new(
            &self.0.device,
            self.0.stopwatches.lend(&self.0.device, purpose),
            None,
        )
    }

    fn is_full(&self, encoder: &Encoder) -> bool {
        encoder.is_full()
    }

    fn identity(&self) -> String {
        super::identity(&self.0.device)
    }

    fn time_all(&self) {
        self.0.stopwatches.time_all();
    }

    fn close(&self, mut encoder: Encoder) -> Result<Self::Buffer, Fault> {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let mut scopes = Scopes::default();
        let new = || scopes.buffer(&self.0.device, "qslice completion", 4, usage);
        let buffer = self
            .0
            .completion_buffers
            .borrow_mut()
            .pop()
            .map_or_else(new, Ok)?;
        encoder.end_passes();
        encoder.commands().clear_buffer(&buffer, 0, None);
        Ok((encoder.finish()?, CompletionBuffer { buffer, scopes }))
    }

    fn submit(&self, (buffer, end_buffer): Self::Buffer) -> Result<(), Fault> {
        let (inner, outcome) = (self.0.clone(), Outcome::default());
        let end = inner.clone().follow(buffer, end_buffer)?;
        inner.outstanding.borrow_mut().push_back(outcome.clone());
        wasm_bindgen_futures::spawn_local(async move {
            outcome.set(Some(end.await));
            inner
                .listener
                .borrow()
                .iter()
                .for_each(|listener| listener());
        });
        Ok(())
    }

    /// This only polls.
    fn wait(&self, _: Duration) -> Result<Option<Completion>, Fault> {
        let mut outstanding = self.0.outstanding.borrow_mut();
        let outcome = outstanding.front().and_then(|outcome| outcome.take());
        if outcome.is_some() {
            outstanding.pop_front();
        }
        outcome.transpose()
    }
}
