use std::{
    io,
    ops::Range,
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use qslice_drain::{Completion, Error, Fault, GpuSpan, Job, Purpose, WorkQueue};

use crate::worker::{Commands, work};

/// A FIFO on a worker thread that owns a state of type `S`.
///
/// Dropping it waits for nothing. The worker ends once it has run what was submitted.
#[derive(Debug)]
pub struct CpuQueue<S> {
    origin: Instant,
    buffers: Sender<Commands<S>>,
    ends: Receiver<Result<Range<Duration>, Fault>>,
    /// What stopped the worker. It is set before the worker's channels close.
    panic: Arc<OnceLock<Fault>>,
}

impl<S: Send + 'static> CpuQueue<S> {
    /// Starts the worker.
    ///
    /// # Errors
    /// If the system refuses a thread.
    pub fn new(state: S) -> io::Result<Self> {
        let origin = Instant::now();
        // The scheduler's depth is what bounds these.
        let ((buffers, inbox), (outbox, ends)) = (unbounded(), unbounded());
        let panic = Arc::new(OnceLock::new());
        let first_panic = panic.clone();
        thread::Builder::new()
            .name("qslice-cpu".into())
            .spawn(move || work(state, origin, &inbox, &outbox, &first_panic))?;
        Ok(Self {
            origin,
            buffers,
            ends,
            panic,
        })
    }
}

impl<S> CpuQueue<S> {
    fn worker_gone(&self) -> Fault {
        let unknown = || Fault::Panic("the worker stopped outside any command".into());
        self.panic.get().cloned().unwrap_or_else(unknown)
    }
}

impl<S> WorkQueue for CpuQueue<S> {
    type Encoder = Commands<S>;
    type Buffer = Commands<S>;

    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn begin(&self, _: Purpose) -> Commands<S> {
        Commands(Vec::new())
    }

    fn close(&self, commands: Commands<S>) -> Result<Commands<S>, Fault> {
        Ok(commands)
    }

    fn submit(&self, commands: Commands<S>) -> Result<(), Fault> {
        self.buffers.send(commands).map_err(|_| self.worker_gone())
    }

    fn wait(&self, until: Duration) -> Result<Option<Completion>, Fault> {
        let end = match self.ends.try_recv() {
            Ok(end) => {
                return end.map(|ran| Some(Completion::at(ran.end).ran(GpuSpan::OnHostClock(ran))));
            }
            Err(_) if until <= self.now() => return Ok(None),
            Err(_) => self.ends.recv_timeout(until.saturating_sub(self.now())),
        };
        match end {
            // The caller knows only now that it is awake, and that is what a cancel waits for.
            Ok(end) => {
                end.map(|ran| Some(Completion::at(self.now()).ran(GpuSpan::OnHostClock(ran))))
            }
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(self.worker_gone()),
        }
    }
}

/// Calls `look` on the worker's state, after all that the job has pushed, and gives its result.
///
/// # Errors
/// If the job stops first.
pub fn read<S, T: Send + 'static>(
    job: &mut Job<'_, CpuQueue<S>>,
    look: impl FnOnce(&S) -> T + Send + 'static,
) -> Result<T, Error> {
    let (sender, receiver) = bounded(1);
    job.read_back(|commands| commands.run(move |state| drop(sender.send(look(state)))))?;
    Ok(receiver
        .try_recv()
        .expect("a readback that succeeded has run its command"))
}
