//! The driver for a thread that can't wait, such as a browser's.
//!
//! Completions keep the schedule going. Unless the policy idles, a timer only brings a submit forward, so a
//! background tab, whose timers are throttled, still gets its work done.

use std::{fmt, task::Waker, time::Duration};

use super::{Driver, State};
use crate::{Completion, WorkQueue};

/// An event that comes this soon after the scheduler last ran had to wait for it, so its moment says
/// little. A browser's clock moves in steps of 0.1 ms.
const HELD_UP: Duration = Duration::from_micros(250);
/// Browsers may delay any timer by this much. One that is later shows that the thread was busy.
const TIMER_SLACK: Duration = Duration::from_millis(4);
/// Echoes stand in for a timer during an idle that is this short. A longer one is left to the timer.
const SHORT_IDLE: Duration = Duration::from_millis(125);
/// `setTimeout` takes 32 bits of milliseconds, and fires at once past that.
const LONGEST_TIMER: Duration = Duration::from_secs(86_400);

/// What has happened on the event loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The waker was called. Give this from a new task, so that a job which lets others run doesn't get
    /// the thread straight back.
    Woken,
    /// The queue has a completion for [`WorkQueue::wait`] to give.
    Completion,
    /// The timer has fired.
    Timer,
    /// The round trip that [`Requests::echo`] asked for has come back.
    Echo,
}

/// What the host must do after an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Requests {
    /// Replace the timer with one of this length. [`Duration::MAX`] only clears it, and `None` keeps it as it is.
    pub timer: Option<Duration>,
    /// Make a round trip to the queue, such as `onSubmittedWorkDone`, and then give [`Event::Echo`].
    /// Unlike a timer, that is never throttled.
    pub echo: bool,
    /// Submit an empty list, which makes some browsers deliver their completions.
    pub empty_submit: bool,
}

/// Drives a [`SharedScheduler`](crate::SharedScheduler) on a thread that can't block.
///
/// Make it from the driver of [`with_driver`](crate::SharedScheduler::with_driver), and give it a first
/// [`Event::Woken`]. From then on, call [`handle`](Self::handle) for each [`Event`], and carry out the
/// [`Requests`] that it gives. The queue's [`wait`](WorkQueue::wait) is only ever asked to poll.
pub struct EventLoop<Q: WorkQueue> {
    driver: Driver<Q>,
    /// When the timer is due.
    timer: Option<Duration>,
    is_echoing: bool,
    /// The latest moment at which a completion would have been seen at once.
    free_at: Duration,
    /// Until then, events may have queued up during an absence, and come in any order.
    backlog_until: Duration,
    /// When a timer last fired.
    last_timer: Duration,
}

impl<Q: WorkQueue> EventLoop<Q> {
    /// It waits for its first event.
    pub fn new(driver: Driver<Q>) -> Self {
        Self {
            driver,
            timer: None,
            is_echoing: false,
            free_at: Duration::ZERO,
            backlog_until: Duration::ZERO,
            last_timer: Duration::ZERO,
        }
    }

    /// Takes an event in, and does all that is due. `None` means that the scheduler and all its jobs have been dropped.
    pub fn handle(&mut self, event: Event, waker: &Waker) -> Option<Requests> {
        self.notice_absence();
        match event {
            Event::Woken => {}
            Event::Echo => self.is_echoing = false,
            Event::Completion => self.take_completions(),
            Event::Timer => self.take_timer(),
        }
        loop {
            let next = self.driver.turn_with(waker, |_| {})?;
            // A submit that was refused has no completion to bring an event.
            let is_refused =
                |state: &mut State<Q::Buffer>| matches!(state.sent.front(), Some(Err(_)));
            if !self.driver.0.with(is_refused) {
                return Some(self.requests(next));
            }
            self.take_completions();
        }
    }

    /// Where the delay of a completion now leaves less than half the bound: the [`latency_p99`](crate::Report::latency_p99)
    /// and the [`achievable_stop_time`](crate::Report::achievable_stop_time) that a job's report would give.
    pub fn long_delay(&self) -> Option<(Duration, Duration)> {
        self.driver.0.with(|state| state.machine.long_delay())
    }

    /// A timer that is long overdue shows that other tasks have had the thread since.
    fn notice_absence(&mut self) {
        let now = self.driver.0.queue.now();
        self.driver.0.with(|state| {
            // A timer that was overdue at the last absence too is throttled, and shows nothing.
            let due = self
                .timer
                .filter(|&due| due + TIMER_SLACK >= self.backlog_until);
            let due = due.map(|due| due.max(state.active_at));
            if let Some(due) = due.filter(|&due| due + TIMER_SLACK < now) {
                // On an empty queue the timer is an idle's, and a background tab makes each of those late.
                if !state.sent.is_empty() {
                    state.machine.was_absent(due..now);
                }
                self.backlog_until = now + TIMER_SLACK;
            } else if now >= self.backlog_until.max(state.active_at + HELD_UP) {
                self.free_at = now;
            }
        });
    }

    fn take_timer(&mut self) {
        self.timer = None;
        let last_timer = std::mem::replace(&mut self.last_timer, self.driver.0.queue.now());
        self.driver.0.with(|state| {
            // A page may never look free. A completion has still had its turn between two timers.
            let has_hung = state.machine.deadline().is_some_and(|it| it <= last_timer);
            let moment = if has_hung { last_timer } else { self.free_at };
            if !state.sent.is_empty() {
                state.wait_ended(Ok(None), moment..moment);
            }
        });
    }

    /// A poll that finds nothing says nothing here: that completion may be the very next task.
    fn take_completions(&mut self) {
        let shared = &self.driver.0;
        while let Some(submit) = shared.with(|state| state.sent.front().cloned()) {
            let now = shared.queue.now();
            let outcome = submit.and_then(|()| shared.queue.wait(Duration::ZERO));
            let Some(outcome) = outcome.transpose() else {
                break;
            };
            shared.with(|state| {
                let outcome = outcome.map(|completion| {
                    state
                        .machine
                        .was_running(self.free_at.min(completion.moment));
                    Some(Completion {
                        exact: self.free_at >= completion.moment,
                        ..completion
                    })
                });
                state.empty_submits.completed(now);
                state.wait_ended(outcome, now..now);
            });
        }
    }

    fn requests(&mut self, mut next: Duration) -> Requests {
        let (now, mut requests) = (self.driver.0.queue.now(), Requests::default());
        self.driver.0.with(|state| {
            state.active_at = now;
            let bound = state.machine.policy().bound();
            if state.sent.is_empty() {
                let idles_briefly = bound.is_some() && next <= now + SHORT_IDLE;
                requests.echo = !self.is_echoing && (state.holds_back || idles_briefly);
                return;
            }
            requests.empty_submit = now >= state.empty_submits.due_at();
            if requests.empty_submit {
                state.empty_submits.made(now);
            }
            // Only a timer can tell a busy thread from a busy GPU.
            let watch = bound.map_or(LONGEST_TIMER, |bound| TIMER_SLACK.max(bound / 4));
            next = next
                .min(state.empty_submits.due_at())
                .min(now + watch.min(LONGEST_TIMER));
        });
        self.is_echoing |= requests.echo;
        if next == Duration::MAX {
            requests.timer = self.timer.take().map(|_| Duration::MAX);
        } else if self.timer.is_none_or(|due| next < due) {
            let length = next.saturating_sub(now).min(LONGEST_TIMER);
            (self.timer, requests.timer) = (Some(now + length), Some(length));
        }
        requests
    }
}

impl<Q: WorkQueue> fmt::Debug for EventLoop<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventLoop").finish_non_exhaustive()
    }
}
