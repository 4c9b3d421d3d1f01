//! When the work in flight will end, and how long the work that has completed took.
//!
//! ```text
//! start      = max(submit + fixed delay, the previous end)
//! end        = start + cost
//! completion = end + delay,   delay ≥ 0
//! ```
//!
//! An end here is the earliest moment at which the host could know of it. Delays don't enter the
//! next start, so they don't add up while the queue is busy. Costs are therefore learned from *samples*:
//! runs of batches that are long beside the delay, which enters each only at its two ends.

use std::{collections::VecDeque, ops::Range};

use super::{Estimate, JITTER, Observation, SLOW_START, delay::Delay, submits::Submits};

/// Some devices' timestamps move in steps of this much.
const TIMESTAMP_STEP: f64 = 66e-6;
/// A sample lasts this many mean delays, so that they put it off by under a fifth.
const SAMPLE_LENGTH: f64 = 8.0;

/// What a command buffer holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    /// Quanta whose cost is predicted.
    Predicted(Estimate),
    /// A readback, quanta under a fixed rule, or the program's own work ahead of an empty buffer.
    /// It is planned with as if it took this long, and its completion is believed.
    Unknown(f64),
    /// Nothing, on an empty queue.
    Probe,
}

impl Load {
    /// The time to plan with.
    pub fn estimate(self) -> Estimate {
        match self {
            Self::Predicted(estimate) => estimate,
            Self::Unknown(mean) => Estimate::new(mean, 0.0),
            Self::Probe => Estimate::default(),
        }
    }
}

#[derive(Debug)]
struct Buffer {
    load: Load,
    submitted_at: f64,
    /// The latest moment at which the queue can have got it. A submit may block.
    handed_over_at: f64,
    /// The latest moment at which its completion was known not to have come.
    pending_at: f64,
}

/// A completion, as the queue gave it.
#[derive(Clone, Copy, Debug)]
pub struct Notice {
    /// When the host learned of it.
    pub moment: f64,
    /// Whether the host saw it come, and didn't find it later.
    pub exact: bool,
    /// How long the buffer ran, by the GPU's timestamps.
    pub gpu_time: Option<f64>,
}

/// What a completion has shown.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long the sample took, if this buffer ends one.
    pub sample: Option<Observation>,
    /// How long this buffer ran.
    pub ran: Estimate,
    /// The estimate of its end.
    pub end: f64,
    /// The earliest moment at which a waiting host could have got the completion.
    pub earliest_notice: f64,
    /// How far its time is uncertain without timestamps.
    pub uncertainty: f64,
}

/// Consecutive batches whose time is read together.
#[derive(Clone, Debug)]
struct Sample {
    /// The limits of its start, each moved on by the time that the GPU has idled since.
    start: Range<f64>,
    /// Whether it began with a submit to an idle GPU, and not with a completion.
    began_idle: bool,
    batches: f64,
    expected: Estimate,
}

/// The buffers in flight, and when they will end.
#[derive(Debug, Default)]
pub struct Queue {
    /// How long completions take to be reported.
    pub delay: Delay,
    pub(super) submits: Submits,
    buffers: VecDeque<Buffer>,
    /// When the last completion came, and the estimate of that buffer's end.
    last_notice: Range<f64>,
    last_end: f64,
    /// The end of the oldest buffer in flight.
    pub(super) oldest_end: Estimate,
    /// The end of the newest.
    pub end: Estimate,
    sample: Option<Sample>,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.buffers.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }

    /// A buffer takes its place in the queue. [`timed_submit`](Self::timed_submit) follows.
    pub fn push(&mut self, load: Load, now: f64) {
        self.buffers.push_back(Buffer {
            load,
            submitted_at: now,
            handed_over_at: now,
            pending_at: now,
        });
    }

    /// The buffer at `index` was really submitted during `span`.
    pub fn timed_submit(&mut self, index: usize, span: Range<f64>, is_typical: bool) {
        let waited = is_typical && self.submits.timed(span.end - span.start, index > 0);
        let handed_over_at = (span.end - self.submits.cost).max(span.start);
        if waited {
            self.buffers[index - 1].pending_at = handed_over_at;
        }
        let buffer = &mut self.buffers[index];
        (buffer.submitted_at, buffer.pending_at) = (span.start, span.start);
        buffer.handed_over_at = handed_over_at;
    }

    /// Works out the ends of the buffers in flight, whose loads are now estimated thus.
    pub fn predict(&mut self, loads: impl Iterator<Item = Load>) {
        self.end = Estimate::new(self.last_end, 0.0);
        for (index, (buffer, load)) in self.buffers.iter_mut().zip(loads).enumerate() {
            let arrival = buffer.handed_over_at + self.delay.fixed;
            if arrival > self.end.mean {
                let deviation = (self.end.high() - arrival).max(0.0) / Estimate::MARGIN;
                // The uncertainty is still that of the costs, which the next batches share.
                self.end = Estimate {
                    mean: arrival,
                    systematic: deviation,
                    random: 0.0,
                };
            }
            (buffer.load, self.end) = (load, self.end + load.estimate());
            if index == 0 {
                self.oldest_end = self.end;
            }
        }
    }

    /// The oldest buffer's completion had not come at `now`. That many buffers are on the queue.
    pub fn still_running(&mut self, now: f64, submitted: usize) {
        self.submits.settle(submitted > 1);
        if let Some(oldest) = self.buffers.front_mut() {
            oldest.pending_at = oldest.pending_at.max(now);
        }
    }

    /// Whether the oldest buffer has outlived its margin and the delay, so that no prediction holds.
    pub fn is_overdue(&self) -> bool {
        let due = self.oldest_end.high() + self.delay.tail + JITTER;
        self.buffers
            .front()
            .is_some_and(|oldest| oldest.pending_at > due)
    }

    /// Drops the oldest buffer, which failed, and its sample. Until [`failure_seen`](Self::failure_seen), it may end at any time.
    pub fn discard(&mut self, ran: bool) {
        if let Some(buffer) = self.buffers.pop_front().filter(|_| ran) {
            self.last_notice = buffer.pending_at..f64::MAX;
        }
        self.sample = None;
    }

    /// Whether a buffer has been discarded, and [`failure_seen`](Self::failure_seen) is still to come.
    #[inline]
    pub fn awaits_failure_time(&self) -> bool {
        self.last_notice.end == f64::MAX
    }

    /// The failed buffer ended when this wait did, or, if the wait was short, at some time while nobody was waiting.
    pub fn failure_seen(&mut self, wait: Range<f64>) {
        let unwatched = (wait.start - self.last_notice.start) - (wait.end - wait.start);
        (self.last_notice, self.last_end) = (wait.end - unwatched.max(0.0)..wait.end, wait.end);
    }

    /// Takes the oldest buffer off the queue, and says what its completion shows.
    pub fn complete(&mut self, notice: Notice) -> Option<Timing> {
        let buffer = self.buffers.pop_front()?;
        // A completion can't have come while its buffer was seen to be running.
        let moment = notice.moment.max(buffer.pending_at);
        let came = if notice.exact {
            moment
        } else {
            buffer.pending_at.max(self.last_notice.start).min(moment)
        }..moment;
        let stop_time = moment - buffer.submitted_at;
        if buffer.load == Load::Probe {
            // It took no time, so its completion says nothing of when the next buffer started.
            self.delay
                .probed(came.start - buffer.submitted_at..stop_time);
            return Some(Timing {
                sample: None,
                ran: Estimate::default(),
                end: moment,
                earliest_notice: came.start,
                uncertainty: 0.0,
            });
        }
        let previous = std::mem::replace(&mut self.last_notice, came.clone());

        let is_predicted = matches!(buffer.load, Load::Predicted(_));
        // No cost is learned from other loads, so for them a long delay may be taken at its word.
        let fixed = if is_predicted {
            self.delay.fixed
        } else {
            self.delay.least()
        };
        let (arrival, latest_arrival) =
            (buffer.submitted_at + fixed, buffer.handed_over_at + fixed);
        let expected = buffer.load.estimate();
        let own = Sample {
            start: previous.start.max(arrival)..previous.end.max(latest_arrival),
            began_idle: !self.was_queued_by(&buffer, previous.start),
            batches: 1.0,
            expected,
        };
        let read = self.observation(&own, &came);
        // A timestamp that is longer than the whole stop time is wrong.
        let stamped = notice
            .gpu_time
            .filter(|&time| time <= stop_time + TIMESTAMP_STEP)
            .map(|time| Observation {
                // Slow start goes by the completion, since a timestamp may be wrong.
                resolution: read.most,
                ..Observation::between(time - TIMESTAMP_STEP, time + TIMESTAMP_STEP)
            });
        let ran = match stamped {
            None if is_predicted => read.narrow(expected),
            _ => stamped.unwrap_or(read).middle(),
        };
        let start = self.last_end.max(latest_arrival);
        self.last_end = (start + ran.high()).min(moment).max(came.start);
        let lateness = if is_predicted {
            came.start - start - expected.high()
        } else {
            0.0
        };
        self.delay.completed(
            previous.end.max(buffer.submitted_at)..moment,
            stop_time,
            lateness,
        );

        if notice.exact && previous.is_empty() {
            self.delay.came_apart(moment - previous.end);
        }

        let sample = match self.sample.take() {
            None if stamped.is_some() => stamped,
            None => self.end_sample(own, is_predicted, &came),
            Some(mut sample) => {
                sample.start.start += (arrival - previous.end).max(0.0);
                sample.start.end += (latest_arrival - previous.start).max(0.0);
                sample.batches += 1.0;
                sample.expected = sample.expected + expected;
                self.end_sample(sample, is_predicted, &came)
            }
        };
        Some(Timing {
            sample,
            ran,
            end: (start + ran.mean).min(moment),
            earliest_notice: came.start,
            uncertainty: read.most - read.least + self.delay.scatter,
        })
    }

    /// Whether the GPU had this buffer well before `moment`, so that it didn't run dry then.
    fn was_queued_by(&self, buffer: &Buffer, moment: f64) -> bool {
        buffer.submitted_at + self.delay.fixed < moment - self.delay.scatter / 4.0
    }

    /// Ends the sample if it is long enough, or if the GPU may have run dry. Otherwise it stays open.
    fn end_sample(
        &mut self,
        sample: Sample,
        is_predicted: bool,
        came: &Range<f64>,
    ) -> Option<Observation> {
        let length = SAMPLE_LENGTH * (self.delay.scatter + came.end - came.start);
        // A late completion may be holding the next ones back, so the predicted work must be long enough too.
        let elapsed = came.end - sample.start.start;
        // Costs that are more uncertain than that are worth even a short reading.
        let is_short = elapsed.min(sample.expected.mean) < length
            && sample.expected.deviation() < 0.5 * length;
        let goes_on = self.buffers.front().is_some_and(|next| {
            matches!(next.load, Load::Predicted(_)) && self.was_queued_by(next, came.end)
        });
        if is_short && goes_on && is_predicted {
            self.sample = Some(sample);
            return None;
        }
        let mut observation = self.observation(&sample, came);
        observation.variance += JITTER * JITTER;
        Some(observation)
    }

    fn observation(&self, sample: &Sample, came: &Range<f64>) -> Observation {
        let Delay {
            scatter,
            spread,
            tail,
            ..
        } = self.delay;
        let (least, most) = (came.start - sample.start.end, came.end - sample.start.start);
        // The first batch says what the work is like. If it and the delay are short, a ratio would undo its reading.
        let is_first = self.delay.completions <= 1.0 && sample.began_idle && sample.batches == 1.0;
        let is_clear =
            most < 0.5 * self.delay.bound && self.delay.beyond_room(0.5 * scatter) == 0.0;
        let is_coarse = self.delay.is_coarse() && !(is_first && is_clear);
        // A fixed delay that is uncertain explains only a part of a stop time.
        let most = if sample.began_idle && self.delay.is_unconfirmed() {
            most.max((most + self.delay.fixed) / SLOW_START)
        } else {
            most
        };
        let (least, most, variance) = if !sample.began_idle {
            // It holds one delay less another, which is as often short as long.
            (least, most, 2.0 * scatter * scatter)
        } else if !is_coarse {
            (least - tail, most, 0.0)
        } else {
            // Completions come in order, so the last has waited for the longest of all their delays. That
            // is taken off, up to the growth that one round trip may bring.
            let longest = 1.0 + sample.batches.ln();
            // A fixed delay may be a tick, which the work may have filled, so only a quarter of it counts.
            let delay = 1.25 * self.delay.beyond_room(spread) * longest
                + 0.25 * (scatter - spread).min(most);
            (
                least - scatter * longest,
                (most - delay).max(most / SLOW_START),
                0.5 * spread * spread,
            )
        };
        Observation {
            variance,
            resolution: scatter,
            is_coarse,
            ..Observation::between(least, most)
        }
    }
}
