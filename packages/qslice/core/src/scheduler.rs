//! A shared scheduler and its driver.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::Wake,
    time::Duration,
};

use qslice_drain::{
    CancelToken, Completion, Driver, Pace, PauseToken, Policy, PolicyError, Priority,
    SharedScheduler, Traced, Tracer, WorkQueue,
};
use wasm_bindgen::prelude::*;

use crate::{
    duration,
    job::Job,
    ms,
    queue::{Host, JsQueue},
};

/// Whether the driver or a job has been woken, and the streams of those jobs.
#[derive(Debug, Default)]
struct Woken {
    any: AtomicBool,
    streams: Mutex<Vec<u32>>,
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.any.store(true, Relaxed);
    }
}

struct JobWaker {
    stream: u32,
    woken: Arc<Woken>,
}

impl Wake for JobWaker {
    fn wake(self: Arc<Self>) {
        self.woken.any.store(true, Relaxed);
        if let Ok(mut streams) = self.woken.streams.lock() {
            streams.push(self.stream);
        }
    }
}

/// The microseconds of idle that the policy asked for before the buffer that completed last.
#[derive(Clone, Debug, Default)]
struct RequestedIdle(Arc<AtomicU64>);

impl Tracer for RequestedIdle {
    fn attach(&mut self, _: Duration) {}

    fn trace(&mut self, buffer: &Traced<'_>) {
        self.0
            .store(buffer.requested_idle.as_micros() as u64, Relaxed);
    }
}

/// JavaScript has checked both numbers, and the text of a `PolicyError` would add code to print them.
fn policy(bound: f64, duty: f64) -> Result<Policy, JsError> {
    let build = || {
        let policy = Policy::stop_within(duration(bound))?;
        Ok(if duty < 1.0 {
            policy.with_pace(Pace::duty(duty)?)
        } else {
            policy
        })
    };
    build().map_err(|_: PolicyError| JsError::new("the bound or the duty is out of range"))
}

#[wasm_bindgen]
#[derive(Debug)]
pub struct Scheduler {
    shared: SharedScheduler<JsQueue>,
    driver: Driver<JsQueue>,
    woken: Arc<Woken>,
    pause: PauseToken,
    idle: RequestedIdle,
}

#[wasm_bindgen]
impl Scheduler {
    #[wasm_bindgen(constructor)]
    pub fn new(host: Host, identity: String, bound: f64, duty: f64) -> Result<Self, JsError> {
        let (outstanding, completion, empty_submits) = Default::default();
        let queue = JsQueue {
            host,
            identity,
            outstanding,
            completion,
            empty_submits,
        };
        let ((shared, driver), idle) = (
            SharedScheduler::with_driver(queue, policy(bound, duty)?),
            RequestedIdle::default(),
        );
        // A frozen tab is no hang, and the browser has a watchdog of its own.
        let shared = shared
            .with_wait_limit(duration(f64::MAX))
            .with_tracer(idle.clone());
        Ok(Self {
            shared,
            driver,
            woken: Arc::default(),
            pause: PauseToken::new(),
            idle,
        })
    }

    /// `priority` is 0, 1 or 2.
    pub fn job(&self, stream: u32, priority: u32) -> Job {
        let priority = [Priority::Low, Priority::Normal, Priority::High][priority.min(2) as usize];
        let job = self
            .shared
            .async_job(&CancelToken::new())
            .with_priority(priority)
            .with_pause(&self.pause);
        let woken = self.woken.clone();
        Job::new(job, stream, Arc::new(JobWaker { stream, woken }).into())
    }

    /// Does all that is due, and gives the moment for the next turn.
    pub fn turn(&mut self) -> f64 {
        ms(self
            .driver
            .turn(&self.woken.clone().into())
            .unwrap_or(Duration::MAX))
    }

    /// Whether a batch is held back from an empty queue, for another reason than a duty's idle.
    #[wasm_bindgen(js_name = isHoldingBack)]
    pub fn is_holding_back(&self) -> bool {
        self.driver.is_holding_back()
    }

    /// Whether the driver or a job has been woken since the last call.
    #[wasm_bindgen(js_name = takeWoken)]
    pub fn take_woken(&self) -> bool {
        self.woken.any.swap(false, Relaxed)
    }

    /// The streams whose jobs have been woken since the last call.
    #[wasm_bindgen(js_name = takeWokenStreams)]
    pub fn take_woken_streams(&self) -> Vec<u32> {
        let streams = self.woken.streams.lock();
        streams.map_or_else(|_| Vec::new(), |mut streams| std::mem::take(&mut streams))
    }

    /// The oldest buffer has not been reported complete, although the event loop has had its turn.
    #[wasm_bindgen(js_name = stillRunning)]
    pub fn still_running(&mut self) {
        self.driver.wait(Duration::ZERO);
    }

    /// The oldest buffer is complete. Unless `exact`, the report may have been held up. This gives the
    /// idle that was asked for before it.
    pub fn completed(&mut self, moment: f64, exact: bool) -> f64 {
        let (queue, moment) = (self.shared.queue(), duration(moment));
        queue.outstanding.set(queue.outstanding.get() - 1);
        queue.empty_submits.borrow_mut().completed(moment);
        queue.completion.replace(Some(if exact {
            Completion::at(moment)
        } else {
            Completion::by(moment)
        }));
        self.driver.wait(Duration::ZERO);
        self.idle.0.load(Relaxed) as f64 / 1e3
    }

    /// When an empty submit should prompt the browser to deliver a completion that is awaited.
    #[wasm_bindgen(js_name = emptySubmitDueAt)]
    pub fn empty_submit_due_at(&self) -> f64 {
        ms(self.shared.queue().empty_submits.borrow().due_at())
    }

    #[wasm_bindgen(js_name = madeEmptySubmit)]
    pub fn made_empty_submit(&self) {
        let queue = self.shared.queue();
        queue.empty_submits.borrow_mut().made(queue.now());
    }

    #[wasm_bindgen(js_name = setPolicy)]
    pub fn set_policy(&self, bound: f64, duty: f64) -> Result<(), JsError> {
        Ok(self.shared.set_policy(policy(bound, duty)?)?)
    }

    #[wasm_bindgen(js_name = setPaused)]
    pub fn set_paused(&self, paused: bool) {
        if paused {
            self.pause.pause()
        } else {
            self.pause.resume()
        }
    }

    #[wasm_bindgen(js_name = saveCosts)]
    pub fn save_costs(&self) -> String {
        self.shared.save_costs()
    }

    #[wasm_bindgen(js_name = loadCosts)]
    pub fn load_costs(&self, text: &str) -> Result<(), JsError> {
        Ok(self.shared.load_costs(text)?)
    }
}
