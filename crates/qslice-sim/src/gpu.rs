//! When a modelled command buffer runs, and when the host can know that it has.

use std::{ops::Range, time::Duration};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    Device,
    device::{capped, round_up},
};

/// The period of a rival's work.
const FRAME: Duration = Duration::from_nanos(16_666_667);
/// The time constant of the load that the GPU's clock follows.
const LOAD_TIME: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Gpu {
    pub(crate) free_at: Duration,
    /// The busy share at `free_at`.
    load: f64,
    last_notice: Option<Duration>,
    pub(crate) rng: ChaCha8Rng,
}

impl Default for Gpu {
    fn default() -> Self {
        Self {
            free_at: Duration::ZERO,
            load: 0.0,
            last_notice: None,
            rng: ChaCha8Rng::seed_from_u64(0),
        }
    }
}

impl Gpu {
    /// Queues a buffer whose submit ended at `submitted` and whose quanta cost `work`.
    pub(crate) fn run(
        &mut self,
        device: &Device,
        submitted: Duration,
        mut work: Duration,
    ) -> Range<Duration> {
        let decay = |time: Duration| (-time.div_duration_f64(LOAD_TIME)).exp();
        let start = self.free_at.max(submitted + device.launch);
        if device.idle_slowdown > 0.0 {
            self.load *= decay(start - self.free_at);
            work = capped(work).mul_f64(1.0 + device.idle_slowdown * (1.0 - self.load));
            self.load = 1.0 - (1.0 - self.load) * decay(device.buffer + work);
        }
        self.free_at = end_beside_rival(start, device.buffer + work, device.rival);
        start..self.free_at
    }

    /// When a waiting host would know that the latest buffer has ended.
    pub(crate) fn notice(&mut self, device: &Device) -> Duration {
        let mut moment = self.free_at + device.notice;
        if !device.scatter.is_zero() {
            moment += device
                .scatter
                .mul_f64(-(1.0 - self.rng.random::<f64>()).ln());
        }
        if device.spike_share > 0.0 && self.rng.random_bool(device.spike_share) {
            moment += device.spike.mul_f64(self.rng.random_range(0.5..1.5));
        }
        let in_order = self.last_notice.map(|last| last + device.apart);
        let moment = round_up(moment, device.poll).max(in_order.unwrap_or_default());
        *self.last_notice.insert(moment)
    }
}

/// When `work` ends if it starts at `start` and pauses for the first `rival` of each frame.
fn end_beside_rival(start: Duration, work: Duration, rival: Duration) -> Duration {
    if rival.is_zero() {
        return start + work;
    }
    let [start, work, rival, frame] = [start, work, rival, FRAME].map(|time| time.as_nanos());
    // Count on a clock that runs only while the rival doesn't.
    let own = frame - rival;
    let end = start / frame * own + (start % frame).saturating_sub(rival) + work;
    let nanos = end / own * frame + rival + end % own;
    Duration::from_secs((nanos / 1_000_000_000) as u64)
        + Duration::from_nanos((nanos % 1_000_000_000) as u64)
}
