//! A queue whose batches are only positions in the streams that JavaScript holds.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use qslice_drain::{Completion, Fault, Purpose, WorkQueue};
use wasm_bindgen::prelude::*;

use crate::{duration, empty_submits::EmptySubmits};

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
    pub(crate) outstanding: Cell<u32>,
    /// That of the oldest buffer, until the driver takes it.
    pub(crate) completion: RefCell<Option<Completion>>,
    pub(crate) empty_submits: RefCell<EmptySubmits>,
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
        let ahead = self.outstanding.replace(self.outstanding.get() + 1);
        self.empty_submits
            .borrow_mut()
            .submitted(self.now(), ahead > 0);
        Ok(())
    }

    fn wait(&self, _: Duration) -> Result<Option<Completion>, Fault> {
        Ok(self.completion.take())
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }
}
