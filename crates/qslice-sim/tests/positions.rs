//! Positions that a job doesn't have.

use std::time::Duration;

use qslice_drain::{CancelToken, Error, Position, Quantum, Scheduler, Slices};
use qslice_sim::{Cost, Device, SimEncoder, SimQueue};

fn scheduler() -> Scheduler<SimQueue> {
    Scheduler::new(SimQueue::new(Device::NATIVE), "batch=4".parse().unwrap())
}

fn step(encoder: &mut SimEncoder) {
    encoder.run(Cost::new(Duration::from_micros(10)));
}

fn refusal<T: std::fmt::Debug>(outcome: Result<T, Error>) -> String {
    match outcome {
        Err(Error::Argument(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn waiting_for_more_than_was_pushed_is_refused_and_the_job_goes_on() {
    let mut scheduler = scheduler();
    let mut job = scheduler.job(&CancelToken::new());
    let pushed = job.push(Quantum::new("step"), step).unwrap();
    assert_eq!(
        refusal(job.wait_for(Position::new(5, 0))),
        "can't wait for 5 quanta, since the job has only pushed 1 quantum"
    );
    refusal(job.wait_for(Position::new(1, 1)));
    job.wait_for(pushed).unwrap();
    assert!(job.is_done(pushed));
}

#[test]
fn resuming_past_the_end_of_a_range_is_refused_and_the_right_range_still_runs() {
    let (mut scheduler, range) = (scheduler(), Quantum::new("range"));
    let (position, cancel) = (Position::new(0, 150), CancelToken::new());
    let message = "can't resume at item 150 of a range that has 100";
    for skips in [false, true] {
        let job = scheduler.job(&cancel);
        let mut job = if skips {
            job.skip_to(position)
        } else {
            job.resume_at(position)
        };
        let short = job.push_divisible(range, Slices::new(1000..1100), |_, _| panic!("encoded"));
        assert_eq!(refusal(short), message);
        let mut slices = Vec::new();
        job.push_divisible(range, Slices::new(0..200), |_, slice| {
            slices.push((slice.start, slice.end))
        })
        .unwrap();
        assert_eq!(slices, [(150, 200)]);
    }
    let past = Slices::new(0..100).resume_at(150);
    let outcome = scheduler
        .job(&cancel)
        .push_divisible(range, past, |_, _| ());
    assert_eq!(refusal(outcome), message);
}
