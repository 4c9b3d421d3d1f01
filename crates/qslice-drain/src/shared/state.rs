//! All that is under the lock. No event looks at more jobs than it concerns.

use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    sync::{Arc, OnceLock},
    time::Duration,
};

use atomic_waker::AtomicWaker;

use super::empty_submits::EmptySubmits;
use crate::{
    CancelToken, Completion, Error, Fault, JobId, Machine, Policy, Position, Progress, Step,
    pause::PauseWatch,
};

pub(super) struct State<B> {
    pub(super) machine: Machine,
    /// One for each of the machine's slots, while its job is open.
    jobs: Vec<Option<OpenJob<B>>>,
    /// What the machine counts as submitted and the queue doesn't have yet.
    pub(super) outbox: VecDeque<PendingSubmit<B>>,
    /// What has left the outbox, and how its submit went.
    pub(super) sent: VecDeque<Result<(), Fault>>,
    /// When the buffer that is next in line may go.
    submit_at: Duration,
    /// Whether that is a moment of the scheduler's own choice, and not the end of a pace's idle.
    pub(super) holds_back: bool,
    /// For an event loop: when a job or the driver last ran, and when to prompt for completions.
    pub(super) active_at: Duration,
    pub(super) empty_submits: EmptySubmits,
    /// The jobs' alarms in nanoseconds, with their slots. The machine has a set of this type too, which keeps the WebAssembly small.
    alarms: BTreeSet<(u64, usize)>,
    /// The slots of jobs that wait for a completion which is not their own.
    waiting: Vec<usize>,
    pub(super) to_wake: Vec<Arc<AtomicWaker>>,
    driver: Arc<AtomicWaker>,
    /// Whether no handle and no job is left.
    pub(super) unused: bool,
    pub(super) tracer_panic: Arc<OnceLock<Fault>>,
}

pub(super) struct OpenJob<B> {
    id: JobId,
    cancel: CancelToken,
    pub(super) pause: Option<PauseWatch>,
    waker: Arc<AtomicWaker>,
    /// A closed buffer that waits for its moment.
    pub(super) buffer: Option<B>,
    pub(super) progress: VecDeque<Progress>,
    /// When to wake the job, whatever happens.
    alarm: Option<u64>,
    /// Whether it is among those that wait.
    is_waiting: bool,
    /// Where each of its buffers begins that is handed over, and that the queue has not taken.
    pub(super) unsent: VecDeque<Position>,
    /// Why the queue refused one of them. Nothing of the job may follow that one.
    pub(super) refusal: Option<Fault>,
}

pub(super) struct PendingSubmit<B> {
    pub(super) job: JobId,
    /// `None` for a probe.
    pub(super) contents: Result<Option<B>, Fault>,
}

impl<B> State<B> {
    pub(super) fn new(policy: Policy, driver: Arc<AtomicWaker>) -> Self {
        Self {
            machine: Machine::watched(policy),
            jobs: Vec::new(),
            outbox: VecDeque::new(),
            sent: VecDeque::new(),
            submit_at: Duration::MAX,
            holds_back: false,
            active_at: Duration::ZERO,
            empty_submits: EmptySubmits::default(),
            alarms: BTreeSet::new(),
            waiting: Vec::new(),
            to_wake: Vec::new(),
            driver,
            unused: false,
            tracer_panic: Arc::default(),
        }
    }

    pub(super) fn begin(
        &mut self,
        now: Duration,
        cancel: &CancelToken,
        waker: &Arc<AtomicWaker>,
    ) -> JobId {
        let id = self.machine.begin(now);
        self.jobs
            .resize_with(self.jobs.len().max(id.slot + 1), || None);
        self.jobs[id.slot] = Some(OpenJob {
            id,
            cancel: cancel.clone(),
            pause: None,
            waker: waker.clone(),
            buffer: None,
            progress: VecDeque::new(),
            alarm: None,
            is_waiting: false,
            unsent: VecDeque::new(),
            refusal: None,
        });
        id
    }

    pub(super) fn end(&mut self, job: JobId, now: Duration) -> Option<OpenJob<B>> {
        self.machine.end(job);
        self.advance(now);
        let entry = self.jobs[job.slot].take()?;
        if let Some(alarm) = entry.alarm {
            self.alarms.remove(&(alarm, job.slot));
        }
        Some(entry)
    }

    pub(super) fn entry(&mut self, job: JobId) -> &mut OpenJob<B> {
        self.jobs[job.slot]
            .as_mut()
            .expect("an open job has an entry")
    }

    /// Takes the job's next step if that is a submit or an idle, and gives it in any case.
    pub(super) fn step(&mut self, job: JobId, now: Duration) -> Result<Step, Error> {
        self.active_at = now;
        let entry = self.jobs[job.slot]
            .as_mut()
            .expect("an open job has an entry");
        let step = match &mut entry.pause {
            None => self.machine.step(job, now),
            Some(watch) => watch.step(&mut self.machine, job, now, |pause| {
                pause.wake_on_cancel(&entry.waker);
            }),
        };
        let start = self.machine.submitted_to(job);
        match step {
            Ok(step @ (Step::Submit | Step::Probe)) => {
                let buffer = entry.buffer.take_if(|_| step == Step::Submit);
                let contents = entry.refusal.clone().map_or(Ok(buffer), Err);
                entry.unsent.extend(start);
                self.machine.submitted(job, now..now);
                self.outbox.push_back(PendingSubmit { job, contents });
                self.to_wake.push(self.driver.clone());
            }
            Ok(Step::Idle { until }) if entry.buffer.is_none() => self.set_alarm(job, until),
            Ok(Step::Wait { .. }) if entry.buffer.is_none() => {
                if !self.machine.has_outstanding(job)
                    && !std::mem::replace(&mut entry.is_waiting, true)
                {
                    self.waiting.push(job.slot);
                }
            }
            Err(_) => entry.buffer = None,
            Ok(_) => {}
        }
        step
    }

    /// Wakes the job at `moment`, unless it is due to be woken before.
    pub(super) fn set_alarm(&mut self, job: JobId, moment: Duration) {
        let alarm = &mut self.entry(job).alarm;
        let moment = moment.as_nanos().try_into().unwrap_or(u64::MAX);
        if moment >= alarm.unwrap_or(u64::MAX) {
            return;
        }
        if let Some(later) = alarm.replace(moment) {
            self.alarms.remove(&(later, job.slot));
        }
        self.alarms.insert((moment, job.slot));
        self.to_wake.push(self.driver.clone());
    }

    /// Hands over the closed buffers whose moment has come, in their turn.
    pub(super) fn advance(&mut self, now: Duration) {
        let before = std::mem::replace(&mut self.submit_at, Duration::MAX);
        self.holds_back = false;
        while let Some(job) = self.machine.next_turn(now) {
            let entry = self.entry(job);
            if entry.buffer.is_none() {
                // It is a readback, and its job is still closing it.
                break;
            }
            if entry.cancel.is_cancelled() {
                self.machine.cancel(job);
            }
            match self.step(job, now) {
                Ok(Step::Wait { until } | Step::Idle { until })
                    if self.machine.next_turn(now) == Some(job) =>
                {
                    self.submit_at = until;
                    self.holds_back = until < Duration::MAX && !self.machine.owes_idle(job, now);
                    break;
                }
                _ => self.wake(job.slot),
            }
        }
        if self.submit_at < before {
            self.to_wake.push(self.driver.clone());
        }
    }

    /// Wakes the jobs whose alarms have come, and gives the next moment at which anything is due.
    pub(super) fn fire_alarms(&mut self, now: Duration) -> Duration {
        let next = self.machine.deadline().unwrap_or(Duration::MAX);
        while let Some(&(alarm, slot)) = self.alarms.first() {
            let alarm = Duration::from_nanos(alarm);
            if alarm > now {
                return next.min(self.submit_at).min(alarm);
            }
            self.alarms.pop_first();
            if let Some(entry) = &mut self.jobs[slot] {
                entry.alarm = None;
            }
            self.wake(slot);
        }
        next.min(self.submit_at)
    }

    /// The submit of the oldest pending submit took `span`.
    pub(super) fn was_sent(
        &mut self,
        job: JobId,
        span: Range<Duration>,
        outcome: Result<(), Fault>,
    ) {
        self.active_at = span.end;
        self.empty_submits
            .submitted(span.end, !self.sent.is_empty());
        self.machine.sent(span);
        if let Some(entry) = self.jobs[job.slot].as_mut().filter(|entry| entry.id == job) {
            match &outcome {
                Ok(()) => drop(entry.unsent.pop_front()),
                Err(fault) => entry.refusal = Some(fault.clone()),
            }
            if entry.buffer.is_none() {
                self.wake(job.slot);
            }
        }
        if let Err(fault) = &outcome {
            for pending in self.outbox.iter_mut().filter(|pending| pending.job == job) {
                pending.contents = Err(fault.clone());
            }
        }
        self.sent.push_back(outcome);
    }

    /// What a wait that took `span` found out about the oldest buffer.
    pub(super) fn wait_ended(
        &mut self,
        outcome: Result<Option<Completion>, Fault>,
        span: Range<Duration>,
    ) {
        let (oldest, ended) = (self.machine.oldest(), !matches!(outcome, Ok(None)));
        match outcome {
            Ok(None) => self.machine.still_running(span.end),
            Ok(Some(completion)) => {
                if let Some(progress) = self.machine.completed(completion) {
                    self.entry(progress.job).progress.push_back(progress);
                }
            }
            Err(fault) => {
                let taken = self.sent.front().is_some_and(Result::is_ok);
                self.machine.fail_oldest(fault, taken);
                self.machine.failure_seen(span);
            }
        }
        if let Some(panic) = self.tracer_panic.get() {
            self.break_down(panic.clone());
        } else if self.machine.is_broken() {
            self.close_down();
        } else if ended {
            self.sent.pop_front();
            for slot in std::mem::take(&mut self.waiting) {
                self.jobs[slot]
                    .iter_mut()
                    .for_each(|it| it.is_waiting = false);
                self.wake(slot);
            }
            oldest.inspect(|job| self.wake(job.slot));
        }
    }

    /// Fails every job with a fatal fault, unless another came first.
    pub(super) fn break_down(&mut self, fault: Fault) {
        if !self.machine.is_broken() {
            self.machine.failed(fault);
        }
        self.close_down();
    }

    /// The machine has failed all that was outstanding, and will take no more.
    fn close_down(&mut self) {
        self.outbox.clear();
        self.sent.clear();
        self.wake_all();
    }

    pub(super) fn change_policy(&mut self, policy: Policy) {
        self.machine.change_policy(policy);
        self.wake_all();
        self.to_wake.push(self.driver.clone());
    }

    pub(super) fn set_background(&mut self, job: JobId, duty: Option<f64>) {
        self.machine.set_background(job, duty);
        self.wake(job.slot);
        self.to_wake.push(self.driver.clone());
    }

    pub(super) fn drawing_ended(&mut self, now: Duration) {
        self.machine.drawing_ended(now);
        if self.submit_at < Duration::MAX {
            self.to_wake.push(self.driver.clone());
        }
    }

    fn wake_all(&mut self) {
        (0..self.jobs.len()).for_each(|slot| self.wake(slot));
    }

    /// Tells a job that something has changed. Its pause token hears of it even while no call of the job is running.
    fn wake(&mut self, slot: usize) {
        if let Some(entry) = &mut self.jobs[slot] {
            self.to_wake.push(entry.waker.clone());
            if let Some(watch) = entry
                .pause
                .as_mut()
                .filter(|_| !self.machine.has_outstanding(entry.id))
            {
                watch.went_idle();
            }
        }
    }
}
