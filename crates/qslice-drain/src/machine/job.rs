//! One job's side of the machine: its state, its open batch and its report.

use std::time::Duration;

use qslice_coalesce::policy::{Load, Producer};
use qslice_coalesce::{Coalescer, Rule};

use super::{
    JobId,
    background::Background,
    buffers::{Closed, Role},
    frame::Frame,
    time_left::TimeLeft,
};
use crate::{Error, Failure, Fault, Position, Priority, Report, log::event};

/// Where a job is in the cycle of one command buffer.
#[derive(Debug, Default)]
pub(super) enum State {
    /// It may add no quantum until the steps have made room.
    #[default]
    NeedsRoom,
    /// The next quantum may go into the open batch.
    Encoding,
    /// The open batch takes nothing more, and closes at the next step.
    Full,
    /// The caller has been finishing this buffer since that moment.
    Closing(Closed, Duration),
    /// This buffer waits for its submit.
    Closed(Closed),
    /// Nothing more is submitted.
    Stopped(Stop),
}

#[derive(Debug)]
pub(super) enum Stop {
    Cancelled,
    Abandoned,
    Failed(Box<Failure>),
}

/// What the caller waits for. A new goal replaces one that it gave up, as by dropping a future.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Goal {
    #[default]
    None,
    Room,
    /// Room for a slice of a read, which pays no idle.
    RoomToRead,
    /// All before this position is done.
    Done(Position),
}

/// What the caller has been doing since the last step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Activity {
    /// Something that a cancel cuts short.
    #[default]
    Interruptible,
    /// Running its own code, which pushes quanta.
    Producing,
    /// A step that a cancel can't cut short, since this moment.
    Blocked(Duration),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Cancel {
    #[default]
    None,
    /// No step has seen it yet.
    Requested,
    /// It may have been waiting since this moment.
    Since(Duration),
}

/// A job's place in its line.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Turn {
    pub(super) priority: Priority,
    /// The least goes first. It is odd until the job's first turn.
    pub(super) number: u64,
    pub(super) served: Duration,
}

/// A slot outlives its job, and hands what it has learned to the next one.
#[derive(Debug)]
pub(super) struct Slot {
    pub(super) coalescer: Coalescer,
    pub(super) producer: Producer,
    pub(super) id: JobId,
    pub(super) in_use: bool,
    pub(super) job: Job,
}

#[derive(Debug, Default)]
pub(super) struct Job {
    pub(super) state: State,
    pub(super) goal: Goal,
    pub(super) activity: Activity,
    pub(super) cancel: Cancel,
    /// What the open command buffer is, if the caller has encoded a read in it.
    pub(super) encoded_read: Option<Role>,
    /// How many command buffers of reads are done.
    pub(super) read_buffers: u64,
    pub(super) began_at: Duration,
    pub(super) total: Option<u64>,
    pub(super) time_left: TimeLeft,
    /// The length of the divisible quantum that it has accepted a part of.
    pub(super) items: u64,
    pub(super) paused_at: Option<Duration>,
    /// Present until it has passed.
    pub(super) deadline: Option<Duration>,
    /// Whether the deadline is what cancelled it.
    pub(super) expired: bool,
    /// Whether its batches are timed as well as can be, even without a bound.
    pub(super) measured: bool,
    pub(super) report: Report,
    /// The ends of what was accepted, of the last closed batch and of the last submitted one.
    pub(super) accepted: Position,
    pub(super) closed_to: Position,
    pub(super) submitted: Position,
    pub(super) digest: u64,
    pub(super) outstanding: usize,
    pub(super) turn: Turn,
    /// Present if it runs only within the allowance of each frame.
    pub(super) frame: Option<Frame>,
    /// Present if it runs in the time that frames leave.
    pub(super) background: Option<Background>,
    /// Present once the job may stop only at the points that it marks.
    pub(super) stop_points: Option<StopPoints>,
}

impl Job {
    pub(super) fn is_untouched(&self) -> bool {
        self.accepted == self.report.position && self.report.command_buffers == 0
    }

    #[inline]
    pub(super) fn has_room(&self) -> bool {
        matches!(self.state, State::Encoding)
    }

    /// A job that runs on to a stop point after a cancel is not held up by a pause.
    pub(super) fn is_paused(&self) -> bool {
        self.paused_at.is_some() && self.cancel == Cancel::None
    }

    /// Whether its closed batch must wait for the next frame, or for a pause to end.
    pub(super) fn is_held(&self, now: Duration) -> bool {
        self.is_paused()
            || match (&self.frame, self.closed().map(|closed| closed.load)) {
                (Some(frame), Some(Load::Predicted(cost))) => {
                    !frame.admits(cost, now.as_secs_f64())
                }
                _ => false,
            }
    }

    /// Takes the room away, and leaves the open batch open.
    pub(super) fn suspend(&mut self) {
        if self.has_room() {
            self.state = State::NeedsRoom;
        }
    }

    pub(super) fn closed(&self) -> Option<&Closed> {
        match &self.state {
            State::Closing(closed, _) | State::Closed(closed) => Some(closed),
            _ => None,
        }
    }

    pub(super) fn take_closed(&mut self) -> Option<Closed> {
        match std::mem::take(&mut self.state) {
            State::Closing(closed, _) | State::Closed(closed) => Some(closed),
            other => {
                self.state = other;
                None
            }
        }
    }

    pub(super) fn stop(&self) -> Option<&Stop> {
        match &self.state {
            State::Stopped(stop) => Some(stop),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StopPoints {
    /// The latest one, and the latest at which a batch ended. A batch can't be cut, so a point
    /// inside one is of no use.
    latest: Position,
    at_batch_end: Position,
}

impl Slot {
    pub(super) fn new(id: JobId, rule: Rule) -> Self {
        Self {
            coalescer: Coalescer::new(rule),
            producer: Producer::default(),
            id,
            in_use: false,
            job: Job::default(),
        }
    }

    #[inline]
    pub(super) fn holds(&self, job: JobId) -> bool {
        self.in_use && self.id == job
    }

    /// Makes the next step close the open batch, if that holds anything.
    pub(super) fn seal(&mut self) {
        if !self.coalescer.open().is_empty() {
            self.job.state = State::Full;
        }
    }

    /// A quantum was not accepted. If the job had room, that is because it didn't fit.
    pub(super) fn ask_for_room(&mut self, goal: Goal) {
        self.job.goal = goal;
        if self.job.has_room() {
            self.seal();
        }
    }

    pub(super) fn mark_stop_point(&mut self) {
        let job = &mut self.job;
        let points = job.stop_points.get_or_insert(StopPoints {
            latest: job.accepted,
            at_batch_end: job.submitted,
        });
        points.latest = job.accepted;
        if job.closed_to == job.accepted {
            points.at_batch_end = job.accepted;
        }
    }

    /// Stops the job if it may stop where its submitted work ends. If not, it runs on.
    pub(super) fn cancel(&mut self) {
        let job = &mut self.job;
        if job.cancel == Cancel::None && job.stop().is_none() {
            job.cancel = Cancel::Requested;
        }
        match job.stop_points {
            Some(points) if points.at_batch_end != job.submitted => {
                if points.latest == job.accepted {
                    self.seal();
                }
            }
            _ => self.stop(Stop::Cancelled),
        }
    }

    pub(super) fn close(&mut self, now: Duration) {
        let (batch, job) = (self.coalescer.close(), &mut self.job);
        let mut closed = Closed {
            job: self.id,
            role: job.encoded_read.take().unwrap_or(Role::Batch),
            index: job.report.command_buffers,
            positions: job.closed_to..job.accepted,
            digest: job.digest,
            last_items: job.items,
            load: Load::Unknown(0.0),
            batch,
        };
        closed.estimate(&self.coalescer);
        (job.state, job.closed_to) = (State::Closing(closed, now), job.accepted);
        if let Some(points) = job
            .stop_points
            .as_mut()
            .filter(|points| points.latest == job.accepted)
        {
            points.at_batch_end = job.accepted;
        }
    }

    /// Drops all that is not submitted. The first reason to stop stands.
    pub(super) fn stop(&mut self, reason: Stop) {
        let open = self.coalescer.close();
        self.coalescer.recycle(open);
        if self.job.stop().is_none() {
            self.job.state = State::Stopped(reason);
        }
    }

    /// A failure outranks a cancel, and one in flight outranks a later one that never ran.
    pub(super) fn fail(&mut self, fault: Fault, buffer: &Closed, ran: bool) {
        if matches!(self.job.stop(), Some(Stop::Failed(first)) if first.positions.start <= buffer.positions.start)
        {
            return;
        }
        event!(WARN, job = self.id.serial, %fault, "a command buffer failed");
        // An invalid buffer is voided whole, but those behind it are not.
        let voided = matches!(fault, Fault::Invalid(_));
        let spoiled = if voided {
            buffer.positions.end
        } else {
            buffer.positions.start
        };
        let uncertain = matches!(fault, Fault::Callback(_)) && buffer.is_batch();
        let failure = Failure {
            fault,
            batch: buffer.is_batch().then_some(buffer.index),
            positions: buffer.positions.clone(),
            kinds: buffer.batch.kinds().map(str::to_owned).collect(),
            more_kinds: buffer.batch.has_more_kinds(),
            later_work_may_have_run: uncertain || (ran && self.job.submitted > spoiled),
            report: Report::default(),
        };
        self.job.state = State::NeedsRoom;
        self.stop(Stop::Failed(Box::new(failure)));
    }

    /// Whether a buffer that completes now came before any failure.
    pub(super) fn trusts(&self, buffer: &Closed) -> bool {
        match self.job.stop() {
            Some(Stop::Failed(failure)) => {
                buffer.positions.end <= failure.positions.start
                    && buffer.positions != failure.positions
            }
            _ => true,
        }
    }

    pub(super) fn error(&self) -> Option<Error> {
        let report = || self.job.report.clone();
        Some(match self.job.stop()? {
            Stop::Cancelled if self.job.expired => Error::DeadlineExceeded(Box::new(report())),
            Stop::Cancelled => Error::Cancelled(Box::new(report())),
            Stop::Abandoned => Error::Abandoned(Box::new(report())),
            Stop::Failed(failure) => Error::Failed(Box::new(Failure {
                report: report(),
                ..Failure::clone(failure)
            })),
        })
    }
}

/// `None` once the job has ended. Its buffers may outlive it, and are then in no report.
#[inline]
pub(super) fn slot_of(slots: &mut [Slot], job: JobId) -> Option<&mut Slot> {
    slots.get_mut(job.slot).filter(|slot| slot.holds(job))
}
