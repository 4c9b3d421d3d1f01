//! The queue's fixed costs, measured apart from the work.

use std::time::Duration;

/// No measurement is trusted beyond this: a woken thread is late by about as much.
const LEAST_JITTER: Duration = Duration::from_micros(30);
/// Latencies between routine probes, which so cost 0.1% of the time.
const ROUTINE: u32 = 1000;
/// Latencies between probes while batches don't behave as predicted.
const SUSPICIOUS: u32 = 50;

#[derive(Clone, Debug, Default)]
pub(super) struct Latency {
    /// From the start of an empty buffer's submit until its completion is known.
    pub(super) round_trip: Duration,
    /// What a submit costs the host when it doesn't block.
    pub(super) submit: Duration,
    jitter: Duration,
    probes: u64,
    /// The stop times of the batches since the last probe. A queue at rest earns no probes.
    busy: Duration,
    suspicious: bool,
    /// The last probe was far slower than the one before, and the next one settles it.
    outlier: Option<Duration>,
    /// The latest submit behind other work, until a look shows whether that work outlasted it.
    unsettled: Option<Duration>,
    /// The share of recent such submits that waited for the work ahead.
    blocking: f64,
    /// Whether news comes on a tick, one round trip apart, as in some browsers. A probe that
    /// follows a completion can't tell that from a latency of the same length.
    pub(super) ticks: bool,
}

impl Latency {
    pub(super) fn is_measured(&self) -> bool {
        self.probes > 0
    }

    pub(super) fn jitter(&self) -> Duration {
        self.jitter.max(LEAST_JITTER)
    }

    /// The first probe also pays for whatever was queued before it, so there are two.
    pub(super) fn is_settled(&self) -> bool {
        self.probes >= 2
    }

    pub(super) fn wants_probe(&self) -> bool {
        let interval = if self.suspicious { SUSPICIOUS } else { ROUTINE };
        !self.is_settled()
            || self.outlier.is_some()
            || self.busy > self.round_trip.max(LEAST_JITTER) * interval
    }

    pub(super) fn probed(&mut self, took: Duration) {
        let distance = took.abs_diff(self.round_trip);
        if self.probes == 0 {
            self.round_trip = took;
        } else if self.probes == 1 {
            self.round_trip = self.round_trip.min(took);
            self.jitter = distance.min(self.round_trip) / 2;
        } else if let Some(outlier) = self.outlier.take() {
            self.round_trip = outlier.min(took);
        } else if took > self.round_trip + 6 * self.jitter() {
            self.outlier = Some(took);
        } else {
            self.round_trip = ((3 * self.round_trip + took) / 4).min(took + 2 * self.jitter());
            self.jitter = ((3 * self.jitter + distance) / 4).min(self.round_trip);
        }
        self.probes += 1;
        self.busy = Duration::ZERO;
        self.suspicious = false;
    }

    pub(super) fn worked(&mut self, time: Duration) {
        self.busy += time;
    }

    /// Under a latency that hides the bound, a batch came back this long after its submit and
    /// this long after the news before it.
    pub(super) fn look_for_ticks(&mut self, stop_time: Duration, since_news: Duration) {
        let on_tick = since_news < self.jitter() || since_news > self.round_trip.mul_f64(0.9);
        self.ticks = on_tick && (self.ticks || stop_time + 3 * self.jitter() < self.round_trip);
    }

    /// A batch came back this long after its submit, so the latency is no more than that.
    pub(super) fn cap(&mut self, stop_time: Duration) {
        self.suspicious |= stop_time + 3 * self.jitter() < self.round_trip;
        self.round_trip = self.round_trip.min(stop_time);
    }

    /// A batch took longer than it should have, and the cause may be the latency.
    pub(super) fn suspect(&mut self) {
        self.suspicious = true;
    }

    /// Whether a submit waits for the work ahead, as lavapipe's does. Batches can't overlap
    /// on such a driver, and the GPU stands still for a moment between any two.
    pub(super) fn submits_block(&self) -> bool {
        self.blocking > 0.5
    }

    fn is_slow(&self, submit: Duration) -> bool {
        submit > 3 * self.submit + 3 * LEAST_JITTER
    }

    /// Learns from a submit, and says whether it may have waited for earlier work.
    pub(super) fn submitted(&mut self, took: Duration, behind_work: bool) -> bool {
        self.unsettled = behind_work.then_some(took);
        let suspect = behind_work && self.is_slow(took);
        if !suspect {
            self.learn_submit(took);
        }
        suspect
    }

    /// The looks after a submit are over, and found the work ahead of it running or not.
    pub(super) fn settle(&mut self, ahead_is_running: bool) {
        let Some(took) = self.unsettled.take() else {
            return;
        };
        if ahead_is_running {
            self.blocking *= 0.75;
            if self.is_slow(took) {
                self.learn_submit(took);
            }
        } else if self.is_slow(took) {
            self.blocking = 0.75 * self.blocking + 0.25;
        }
    }

    fn learn_submit(&mut self, took: Duration) {
        self.submit = if self.submit.is_zero() {
            took
        } else {
            ((3 * self.submit + took.min(2 * self.submit)) / 4).min(2 * took)
        };
    }
}
