//! All that is under the lock.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use atomic_waker::AtomicWaker;

use crate::{
    CancelToken, Completion, Error, Fault, JobId, Machine, Policy, Position, Progress, Step,
};

pub(super) struct State<B> {
    pub(super) machine: Machine,
    /// One for each of the machine's slots, while its job is open.
    jobs: Vec<Option<OpenJob<B>>>,
    /// What the machine counts as submitted and the queue doesn't have yet.
    pub(super) outbox: VecDeque<Handover<B>>,
    /// What has left the outbox, and how its submit went.
    pub(super) sent: VecDeque<Result<(), Fault>>,
    /// When the buffer that is next in line may go.
    submit_at: Duration,
    pub(super) to_wake: Vec<Arc<AtomicWaker>>,
    driver: Arc<AtomicWaker>,
    /// Whether no handle and no job is left.
    pub(super) unused: bool,
}

pub(super) struct OpenJob<B> {
    id: JobId,
    cancel: CancelToken,
    waker: Arc<AtomicWaker>,
    /// A closed buffer that waits for its moment.
    pub(super) buffer: Option<B>,
    pub(super) progress: VecDeque<Progress>,
    /// When to wake the job, whatever happens.
    alarm: Option<Duration>,
    /// Where each of its buffers begins that is handed over, and that the queue has not taken.
    pub(super) unsent: VecDeque<Position>,
    /// Why the queue refused one of them. Nothing of the job may follow that one.
    pub(super) refusal: Option<Fault>,
}

pub(super) struct Handover<B> {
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
            to_wake: Vec::new(),
            driver,
            unused: false,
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
            waker: waker.clone(),
            buffer: None,
            progress: VecDeque::new(),
            alarm: None,
            unsent: VecDeque::new(),
            refusal: None,
        });
        id
    }

    pub(super) fn end(&mut self, job: JobId, now: Duration) -> Option<OpenJob<B>> {
        self.machine.end(job);
        self.advance(now);
        self.jobs[job.slot].take()
    }

    pub(super) fn entry(&mut self, job: JobId) -> &mut OpenJob<B> {
        self.jobs[job.slot]
            .as_mut()
            .expect("an open job has an entry")
    }

    /// Takes the job's next step if that is a submit or an idle, and gives it in any case.
    pub(super) fn step(&mut self, job: JobId, now: Duration) -> Result<Step, Error> {
        let (step, start) = (self.machine.step(job, now), self.machine.submitted_to(job));
        let entry = self.entry(job);
        match step {
            Ok(step @ (Step::Submit | Step::Probe)) => {
                let buffer = entry.buffer.take_if(|_| step == Step::Submit);
                let contents = entry.refusal.clone().map_or(Ok(buffer), Err);
                entry.unsent.extend(start);
                self.machine.submitted(job, now..now);
                self.outbox.push_back(Handover { job, contents });
                self.to_wake.push(self.driver.clone());
            }
            Ok(Step::Idle { until }) if entry.buffer.is_none() => self.set_alarm(job, until),
            Err(_) => entry.buffer = None,
            Ok(_) => {}
        }
        step
    }

    pub(super) fn set_alarm(&mut self, job: JobId, moment: Duration) {
        if moment < Duration::MAX && self.entry(job).alarm.replace(moment) != Some(moment) {
            self.to_wake.push(self.driver.clone());
        }
    }

    /// Hands over the closed buffers whose moment has come, in their turn.
    pub(super) fn advance(&mut self, now: Duration) {
        let before = std::mem::replace(&mut self.submit_at, Duration::MAX);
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
                    break;
                }
                _ => self.wake(|entry| entry.id == job),
            }
        }
        if self.submit_at < before {
            self.to_wake.push(self.driver.clone());
        }
    }

    /// Wakes the jobs whose alarms have come, and gives the next moment at which anything is due.
    pub(super) fn fire_alarms(&mut self, now: Duration) -> Duration {
        let mut next = self
            .machine
            .deadline()
            .unwrap_or(Duration::MAX)
            .min(self.submit_at);
        for entry in self.jobs.iter_mut().flatten() {
            if entry.alarm.take_if(|alarm| *alarm <= now).is_some() {
                self.to_wake.push(entry.waker.clone());
            }
            next = next.min(entry.alarm.unwrap_or(next));
        }
        next
    }

    /// The submit of the oldest handover took `span`.
    pub(super) fn was_sent(
        &mut self,
        job: JobId,
        span: Range<Duration>,
        outcome: Result<(), Fault>,
    ) {
        self.machine.sent(span);
        if let Some(entry) = self.jobs[job.slot].as_mut().filter(|entry| entry.id == job) {
            match &outcome {
                Ok(()) => drop(entry.unsent.pop_front()),
                Err(fault) => entry.refusal = Some(fault.clone()),
            }
        }
        if let Err(fault) = &outcome {
            for handover in self
                .outbox
                .iter_mut()
                .filter(|handover| handover.job == job)
            {
                handover.contents = Err(fault.clone());
            }
        }
        self.sent.push_back(outcome);
        self.wake(|entry| entry.id == job && entry.buffer.is_none());
    }

    /// What a wait that ended at `now` found out about the oldest buffer.
    pub(super) fn wait_ended(&mut self, outcome: Result<Option<Completion>, Fault>, now: Duration) {
        let (oldest, ended) = (self.machine.oldest(), !matches!(outcome, Ok(None)));
        match outcome {
            Ok(None) => self.machine.still_running(now),
            Ok(Some(completion)) => {
                if let Some(progress) = self.machine.completed(completion) {
                    self.entry(progress.job).progress.push_back(progress);
                }
            }
            Err(fault) => self
                .machine
                .fail_oldest(fault, self.sent.front().is_some_and(Result::is_ok)),
        }
        if self.machine.is_broken() {
            self.close_down();
        } else if ended {
            self.sent.pop_front();
            self.wake(|entry| entry.buffer.is_none() || Some(entry.id) == oldest);
        }
    }

    /// The machine has failed all that was outstanding, and will take no more.
    pub(super) fn close_down(&mut self) {
        self.outbox.clear();
        self.sent.clear();

        self.wake(|_| true);
    }

    fn wake(&mut self, chosen: impl Fn(&OpenJob<B>) -> bool) {
        let jobs = self.jobs.iter().flatten().filter(|entry| chosen(entry));
        self.to_wake.extend(jobs.map(|entry| entry.waker.clone()));
    }
}
