//! One suite that every queue must pass, under both schedulers.

mod rigs;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use qslice::{CancelToken, Error, Position, Quantum, Slices};
use rigs::{Rig, Start};

type Open<'a> = &'a dyn Fn(&str) -> Box<dyn Rig>;

const POLICIES: [&str; 9] = [
    "batch=1",
    "batch=7,depth=2",
    "batch=all",
    "dispatches=9,depth=unbounded",
    "work=45,idle=100us",
    "batch=3,depth=3,duty=90%,idle-every=4",
    "bound=16ms",
    "bound=16ms,depth=1",
    "bound=1ns",
];

macro_rules! on_every_queue {
    ($($test:ident),* $(,)?) => {
        on_every_queue!(@on wgpu: $($test),*);
        on_every_queue!(@on proving_wgpu: $($test),*);
        on_every_queue!(@on cpu: $($test),*);
        on_every_queue!(@on sim: $($test),*);
        on_every_queue!(@on shared_wgpu: $($test),*);
        on_every_queue!(@on shared_cpu: $($test),*);
    };
    (@on $queue:ident: $($test:ident),*) => {
        mod $queue {$(
            #[test]
            fn $test() {
                let open = |policy: &str| super::rigs::$queue(policy.parse().unwrap());
                if open("batch=1").is_some() {
                    super::$test(&|policy| open(policy).unwrap());
                }
            }
        )*}
    };
}

on_every_queue!(
    quanta_run_once_in_order_with_one_digest,
    count_rules_give_exact_books,
    progress_comes_for_each_batch_in_order,
    an_empty_job_one_quantum_and_extreme_work_all_run,
    a_read_keeps_its_place_and_is_counted_apart,
    flush_submits_and_positions_say_so,
    a_cancel_stops_at_a_position_from_which_the_rest_runs,
    a_cancel_ends_an_idle,
    a_cancel_after_the_last_submit_stops_nothing,
    slices_cover_their_range_once_and_resume,
    a_job_that_skips_is_pushed_whole_and_runs_only_the_rest,
    a_job_that_skips_sees_a_cancel_and_must_reach_its_position,
    a_panic_in_a_closure_submits_none_of_its_batch,
    an_error_from_a_closure_is_passed_on,
    a_dropped_job_submits_no_more_and_the_next_one_runs,
);

fn upto(end: u64) -> Vec<u32> {
    (0..end as u32).collect()
}

fn quanta_run_once_in_order_with_one_digest(open: Open) {
    let digests = POLICIES.map(|policy| {
        let mut rig = open(policy);
        let mut job = rig.job(&CancelToken::new());
        job.append_all(0..300).unwrap();
        let report = job.finish().unwrap();
        assert_eq!(rig.journal(), upto(300), "{policy}");
        assert_eq!(
            (
                report.tally.quanta,
                report.tally.dispatches,
                report.tally.work
            ),
            (300, 600, 3000)
        );
        assert_eq!(report.command_buffers, report.drains);
        report.digest
    });
    assert_eq!(digests, [digests[0]; POLICIES.len()]);
    assert_ne!(digests[0], 0);
}

fn count_rules_give_exact_books(open: Open) {
    let mut rig = open("batch=8,idle=1ms");
    // A second job owes nothing for the first.
    for _ in 0..2 {
        let mut job = rig.job(&CancelToken::new());
        job.append_all(0..50).unwrap();
        job.read().unwrap();
        let report = job.finish().unwrap();
        assert_eq!((report.command_buffers, report.drains), (7, 7));
        assert_eq!((report.readbacks, report.probes), (1, 0));
        assert_eq!(
            (report.idle.count, report.idle.requested),
            (6, Duration::from_millis(6))
        );
        assert!(report.idle.observed >= report.idle.requested);
        assert_eq!(
            (report.largest_batch.quanta, report.largest_batch.dispatches),
            (8, 16)
        );
    }
}

fn progress_comes_for_each_batch_in_order(open: Open) {
    for policy in POLICIES {
        let (mut rig, mut seen) = (open(policy), Vec::new());
        let observer = Box::new(|batch: &qslice::Progress| seen.push(batch.clone()));
        let mut job = rig.job_from(&CancelToken::new(), Start::Afresh, observer);
        job.append_all(0..100).unwrap();
        let report = job.finish().unwrap();
        assert_eq!(seen.len() as u64, report.drains);
        let mut position = Position::default();
        for (index, batch) in seen.iter().enumerate() {
            assert_eq!(
                (batch.batch, batch.positions.start),
                (index as u64, position)
            );
            position = batch.positions.end;
        }
        assert_eq!(position, Position::new(100, 0));
        assert_eq!(
            report.submit_through_drain,
            seen.iter().map(|batch| batch.stop_time).sum()
        );
    }
}

fn an_empty_job_one_quantum_and_extreme_work_all_run(open: Open) {
    for policy in POLICIES {
        let mut rig = open(policy);
        let empty = rig.job(&CancelToken::new()).finish().unwrap();
        assert_eq!(
            (empty.command_buffers, empty.probes, empty.idle.count),
            (0, 0, 0)
        );
        let runs: [&[u64]; 3] = [&[1], &[0, 0, 0], &[u64::MAX, 1, u64::MAX, 0, u64::MAX]];
        for works in runs {
            let mut job = rig.job(&CancelToken::new());
            for &work in works {
                job.append_then(Quantum::new("").work(work), 7, &|| Ok(()))
                    .unwrap();
            }
            let total: u128 = works.iter().map(|&work| u128::from(work)).sum();
            assert_eq!(job.finish().unwrap().tally.work, total);
        }
        assert_eq!(rig.journal(), [7; 9], "{policy}");
    }
}

fn a_read_keeps_its_place_and_is_counted_apart(open: Open) {
    for policy in POLICIES {
        let mut rig = open(policy);
        let mut job = rig.job(&CancelToken::new());
        for end in [5, 10, 15] {
            job.append_all(end - 5..end).unwrap();
            assert_eq!(job.read().unwrap(), upto(end.into()), "{policy}");
        }
        let report = job.finish().unwrap();
        assert_eq!((report.readbacks, report.tally.quanta), (3, 15));
    }
}

fn flush_submits_and_positions_say_so(open: Open) {
    let mut rig = open("batch=all");
    let mut job = rig.job(&CancelToken::new());
    let first = job.append(0).unwrap();
    assert_eq!(job.state_of(first), (false, false));
    job.flush().unwrap();
    assert!(job.state_of(first).0);
    let second = job.append(1).unwrap();
    assert_eq!(
        (job.state_of(first), job.state_of(second)),
        ((true, true), (false, false))
    );
    assert_eq!(job.finish().unwrap().command_buffers, 2);
}

fn a_cancel_stops_at_a_position_from_which_the_rest_runs(open: Open) {
    for policy in POLICIES {
        let (mut rig, cancel) = (open(policy), CancelToken::new());
        let mut job = rig.job(&cancel);
        job.append_all(0..100).unwrap();
        cancel.cancel();
        let error = job.append(100).unwrap_err();
        assert_eq!(job.finish().unwrap_err(), error);
        let Error::Cancelled(report) = error else {
            panic!("{error}")
        };
        assert_eq!(report.command_buffers, report.drains);
        assert_eq!(rig.journal(), upto(report.position.quanta()), "{policy}");

        let mut job = rig.job_from(
            &CancelToken::new(),
            Start::Resume(report.position),
            Box::new(|_| ()),
        );
        job.append_all(report.position.quanta() as u32..200)
            .unwrap();
        assert_eq!(job.finish().unwrap().position, Position::new(200, 0));
        assert_eq!(rig.journal(), upto(200), "{policy}");
    }
}

fn a_cancel_ends_an_idle(open: Open) {
    let (mut rig, cancel) = (open("batch=1,idle=1day"), CancelToken::new());
    let mut job = rig.job_from(&cancel, Start::Afresh, Box::new(|_| cancel.cancel()));
    let error = job.append_all(0..2).unwrap_err();
    assert_eq!(error.report().unwrap().position.quanta(), 1);
}

fn a_cancel_after_the_last_submit_stops_nothing(open: Open) {
    let (mut rig, cancel) = (open("batch=2"), CancelToken::new());
    let mut job = rig.job(&cancel);
    job.append_all(0..4).unwrap();
    cancel.cancel();
    assert_eq!(job.finish().unwrap().tally.quanta, 4);
}

fn slices_cover_their_range_once_and_resume(open: Open) {
    let quantum = Quantum::new("range").work(1000);
    let slices = || Slices::new(3..1003).granularity(8).max_granules(3);
    let mut stopped_inside = 0;
    for policy in POLICIES {
        let (mut rig, cancel) = (open(policy), CancelToken::new());
        let mut job = rig.job_from(&cancel, Start::Afresh, Box::new(|_| cancel.cancel()));
        let pushed = job.append_range(quantum, slices());
        let first = match pushed.and_then(|_| job.finish()) {
            Ok(report) => report,
            Err(error) => error.report().unwrap().clone(),
        };
        let mut job = rig.job_from(
            &CancelToken::new(),
            Start::Resume(first.position),
            Box::new(|_| ()),
        );
        if first.position.quanta() == 0 {
            assert!(first.position.offset() > 0 && first.position.offset() % 8 == 0);
            stopped_inside += 1;
            job.append_range(quantum, slices()).unwrap();
        }
        let second = job.finish().unwrap();
        assert_eq!(second.position, Position::new(1, 0));
        assert_eq!(first.tally.work + second.tally.work, 1000);
        assert_eq!(rig.journal(), (3..1003).collect::<Vec<_>>(), "{policy}");
    }
    assert!(stopped_inside >= 6);
}

fn a_job_that_skips_is_pushed_whole_and_runs_only_the_rest(open: Open) {
    let mut rig = open("batch=3");
    for (quanta, offset) in [(0, 0), (4, 0), (5, 0), (5, 7), (6, 0), (8, 0), (9, 0)] {
        let (position, before) = (Position::new(quanta, offset), rig.journal().len());
        let mut job = rig.job_from(&CancelToken::new(), Start::Skip(position), Box::new(|_| ()));
        for entry in 0..5 {
            assert_eq!(
                job.append(entry),
                Ok(Position::new(u64::from(entry) + 1, 0))
            );
        }
        let is_among_skipped = position > Position::new(5, 0);
        assert_eq!(
            matches!(job.read(), Err(Error::Argument(_))),
            is_among_skipped
        );
        let after = job.append_range(Quantum::new("range"), Slices::new(5..25));
        assert_eq!(after, Ok(Position::new(6, 0)));
        job.append_all(25..28).unwrap();
        job.read().unwrap();
        assert_eq!(job.finish().unwrap().position, Position::new(9, 0));
        let done = quanta + offset + if quanta > 5 { 19 } else { 0 };
        assert_eq!(
            rig.journal()[before..],
            upto(28)[done as usize..],
            "{position}"
        );
    }
}

fn a_job_that_skips_sees_a_cancel_and_must_reach_its_position(open: Open) {
    let (mut rig, cancel, position) = (open("batch=3"), CancelToken::new(), Position::new(5, 7));
    let mut job = rig.job_from(&cancel, Start::Skip(position), Box::new(|_| ()));
    job.append_all(0..5).unwrap();
    assert!(matches!(job.append(5), Err(Error::Argument(_))));
    assert!(matches!(job.read(), Err(Error::Argument(_))));
    assert!(matches!(job.finish(), Err(Error::Argument(text)) if text.contains("ends after 5")));

    let mut job = rig.job_from(&cancel, Start::Skip(position), Box::new(|_| ()));
    job.append(0).unwrap();
    cancel.cancel();
    assert!(matches!(job.append(1), Err(Error::Cancelled(report)) if report.position == position));
    assert!(matches!(job.finish(), Err(Error::Cancelled(_))));
    assert!(rig.journal().is_empty());
}

fn a_panic_in_a_closure_submits_none_of_its_batch(open: Open) {
    let mut rig = open("batch=4");
    let mut job = rig.job(&CancelToken::new());
    job.append_all(0..6).unwrap();
    let half = AssertUnwindSafe(|| job.append_then(Quantum::new("half"), 6, &|| panic!("planted")));
    assert!(catch_unwind(half).is_err());
    assert!(matches!(job.append(7), Err(Error::Abandoned(_))));
    assert_eq!(
        job.finish()
            .unwrap_err()
            .report()
            .unwrap()
            .position
            .quanta(),
        4
    );
    assert_eq!(rig.journal(), upto(4));

    let unwinding = AssertUnwindSafe(|| {
        let mut job = rig.job(&CancelToken::new());
        job.append_then(Quantum::new("half"), 4, &|| panic!("planted"))
    });
    assert!(catch_unwind(unwinding).is_err());
    assert_eq!(rig.journal(), upto(4));
}

fn an_error_from_a_closure_is_passed_on(open: Open) {
    let mut rig = open("batch=4,depth=2");
    let mut job = rig.job(&CancelToken::new());
    job.append_all(0..7).unwrap();
    let own = || Error::Argument("the caller's own".into());
    assert_eq!(
        job.append_then(Quantum::new("half"), 7, &|| Err(own())),
        Err(own())
    );
    assert!(matches!(job.finish(), Err(Error::Abandoned(report)) if report.position.quanta() == 4));
    assert_eq!(rig.journal(), upto(4));
}

fn a_dropped_job_submits_no_more_and_the_next_one_runs(open: Open) {
    let mut rig = open("batch=4,depth=unbounded");
    rig.job(&CancelToken::new()).append_all(0..10).unwrap();
    let mut job = rig.job(&CancelToken::new());
    job.append_all(8..12).unwrap();
    let report = job.finish().unwrap();
    assert_eq!((report.tally.quanta, report.drains), (4, 1));
    assert_eq!(rig.journal(), upto(12));
    rig.job(&CancelToken::new()).append_all(0..10).unwrap();
    drop(rig);
}
