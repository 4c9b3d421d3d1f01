use std::time::Duration;

/// A year is as good as for ever, and leaves room for arithmetic.
pub(crate) fn capped(time: Duration) -> Duration {
    time.min(Duration::from_secs(365 * 86_400))
}

/// The first multiple of `step` that is not before `moment`. A step of zero changes nothing.
pub(crate) fn round_up(moment: Duration, step: Duration) -> Duration {
    let past = moment - round_down(moment, step);
    moment.saturating_add(if past.is_zero() { past } else { step - past })
}

/// The last multiple of `step` that is not after `moment`. A step of zero changes nothing.
pub(crate) fn round_down(moment: Duration, step: Duration) -> Duration {
    let past = moment.as_nanos().checked_rem(step.as_nanos()).unwrap_or(0);
    moment - Duration::from_nanos(past as u64)
}

/// A factor within `0..=most`. One that is not a number counts as zero.
pub(crate) fn within(factor: f64, most: f64) -> f64 {
    if factor > 0.0 { factor.min(most) } else { 0.0 }
}

/// The costs and delays of a modelled device. Start from a preset and change its fields.
///
/// The fields from `scatter` on are zero in [`NATIVE`](Self::NATIVE), [`BROWSER`](Self::BROWSER)
/// and [`LAGGY`](Self::LAGGY). The other [`PRESETS`](Self::PRESETS) use them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Device {
    /// Host time to encode one dispatch.
    pub encode: Duration,
    /// Host time for a submit.
    pub submit: Duration,
    /// From the end of a submit until an idle GPU starts on it.
    pub launch: Duration,
    /// GPU time for each command buffer, besides its quanta.
    pub buffer: Duration,
    /// The least time from the end of a buffer until the host can know of it.
    pub notice: Duration,
    /// Each notice is later by an exponentially distributed time with this mean.
    pub scatter: Duration,
    /// A [share](Self::spike_share) of the notices is later again, by 0.5 to 1.5 times this.
    pub spike: Duration,
    /// The share of notices with a spike, from 0 to 1.
    pub spike_share: f64,
    /// A notice waits for the next multiple of this.
    pub poll: Duration,
    /// Notices come in order, and at least this far apart.
    pub apart: Duration,
    /// A timed wait that no completion ends lasts until the next multiple of this.
    pub timer: Duration,
    /// Such a wait then lasts this much longer.
    pub timer_late: Duration,
    /// The host's clock moves in steps of this.
    pub clock: Duration,
    /// Another program has the GPU for this long at the start of each 60 Hz frame, up to 16 ms.
    pub rival: Duration,
    /// Quanta take `1 + idle_slowdown × (1 − load)` times their cost, where the load is the GPU's
    /// busy share, averaged with a time constant of 50 ms. It is kept within 0 to 1,000.
    pub idle_slowdown: f64,
}

const fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

/// A preset that differs from `$base` in the fields that are named.
macro_rules! vary {
    ($base:ident, $($field:ident: $value:expr),+) => {
        Device { $($field: $value,)+ ..Device::$base }
    };
}

impl Device {
    /// A native driver: a round trip of 0.11 ms.
    pub const NATIVE: Self = Self::from_micros([2, 30, 20, 10, 50]);
    /// A browser: a round trip of 1.2 ms, as published for Chrome on an Apple M3.
    pub const BROWSER: Self = Self::from_micros([4, 50, 300, 50, 800]);
    /// A browser that reports completions 12 ms late.
    pub const LAGGY: Self = Self::from_micros([4, 50, 300, 50, 12_000]);

    /// Every preset, with the name that `qslice replay --device` takes. The values resemble
    /// browsers and busy machines, and are not fitted to any.
    #[rustfmt::skip]
    pub const PRESETS: &[(&str, Self)] = &[
        ("native", Self::NATIVE),
        ("browser", Self::BROWSER),
        ("laggy", Self::LAGGY),
        ("browser-steady", Self::BROWSER),
        ("browser-scatter", vary!(BROWSER, scatter: us(1500), timer: us(1000))),
        ("browser-polled", vary!(BROWSER, notice: us(300), scatter: us(500), poll: us(2000), timer: us(1000))),
        ("browser-busy", vary!(BROWSER, scatter: us(2500), spike: us(15_000), spike_share: 0.03, timer: us(1000), timer_late: us(1000))),
        ("costly-buffers", vary!(BROWSER, buffer: us(1000), scatter: us(500))),
        ("coarse-clock", vary!(BROWSER, submit: us(20), scatter: us(300), clock: us(100), timer: us(1000))),
        ("late-wake-ups", vary!(NATIVE, spike: us(4000), spike_share: 0.1, apart: us(50), timer_late: us(100))),
        ("coarse-timer", vary!(NATIVE, timer: us(15_625), scatter: us(50))),
        ("polled-native", vary!(NATIVE, poll: us(1000), timer_late: us(200))),
        ("beside-compositor", vary!(NATIVE, rival: us(3000), scatter: us(50))),
        ("clock-follows-load", vary!(NATIVE, idle_slowdown: 2.0, scatter: us(50))),
    ];

    const fn from_micros([encode, submit, launch, buffer, notice]: [u64; 5]) -> Self {
        Self {
            encode: us(encode),
            submit: us(submit),
            launch: us(launch),
            buffer: us(buffer),
            notice: us(notice),
            scatter: Duration::ZERO,
            spike: Duration::ZERO,
            spike_share: 0.0,
            poll: Duration::ZERO,
            apart: Duration::ZERO,
            timer: Duration::ZERO,
            timer_late: Duration::ZERO,
            clock: Duration::ZERO,
            rival: Duration::ZERO,
            idle_slowdown: 0.0,
        }
    }

    /// The preset of this name.
    pub fn preset(name: &str) -> Option<Self> {
        Some(Self::PRESETS.iter().find(|preset| preset.0 == name)?.1)
    }

    /// The least stop time of an empty buffer on an empty queue.
    pub fn round_trip(&self) -> Duration {
        let parts = [self.submit, self.launch, self.buffer, self.notice];
        parts.into_iter().map(capped).sum()
    }

    fn times(&mut self) -> [&mut Duration; 13] {
        [
            &mut self.encode,
            &mut self.submit,
            &mut self.launch,
            &mut self.buffer,
            &mut self.notice,
            &mut self.scatter,
            &mut self.spike,
            &mut self.poll,
            &mut self.apart,
            &mut self.timer,
            &mut self.timer_late,
            &mut self.clock,
            &mut self.rival,
        ]
    }

    pub(crate) fn capped(mut self) -> Self {
        for time in self.times() {
            *time = capped(*time);
        }
        self.rival = self.rival.min(us(16_000));
        self.spike_share = within(self.spike_share, 1.0);
        self.idle_slowdown = within(self.idle_slowdown, 1e3);
        self
    }
}

/// The two factors are compared by their bits, so that every device equals itself.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        let bits = |device: &Self| [device.spike_share, device.idle_slowdown].map(f64::to_bits);
        { *self }.times() == { *other }.times() && bits(self) == bits(other)
    }
}

impl Eq for Device {}
