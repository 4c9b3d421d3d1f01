//! A job whose calls are each tried once. One that gives `false` must be made again after a turn.

use std::{
    ops::Range,
    pin::pin,
    task::{Context, Poll, Waker},
};

use qslice_drain::{AsyncJob, Error, Quantum, Slices};
use qslice_wgsl::GridSlice;
use wasm_bindgen::prelude::*;

use crate::{
    duration,
    queue::{BatchEnd, JsQueue},
};

#[wasm_bindgen]
#[derive(Debug)]
pub struct Job {
    inner: AsyncJob<'static, JsQueue>,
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

    /// Offers a dispatch of `count` workgroups, of which `done` have been submitted.
    #[wasm_bindgen(js_name = pushDivisible)]
    pub fn push_divisible(
        &mut self,
        operation: f64,
        step: u32,
        kind: &str,
        count: f64,
        done: f64,
        limit: u32,
    ) -> Result<bool, JsError> {
        let (stream, count) = (self.stream, count as u64);
        let slices = Slices::new(0..count)
            .resume_at(done as u64)
            .max_granules(GridSlice::max_len(limit))
            .prefer_whole();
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
                .push_divisible(Quantum::new(kind).work(count), slices, extend),
            &self.waker,
        )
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
