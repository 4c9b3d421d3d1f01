//! A queue whose batches are only positions in the streams that JavaScript holds.

use std::{cell::Cell, time::Duration};

use qslice_drain::{Completion, Fault, Purpose, WorkQueue};
use wasm_bindgen::prelude::*;

use crate::duration;

#[wasm_bindgen]
extern "C" {
    /// It must neither throw nor call back.
    #[wasm_bindgen(
        typescript_type = "{ submit(stream: number, operation: number, step: number, end: number): void }"
    )]
    #[derive(Debug)]
    pub type Host;

    #[wasm_bindgen(method)]
    fn submit(this: &Host, stream: u32, operation: f64, step: u32, end: f64);

    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;
}

/// Where a batch ends. A probe is in stream 0.
#[derive(Clone, Copy, Default)]
pub(crate) struct BatchEnd {
    pub(crate) stream: u32,
    pub(crate) operation: f64,
    pub(crate) step: u32,
    /// The workgroups of that step that are in this batch or before it. Infinity means all.
    pub(crate) end: f64,
}

#[derive(Debug)]
pub(crate) struct JsQueue {
    pub(crate) host: Host,
    pub(crate) identity: String,
    /// When the oldest buffer completed, until the driver takes it.
    pub(crate) completed_at: Cell<Option<Duration>>,
}

impl WorkQueue for JsQueue {
    type Encoder = BatchEnd;
    type Buffer = BatchEnd;

    fn now(&self) -> Duration {
        duration(now())
    }

    fn begin(&self, _: Purpose) -> BatchEnd {
        BatchEnd::default()
    }

    fn close(&self, batch: BatchEnd) -> Result<BatchEnd, Fault> {
        Ok(batch)
    }

    fn submit(&self, batch: BatchEnd) -> Result<(), Fault> {
        self.host
            .submit(batch.stream, batch.operation, batch.step, batch.end);
        Ok(())
    }

    fn wait(&self, _: Duration) -> Result<Option<Completion>, Fault> {
        Ok(self.completed_at.take().map(Completion::at))
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }
}
