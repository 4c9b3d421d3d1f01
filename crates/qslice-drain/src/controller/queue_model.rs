//! Estimates when each buffer in flight ends, and splits each completion into cost and delay.
//!
//! ```text
//! start = max(submit + floor, the previous end)
//! end = start + cost
//! completion = end + delay,   delay ≥ 0
//! ```
//!
//! An end here is the earliest moment at which the host could know of it. Delays don't enter the
//! next start, so they don't add up while the queue is busy. Times are seconds.

use std::{collections::VecDeque, ops::Range};

use qslice_coalesce::{Estimate, Observation};

use super::{JITTER, delay::Delay, submits::Submits};

/// Some devices' timestamps move in steps of this much.
const TIMESTAMP_STEP: f64 = 66e-6;
/// The cost of a buffer that nothing predicts.
const UNKNOWN: Estimate = Estimate {
    mean: 0.0,
    systematic: 0.0,
    random: 1e6,
};

/// What a command buffer holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Load {
    /// Quanta whose cost is predicted.
    Predicted(Estimate),
    /// A readback, quanta under a fixed rule, or the program's own work ahead of an empty buffer.
    /// It is planned with as if it took this long, and its completion is believed.
    Unknown(f64),
    /// Nothing, on an empty queue.
    Probe,
}

impl Load {
    pub(crate) fn estimate(self) -> Estimate {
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
    submit: Range<f64>,
    /// The latest moment at which its completion was known not to have come.
    pending_at: f64,
    /// Its cost by what was known at its submit.
    expected: Estimate,
}

/// A completion, as the queue gave it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Notice {
    pub(crate) moment: f64,
    /// Whether the host saw it come, and didn't find it later.
    pub(crate) exact: bool,
    pub(crate) gpu_time: Option<f64>,
}

/// What a completion has shown.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    /// The evidence for the cost model.
    pub(crate) observation: Observation,
    /// How long the buffer ran.
    pub(crate) ran: Estimate,
    /// The estimate of its end.
    pub(crate) end: f64,
    /// The earliest moment at which a waiting host could have got the completion.
    pub(crate) earliest_notice: f64,
}

/// The last completion that was not held back by an earlier one.
#[derive(Debug, Default)]
struct LastNotice {
    moment: f64,
    /// How long after its predicted end it came, and how much of that is proven to be delay.
    lateness: f64,
    proven: f64,
    /// How far it moved the estimate of its end.
    moved: f64,
    /// The work that has completed since.
    work: Estimate,
}

#[derive(Debug, Default)]
pub(crate) struct QueueModel {
    pub(crate) delay: Delay,
    pub(crate) submits: Submits,
    buffers: VecDeque<Buffer>,
    /// The ends of the last completed buffer, the oldest in flight and the newest.
    last_end: Estimate,
    oldest_end: Estimate,
    pub(crate) end: Estimate,
    last_notice: LastNotice,
    /// How far completions in a row have been later than the mean delay, summed.
    backlog: f64,
    /// When a buffer that has failed was last known to be running, until its end is known.
    failed_after: Option<f64>,
    /// Counts all buffers.
    pub(crate) pushed: u64,
}

impl QueueModel {
    pub(crate) fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }

    /// A buffer takes its place in the queue. [`timed_submit`](Self::timed_submit) follows.
    pub(crate) fn push(&mut self, load: Load, now: f64) {
        self.pushed += 1;
        self.buffers.push_back(Buffer {
            load,
            submit: now..now,
            pending_at: now,
            expected: load.estimate(),
        });
    }

    /// The buffer at `index` was really submitted during `span`.
    pub(crate) fn timed_submit(&mut self, index: usize, span: Range<f64>, is_typical: bool) {
        if is_typical && self.submits.timed(span.end - span.start, index > 0) {
            self.buffers[index - 1].pending_at = span.end - self.submits.cost;
        }
        let buffer = &mut self.buffers[index];
        (buffer.pending_at, buffer.submit) = (span.start, span);
    }

    /// Works out the ends of the buffers in flight, whose loads are now estimated thus.
    pub(crate) fn predict(&mut self, loads: impl Iterator<Item = Load>) {
        for (buffer, load) in self.buffers.iter_mut().zip(loads) {
            buffer.load = load;
        }
        self.end = self.last_end;
        for (index, buffer) in self.buffers.iter().enumerate() {
            self.end = self.start_of(buffer, self.end) + buffer.load.estimate();
            if index == 0 {
                self.oldest_end = self.end;
            }
        }
    }

    /// The later of the buffer's arrival and the `previous` end, in the mean and with the margin.
    fn start_of(&self, buffer: &Buffer, previous: Estimate) -> Estimate {
        let Range { start, end } = buffer.submit;
        // A slow submit may have lost its time before it handed the buffer over, or after.
        let lost = (end - start - self.submits.cost).max(0.0);
        let arrival = start + self.delay.floor + 0.5 * lost;
        let latest_arrival = arrival + lost;
        let mean = previous.mean.max(arrival);
        let deviation = (previous.high().max(latest_arrival) - mean) / Estimate::MARGIN;
        let inherited =
            (previous.high() - mean).max(0.0) / (previous.high() - previous.mean + 1e-12);
        let systematic = previous.systematic * inherited;
        Estimate {
            mean,
            systematic,
            random: (deviation * deviation - systematic * systematic).max(0.0),
        }
    }

    /// The oldest buffer's completion had not come at `now`. That many buffers are on the queue.
    pub(crate) fn still_running(&mut self, now: f64, submitted: usize) {
        self.submits.settle(submitted > 1);
        if let Some(oldest) = self.buffers.front_mut() {
            oldest.pending_at = oldest.pending_at.max(now);
        }
    }

    /// The most of a completion's lateness that may be delay. Delays don't persist and a queue that
    /// falls behind does, so a backlog shortens it.
    fn longest_delay(&self) -> f64 {
        (self.delay.longest - 2.0 * self.backlog).max(0.5 * self.delay.tail)
    }

    /// Whether the oldest buffer has outlived its margin and the delay, so that no prediction holds.
    pub(crate) fn is_overdue(&self) -> bool {
        let due = self.oldest_end.high() + self.delay.tail.min(self.longest_delay()) + JITTER;
        self.buffers
            .front()
            .is_some_and(|oldest| oldest.pending_at > due)
    }

    /// Drops the oldest buffer, which failed. If it `ran`, [`failure_seen`](Self::failure_seen) follows.
    pub(crate) fn discard(&mut self, ran: bool) {
        if let Some(buffer) = self.buffers.pop_front().filter(|_| ran) {
            self.failed_after = Some(buffer.pending_at.max(self.last_end.mean));
        }
    }

    #[inline]
    pub(crate) fn awaits_failure_time(&self) -> bool {
        self.failed_after.is_some()
    }

    /// The failed buffer ended when this wait did, or, if the wait was short, at some time while
    /// nobody was waiting.
    pub(crate) fn failure_seen(&mut self, wait: Range<f64>) {
        if let Some(running_at) = self.failed_after.take() {
            let unwatched = ((wait.start - running_at) - (wait.end - wait.start)).max(0.0);
            self.last_end = Estimate::new(wait.end, unwatched.powi(2) + self.delay.tail.powi(2));
        }
    }

    /// Takes the oldest buffer off the queue, and corrects the estimates by its completion.
    pub(crate) fn complete(&mut self, notice: Notice) -> Option<Timing> {
        let buffer = self.buffers.pop_front()?;
        // A completion can't have come while its buffer was seen to be running.
        let moment = notice.moment.max(buffer.pending_at);
        let stop_time = moment - buffer.submit.start;
        let earliest_notice = if notice.exact {
            moment
        } else {
            buffer.pending_at.min(moment)
        };
        // A timestamp that is longer than the whole stop time is wrong.
        let gpu_time = notice
            .gpu_time
            .filter(|&time| time <= stop_time + TIMESTAMP_STEP);
        let held = self.measure_delay(&buffer, earliest_notice..moment);

        let start = self.start_of(&buffer, self.last_end);
        let evidence = self.observation(start, earliest_notice..moment, held);
        let cost = match (gpu_time, buffer.load) {
            (_, Load::Probe) => Estimate::default(),
            (Some(time), _) => Estimate::new(time, TIMESTAMP_STEP * TIMESTAMP_STEP),
            (None, Load::Predicted(estimate)) => estimate,
            (None, Load::Unknown(_)) => UNKNOWN,
        };
        // No buffer ends before its start.
        let least = evidence.least.max(-2.0 * start.deviation());
        let correction = Observation { least, ..evidence }.correct(cost.mean, cost.variance());
        if correction.excess > 0.0 && matches!(buffer.load, Load::Predicted(_)) {
            self.delay.suspect();
        }
        let end = start.mean + cost.mean + correction.error;
        self.last_end = Estimate::new(end, correction.variance());

        let lateness = earliest_notice - start.mean - cost.mean;
        if lateness <= self.delay.mean {
            self.backlog = 0.0;
        } else if !held {
            self.backlog += lateness - self.delay.mean;
        }
        if !held {
            let moved = correction.error.max(0.0);
            self.last_notice = LastNotice {
                moment,
                lateness,
                moved,
                ..LastNotice::default()
            };
        }
        let (observation, ran) = match gpu_time {
            Some(time) => (
                Observation {
                    // Slow start goes by the completion, since a timestamp may be wrong.
                    resolution: evidence.most,
                    ..Observation::between(time - TIMESTAMP_STEP, time + TIMESTAMP_STEP)
                },
                Estimate::new(time, TIMESTAMP_STEP * TIMESTAMP_STEP / 4.0),
            ),
            None => {
                let variance = correction.variance() + start.variance();
                (
                    evidence,
                    Estimate::new((end - start.mean).max(0.0), variance),
                )
            }
        };
        Some(Timing {
            observation,
            ran,
            end,
            earliest_notice,
        })
    }

    /// What a completion that came within `notice` says of the time since `start`. One that was
    /// `held` back by an earlier one is only an upper limit.
    fn observation(&self, start: Estimate, notice: Range<f64>, held: bool) -> Observation {
        let (longest, mean_delay) = if held {
            (self.delay.longest, f64::INFINITY)
        } else {
            // Real delays have a longer tail than an exponential curve of their mean.
            (
                self.longest_delay(),
                1.5 * self.delay.mean + (notice.end - notice.start) + 1e-9,
            )
        };
        // The floor's error enters only a start that follows from a submit.
        let floor_error = if start.mean > self.last_end.mean {
            0.75 * self.delay.floor_error.min(self.delay.floor)
        } else {
            0.0
        };
        Observation {
            least: notice.start - longest - start.mean,
            most: notice.end - start.mean,
            mean_delay,
            start_variance: start.variance() + JITTER * JITTER + floor_error * floor_error,
            resolution: self.delay.resolution(),
        }
    }

    /// Learns what a completion proves about the delay, and says whether it came together with
    /// the one before, which then held it back.
    fn measure_delay(&mut self, buffer: &Buffer, notice: Range<f64>) -> bool {
        let moment = notice.end;
        let stop_time = moment - buffer.submit.start;
        if buffer.load == Load::Probe {
            self.delay
                .probed(notice.start - buffer.submit.start..stop_time);
            return false;
        }
        let last = &mut self.last_notice;
        let gap = moment - last.moment;
        self.delay.worked(gap.min(stop_time));
        let held = gap < 0.1 * buffer.load.estimate().mean && gap < stop_time;
        // If completions follow a late one sooner than their work can have run, it was delayed.
        last.work = last.work + buffer.expected;
        let too_soon = last.work.mean - Estimate::MARGIN * last.work.deviation() - gap;
        let proven = last.proven.max(too_soon.min(last.lateness));
        last.proven = proven;
        // That completion moved the estimate of the end for no reason, so the estimate is in doubt.
        self.last_end.random = self
            .last_end
            .random
            .max((2.0 * proven.min(last.moved)).powi(2));
        self.delay
            .completed(stop_time, if held { 0.0 } else { proven });
        held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: f64 = 1e-3;
    /// Four milliseconds, give or take 5%.
    const BATCH: Load = Load::Predicted(Estimate {
        mean: 4.0 * MS,
        systematic: 0.2 * MS,
        random: 0.0,
    });

    /// A queue whose probes took these milliseconds, with three batches submitted at zero.
    fn three_in_flight(probes: &[f64]) -> QueueModel {
        let mut queue = QueueModel::default();
        queue.delay.bound = 16.0 * MS;
        probes
            .iter()
            .for_each(|ms| queue.delay.probed(ms * MS..ms * MS));
        (0..3).for_each(|_| queue.push(BATCH, 0.0));
        queue.predict([BATCH; 3].into_iter());
        queue
    }

    fn complete(queue: &mut QueueModel, ms: f64, gpu_time: Option<f64>) -> Timing {
        queue
            .complete(Notice {
                moment: ms * MS,
                exact: true,
                gpu_time,
            })
            .unwrap()
    }

    #[test]
    fn the_floor_is_paid_once() {
        let queue = three_in_flight(&[1.0; 2]);
        assert!((queue.end.mean - 13.0 * MS).abs() < 1e-9);
    }

    #[test]
    fn on_a_steady_queue_lateness_is_cost() {
        let mut queue = three_in_flight(&[1.0; 2]);
        assert!((complete(&mut queue, 8.0, None).ran.mean - 7.0 * MS).abs() < 0.01 * MS);
    }

    #[test]
    fn on_a_scattering_queue_a_late_completion_is_no_cost_and_the_next_batch_is_not_free() {
        let mut queue = three_in_flight(&[1.0, 4.0, 1.5, 7.0, 2.0, 1.1]);
        for ms in [12.0, 12.1, 14.0] {
            let ran = complete(&mut queue, ms, None).ran.mean;
            assert!((ran - 4.0 * MS).abs() < 0.3 * MS, "{ran}");
        }
    }

    #[test]
    fn catching_up_proves_a_delay() {
        let mut queue = three_in_flight(&[1.0; 2]);
        for ms in [11.0, 11.5, 13.0] {
            complete(&mut queue, ms, None);
        }
        assert!(queue.delay.tail > 3.0 * MS, "{queue:?}");
    }

    #[test]
    fn a_timestamp_is_believed_unless_it_passes_the_stop_time() {
        let mut queue = three_in_flight(&[1.0; 2]);
        assert_eq!(complete(&mut queue, 5.0, Some(3.0 * MS)).ran.mean, 3.0 * MS);
        assert!(complete(&mut queue, 9.0, Some(1.0)).ran.mean < 5.0 * MS);
    }

    #[test]
    fn a_buffer_that_outlives_its_margin_is_overdue() {
        let mut queue = three_in_flight(&[1.0; 2]);
        queue.still_running(5.5 * MS, 3);
        assert!(!queue.is_overdue());
        queue.still_running(6.0 * MS, 3);
        assert!(queue.is_overdue());
    }
}
