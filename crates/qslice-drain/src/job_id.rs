/// Names a job of a [`Machine`](crate::Machine), from [`begin`](crate::Machine::begin) until [`end`](crate::Machine::end).
/// After that, calls that name it change nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobId {
    pub(crate) slot: usize,
    pub(crate) serial: u64,
}
