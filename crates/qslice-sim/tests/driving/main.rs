//! Each way of driving the scheduler, in virtual time.

mod background;
mod crowds;
mod event_loop;
mod executor;
mod frames;
mod futures;
mod priorities;
mod reads;
mod settings;
mod stopping;
mod turns;

use std::time::Duration;

const US: fn(u64) -> Duration = Duration::from_micros;
const MS: fn(u64) -> Duration = Duration::from_millis;
