//! The submits of a device that has a surface. They are its frames, so they go straight to the real queue, whole and on
//! the caller's thread, unless they must wait for background work.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use super::{
    backlog::Pushed,
    command::{Command, Work},
    context::Context,
    errors::catching,
    wgpu,
};
use crate::wrap::{digest::Digest, resource::QueueId};

/// Before wgpu 31 a wait that times out can panic, so one with a time limit is made of polls this far apart.
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// For each command buffer of a submit: how many commands it has, and the real one if that was made when it was finished.
pub(super) type Parts = smallvec::SmallVec<[(usize, Option<wgpu::CommandBuffer>); 1]>;

impl Context {
    /// Gives the submit's number, or the cause of its refusal.
    pub(super) fn submit_frame_work(
        self: &Arc<Self>,
        work: Work,
        parts: Parts,
    ) -> Result<u64, String> {
        let sent = self.backlog.sent(QueueId::Background);
        work.for_each_use(|it| {
            if it.latest_conflict(QueueId::Background) > sent {
                self.slicing.warn_of_wait(&it.resource.name());
            }
            if let Some(surface) = it.resource.take_surface() {
                self.begin_drawing(surface);
            }
        });
        // That lock also keeps these submits in the order of their numbers.
        let submit = || match self.backlog.push(QueueId::Own, work, true)? {
            Pushed::Direct(number, Work::Submit(commands)) => {
                let error = catching(&self.device, || self.send(number, &commands, parts)).1;
                Ok((number, error))
            }
            Pushed::Direct(number, _) | Pushed::Held(number) => Ok::<_, String>((number, None)),
        };
        let (number, error) = self.scheduler.inner.without_submits(|_| submit())?;
        if let Some(error) = error {
            self.errors.raise(error);
        }
        Ok(number)
    }

    /// A frame is over when one of its surfaces is drawn to again.
    fn begin_drawing(&self, surface: Digest) {
        let mut drawn = self.direct.drawn.lock();
        if drawn.contains(&surface) {
            drawn.clear();
        }
        self.scheduler.inner.drawing_began(drawn.is_empty());
        drawn.push(surface);
    }

    #[allow(
        clippy::useless_conversion,
        reason = "before 31, wgpu always gives an index"
    )]
    fn send(self: &Arc<Self>, number: u64, mut commands: &[Command], parts: Parts) {
        let buffers = parts.into_iter().map(|(count, real)| {
            let own = commands.split_off(..count).unwrap_or_default();
            real.unwrap_or_else(|| {
                let mut encoder = self.device.create_command_encoder(&Default::default());
                own.iter().for_each(|it| it.encode(&mut encoder));
                encoder.finish()
            })
        });
        let index: Option<_> = self.queue.submit(buffers.collect::<Vec<_>>()).into();
        let running = index.map(|index| (number, index));
        self.direct.running.lock().extend(running);
        self.backlog.set_sent(number);
        let context = Arc::downgrade(self);
        self.queue.on_submitted_work_done(move || {
            context.upgrade().inspect(|it| it.set_direct_done(number));
        });
    }

    fn set_direct_done(&self, number: u64) {
        self.direct.running.lock().retain(|it| it.0 > number);
        self.backlog.set_done(number);
    }

    /// Waits for an entry of either queue.
    pub(super) fn wait_until_done(&self, number: u64, deadline: Option<Instant>) {
        while !self.backlog.wait_until_sent(number, deadline) {
            let running = self.direct.running.lock();
            let real = running.iter().find(|it| it.0 == number).cloned();
            drop(running);
            if let (Some((_, index)), None) = (real, deadline) {
                let wait = wgpu::PollType::Wait {
                    submission_index: Some(index),
                    timeout: None,
                };
                // It has no time limit, and its index is real.
                let _ = self.device.poll(wait);
                return self.set_direct_done(number);
            }
            self.poll_real();
            if deadline.is_some_and(|it| Instant::now() >= it) {
                return;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}
