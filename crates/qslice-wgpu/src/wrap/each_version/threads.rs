//! The threads that replay a wrapped device's queues, and what their end does to held work.

use std::{
    io,
    sync::Arc,
    thread::{self, JoinHandle},
};

use parking_lot::Mutex;
use qslice_drain::{PauseToken, Priority};

use super::{context::Context, lane::Replayer, replay::Replay, wgpu};
use crate::wrap::resource::{PerQueue, QueueId};

/// The wrapped device and its queues hold it, and their other objects don't.
#[derive(Debug)]
pub(super) struct ReplayThreads {
    pub(super) context: Arc<Context>,
    /// That of the device's own queue.
    priority: Priority,
    threads: Mutex<PerQueue<Option<JoinHandle<()>>>>,
}

impl ReplayThreads {
    pub(super) fn new(context: Arc<Context>, priority: Priority) -> Self {
        Self {
            context,
            priority,
            threads: Mutex::default(),
        }
    }

    /// Starts a queue's thread, unless it has one.
    pub(super) fn spawn(&self, queue: QueueId) -> io::Result<()> {
        let slot = &mut self.threads.lock()[queue];
        if slot.is_some() {
            return Ok(());
        }
        let (context, pause) = (self.context.clone(), PauseToken::new());
        // The job of a thread has no other tasks to yield to.
        let job = context
            .scheduler
            .job(&context.cancel)
            .with_pause(&pause)
            .with_priority(match queue {
                QueueId::Own => self.priority,
                QueueId::Background => Priority::Low,
            });
        let id = job.job.inner.id();
        let thread = thread::Builder::new().name("qslice replay".into());
        let thread = thread.spawn(move || Replay::new(&context, job.job).run(queue))?;
        let replayer = Replayer {
            job: id,
            pause,
            thread: slot.insert(thread).thread().clone(),
        };
        self.context.backlog.add_replayer(queue, replayer);
        Ok(())
    }
}

impl Drop for ReplayThreads {
    fn drop(&mut self) {
        let (context, PerQueue([own, background])) = (&self.context, self.threads.get_mut());
        let give_up_background = || {
            let (submitted, done) = context.backlog.submitted_and_done()[QueueId::Background];
            if done < submitted {
                context.cancel.cancel();
            }
        };
        if context.backlog.is_paused(QueueId::Own) || thread::panicking() {
            context.cancel.cancel();
        }
        context.backlog.close();
        if !context.can_wait() {
            return;
        }
        // They catch their own panics, and all that they had is done once they have ended.
        own.take().map(JoinHandle::join);
        let poll = |submission_index| {
            let wait = wgpu::wgt::PollType::Wait {
                submission_index,
                timeout: None,
            };
            (!thread::panicking()).then(|| context.poll(wait))
        };
        poll(Some(context.backlog.submitted_and_done()[QueueId::Own].0));
        give_up_background();
        background.take().map(JoinHandle::join);
        poll(None);
    }
}
