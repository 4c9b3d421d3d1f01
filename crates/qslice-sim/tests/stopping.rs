//! A fault or a cancel at any moment of a run.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use proptest::prelude::*;
use qslice_drain::{CancelToken, Error, Fault, Quantum, Report, Scheduler, WorkQueue};
use qslice_sim::{Cost, Device, Mishap, SimQueue};

const US: fn(u64) -> Duration = Duration::from_micros;
const WAIT_LIMIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
struct Run {
    policy: &'static str,
    costs: Vec<u64>,
    /// A stop point comes before every so many quanta.
    token: Option<usize>,
    invalid: Option<usize>,
}

fn run() -> impl Strategy<Value = Run> {
    let policies = vec![
        "batch=1",
        "batch=5,depth=3",
        "batch=4,idle=2ms",
        "batch=all",
        "bound=4ms",
        "bound=4ms,depth=1",
    ];
    (
        prop::sample::select(policies),
        prop::collection::vec(1..1500_u64, 1..40),
    )
        .prop_map(|(policy, costs)| Run {
            policy,
            costs,
            token: None,
            invalid: None,
        })
}

fn queue() -> SimQueue {
    SimQueue::new(Device::BROWSER).with_log()
}

impl Run {
    /// The outcome, and how many quanta ran. They ran once each, in order.
    fn on(&self, queue: &SimQueue, cancel: &CancelToken) -> (Result<Report, Error>, u64) {
        let ran = Arc::new(Mutex::new(0));
        let scheduler = Scheduler::new(queue.clone(), self.policy.parse().unwrap());
        let mut scheduler = scheduler.with_wait_limit(WAIT_LIMIT);
        let mut job = scheduler.job(cancel);
        let pushed = self
            .costs
            .iter()
            .enumerate()
            .try_for_each(|(index, &cost)| {
                if self.token.is_some_and(|token| index.is_multiple_of(token)) {
                    job.stop_point()?;
                }
                let ran = ran.clone();
                job.push(Quantum::new("step").work(cost), |encoder| {
                    encoder.run(Cost::new(US(cost)));
                    encoder.then(move || {
                        assert_eq!(std::mem::replace(&mut *ran.lock(), index + 1), index)
                    });
                    if self.invalid == Some(index) {
                        encoder.invalidate("planted");
                    }
                })
                .map(drop)
            });
        let outcome = pushed.and_then(|()| job.finish());
        (outcome, *ran.lock() as u64)
    }

    /// Just before and after each event of an undisturbed run.
    fn moments(&self) -> Vec<Duration> {
        let queue = queue();
        self.on(&queue, &CancelToken::new()).0.unwrap();
        let events = queue
            .log()
            .into_iter()
            .flat_map(|buffer| [buffer.submit.start, buffer.gpu.end, buffer.known_at]);
        events
            .flat_map(|moment| [moment.saturating_sub(US(1)), moment + US(1)])
            .collect()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_loss_or_a_hang_at_any_moment_gives_the_known_good_prefix(run in run(), hangs in any::<bool>()) {
        for moment in run.moments() {
            let queue = queue().with_mishap(if hangs { Mishap::HangsAt(moment) } else { Mishap::LostAt(moment) });
            let (outcome, ran) = run.on(&queue, &CancelToken::new());
            let ended_in_time = queue.log().into_iter().filter(|buffer| buffer.gpu.end <= moment);
            prop_assert_eq!(ran, ended_in_time.map(|buffer| buffer.pieces).sum::<u64>());
            match outcome {
                Ok(_) => prop_assert_eq!(ran, run.costs.len() as u64),
                Err(Error::Failed(failure)) => {
                    let submitted: u64 = queue.log().iter().map(|buffer| buffer.pieces).sum();
                    prop_assert_eq!(failure.report.position.quanta(), ran);
                    prop_assert_eq!(failure.later_work_may_have_run, submitted > ran);
                    prop_assert_eq!(failure.fault == Fault::TimedOut(WAIT_LIMIT), hangs);
                    prop_assert!(queue.now() < moment + 2 * WAIT_LIMIT);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    #[test]
    fn an_invalid_quantum_anywhere_fails_the_batch_that_holds_it(mut run in run()) {
        for index in 0..run.costs.len() as u64 {
            run.invalid = Some(index as usize);
            let (Err(Error::Failed(failure)), ran) = run.on(&queue(), &CancelToken::new()) else {
                return Err(TestCaseError::fail("it didn't fail"));
            };
            prop_assert!((ran..failure.quanta.end.quanta()).contains(&index));
            prop_assert_eq!((failure.quanta.start.quanta(), failure.report.position.quanta()), (ran, ran));
            prop_assert!(!failure.later_work_may_have_run);
        }
    }

    #[test]
    fn a_cancel_at_any_moment_ends_at_a_stop_point(mut run in run(), token in 1..8_usize) {
        run.token = Some(token);
        for moment in run.moments() {
            let (queue, cancel) = (queue(), CancelToken::new());
            queue.cancel_at(moment, &cancel);
            match run.on(&queue, &cancel) {
                (Ok(_), ran) => prop_assert_eq!(ran, run.costs.len() as u64),
                (Err(Error::Cancelled(report)), ran) => {
                    prop_assert!(report.position.quanta() == ran && ran.is_multiple_of(token as u64));
                    // Only the batch that was waiting, and the rest of a token, come after it.
                    let log = queue.log();
                    let later = log.iter().filter(|buffer| buffer.is_batch() && buffer.submit.start >= moment);
                    prop_assert!(later.skip(1).map(|buffer| buffer.pieces).sum::<u64>() < token as u64);
                    // It is seen once the quantum that is being encoded is whole.
                    prop_assert!(report.cancel_time.unwrap() + Device::BROWSER.encode >= queue.now() - moment);
                }
                (Err(error), _) => return Err(error.into()),
            }
        }
    }
}
