//! A fault, a cancel or a pause at any moment of a run, for each way of driving it.

use std::{
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use parking_lot::Mutex;
use proptest::prelude::*;
use qslice_drain::{
    AsyncJob, CancelToken, Error, Fault, PauseToken, Quantum, Report, Scheduler, WorkQueue,
};
use qslice_sim::{Cost, Device, Mishap, SimQueue, Submission};

use crate::{
    MS, US,
    executor::{Executor, Task, once, shared},
};

const FRAME: Duration = Duration::from_millis(5);
const WAIT_LIMIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Blocking,
    Async,
    /// Async, beside another job.
    Shared,
    Frames,
}

#[derive(Clone, Debug)]
struct Run {
    way: Way,
    policy: &'static str,
    costs: Vec<u64>,
    /// A stop point comes before every so many quanta.
    token: Option<usize>,
    invalid: Option<usize>,
    pause: Option<PauseToken>,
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
        prop::sample::select(vec![Way::Blocking, Way::Async, Way::Shared, Way::Frames]),
        prop::sample::select(policies),
        prop::collection::vec(1..1500_u64, 1..40),
    )
        .prop_map(|(way, policy, costs)| Run {
            way,
            policy,
            costs,
            token: None,
            invalid: None,
            pause: None,
        })
}

fn queue() -> SimQueue {
    SimQueue::new(Device::BROWSER).with_log()
}

struct Outcome {
    result: Result<Report, Error>,
    /// How many quanta ran. They ran once each, in order.
    ran: u64,
    /// How the job beside it ended.
    neighbour: Option<Result<Report, Error>>,
}

/// The job beside it has batches that take no time, by which they are told apart in the log.
fn batches(queue: &SimQueue) -> impl Iterator<Item = Submission> {
    let own = |buffer: &Submission| buffer.gpu.end - buffer.gpu.start > Device::BROWSER.buffer;
    queue.log().into_iter().filter(own)
}

impl Run {
    fn pausable<'a>(&self, job: AsyncJob<'a, SimQueue>) -> AsyncJob<'a, SimQueue> {
        self.pause.iter().fold(job, AsyncJob::with_pause)
    }

    /// Pushes from where the job stands, so it can be dropped and called again.
    async fn push_rest(
        &self,
        job: &mut AsyncJob<'_, SimQueue>,
        ran: &Arc<Mutex<usize>>,
    ) -> Result<(), Error> {
        for (index, &cost) in self
            .costs
            .iter()
            .enumerate()
            .skip(job.position().quanta() as usize)
        {
            if self.token.is_some_and(|token| index.is_multiple_of(token)) {
                job.stop_point().await?;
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
            .await?;
        }
        Ok(())
    }

    async fn whole(
        &self,
        job: AsyncJob<'_, SimQueue>,
        ran: &Arc<Mutex<usize>>,
    ) -> Result<Report, Error> {
        let mut job = self.pausable(job);
        self.push_rest(&mut job, ran).await?;
        job.finish().await
    }

    fn in_frames(
        &self,
        job: AsyncJob<'_, SimQueue>,
        ran: &Arc<Mutex<usize>>,
        executor: &mut Executor,
    ) -> Result<Report, Error> {
        let mut job = self.pausable(job);
        for frame in 0..1000 {
            executor.sleep_until(FRAME * frame);
            job.begin_frame(MS(3))?;
            if once(self.push_rest(&mut job, ran)).transpose()?.is_some()
                && let Poll::Ready(result) = job.poll_finish(Waker::noop())
            {
                return result;
            }
            job.end_frame()?;
        }
        panic!("the job is stuck");
    }

    fn on(&self, queue: &SimQueue, cancel_at: Option<Duration>) -> Outcome {
        let (ran, cancel, mut neighbour) = (Arc::new(Mutex::new(0)), CancelToken::new(), None);
        let (shared, mut executor) = shared(queue, self.policy);
        let shared = shared.with_wait_limit(WAIT_LIMIT);
        if let Some(moment) = cancel_at {
            queue.cancel_at(moment, &cancel);
        }
        let result = match self.way {
            Way::Blocking => {
                let scheduler = Scheduler::new(queue.clone(), self.policy.parse().unwrap());
                let mut scheduler = scheduler.with_wait_limit(WAIT_LIMIT);
                once(self.whole(scheduler.job(&cancel).into_async(), &ran)).unwrap()
            }
            Way::Async => executor.block_on(self.whole(shared.async_job(&cancel), &ran)),
            Way::Frames => self.in_frames(shared.async_job(&cancel), &ran, &mut executor),
            Way::Shared => {
                let other = async {
                    let mut job = shared.async_job(&CancelToken::new());
                    for _ in 0..8 {
                        job.push(Quantum::new("other"), |_| ()).await?;
                        job.flush().await?;
                    }
                    job.finish().await
                };
                let tasks: [Task<'_, _>; 2] = [
                    Box::pin(self.whole(shared.async_job(&cancel), &ran)),
                    Box::pin(other),
                ];
                let mut results = executor.run(tasks.map(|task| (Duration::ZERO, task)).into());
                neighbour = results.pop();
                results.remove(0)
            }
        };
        let ran = *ran.lock() as u64;
        Outcome {
            result,
            ran,
            neighbour,
        }
    }

    /// Just before and after each event of an undisturbed run.
    fn moments(&self) -> Vec<Duration> {
        let queue = queue();
        self.on(&queue, None).result.unwrap();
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
    #![proptest_config(ProptestConfig { cases: 400, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_loss_or_a_hang_at_any_moment_gives_the_known_good_prefix(run in run(), hangs in any::<bool>()) {
        for moment in run.moments() {
            let queue = queue().with_mishap(if hangs { Mishap::HangsAt(moment) } else { Mishap::LostAt(moment) });
            let Outcome { result: outcome, ran, .. } = run.on(&queue, None);
            let ended_in_time = batches(&queue).filter(|buffer| buffer.gpu.end <= moment);
            prop_assert_eq!(ran, ended_in_time.map(|buffer| buffer.pieces).sum::<u64>());
            match outcome {
                Ok(_) => prop_assert_eq!(ran, run.costs.len() as u64),
                Err(Error::Failed(failure)) => {
                    let submitted: u64 = batches(&queue).map(|buffer| buffer.pieces).sum();
                    prop_assert_eq!(failure.report.position.quanta(), ran);
                    // What a driver has yet to submit when the device goes is counted as submitted.
                    prop_assert!(failure.later_work_may_have_run == (submitted > ran) || (run.way != Way::Blocking && submitted == ran));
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
            let Outcome { result: Err(Error::Failed(failure)), ran, neighbour } = run.on(&queue(), None) else {
                return Err(TestCaseError::fail("it didn't fail"));
            };
            prop_assert!((ran..failure.positions.end.quanta()).contains(&index));
            prop_assert_eq!((failure.positions.start.quanta(), failure.report.position.quanta()), (ran, ran));
            prop_assert!(!failure.later_work_may_have_run && neighbour.is_none_or(|result| result.is_ok()));
        }
    }

    #[test]
    fn a_pause_at_any_moment_submits_nothing_and_loses_nothing(mut run in run()) {
        let digest = run.on(&queue(), None).result.unwrap().digest;
        for moment in run.moments() {
            let (queue, token, pause) = (queue(), PauseToken::new(), moment..moment + MS(200));
            queue.pause_during(pause.clone(), &token);
            run.pause = Some(token.clone());
            let Outcome { result, ran, neighbour } = run.on(&queue, None);
            prop_assert_eq!((ran, result?.digest), (run.costs.len() as u64, digest));
            // The neighbour doesn't hold the token, and so never waits for the resume.
            prop_assert!(neighbour.transpose()?.is_none_or(|report| report.wall < pause.end));
            let seen = moment + if run.way == Way::Blocking { MS(0) } else { MS(1) };
            prop_assert!(batches(&queue).all(|batch| !(seen..pause.end).contains(&batch.submit.start)));
            prop_assert!(token.is_idle());
        }
    }

    #[test]
    fn a_cancel_ends_a_pause(mut run in run(), token in 0..4_usize) {
        let (queue, pause) = (queue(), PauseToken::new());
        queue.pause_during(MS(0)..MS(4000), &pause);
        (run.token, run.pause) = (Some(token).filter(|&token| token > 0), Some(pause));
        let Outcome { result, ran, .. } = run.on(&queue, Some(MS(100)));
        // With stop points it may run on to the next, which may be its end.
        prop_assert!(token > 0 || (matches!(result, Err(Error::Cancelled(_))) && ran == 0));
        prop_assert!(queue.now() < MS(130));
    }

    #[test]
    fn a_cancel_at_any_moment_ends_at_once_or_at_a_stop_point(mut run in run(), token in 0..8_usize) {
        run.token = Some(token).filter(|&token| token > 0);
        for moment in run.moments() {
            let queue = queue();
            let Outcome { result, ran, neighbour } = run.on(&queue, Some(moment));
            prop_assert!(neighbour.is_none_or(|result| result.is_ok()));
            let report = match result {
                Ok(_) => {
                    prop_assert_eq!(ran, run.costs.len() as u64);
                    continue;
                }
                Err(Error::Cancelled(report)) => report,
                Err(error) => return Err(error.into()),
            };
            prop_assert_eq!(report.position.quanta(), ran);
            prop_assert_eq!(batches(&queue).map(|batch| batch.pieces).sum::<u64>(), ran);
            // What was handed over runs, and this driver gets the thread only once the job pauses.
            let seen = moment + if run.way == Way::Blocking { MS(0) } else { MS(1) };
            let later: Vec<u64> = batches(&queue).filter(|batch| batch.submit.start >= seen).map(|batch| batch.pieces).collect();
            if token == 0 {
                prop_assert!(later.is_empty());
            } else {
                // Only the batch that was waiting, and the rest of a token, come after it.
                prop_assert!(ran.is_multiple_of(token as u64));
                prop_assert!(later.iter().skip(1).sum::<u64>() < token as u64);
            }
            if run.way == Way::Blocking {
                // It is seen once the quantum that is being encoded is whole.
                prop_assert!(report.cancel_time.unwrap() + Device::BROWSER.encode >= queue.now() - moment);
            }
        }
    }
}
