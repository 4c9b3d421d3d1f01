//! Decides when a GPU queue should idle, and for how long.
//!
//! *Idle* is time when the queue is left empty on purpose, so that the compositor or the chip
//! gets a rest. A [`Pace`] asks for it after every batch, every so often, or up to a duty
//! cycle. A [`Pacer`] follows one: it is told the time, and never sleeps. All moments are
//! [`Duration`](std::time::Duration)s since any one origin.
//!
//! ```
//! use std::time::Duration;
//! use qslice_pace::{Pace, Pacer};
//!
//! let ms = Duration::from_millis;
//! let mut pacer = Pacer::new(Pace::duty(0.75)?);
//!
//! pacer.submitted(ms(0));
//! assert!(pacer.is_due(ms(1))); // so drain the queue before the next batch
//! pacer.drained(ms(30));
//! assert_eq!(pacer.idle_until(ms(30)), Some(ms(40))); // 30 ms busy, 10 ms idle
//! assert_eq!(pacer.idle_until(ms(41)), None); // the caller slept a little long
//!
//! let idle = pacer.idle();
//! assert_eq!((idle.requested, idle.observed), (ms(10), ms(11)));
//! # Ok::<(), qslice_pace::Error>(())
//! ```

mod error;
mod pace;
mod pacer;

pub use error::Error;
pub use pace::{Every, Pace, Rest};
pub use pacer::{Idle, Pacer};
