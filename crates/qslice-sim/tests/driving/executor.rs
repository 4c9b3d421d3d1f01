//! What the tests of shared schedulers have in common.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use qslice_drain::{AsyncJob, Error, Position, Quantum, SharedScheduler};
use qslice_sim::{Cost, SimQueue};
pub(crate) use qslice_sim::{Executor, Task};

pub(crate) fn shared(queue: &SimQueue, policy: &str) -> (SharedScheduler<SimQueue>, Executor) {
    Executor::new(queue, policy.parse().unwrap())
}

/// Polls a future once, and drops it.
pub(crate) fn once<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

pub(crate) async fn step(
    job: &mut AsyncJob<'_, SimQueue>,
    gpu: Duration,
) -> Result<Position, Error> {
    job.push(Quantum::new("step"), |encoder| encoder.run(Cost::new(gpu)))
        .await
}
