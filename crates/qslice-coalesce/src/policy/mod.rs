//! The time-bound policy: how much a batch may hold, and when it may be submitted.
//!
//! | Read in this order | It answers |
//! |---|---|
//! | `controller` | How long may a batch be, and how much work may be in flight? |
//! | `delay` | How long does the queue take to report a completion? |
//! | `queue`, `submits` | When will the work in flight end, and how long did it take? |
//! | `estimate`, `costs`, `learning`, `table` | What does each kind cost? |
//! | `newcomers`, `warm_start` | What does a kind cost that has never run? |
//! | `jumps` | What if a cost changes all at once? |
//! | `sizing`, `plateau` | Does this quantum fit the open batch, and how long is the next slice? |
//! | `producer` | Should a batch close before it is full? |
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
mod newcomers;
mod plateau;
mod producer;
mod queue;
mod sizing;
mod submits;
mod table;
mod warm_start;

pub use self::{
    controller::Controller,
    estimate::{Estimate, Observation},
    producer::Producer,
    queue::{Load, Notice, Timing},
    sizing::Limits,
};
pub(crate) use self::{
    costs::{CostModel, Sums, Term},
    sizing::{Cut, Sizing, last_that_fits},
    table::{CAPACITY, Query},
};

/// No measurement is trusted beyond this: a woken thread is late by about as much.
const JITTER: f64 = 30e-6;
/// The most that costs fall in one round trip while the delay hides them. Any more overshoots the window.
const SLOW_START: f64 = 2.5;
