//! One job's side of the machine: its open batch, its books and why it stopped.

use std::time::Duration;

use qslice_coalesce::{Coalescer, Rule};

use super::{JobId, bound::Producer, flight::Closed, frame::Frame, turns::Turn};
use crate::{Error, Failure, Fault, Position, Report};

#[derive(Debug)]
pub(super) enum Stop {
    Cancelled,
    Abandoned,
    Failed(Box<Failure>),
}

/// A lane outlives its job, and hands what its coalescer has learned to the next one.
#[derive(Debug)]
pub(super) struct Lane {
    pub(super) coalescer: Coalescer,
    pub(super) producer: Producer,
    pub(super) id: JobId,
    pub(super) in_use: bool,
    pub(super) job: JobState,
}

#[derive(Debug, Default)]
pub(super) struct JobState {
    pub(super) began_at: Duration,
    pub(super) total: Option<u64>,
    /// Whether its batches are timed as well as can be, even without a bound.
    pub(super) measured: bool,
    pub(super) report: Report,
    /// The ends of what was accepted, of the last closed batch and of the last submitted one.
    pub(super) accepted: Position,
    pub(super) closed_to: Position,
    pub(super) submitted: Position,
    pub(super) digest: u64,
    pub(super) closed: Option<Closed>,
    /// When the caller was told to close it, until the next step shows how long that took.
    pub(super) closing_since: Option<Duration>,
    /// Whether it has had to wait behind work in flight.
    pub(super) queued: bool,
    pub(super) outstanding: usize,
    pub(super) turn: Turn,
    /// Present if it runs only within the allowance of each frame.
    pub(super) frame: Option<Frame>,
    /// What the caller is waiting for.
    pub(super) wants_room: bool,
    pub(super) wants_close: bool,
    pub(super) wants_readback: bool,
    pub(super) wants_done: Option<Position>,
    /// Whether the next quantum may go into the open batch without another step.
    pub(super) has_room: bool,
    /// Whether control is with the producer, and not in the middle of a run of steps.
    pub(super) producing: bool,
    pub(super) stop: Option<Stop>,
    /// Present once the job may stop only at the points that it marks.
    pub(super) stop_points: Option<StopPoints>,
    /// Whether a cancel has been asked for, and since when it may have been waiting.
    pub(super) cancelled: bool,
    pub(super) cancelled_since: Option<Duration>,
    /// When the last step began, if it was one that a cancel can't cut short.
    pub(super) blocked_since: Option<Duration>,
}

impl JobState {
    pub(super) fn is_untouched(&self) -> bool {
        self.accepted == self.report.position && self.report.command_buffers == 0
    }

    /// This replaces any wish that the caller gave up on, as by dropping a future.
    #[inline]
    pub(super) fn ask_for_room(&mut self) {
        (self.wants_room, self.wants_close, self.wants_done) = (true, self.has_room, None);
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StopPoints {
    /// The latest one, and the latest at which a batch ended. A batch can't be cut, so a point
    /// inside one is of no use.
    latest: Position,
    at_batch_end: Position,
}

impl Lane {
    #[inline]
    pub(super) fn holds(&self, job: JobId) -> bool {
        self.in_use && self.id == job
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
        job.cancelled |= job.stop.is_none();
        match job.stop_points {
            Some(points) if points.at_batch_end != job.submitted => {
                job.wants_close |= points.latest == job.accepted
            }
            _ => self.stop(Stop::Cancelled),
        }
    }

    pub(super) fn new(id: JobId, rule: Rule) -> Self {
        Self {
            coalescer: Coalescer::new(rule),
            producer: Producer::default(),
            id,
            in_use: false,
            job: JobState::default(),
        }
    }

    pub(super) fn close(&mut self, now: Duration) {
        let (batch, job) = (self.coalescer.close(), &mut self.job);
        job.closed = Some(Closed {
            job: self.id,
            probe: None,
            index: job.report.command_buffers,
            positions: job.closed_to..job.accepted,
            digest: job.digest,
            idle: Duration::ZERO,
            forecast: self.coalescer.forecast(&batch),
            batch,
        });
        job.closed_to = job.accepted;
        if let Some(points) = job
            .stop_points
            .as_mut()
            .filter(|points| points.latest == job.accepted)
        {
            points.at_batch_end = job.accepted;
        }
        job.closing_since = Some(now);
        job.has_room = false;
    }

    /// Drops all that is not submitted. The first reason to stop stands.
    pub(super) fn stop(&mut self, reason: Stop) {
        let open = self.coalescer.close();
        self.coalescer.recycle(open);
        self.job.closed = None;
        self.job.closing_since = None;
        self.job.has_room = false;
        self.job.stop.get_or_insert(reason);
    }

    /// A failure outranks a cancel, and one in flight outranks a later one that never ran.
    pub(super) fn fail(&mut self, fault: Fault, buffer: &Closed, ran: bool) {
        if matches!(&self.job.stop, Some(Stop::Failed(first)) if first.positions.start <= buffer.positions.start)
        {
            return;
        }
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
        self.job.stop = None;
        self.stop(Stop::Failed(Box::new(failure)));
    }

    /// Whether a buffer that completes now came before any failure.
    pub(super) fn trusts(&self, buffer: &Closed) -> bool {
        match &self.job.stop {
            Some(Stop::Failed(failure)) => {
                buffer.positions.end <= failure.positions.start
                    && buffer.positions != failure.positions
            }
            _ => true,
        }
    }

    pub(super) fn error(&self) -> Option<Error> {
        let report = || self.job.report.clone();
        Some(match self.job.stop.as_ref()? {
            Stop::Cancelled => Error::Cancelled(Box::new(report())),
            Stop::Abandoned => Error::Abandoned(Box::new(report())),
            Stop::Failed(failure) => Error::Failed(Box::new(Failure {
                report: report(),
                ..Failure::clone(failure)
            })),
        })
    }
}

/// `None` once the job has ended. Its buffers may outlive it, and are then in nobody's books.
#[inline]
pub(super) fn lane_of(lanes: &mut [Lane], job: JobId) -> Option<&mut Lane> {
    lanes.get_mut(job.lane).filter(|lane| lane.holds(job))
}
