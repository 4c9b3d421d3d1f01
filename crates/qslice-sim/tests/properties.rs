//! The guarantees, on arbitrary quanta, policies, costs, devices and cancel moments.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use proptest::{option, prelude::*};
use qslice_drain::{
    CancelToken, Error, Every, Pace, Policy, Position, Progress, Quantum, Report, Rule, Scheduler,
    Slices, Tally, WorkQueue,
};
use qslice_sim::{Cost, Device, SimQueue, Submission};

const US: fn(u64) -> Duration = Duration::from_micros;

#[derive(Clone, Debug)]
struct Item {
    kind: &'static str,
    work: u64,
    upload: u64,
    cost: Cost,
    /// The length and the granularity of a divisible quantum.
    range: Option<(u64, u64)>,
    flush: bool,
}

fn item() -> impl Strategy<Value = Item> {
    let kind = prop::sample::select(vec!["a", "b", "c", "d", "e", "f", ""]);
    let work = prop_oneof![2 => Just(0), 8 => 1..1000_u64, 1 => Just(u64::MAX)];
    let time = || prop_oneof![2 => Just(0), 6 => 0..300_u64, 1 => 0..30_000_u64].prop_map(US);
    let range = option::weighted(0.1, (0..40_u64, 1..8_u64));
    (
        kind,
        work,
        0..100_u64,
        0..6_u32,
        time(),
        time(),
        range,
        prop::bool::weighted(0.03),
    )
        .prop_map(
            |(kind, work, upload, dispatches, gpu, host, range, flush)| {
                let cost = Cost::new(gpu).host(host).dispatches(dispatches);
                Item {
                    kind,
                    work,
                    upload,
                    cost,
                    range,
                    flush,
                }
            },
        )
}

fn policy() -> impl Strategy<Value = Policy> {
    let cap = |most: u64| option::weighted(0.35, 1..most);
    let rest = prop_oneof![
        (0..3000_u64).prop_map(|us| Pace::idle(US(us))),
        (0.1..=1.0).prop_map(|share| Pace::duty(share).unwrap())
    ];
    let every = prop_oneof![
        (1..4_u64).prop_map(Every::Batches),
        (1..20_000_u64).prop_map(|us| Every::Time(US(us)))
    ];
    let pace = option::weighted(
        0.4,
        (rest, every).prop_map(|(pace, every)| pace.with_every(every).unwrap()),
    );
    let depth = option::of(prop_oneof![1..5_usize, Just(usize::MAX)]);
    (
        cap(20),
        cap(30),
        cap(3000),
        cap(400),
        option::of(1..40_000_u64),
        depth,
        pace,
    )
        .prop_map(|(quanta, dispatches, work, upload, bound, depth, pace)| {
            let mut rule = Rule::unlimited();
            rule = quanta.map_or(rule, |cap| rule.max_quanta(cap).unwrap());
            rule = dispatches.map_or(rule, |cap| rule.max_dispatches(cap).unwrap());
            rule = work.map_or(rule, |cap| rule.max_work(cap).unwrap());
            rule = upload.map_or(rule, |cap| rule.max_upload_bytes(cap).unwrap());
            rule = bound.map_or(rule, |us| rule.max_time(US(us)).unwrap());
            let policy = pace.map_or(Policy::new(rule), |pace| Policy::new(rule).with_pace(pace));
            depth.map_or(policy, |depth| policy.with_depth(depth).unwrap())
        })
}

fn queue() -> impl Strategy<Value = SimQueue> {
    let device = prop::sample::select(vec![Device::NATIVE, Device::BROWSER, Device::LAGGY]);
    (device, any::<[bool; 3]>()).prop_map(|(device, [late, blocking, timestamps])| {
        let mut queue = SimQueue::new(device).with_log();
        queue = if late {
            queue.with_late_notice()
        } else {
            queue
        };
        queue = if blocking {
            queue.with_blocking_submit()
        } else {
            queue
        };
        if timestamps {
            queue.with_timestamps(US(65))
        } else {
            queue
        }
    })
}

/// What ran: each item of each quantum.
type Journal = Arc<Mutex<Vec<Position>>>;

fn expected(items: &[Item]) -> Vec<Position> {
    let parts = |(index, item): (u64, &Item)| {
        (0..item.range.map_or(1, |(len, _)| len)).map(move |part| Position::new(index, part))
    };
    (0..).zip(items).flat_map(parts).collect()
}

fn run(
    scheduler: &mut Scheduler<SimQueue>,
    items: &[Item],
    (cancel, from): (&CancelToken, Position),
    journal: &Journal,
    observer: impl FnMut(&Progress) + Send,
) -> Result<Report, Error> {
    let mut job = scheduler.job(cancel).resume_at(from).on_progress(observer);
    for (index, item) in (0..).zip(items).skip(from.quanta() as usize) {
        let quantum = Quantum::new(item.kind)
            .work(item.work)
            .upload_bytes(item.upload)
            .dispatches(item.cost.dispatches);
        let encode = |encoder: &mut qslice_sim::SimEncoder, parts: std::ops::Range<u64>| {
            let journal = journal.clone();
            encoder.run(item.cost);
            encoder.then(move || {
                journal
                    .lock()
                    .extend(parts.map(|part| Position::new(index, part)))
            });
        };
        match item.range {
            None => job.push(quantum, |encoder| encode(encoder, 0..1))?,
            Some((len, granularity)) => job.push_divisible(
                quantum,
                Slices::new(0..len).granularity(granularity),
                |encoder, parts| {
                    assert_eq!(parts.start % granularity, 0);
                    encode(encoder, parts);
                },
            )?,
        };
        if item.flush {
            job.flush()?;
        }
    }
    job.finish()
}

fn batches(queue: &SimQueue) -> Vec<Submission> {
    queue
        .log()
        .into_iter()
        .filter(Submission::is_batch)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn order_caps_and_depth_hold_and_the_books_balance(
        items in prop::collection::vec(item(), 0..80), policy in policy(), queue in queue(),
    ) {
        let (journal, mut seen) = (Journal::default(), Vec::new());
        let start = (&CancelToken::new(), Position::default());
        let mut scheduler = Scheduler::new(queue.clone(), policy);
        let report = run(&mut scheduler, &items, start, &journal, |batch| seen.push(batch.clone()))?;
        prop_assert_eq!(&*journal.lock(), &expected(&items));

        let (rule, batches) = (policy.rule(), batches(&queue));
        let depth = policy.depth().unwrap_or(if policy.bound().is_some() { usize::MAX } else { 1 });
        prop_assert!(queue.log().iter().all(|buffer| buffer.ahead < depth));
        for (batch, Progress { tally, stop_time, .. }) in batches.iter().zip(&seen) {
            prop_assert!(batch.pieces >= 1 && rule.quanta().is_none_or(|cap| batch.pieces <= cap));
            prop_assert!(*stop_time >= batch.stop_time());
            if batch.pieces > 1 {
                prop_assert!(rule.dispatches().is_none_or(|cap| tally.dispatches <= cap));
                prop_assert!(rule.work().is_none_or(|cap| tally.work <= cap.into()));
                prop_assert!(rule.upload_bytes().is_none_or(|cap| tally.upload_bytes <= cap));
            }
        }

        let count = batches.len() as u64;
        prop_assert_eq!((report.command_buffers, report.drains, seen.len() as u64), (count, count, count));
        prop_assert_eq!(report.probes + count, queue.log().len() as u64);
        prop_assert_eq!(report.tally, seen.iter().fold(Tally::default(), |sum, batch| sum + batch.tally));
        prop_assert_eq!(report.tally.quanta, items.len() as u64);
        prop_assert_eq!(report.tally.work, items.iter().map(|item| u128::from(item.work)).sum::<u128>());
        prop_assert_eq!(report.tally.upload_bytes, items.iter().map(|item| item.upload).sum::<u64>());
        prop_assert_eq!(report.stop_times.max(), seen.iter().map(|batch| batch.stop_time).max().unwrap_or_default());
        prop_assert!(report.overruns + report.oversized + report.unconfirmed <= count);

        // All idle lies between batches, and none after the last.
        let empty: Duration = batches.windows(2).map(|pair| pair[1].submit.start.saturating_sub(pair[0].known_at)).sum();
        prop_assert!(report.idle.requested <= report.idle.observed && report.idle.observed <= empty);
        prop_assert!(report.idle.count <= count.saturating_sub(1));
        prop_assert_eq!(queue.now(), batches.last().map_or(Duration::ZERO, |last| last.known_at));

        let mut plain = Scheduler::new(SimQueue::new(Device::NATIVE), Policy::batch(1)?);
        prop_assert_eq!(report.digest, run(&mut plain, &items, start, &journal, |_| ())?.digest);
    }

    #[test]
    fn a_cancel_submits_no_more_and_resuming_gives_the_same_result(
        items in prop::collection::vec(item(), 1..80), policy in policy(), queue in queue(),
        delays in prop::collection::vec(0..60_000_u64, 1..5),
    ) {
        let (journal, all) = (Journal::default(), expected(&items));
        let (mut scheduler, mut position) = (Scheduler::new(queue.clone(), policy), Position::default());
        for delay in delays {
            let (cancel, moment, before) = (CancelToken::new(), queue.now() + US(delay), queue.log().len());
            queue.cancel_at(moment, &cancel);
            let report = match run(&mut scheduler, &items, (&cancel, position), &journal, |_| ()) {
                Ok(report) => report,
                Err(Error::Cancelled(report)) => *report,
                Err(error) => return Err(error.into()),
            };
            position = report.position;
            prop_assert_eq!(report.command_buffers, report.drains);
            for buffer in &queue.log()[before..] {
                prop_assert!(buffer.submit.start < moment && buffer.known_at <= queue.now());
            }
            prop_assert_eq!(&journal.lock()[..], &all[..all.partition_point(|part| *part < position)]);
        }
        run(&mut scheduler, &items, (&CancelToken::new(), position), &journal, |_| ())?;
        prop_assert_eq!(&*journal.lock(), &all);
    }

    #[test]
    fn a_policy_prints_as_a_string_that_parses_to_the_same_text(policy in policy()) {
        let parsed: Policy = policy.to_string().parse()?;
        prop_assert_eq!(parsed.to_string(), policy.to_string());
        prop_assert_eq!((parsed.rule(), parsed.depth()), (policy.rule(), policy.depth()));
    }
}
