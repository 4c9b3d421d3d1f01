//! A job whose calls are each tried once. One that gives `false` must be made again after a turn.

use std::{
    ops::Range,
    pin::pin,
    task::{Context, Poll, Waker},
};

use qslice_drain::{AsyncJob, Error, Quantum};
use wasm_bindgen::prelude::*;

use crate::{
    duration,
    plan::Plan,
    queue::{BatchEnd, JsQueue},
};

#[wasm_bindgen]
#[derive(Debug)]
pub struct Job {
    pub(crate) inner: AsyncJob<'static, JsQueue>,
    stream: u32,
    waker: Waker,
}

fn attempt<T>(
    call: impl Future<Output = Result<T, Error>>,
    waker: &Waker,
) -> Result<bool, JsError> {
    match pin!(call).poll(&mut Context::from_waker(waker)) {
        Poll::Ready(result) => Ok(result.map(|_| true)?),
        Poll::Pending => Ok(false),
    }
}

impl Job {
    pub(crate) fn new(inner: AsyncJob<'static, JsQueue>, stream: u32, waker: Waker) -> Self {
        Self {
            inner,
            stream,
            waker,
        }
    }
}

#[wasm_bindgen]
impl Job {
    /// Offers a quantum that ends with this step of this operation.
    pub fn push(
        &mut self,
        operation: f64,
        step: u32,
        kind: &str,
        work: f64,
    ) -> Result<bool, JsError> {
        let end = BatchEnd {
            stream: self.stream,
            operation,
            step,
            end: f64::INFINITY,
        };
        attempt(
            self.inner
                .push(Quantum::new(kind).work(work as u64), |batch| *batch = end),
            &self.waker,
        )
    }

    /// Offers a step with this plan, of whose items `done` have been submitted.
    #[wasm_bindgen(js_name = pushDivisible)]
    pub fn push_divisible(
        &mut self,
        operation: f64,
        step: u32,
        kind: &str,
        plan: &[f64],
        done: f64,
    ) -> Result<bool, JsError> {
        let plan = Plan::new(plan).ok_or_else(|| JsError::new("the step has no plan"))?;
        let (stream, slices) = (self.stream, plan.slices().resume_at(done as u64));
        let count = slices.remaining().end;
        let extend = |batch: &mut _, slice: Range<u64>| {
            let end = if slice.end < count {
                slice.end as f64
            } else {
                f64::INFINITY
            };
            *batch = BatchEnd {
                stream,
                operation,
                step,
                end,
            };
        };
        attempt(
            self.inner
                .push_divisible(plan.quantum(kind), slices, extend),
            &self.waker,
        )
    }

    /// Whether a step with this plan would be cut, even at the start of a batch.
    #[wasm_bindgen(js_name = wouldCut)]
    pub fn would_cut(&self, kind: &str, plan: &[f64]) -> bool {
        Plan::new(plan).is_some_and(|plan| self.inner.would_cut(plan.quantum(kind), &plan.slices()))
    }

    /// Submits the open batch, and waits for all that was pushed. The job's next work then counts as a new, short one.
    pub fn drain(&mut self) -> Result<bool, JsError> {
        attempt(self.inner.drain(), &self.waker)
    }

    #[wasm_bindgen(js_name = beginFrame)]
    pub fn begin_frame(&mut self, allowance: f64) -> Result<(), JsError> {
        Ok(self.inner.begin_frame(duration(allowance))?)
    }

    #[wasm_bindgen(js_name = endFrame)]
    pub fn end_frame(&mut self) -> Result<(), JsError> {
        Ok(self.inner.end_frame()?)
    }
}
