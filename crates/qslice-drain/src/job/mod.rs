//! Jobs. [`AsyncJob`] is the one implementation, written as polls, which either kind of scheduler backs.

mod asynchronous;
mod begin;
mod blocking;
mod fronts;
mod inline;
mod polls;
mod pump;
mod readback;
mod state;

pub use self::{
    blocking::Job,
    state::{AsyncJob, Readback},
};
