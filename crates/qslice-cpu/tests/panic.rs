//! A command that panics on the worker.

use qslice_cpu::CpuQueue;
use qslice_drain::{CancelToken, Error, Fault, Quantum, Scheduler};

#[test]
fn a_command_that_panics_fails_its_batch_with_the_message() {
    let mut scheduler = Scheduler::new(
        CpuQueue::new(()).unwrap(),
        "batch=2,depth=3".parse().unwrap(),
    );
    let mut job = scheduler.job(&CancelToken::new());
    let pushed = (0..20).try_for_each(|index| {
        let command = move |_: &mut ()| assert!(index != 5, "planted");
        job.push(Quantum::new("step"), |batch| batch.run(command))
            .map(drop)
    });
    let Err(Error::Failed(failure)) = pushed else {
        panic!("{pushed:?}")
    };
    assert_eq!(failure.fault, Fault::Lost("planted".into()));
    assert_eq!(
        (failure.batch, failure.report.position.quanta()),
        (Some(2), 4)
    );
}
