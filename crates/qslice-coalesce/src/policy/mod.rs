//! The time-bound policy: how much a batch may hold, and when it may be submitted.
//!
//! A scheduler tells the [`Controller`]'s [`Queue`] of each submit and completion. It gives
//! [`Controller::batch_limits`] to [`Coalescer::set_limits`](crate::Coalescer::set_limits) before it fills a batch, asks
//! [`Controller::submit_at`] when to submit that, and passes each [`Timing::sample`] to
//! [`Coalescer::learn`](crate::Coalescer::learn).
//!
//! | Its files, in the order to read them | What each answers |
//! |---|---|
//! | `controller` | How long may a batch be, and how much work may be in flight? |
//! | `delay` | How long does the queue take to report a completion? |
//! | `queue`, `submits` | When will the work in flight end, and how long did it take? |
//! | `estimate`, `costs`, `learning`, `table` | What does each kind cost? |
//! | `new_kinds`, `warm_start` | What does a kind cost that has never run? |
//! | `jumps` | What if a cost changes all at once? |
//! | `sizing`, `plateau` | Does this quantum fit the open batch, and how long is the next slice? |
//! | `producer` | How fast does the program push? |
//!
//! Nothing here reads a clock. All times are seconds.

#![allow(
    clippy::manual_clamp,
    reason = "its panic brings float formatting into the WebAssembly"
)]

mod controller;
mod costs;
mod delay;
mod estimate;
mod jumps;
mod learning;
mod new_kinds;
mod plateau;
mod producer;
mod queue;
mod sizing;
mod submits;
mod table;
mod warm_start;

pub use self::{
    controller::Controller,
    delay::Delay,
    estimate::{Estimate, Observation},
    producer::Producer,
    queue::{Load, Notice, Queue, Timing},
    sizing::Limits,
};
pub(crate) use self::{
    costs::{CostModel, Sums},
    sizing::{Cut, Sizing, last_that_fits},
    table::Query,
};

/// No measurement is trusted beyond this: a woken thread is late by about as much.
const JITTER: f64 = 30e-6;
/// The most that costs fall in one round trip while the delay hides them. Any more overshoots the window.
const SLOW_START: f64 = 2.5;
