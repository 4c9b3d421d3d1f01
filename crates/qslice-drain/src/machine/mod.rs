//! The state machine that makes every scheduling decision.

mod background;
mod buffers;
mod events;
mod frame;
mod job;
mod reads;
mod settings;
mod steps;
mod time_left;
mod turns;
mod verdict;

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range, sync::Arc, time::Duration};

use qslice_coalesce::policy::Controller;
use qslice_coalesce::{Rule, SavedCosts};
use qslice_pace::Pacer;

pub use self::steps::Step;
use self::{
    background::FrameTiming,
    buffers::{Closed, InFlight, Role},
    job::{Goal, Job, Slot, Stop, slot_of},
    turns::Turns,
};
use crate::{Fault, JobId, Policy, Position, Purpose, Quantum, Report, Slices, Tracer, log::event};

/// Upload bytes in flight, in batches' worth.
const UPLOADS_IN_FLIGHT: u128 = 4;
const DEFAULT_WAIT_LIMIT: Duration = Duration::from_secs(60);

/// A time in seconds as a `Duration`. A negative one is zero.
fn duration(seconds: f64) -> Duration {
    Duration::from_nanos((seconds * 1e9).round() as u64)
}

/// Every scheduling decision, for a runtime that keeps its own encoder and submits.
///
/// It is told the time, and never sleeps, locks or calls a GPU. All moments are [`Duration`]s
/// since one origin. The caller offers each quantum with [`accept`](Self::accept), does what
/// [`step`](Self::step) says until that says [`Step::Continue`], and reports what happened.
/// Jobs that are open together take turns, so keep stepping each one that has closed a buffer.
///
/// ```
/// use std::time::Duration;
/// use qslice_drain::{Completion, Error, JobId, Machine, Quantum, Step};
///
/// /// A stand-in for a GPU, on which every buffer ends 1 ms after its submit.
/// fn obey(machine: &mut Machine, job: JobId, now: &mut Duration) -> Result<(), Error> {
///     loop {
///         match machine.step(job, *now)? {
///             Step::Continue => return Ok(()),
///             Step::Close => { /* finish the encoder */ }
///             Step::Submit | Step::Probe => machine.submitted(job, *now..*now),
///             Step::Wait { .. } => {
///                 *now += Duration::from_millis(1);
///                 machine.completed(Completion::at(*now));
///             }
///             Step::Idle { until } => *now = until,
///         }
///     }
/// }
///
/// let (mut machine, mut now) = (Machine::new("batch=4".parse()?), Duration::ZERO);
/// let job = machine.begin(now);
/// for _ in 0..10 {
///     while !machine.accept(job, &Quantum::new("step")) {
///         obey(&mut machine, job, &mut now)?;
///     }
///     // Encode the quantum here.
///     obey(&mut machine, job, &mut now)?;
/// }
/// machine.drain(job);
/// obey(&mut machine, job, &mut now)?;
/// assert_eq!(machine.end(job).command_buffers, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Machine {
    policy: Policy,
    rule: Rule,
    depth: usize,
    wait_limit: Duration,
    controller: Controller,
    pacer: Option<Pacer>,
    in_flight: InFlight,
    /// The completed batches that no time has been learned from yet, merged for each slot.
    sample: Vec<Closed>,
    slots: Vec<Slot>,
    /// The least goes first, since it has served the most jobs and learned the most.
    free_slots: BinaryHeap<Reverse<usize>>,
    jobs: u64,
    /// When the producer should next poll for completions.
    poll_at: Duration,
    /// What the empty buffer of the last step is for, if that step was a probe.
    probing: Option<Role>,
    turns: Turns,
    frames: FrameTiming,
    /// Whether a driver makes the submits and watches for completions, so that no job has to.
    watched: bool,
    /// How many more batches are worth their timestamps.
    timed_batches: u32,
    /// The stop time of the latest batch whose completion was seen as it happened.
    usual_stop_time: Duration,
    /// Set once the queue is of no more use.
    broken: Option<Fault>,
    tracer: Option<Box<dyn Tracer>>,
    /// The idle that was asked for since the last submit.
    untraced_idle: Duration,
    /// What an earlier process had learned. Every slot starts from it.
    pub(crate) saved: Option<Arc<SavedCosts>>,
}

impl Machine {
    /// A machine that has learned nothing.
    pub fn new(policy: Policy) -> Self {
        let mut machine = Self {
            policy,
            rule: policy.rule(),
            depth: 1,
            wait_limit: DEFAULT_WAIT_LIMIT,
            controller: Controller::default(),
            pacer: None,
            in_flight: InFlight::default(),
            sample: Vec::new(),
            slots: Vec::new(),
            free_slots: BinaryHeap::new(),
            jobs: 0,
            poll_at: Duration::ZERO,
            probing: None,
            turns: Turns::default(),
            frames: FrameTiming::default(),
            watched: false,
            timed_batches: 0,
            usual_stop_time: Duration::ZERO,
            broken: None,
            tracer: None,
            untraced_idle: Duration::ZERO,
            saved: None,
        };
        machine.set_policy(policy);
        machine
    }

    /// One whose buffers are handed over to a driver. See [`sent`](Self::sent).
    pub(crate) fn watched(policy: Policy) -> Self {
        Self {
            watched: true,
            ..Self::new(policy)
        }
    }

    /// Has `tracer` told of every command buffer from now on.
    pub(crate) fn set_tracer(&mut self, mut tracer: impl Tracer, now: Duration) {
        tracer.attach(now);
        self.tracer = Some(Box::new(tracer));
    }

    /// Begins a job. It inherits the costs that earlier jobs have learned.
    pub fn begin(&mut self, now: Duration) -> JobId {
        if self.open_jobs() == 0
            && let Some(pacer) = &mut self.pacer
        {
            pacer.next_job(now);
        }
        self.jobs += 1;
        let free = self.free_slots.pop().map(|Reverse(slot)| slot);
        let id = JobId {
            slot: free.unwrap_or(self.slots.len()),
            serial: self.jobs,
        };
        if free.is_none() {
            self.slots.push(Slot::new(id, self.rule));
            self.slots[id.slot].coalescer.start_from(self.saved.clone());
        }
        let slot = &mut self.slots[id.slot];
        (slot.id, slot.in_use) = (id, true);
        slot.job = Job {
            began_at: now,
            turn: self.turns.first(),
            ..Job::default()
        };
        slot.job.report.bound = self.policy.bound();
        slot.producer.begin(now.as_secs_f64());
        event!(DEBUG, job = id.serial, "a job begins");
        id
    }

    /// What has been learned, with what was loaded for the kinds that have not run.
    pub(crate) fn learned_costs(&self) -> SavedCosts {
        let mut costs = SavedCosts::default();
        for slot in &self.slots {
            costs.fill_from(&slot.coalescer.learned_costs());
        }
        self.saved.iter().for_each(|saved| costs.fill_from(saved));
        costs
    }

    pub(crate) fn start_from(&mut self, costs: SavedCosts) {
        self.saved = Some(Arc::new(costs));
        for slot in &mut self.slots {
            slot.coalescer.start_from(self.saved.clone());
        }
    }

    /// Makes a job go on from where another stopped. Its first quantum is the one at `position`,
    /// less the items before the offset, and its positions count on from there. Once the job has
    /// accepted a quantum this does nothing, and gives `false`.
    pub fn resume_at(&mut self, job: JobId, position: Position) -> bool {
        let untouched = slot_of(&mut self.slots, job).filter(|slot| slot.job.is_untouched());
        let Some(Slot { job, .. }) = untouched else {
            return false;
        };
        (job.accepted, job.closed_to) = (position, position);
        (job.submitted, job.report.position) = (position, position);
        true
    }

    pub(crate) fn open_jobs(&self) -> usize {
        self.slots.len() - self.free_slots.len()
    }

    pub(crate) fn has_outstanding(&self, job: JobId) -> bool {
        self.slot(job).is_some_and(|slot| slot.job.outstanding > 0)
    }

    /// Says how many quanta the job has in all. That only feeds its progress records.
    pub(crate) fn set_total(&mut self, job: JobId, quanta: u64) {
        self.change(job, |slot| slot.job.total = Some(quanta));
    }

    /// Has the job's batches timed as well as the queue allows, whatever the policy. That is
    /// refused once it has accepted a quantum.
    pub(crate) fn measure(&mut self, job: JobId) -> bool {
        let job = &mut self.slots[job.slot].job;
        job.measured |= job.is_untouched();
        job.is_untouched()
    }

    /// Offers the next quantum. On `true` it is in the open batch: encode it. On `false`,
    /// follow the steps and offer it again.
    #[inline]
    #[must_use = "a quantum that was not accepted must be offered again"]
    pub fn accept(&mut self, job: JobId, quantum: &Quantum<'_>) -> bool {
        let Some(slot) = slot_of(&mut self.slots, job) else {
            return false;
        };
        if !(slot.job.has_room() && slot.coalescer.push(quantum)) {
            slot.ask_for_room(Goal::Room);
            return false;
        }
        slot.producer.pushed();
        let job = &mut slot.job;
        job.accepted = Position::new(job.accepted.quanta().saturating_add(1), 0);
        job.digest = quantum.digest_after(job.digest);
        true
    }

    /// Offers the rest of a divisible quantum, and gives the slice to encode. On `None`,
    /// follow the steps and offer it again. The quantum is complete once
    /// [`Slices::remaining`] is empty after a slice.
    #[must_use = "the slice must be encoded"]
    pub fn accept_slice(
        &mut self,
        job: JobId,
        quantum: &Quantum<'_>,
        slices: &mut Slices,
    ) -> Option<Range<u64>> {
        let slot = slot_of(&mut self.slots, job)?;
        let Slot { job, coalescer, .. } = slot;
        let done = job.accepted.offset().saturating_sub(slices.base_offset());
        if slices.offset() < done {
            *slices = slices.clone().resume_at(done);
        }
        let slice = job
            .has_room()
            .then(|| coalescer.push_slice(quantum, slices));
        let Some(slice) = slice.flatten() else {
            slot.ask_for_room(Goal::Room);
            return None;
        };
        slot.producer.pushed();
        let quanta = job.accepted.quanta();
        job.accepted = if slices.remaining().is_empty() {
            job.digest = quantum.digest_after(job.digest);
            Position::new(quanta.saturating_add(1), 0)
        } else {
            job.items = slices.items();
            Position::new(quanta, slices.base_offset() + slices.offset())
        };
        Some(slice)
    }

    /// Whether a divisible quantum of this job would be cut, even in an empty batch.
    pub(crate) fn would_cut(&self, job: JobId, quantum: &Quantum<'_>, slices: &Slices) -> bool {
        self.slot(job)
            .is_some_and(|slot| slot.coalescer.would_cut(quantum, slices))
    }

    /// Counts a half-accepted quantum as complete, without the rest of its slices.
    pub(crate) fn drop_remaining_slices(&mut self, job: JobId) {
        self.change(job, |slot| {
            let accepted = &mut slot.job.accepted;
            if accepted.offset() > 0 {
                *accepted = Position::new(accepted.quanta().saturating_add(1), 0);
            }
        });
    }

    /// Whether [`step`](Self::step) could have anything to say after a quantum was encoded.
    /// Asking first spares most quanta a reading of the clock.
    #[inline]
    pub fn needs_step(&self, job: JobId) -> bool {
        self.slot(job).is_none_or(|slot| {
            slot.coalescer.is_full()
                || slot.job.frame.is_some()
                || (self.is_bounded() && slot.producer.needs_clock())
        })
    }

    #[inline]
    fn is_bounded(&self) -> bool {
        self.policy.bound().is_some()
    }

    /// What the job's next command buffer is for: a timed batch while completions say
    /// little about costs, and a plain one otherwise.
    pub(crate) fn purpose(&self, job: JobId) -> Purpose {
        let Some(Slot { job, .. }) = self.slot(job) else {
            return Purpose::Batch;
        };
        let is_uncertain = self.is_bounded() && (self.timed_batches > 0 || job.frame.is_some());
        if is_uncertain || job.measured {
            Purpose::TimedBatch
        } else {
            Purpose::Batch
        }
    }

    /// Makes the next steps poll for completions and submit the open batch.
    pub fn flush(&mut self, job: JobId) {
        self.poll_at = Duration::ZERO;
        self.change(job, |slot| {
            slot.seal();
            slot.job.goal = Goal::None;
        });
    }

    /// Ends a frame's pushes. Under a bound, the next steps submit what they have encoded.
    pub(crate) fn end_frame(&mut self, job: JobId) {
        let is_bounded = self.is_bounded();
        let slot = &mut self.slots[job.slot];
        if is_bounded {
            slot.seal();
        }
        if slot.job.goal == Goal::Room {
            slot.job.goal = Goal::None;
        }
    }

    /// Makes the next steps wait until all before `position` is done. They submit the open
    /// batch if that takes it.
    pub fn wait_for(&mut self, job: JobId, position: Position) {
        self.change(job, |slot| {
            if position > slot.job.closed_to {
                slot.seal();
            }
            slot.job.goal = Goal::Done(position);
        });
    }

    /// Makes the next step poll for completions, so that even a wait of no length sees them.
    pub(crate) fn poll_first(&mut self) {
        self.poll_at = Duration::ZERO;
    }

    /// Takes back a [`wait_for`](Self::wait_for).
    pub(crate) fn stop_waiting(&mut self, job: JobId) {
        self.change(job, |slot| slot.job.goal = Goal::None);
    }

    /// Makes the next steps submit the open batch, and wait until the whole job is done.
    pub fn drain(&mut self, job: JobId) {
        self.wait_for(job, Position::new(u64::MAX, u64::MAX));
    }

    /// Drops all of the job that is not submitted: the next steps drain the rest, and end in
    /// [`Error::Cancelled`](crate::Error::Cancelled). The caller then drops its encoder.
    pub fn cancel(&mut self, job: JobId) {
        self.change(job, Slot::cancel);
    }

    /// Marks the end of what the job has accepted as a stop point. From the first one on, a
    /// [`cancel`](Self::cancel) that would leave the job between two of them lets it run on to
    /// the next, with no idle. If the submitted work ends at one, the job stops there, and later
    /// quanta are dropped. Take a step after this call.
    pub(crate) fn mark_stop_point(&mut self, job: JobId) {
        self.change(job, Slot::mark_stop_point);
    }

    /// Like [`cancel`](Self::cancel), for when a quantum was only half encoded. The steps end
    /// in [`Error::Abandoned`](crate::Error::Abandoned).
    pub fn abandon(&mut self, job: JobId) {
        self.change(job, |slot| slot.stop(Stop::Abandoned));
    }

    /// Ends a job at once and gives its report. What is not submitted is dropped.
    pub fn end(&mut self, job: JobId) -> Report {
        self.abandon(job);
        let Some(slot) = slot_of(&mut self.slots, job) else {
            return Report::default();
        };
        slot.in_use = false;
        let report = std::mem::take(&mut slot.job.report);
        event!(DEBUG, job = job.serial, position = %report.position, "a job ends");
        self.free_slots.push(Reverse(job.slot));
        self.leave_line(job.slot);
        report
    }

    fn change(&mut self, job: JobId, change: impl FnOnce(&mut Slot)) {
        if let Some(slot) = slot_of(&mut self.slots, job) {
            change(slot);
        }
    }

    #[inline]
    fn slot(&self, job: JobId) -> Option<&Slot> {
        self.slots.get(job.slot).filter(|slot| slot.holds(job))
    }

    /// The end of what the job has accepted. `None` once it has ended.
    #[inline]
    pub fn accepted(&self, job: JobId) -> Option<Position> {
        Some(self.slot(job)?.job.accepted)
    }

    /// The end of what the job has submitted. `None` once it has ended.
    pub fn submitted_to(&self, job: JobId) -> Option<Position> {
        Some(self.slot(job)?.job.submitted)
    }

    /// The job's report so far. `None` once it has ended.
    pub fn report(&self, job: JobId) -> Option<&Report> {
        Some(&self.slot(job)?.job.report)
    }
}
