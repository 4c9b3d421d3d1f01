//! Jobs that run in the time which a program's frames leave.
//!
//! The frames go around the machine, which is only told of them. From their starts it learns when the next is due, and
//! from an empty buffer behind each how long one keeps the GPU. The rest of a period is slack, which a few batches
//! fill. The last of them may end a little after the next frame is due. Times are seconds.

use std::time::Duration;

use qslice_coalesce::policy::{Limits, Load, Timing};

use super::{
    JobId, Machine,
    buffers::{Closed, Role},
    duration,
};

/// Frames further apart than this are not predicted, and wait for at most the bound.
const LONGEST_PERIOD: f64 = 0.25;
/// The share of the slack that a batch takes, and so the most that a frame waits if it comes out of step.
const BATCH: f64 = 1.0 / 3.0;
/// The batches by which a batch may run long, and by which it may be planned to end after a frame is due. Beside egui
/// and Bevy on software adapters, a whole batch for each made a tenth of the frames late, and none idled the GPU.
const MARGIN: f64 = 0.5;
const OVERLAP: f64 = 0.3;
/// However long frames take, this share of their period counts as slack, so that the work goes on.
const LEAST_SLACK: f64 = 0.25;

/// A background job's duty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Background {
    duty: f64,
    /// It begins no batch before this.
    rests_until: f64,
}

#[derive(Debug, Default)]
pub(super) struct FrameTiming {
    /// When the latest frame began.
    began: Option<f64>,
    /// The latest times between two frames. Zero stands for none.
    intervals: [f64; 8],
    /// While a frame is between its submit and its present: when the GPU could start on it.
    drawing_since: Option<f64>,
    /// How long a frame keeps the GPU until its present returns, and after that.
    before_present: f64,
    after_present: f64,
    /// Whether the latest frame still lacks the empty buffer behind it, and a batch behind that.
    lacks_marker: bool,
    lacks_batch: bool,
}

impl FrameTiming {
    /// The third shortest recent interval: frames that were late must not make room for more work.
    fn period(&self) -> f64 {
        let is_third = |&interval: &f64| {
            let no_longer = self.intervals.iter().filter(|&&it| it <= interval);
            no_longer.count() >= 3
        };
        let intervals = self.intervals.into_iter().filter(is_third);
        intervals.fold(LONGEST_PERIOD, f64::min)
    }

    /// When the next frame is due and how long a batch should be, if frames come regularly.
    fn next_frame(&self, now: f64) -> Option<(f64, f64)> {
        let (began, period) = (self.began?, self.period());
        let slack = (period - self.before_present - self.after_present).max(LEAST_SLACK * period);
        (period > 0.0 && now - began < LONGEST_PERIOD).then_some((began + period, BATCH * slack))
    }

    pub(super) fn wants_marker(&self) -> bool {
        self.lacks_marker
    }

    /// Gives the marker's load.
    pub(super) fn mark(&mut self) -> Load {
        self.lacks_marker = false;
        Load::Unknown(self.after_present)
    }

    pub(super) fn batch_submitted(&mut self) {
        self.lacks_batch = false;
    }

    /// Makes a batch short enough for a frame to wait for it.
    pub(super) fn limit(&self, limits: &mut Limits, now: f64) {
        if let Some((_, batch)) = self.next_frame(now) {
            limits.typical = limits.typical.min(batch);
            limits.worst = limits.worst.min((1.0 + MARGIN) * batch);
            limits.longest = limits.longest.min((1.0 + MARGIN) * batch);
        }
    }
}

fn follow(mean: &mut f64, reading: f64) {
    *mean += (reading.clamp(0.0, LONGEST_PERIOD) - *mean) / 8.0;
}

impl Machine {
    /// With a duty the job runs between frames, for at most that share of the time. With `None` it is like any other.
    pub(crate) fn set_background(&mut self, job: JobId, duty: Option<f64>) {
        self.change(job, |slot| {
            slot.job.background = duty.map(|duty| Background {
                duty,
                rests_until: 0.0,
            });
        });
    }

    /// The program is about to submit the drawing of a window. The first of those in each frame `starts_frame`.
    pub(crate) fn drawing_began(&mut self, now: Duration, starts_frame: bool) {
        let (now, frames, queue) = (now.as_secs_f64(), &mut self.frames, &self.controller.queue);
        let free_at = if self.in_flight.is_empty() {
            now
        } else {
            now.max(queue.end.mean - queue.delay.fixed)
        };
        frames.drawing_since = Some(free_at);
        if starts_frame && let Some(before) = frames.began.replace(now) {
            frames.intervals.rotate_left(1);
            frames.intervals[7] = now - before;
        }
    }

    /// That drawing has been presented.
    pub(crate) fn drawing_ended(&mut self, now: Duration) {
        let frames = &mut self.frames;
        if let Some(since) = frames.drawing_since.take() {
            follow(&mut frames.before_present, now.as_secs_f64() - since);
            (frames.lacks_marker, frames.lacks_batch) = (true, true);
        }
    }

    /// Until when a background job's closed buffer waits, so as not to hold up a frame.
    pub(super) fn yields_to_frame(&self, job: JobId, now: Duration) -> Option<Duration> {
        let (own, frames, now) = (&self.slots[job.slot].job, &self.frames, now.as_secs_f64());
        let cost = own.background.and(own.closed())?.load.estimate().mean;
        let until = if let Some(since) = frames.drawing_since {
            // A present waits for what was submitted before it.
            since + self.controller.bound()
        } else {
            let (due, batch) = frames.next_frame(now)?;
            let queue = &self.controller.queue;
            let busy_until = queue.end.mean - queue.delay.fixed;
            let is_busy = !self.in_flight.is_empty();
            let end = cost + if is_busy { busy_until.max(now) } else { now };
            if end <= due + OVERLAP * batch || self.follows_frame(job) {
                return None;
            }
            // Once the frame is overdue the work goes on, with no more than a batch in flight.
            (due + batch).max(end - batch.max(cost))
        };
        (until > now).then(|| duration(until))
    }

    /// Whether this is the first background batch since a frame. It goes however busy the frames keep the GPU.
    pub(super) fn follows_frame(&self, job: JobId) -> bool {
        self.slots[job.slot].job.background.is_some()
            && self.frames.lacks_batch
            && self.in_flight.buffers.iter().all(|it| it.closed.is_empty())
    }

    /// Until when a background job rests for its duty.
    pub(super) fn rests_until(&self, job: JobId, now: Duration) -> Option<Duration> {
        let until = duration(self.slots[job.slot].job.background?.rests_until);
        (until > now).then_some(until)
    }
}

impl Background {
    pub(super) fn completed(&mut self, frames: &mut FrameTiming, closed: &Closed, timing: &Timing) {
        let ran = timing.ran.mean;
        if closed.role == Role::Marker {
            follow(&mut frames.after_present, ran);
        } else if self.duty < 1.0 {
            self.rests_until = self.rests_until.max(timing.end - ran) + ran / self.duty;
        }
    }
}
