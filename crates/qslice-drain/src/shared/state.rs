//! All that is under the lock.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use atomic_waker::AtomicWaker;

use crate::{
    CancelToken, Completion, Error, Fault, JobId, Machine, Policy, Position, Progress, Step,
};

pub(super) struct State<B> {
    pub(super) machine: Machine,
    /// One for each of the machine's lanes, while its job is open.
    seats: Vec<Option<Seat<B>>>,
    /// What the machine counts as submitted and the queue doesn't have yet.
    pub(super) outbox: VecDeque<Parcel<B>>,
    /// What has left the outbox, and how its submit went.
    pub(super) sent: VecDeque<Result<(), Fault>>,
    /// When the buffer that is next in line may go.
    submit_at: Duration,
    pub(super) to_wake: Vec<Arc<AtomicWaker>>,
    driver: Arc<AtomicWaker>,
    /// Whether no handle and no job is left.
    pub(super) deserted: bool,
}

pub(super) struct Seat<B> {
    id: JobId,
    cancel: CancelToken,
    bell: Arc<AtomicWaker>,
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

pub(super) struct Parcel<B> {
    pub(super) job: JobId,
    /// `None` for a probe.
    pub(super) contents: Result<Option<B>, Fault>,
}

impl<B> State<B> {
    pub(super) fn new(policy: Policy, driver: Arc<AtomicWaker>) -> Self {
        Self {
            machine: Machine::watched(policy),
            seats: Vec::new(),
            outbox: VecDeque::new(),
            sent: VecDeque::new(),
            submit_at: Duration::MAX,
            to_wake: Vec::new(),
            driver,
            deserted: false,
        }
    }

    pub(super) fn begin(
        &mut self,
        now: Duration,
        cancel: &CancelToken,
        bell: &Arc<AtomicWaker>,
    ) -> JobId {
        let id = self.machine.begin(now);
        self.seats
            .resize_with(self.seats.len().max(id.lane + 1), || None);
        self.seats[id.lane] = Some(Seat {
            id,
            cancel: cancel.clone(),
            bell: bell.clone(),
            buffer: None,
            progress: VecDeque::new(),
            alarm: None,
            unsent: VecDeque::new(),
            refusal: None,
        });
        id
    }

    pub(super) fn end(&mut self, job: JobId, now: Duration) -> Option<Seat<B>> {
        self.machine.end(job);
        self.advance(now);
        self.seats[job.lane].take()
    }

    pub(super) fn seat(&mut self, job: JobId) -> &mut Seat<B> {
        self.seats[job.lane]
            .as_mut()
            .expect("an open job has a seat")
    }

    /// Takes the job's next step if that is a submit or an idle, and gives it in any case.
    pub(super) fn step(&mut self, job: JobId, now: Duration) -> Result<Step, Error> {
        let (step, start) = (self.machine.step(job, now), self.machine.submitted_to(job));
        let seat = self.seat(job);
        match step {
            Ok(step @ (Step::Submit | Step::Probe)) => {
                let buffer = seat.buffer.take_if(|_| step == Step::Submit);
                let contents = seat.refusal.clone().map_or(Ok(buffer), Err);
                seat.unsent.extend(start);
                self.machine.submitted(job, now..now);
                self.outbox.push_back(Parcel { job, contents });
                self.to_wake.push(self.driver.clone());
            }
            Ok(Step::Idle { until }) if seat.buffer.is_none() => self.set_alarm(job, until),
            Err(_) => seat.buffer = None,
            Ok(_) => {}
        }
        step
    }

    pub(super) fn set_alarm(&mut self, job: JobId, moment: Duration) {
        if moment < Duration::MAX && self.seat(job).alarm.replace(moment) != Some(moment) {
            self.to_wake.push(self.driver.clone());
        }
    }

    /// Hands over the closed buffers whose moment has come, in their turn.
    pub(super) fn advance(&mut self, now: Duration) {
        let before = std::mem::replace(&mut self.submit_at, Duration::MAX);
        while let Some(job) = self.machine.next_turn(now) {
            let seat = self.seat(job);
            if seat.buffer.is_none() {
                // It is a readback, and its job is still closing it.
                break;
            }
            if seat.cancel.is_cancelled() {
                self.machine.cancel(job);
            }
            match self.step(job, now) {
                Ok(Step::Wait { until } | Step::Idle { until })
                    if self.machine.next_turn(now) == Some(job) =>
                {
                    self.submit_at = until;
                    break;
                }
                _ => self.wake(|seat| seat.id == job),
            }
        }
        if self.submit_at < before {
            self.to_wake.push(self.driver.clone());
        }
    }

    /// Wakes the jobs whose alarms have come, and gives the next moment at which anything is due.
    pub(super) fn ring_alarms(&mut self, now: Duration) -> Duration {
        let mut next = self
            .machine
            .deadline()
            .unwrap_or(Duration::MAX)
            .min(self.submit_at);
        for seat in self.seats.iter_mut().flatten() {
            if seat.alarm.take_if(|alarm| *alarm <= now).is_some() {
                self.to_wake.push(seat.bell.clone());
            }
            next = next.min(seat.alarm.unwrap_or(next));
        }
        next
    }

    /// The submit of the oldest parcel took `span`.
    pub(super) fn was_sent(
        &mut self,
        job: JobId,
        span: Range<Duration>,
        outcome: Result<(), Fault>,
    ) {
        self.machine.sent(span);
        if let Some(seat) = self.seats[job.lane].as_mut().filter(|seat| seat.id == job) {
            match &outcome {
                Ok(()) => drop(seat.unsent.pop_front()),
                Err(fault) => seat.refusal = Some(fault.clone()),
            }
        }
        if let Err(fault) = &outcome {
            for parcel in self.outbox.iter_mut().filter(|parcel| parcel.job == job) {
                parcel.contents = Err(fault.clone());
            }
        }
        self.sent.push_back(outcome);
        self.wake(|seat| seat.id == job && seat.buffer.is_none());
    }

    /// What a wait that ended at `now` found out about the oldest buffer.
    pub(super) fn heard(&mut self, news: Result<Option<Completion>, Fault>, now: Duration) {
        let (oldest, ended) = (self.machine.oldest(), !matches!(news, Ok(None)));
        match news {
            Ok(None) => self.machine.still_running(now),
            Ok(Some(completion)) => {
                if let Some(progress) = self.machine.completed(completion) {
                    self.seat(progress.job).progress.push_back(progress);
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
            self.wake(|seat| seat.buffer.is_none() || Some(seat.id) == oldest);
        }
    }

    /// The machine has failed all that was outstanding, and will take no more.
    pub(super) fn close_down(&mut self) {
        self.outbox.clear();
        self.sent.clear();

        self.wake(|_| true);
    }

    fn wake(&mut self, chosen: impl Fn(&Seat<B>) -> bool) {
        let seats = self.seats.iter().flatten().filter(|seat| chosen(seat));
        self.to_wake.extend(seats.map(|seat| seat.bell.clone()));
    }
}
