//! Command buffers that bring results back to the host.

use std::ops::Range;

use super::{
    JobId, Machine,
    job::{Goal, slot_of},
};
use crate::{Quantum, Slices};

impl Machine {
    /// Makes the next steps close and submit a command buffer that is no batch. Flush the job
    /// before that buffer is encoded. [`Report::readbacks`](crate::Report::readbacks) counts it
    /// once it is done.
    pub fn read_back(&mut self, job: JobId) {
        self.change(job, |slot| {
            slot.job.readback_encoded = true;
            slot.seal();
        });
    }

    /// Gives the next slice of a long read, which is sized and paced like a batch and moves no
    /// position. Encode it and call [`read_back`](Self::read_back). On `None`, follow the steps and
    /// ask again. The job must be flushed.
    pub(crate) fn accept_read(&mut self, job: JobId, slices: &mut Slices) -> Option<Range<u64>> {
        let slot = slot_of(&mut self.slots, job)?;
        if !slot.job.has_room() {
            slot.ask_for_room(Goal::RoomToRead);
            return None;
        }
        let quantum = Quantum::new("readback").dispatches(0);
        slot.producer.pushed();
        slot.coalescer.push_slice(&quantum, slices)
    }
}
