//! Command buffers that bring results back to the host.

use std::ops::Range;

use super::{
    JobId, Machine,
    buffers::Role,
    job::{Goal, slot_of},
};
use crate::{Quantum, Slices};

impl Machine {
    /// Makes the next steps close and submit a command buffer that is no batch. Flush the job
    /// before that buffer is encoded. [`Report::readbacks`](crate::Report::readbacks) counts it
    /// once it is done.
    pub fn read_back(&mut self, job: JobId) {
        self.change(job, |slot| {
            slot.job.encoded_read.get_or_insert(Role::Readback);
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
        let slice = slot.coalescer.push_slice(&quantum, slices)?;
        slot.job.encoded_read = (!slices.remaining().is_empty()).then_some(Role::ReadSlice);
        Some(slice)
    }

    /// How many command buffers of the job's reads are done.
    pub(crate) fn read_buffers(&self, job: JobId) -> u64 {
        self.slot(job).map_or(0, |slot| slot.job.read_buffers)
    }
}
