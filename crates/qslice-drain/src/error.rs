use std::{any::Any, fmt, ops::Range, time::Duration};

use crate::{Position, Report};

/// Why a job stopped, or refused a call.
///
/// A job that has stopped gives the same error for every later call.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Its token was cancelled. The queue holds none of its work.
    #[error("cancelled after {}", .0.position)]
    Cancelled(Box<Report>),
    /// Its deadline passed, which stops it as a cancel does.
    #[error("the deadline passed after {}", .0.position)]
    DeadlineExceeded(Box<Report>),
    /// A closure failed or panicked. An encoder can't take back half a quantum, so the whole
    /// open batch was dropped. Or the job was ended before a divisible quantum or a read was.
    #[error("a closure failed or panicked, or a call was left unfinished, so the job stopped after {}", .0.position)]
    Abandoned(Box<Report>),
    /// The queue failed.
    #[error(transparent)]
    Failed(Box<Failure>),
    /// A read had succeeded, but its data was gone when it was asked for.
    #[error("the read is no longer there, since {0}")]
    ReadLost(Fault),
    /// The call was wrong, in an argument or at this moment. It did nothing, and stops no job.
    #[error("{0}")]
    Argument(String),
}

impl Error {
    /// The report of the job that stopped. Its `position` is where to resume.
    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Cancelled(report) | Self::DeadlineExceeded(report) | Self::Abandoned(report) => {
                Some(report)
            }
            Self::Failed(failure) => Some(&failure.report),
            Self::ReadLost(_) | Self::Argument(_) => None,
        }
    }
}

/// What a queue says went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The command buffer was invalid. The queue is still usable.
    #[error("it is invalid: {0}")]
    Invalid(String),
    /// Memory for the command buffer could not be had or mapped. The queue is still usable.
    #[error("memory could not be allocated or mapped: {0}")]
    Memory(String),
    /// One of the program's own callbacks failed or panicked while the queue was being
    /// called. The command buffer may have run. The queue is still usable.
    #[error("a callback of the program failed: {0}")]
    Callback(String),
    /// The device is gone. Every later job of this scheduler fails too.
    #[error("the device was lost: {0}")]
    Lost(String),
    /// The command buffer passed the wait limit. Every later job of this scheduler fails too.
    #[error("it was not done after {0:?}: the device may have hung, or the wait limit is too low")]
    TimedOut(Duration),
    /// Code that the queue can't go on without panicked with this message: a command of a CPU
    /// queue, or a tracer or a waker on a shared scheduler's thread. Every later job of this
    /// scheduler fails too.
    #[error("a panic stopped the queue: {0}")]
    Panic(String),
}

impl Fault {
    /// A [`Fault::Panic`] with the message of a panic that was caught.
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::Panic(text.unwrap_or("a panic with no message").trim().to_owned())
    }

    pub(crate) fn is_fatal(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::TimedOut(_) | Self::Panic(_))
    }
}

/// Which part of a job failed, and what can still be trusted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong.
    pub fault: Fault,
    /// The batch's index in its job, or `None` if no batch was at fault, as in a readback.
    pub batch: Option<u64>,
    /// The places where the batch begins and ends.
    pub positions: Range<Position>,
    /// The batch's first distinct kinds.
    pub kinds: Vec<String>,
    /// Whether anything past the last good position may have run.
    pub later_work_may_have_run: bool,
    /// The job's report. Its `position` is the last one that is known to be good.
    pub report: Report,
    pub(crate) more_kinds: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(batch) = self.batch {
            let (first, end) = (self.positions.start.quanta(), self.positions.end);
            let last = end.quanta().saturating_sub(u64::from(end.offset() == 0));
            if first == last {
                write!(f, "batch {batch} (quantum {first}:")?;
            } else {
                write!(f, "batch {batch} (quanta {first} to {last}:")?;
            }
            for (index, kind) in self.kinds.iter().enumerate() {
                write!(f, "{} {kind:?}", if index == 0 { "" } else { "," })?;
            }
            f.write_str(if self.more_kinds { " and more)" } else { ")" })?;
        } else {
            f.write_str("a command buffer outside the job's batches")?;
        }
        let later = if self.later_work_may_have_run {
            "later work may have run"
        } else {
            "nothing later ran"
        };
        let (good, fault) = (self.report.position, &self.fault);
        write!(
            f,
            " failed. The job is good through {good}, and {later}. Cause: {fault}"
        )
    }
}

impl std::error::Error for Failure {}
