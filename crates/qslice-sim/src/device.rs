use std::time::Duration;

/// A year is as good as for ever, and leaves room for arithmetic.
pub(crate) fn capped(time: Duration) -> Duration {
    time.min(Duration::from_secs(365 * 86_400))
}

/// The fixed costs of a modelled device. Start from a preset and change its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// From the end of a buffer until the host can know of it.
    pub notice: Duration,
}

impl Device {
    /// A native driver: a round trip of 0.11 ms.
    pub const NATIVE: Self = Self::from_micros([2, 30, 20, 10, 50]);
    /// A browser: a round trip of 1.2 ms, as published for Chrome on an Apple M3.
    pub const BROWSER: Self = Self::from_micros([4, 50, 300, 50, 800]);
    /// A browser that reports completions 12 ms late.
    pub const LAGGY: Self = Self::from_micros([4, 50, 300, 50, 12_000]);

    const fn from_micros([encode, submit, launch, buffer, notice]: [u64; 5]) -> Self {
        Self {
            encode: Duration::from_micros(encode),
            submit: Duration::from_micros(submit),
            launch: Duration::from_micros(launch),
            buffer: Duration::from_micros(buffer),
            notice: Duration::from_micros(notice),
        }
    }

    /// The stop time of an empty buffer on an empty queue.
    pub fn round_trip(&self) -> Duration {
        let parts = [self.submit, self.launch, self.buffer, self.notice];
        parts.into_iter().map(capped).sum()
    }

    pub(crate) fn capped(self) -> Self {
        Self {
            encode: capped(self.encode),
            submit: capped(self.submit),
            launch: capped(self.launch),
            buffer: capped(self.buffer),
            notice: capped(self.notice),
        }
    }
}
