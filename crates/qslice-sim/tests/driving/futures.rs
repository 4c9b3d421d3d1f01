//! Futures that are dropped, and drivers that go away.

use std::sync::Arc;

use parking_lot::Mutex;
use proptest::prelude::*;
use qslice_drain::{CancelToken, Error, Fault, Position, Quantum, Slices, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue};

use crate::{
    MS, US,
    executor::{once, shared, step},
};

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, failure_persistence: None, ..Default::default() })]

    /// Every call is polled once and dropped, and time passes between them at random.
    #[test]
    fn dropped_futures_leave_the_books_right(
        policy in prop::sample::select(vec!["batch=1", "batch=3,depth=2", "work=40,idle=1ms", "bound=3ms", "bound=3ms,depth=1"]),
        calls in prop::collection::vec((0..7, 0..1500_u64), 1..120),
    ) {
        let queue = SimQueue::new(Device::BROWSER);
        let (scheduler, mut executor) = shared(&queue, policy);
        let mut job = scheduler.async_job(&CancelToken::new());
        let (ran, mut encoded, mut pushed, mut reads) = (Arc::new(Mutex::new(Vec::new())), 0, 0, Vec::new());
        let mut append = |encoder: &mut qslice_sim::SimEncoder, items: u64| {
            let (ran, entries) = (ran.clone(), encoded..encoded + items);
            encoded += items;
            encoder.run(Cost::new(US(100 * items)));
            encoder.then(move || ran.lock().extend(entries));
        };
        let range = Quantum::new("range").work(50);
        let mut items = 0;
        for (call, pause) in calls {
            let (inside, end) = (job.position().offset() > 0, job.position());
            let size = match call {
                0 => once(job.flush()).map(Result::unwrap).and(None),
                1 => once(job.drain()).map(Result::unwrap).and(None),
                2 => once(job.wait_for(end)).map(Result::unwrap).and(None),
                3 if !inside => once(job.begin_read_back(|_| ())).map(|read| reads.push(read.unwrap().1)).and(None),
                _ if call == 4 || inside => {
                    let push = job.push_divisible(range, Slices::new(0..50), |encoder, slice| append(encoder, slice.end - slice.start));
                    once(push).map(Result::unwrap).and(Some(50))
                }
                _ => once(job.push(Quantum::new("one"), |encoder| append(encoder, 1))).map(Result::unwrap).and(Some(1)),
            };
            if let Some(size) = size {
                (pushed, items) = (pushed + 1, items + size);
            }
            prop_assert_eq!(job.position().quanta(), pushed);
            executor.sleep_until(queue.now() + US(pause));
        }
        let offset = job.position().offset();
        let report = match executor.block_on(job.finish()) {
            Ok(report) if offset == 0 => report,
            Err(Error::Abandoned(report)) if offset > 0 => *report,
            outcome => return Err(TestCaseError::fail(format!("{outcome:?}"))),
        };
        prop_assert_eq!(&*ran.lock(), &(0..items + offset).collect::<Vec<_>>());
        prop_assert_eq!((report.position, report.tally.quanta), (Position::new(pushed, offset), pushed));
        prop_assert_eq!((report.drains, report.readbacks), (report.command_buffers, reads.len() as u64));
        prop_assert!(reads.iter().all(|read| read.is_done() == Ok(true)));
    }
}

#[test]
fn only_the_same_quantum_can_follow_a_dropped_divisible_push() {
    let (scheduler, mut executor) = shared(&SimQueue::new(Device::NATIVE), "work=10");
    let mut job = scheduler.async_job(&CancelToken::new());
    let quantum = Quantum::new("range").work(100);
    assert!(once(job.push_divisible(quantum, Slices::new(0..100), |_, _| ())).is_none());
    let other = once(job.push_divisible(quantum, Slices::new(0..99), |_, _| panic!("encoded")));
    assert!(matches!(other, Some(Err(Error::Argument(_)))));
    assert!(matches!(
        once(step(&mut job, US(1))),
        Some(Err(Error::Argument(_)))
    ));
    assert!(matches!(
        executor.block_on(job.read_back(|_| ())),
        Err(Error::Argument(_))
    ));
    let mut slices = Vec::new();
    let rest = job.push_divisible(quantum, Slices::new(0..100), |_, slice| slices.push(slice));
    assert_eq!(executor.block_on(rest), Ok(Position::new(1, 0)));
    assert_eq!(slices[0].start, 10);
}

#[test]
fn a_task_that_never_has_to_wait_still_pauses() {
    let queue = SimQueue::new(Device::NATIVE);
    let (scheduler, mut executor) = shared(&queue, "bound=16ms");
    let mut job = scheduler.async_job(&CancelToken::new());
    let mut task = Box::pin(async {
        for _ in 0..5000 {
            job.push(Quantum::new("step"), |encoder| {
                encoder.run(Cost::new(US(1)).host(US(50)))
            })
            .await
            .unwrap();
        }
    });
    executor.block_on(std::future::poll_fn(|cx| {
        let before = queue.now();
        let poll = task.as_mut().poll(cx);
        assert!(queue.now() - before < MS(5));
        poll
    }));
}

#[test]
fn a_cancel_wakes_a_task_from_its_idle() {
    let (queue, cancel) = (SimQueue::new(Device::NATIVE), CancelToken::new());
    let (scheduler, mut executor) = shared(&queue, "batch=1,idle=1day");
    queue.cancel_at(MS(10), &cancel);
    let mut job = scheduler.async_job(&cancel);
    executor.block_on(step(&mut job, MS(1))).unwrap();
    assert!(matches!(
        executor.block_on(step(&mut job, MS(1))),
        Err(Error::Cancelled(_))
    ));
    assert_eq!(queue.now(), MS(10));
}

#[test]
fn jobs_fail_when_their_driver_is_gone() {
    let (scheduler, executor) = shared(&SimQueue::new(Device::NATIVE), "batch=1");
    let mut job = scheduler.async_job(&CancelToken::new());
    once(step(&mut job, MS(1))).unwrap().unwrap();
    drop(executor);
    let outcome = once(job.finish());
    assert!(
        matches!(outcome, Some(Err(Error::Failed(failure))) if matches!(failure.fault, Fault::Lost(_)))
    );
}
