/// Why a [`Pace`](crate::Pace) can't be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The duty cycle, a fraction, was outside (0, 1].
    #[error("a duty of {}% is out of range: give more than 0% and at most 100%", .0 * 100.0)]
    Duty(f64),
    /// The interval between idles was zero.
    #[error("idle-every is zero: give a positive time or number of batches")]
    ZeroInterval,
}
