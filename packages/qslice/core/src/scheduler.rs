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
    CancelToken, Event, EventLoop, Pace, PauseToken, Policy, PolicyError, Priority, Quantum,
    SharedScheduler, Traced, Tracer,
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
    driver: EventLoop<JsQueue>,
    woken: Arc<Woken>,
    pause: PauseToken,
    idle: RequestedIdle,
}

#[wasm_bindgen]
impl Scheduler {
    #[wasm_bindgen(constructor)]
    pub fn new(host: Host, identity: String, bound: f64, duty: f64) -> Result<Self, JsError> {
        let completed_at = Default::default();
        let queue = JsQueue {
            host,
            identity,
            completed_at,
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
            driver: EventLoop::new(driver),
            woken: Arc::default(),
            pause: PauseToken::new(),
            idle,
        })
    }

    /// `priority` is 0, 1 or 2, and `duty` is as for `set_background`.
    pub fn job(&self, stream: u32, priority: u32, duty: f64) -> Job {
        let priority = [Priority::Low, Priority::Normal, Priority::High][priority.min(2) as usize];
        let job = self
            .shared
            .async_job(&CancelToken::new())
            .with_priority(priority)
            .with_pause(&self.pause);
        let woken = self.woken.clone();
        let job = Job::new(job, stream, Arc::new(JobWaker { stream, woken }).into());
        if duty > 0.0 {
            self.set_background(&job, duty);
        }
        job
    }

    /// With a duty above zero the job runs between frames, for at most that share of the time.
    #[wasm_bindgen(js_name = setBackground)]
    pub fn set_background(&self, job: &Job, duty: f64) {
        let duty = (duty > 0.0).then_some(duty);
        self.shared.set_background(job.inner.id(), duty);
    }

    /// The drawing of a canvas has been submitted. The first of each frame `starts_frame`.
    pub fn drew(&self, starts_frame: bool) {
        self.shared.drawing_began(starts_frame);
        self.shared.drawing_ended();
    }

    /// Takes an event in: 0 for a wake, 1 for the timer, 2 for an echo, and 3 for the oldest buffer's completion at `moment`.
    /// It gives the length of a new timer or else NaN, and whether to make an echo and an empty submit.
    pub fn handle(&mut self, event: usize, moment: f64) -> Vec<f64> {
        let event = [Event::Woken, Event::Timer, Event::Echo, Event::Completion][event % 4];
        let completed_at = (event == Event::Completion).then(|| duration(moment));
        self.shared.queue().completed_at.set(completed_at);
        let requests = self.driver.handle(event, &self.woken.clone().into());
        let requests = requests.unwrap_or_default();
        let length = |timer| {
            if timer < Duration::MAX {
                ms(timer)
            } else {
                f64::INFINITY
            }
        };
        let timer = requests.timer.map_or(f64::NAN, length);
        vec![timer, requests.echo.into(), requests.empty_submit.into()]
    }

    /// The p99 delay and the stop time that results, or nothing if the delay is short.
    #[wasm_bindgen(js_name = longDelay)]
    pub fn long_delay(&self) -> Vec<f64> {
        let figures = self.driver.long_delay();
        figures.map_or_else(Vec::new, |(delay, stop)| vec![ms(delay), ms(stop)])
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

    /// The idle that was asked for before the buffer that completed last.
    #[wasm_bindgen(js_name = requestedIdle)]
    pub fn requested_idle(&self) -> f64 {
        self.idle.0.load(Relaxed) as f64 / 1e3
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

    /// NaN if the loaded costs don't hold this kind.
    #[wasm_bindgen(js_name = loadedCost)]
    pub fn loaded_cost(&self, kind: &str, work: f64) -> f64 {
        let quantum = Quantum::new(kind).work(work as u64);
        self.shared.loaded_cost(&quantum).map_or(f64::NAN, ms)
    }

    #[wasm_bindgen(js_name = loadCosts)]
    pub fn load_costs(&self, text: &str) -> Result<(), JsError> {
        Ok(self.shared.load_costs(text)?)
    }
}
