use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use parking_lot::Mutex;
use qslice_drain::{CancelToken, Completion, Fault, GpuSpan, PauseToken, Purpose, WorkQueue};
use rand::SeedableRng;

use crate::{
    Cost, Device, Mishap, SimBuffer, Submission,
    device::{capped, round_down, round_up, within},
    gpu::Gpu,
    mishap::Mishaps,
};

/// A modelled command buffer that is being filled.
#[derive(Debug)]
pub struct SimEncoder {
    pub(crate) queue: SimQueue,
    pub(crate) buffer: SimBuffer,
}

impl SimEncoder {
    /// Encodes one quantum or slice, which moves the clock on by its time on the host.
    pub fn run(&mut self, cost: Cost) {
        self.queue.advance(cost.on_host(self.queue.device().encode));
        self.buffer.gpu += capped(cost.gpu);
        self.buffer.pieces += 1;
    }

    /// Has `effect` called when the buffer completes, after those added before it.
    pub fn then(&mut self, effect: impl FnOnce() + Send + 'static) {
        self.buffer.effects.push(Box::new(effect));
    }

    /// Makes the whole buffer invalid, as one bad dispatch does on a real device.
    pub fn invalidate(&mut self, message: &str) {
        self.buffer.fault = Some(Fault::Invalid(message.to_owned()));
    }
}

/// A modelled GPU and its virtual clock. Clones share them.
#[derive(Clone, Debug)]
pub struct SimQueue {
    device: Device,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    now: Duration,
    gpu: Gpu,
    running: VecDeque<(Submission, SimBuffer)>,
    log: Option<Vec<Submission>>,
    cancel: Option<(Duration, CancelToken)>,
    /// The moments at which a token is to be paused, or else resumed, in order.
    pauses: VecDeque<(Duration, PauseToken, bool)>,
    notices_late: bool,
    submit_blocks: bool,
    timestamp_step: Option<Duration>,
    times_all: bool,
    mishaps: Mishaps,
    /// The slowdown at first and in the end, and the time constant between them.
    heating: Option<(Range<f64>, Duration)>,
    busy: Duration,
}

impl State {
    fn slowdown(&self) -> f64 {
        self.heating
            .as_ref()
            .map_or(1.0, |(Range { start, end }, time)| {
                end + (start - end) * (-self.busy.div_duration_f64(*time)).exp()
            })
    }
    fn advance_to(&mut self, moment: Duration) {
        self.now = self.now.max(moment);
        if let Some((_, token)) = self.cancel.take_if(|(at, _)| *at <= self.now) {
            token.cancel();
        }
        let due = self.pauses.partition_point(|(at, ..)| *at <= self.now);
        for (_, token, pause) in self.pauses.drain(..due) {
            if pause { token.pause() } else { token.resume() }
        }
    }

    fn next_event(&self) -> Duration {
        let cancel = self.cancel.as_ref().map_or(Duration::MAX, |it| it.0);
        self.pauses.front().map_or(cancel, |it| it.0.min(cancel))
    }
}

impl SimQueue {
    /// An idle device at time zero. Each completion is stamped with its true moment even if
    /// the host is busy, as a waiting thread would stamp it.
    pub fn new(device: Device) -> Self {
        let (device, state) = (device.capped(), Arc::default());
        Self { device, state }
    }

    fn with(self, change: impl FnOnce(&mut State)) -> Self {
        change(&mut self.state.lock());
        self
    }

    /// Seeds the device's random delays. The default seed is 0.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        self.with(|state| state.gpu.rng = SeedableRng::seed_from_u64(seed))
    }

    /// A busy host sees a completion only when it next polls, and can't tell when it was.
    #[must_use]
    pub fn with_late_notice(self) -> Self {
        self.with(|state| state.notices_late = true)
    }

    /// A submit waits until the buffer before it has ended, as lavapipe's does.
    #[must_use]
    pub fn with_blocking_submit(self) -> Self {
        self.with(|state| state.submit_blocks = true)
    }

    /// The device has timestamps, which move in steps of `step`.
    #[must_use]
    pub fn with_timestamps(self, step: Duration) -> Self {
        self.with(|state| state.timestamp_step = Some(step))
    }

    /// The chip heats as it works, or cools. Quanta take `slowdown.start` times their cost at first,
    /// and approach `slowdown.end` times it, with `time` of work as the time constant. Factors are
    /// kept within 0 to 1,000.
    #[must_use]
    pub fn with_heating(self, slowdown: Range<f64>, time: Duration) -> Self {
        let heating = (
            within(slowdown.start, 1e3)..within(slowdown.end, 1e3),
            time.max(Duration::from_nanos(1)),
        );
        self.with(|state| state.heating = Some(heating))
    }

    /// How many times their cost quanta take now.
    pub fn slowdown(&self) -> f64 {
        self.state.lock().slowdown()
    }

    /// Plants a fault. It spares buffers that are already submitted.
    #[must_use]
    pub fn with_mishap(self, mishap: Mishap) -> Self {
        self.with(|state| state.mishaps.plant(mishap))
    }

    /// Keeps every [`Submission`] for [`log`](Self::log).
    #[must_use]
    pub fn with_log(self) -> Self {
        self.with(|state| state.log = Some(Vec::new()))
    }

    /// Cancels `token` when the clock reaches `moment`.
    pub fn cancel_at(&self, moment: Duration, token: &CancelToken) {
        let mut state = self.state.lock();
        state.cancel = Some((moment, token.clone()));
        state.advance_to(Duration::ZERO);
    }

    /// Pauses `token` when the clock reaches the start of `span`, and resumes it at the end.
    pub fn pause_during(&self, span: Range<Duration>, token: &PauseToken) {
        let mut state = self.state.lock();
        for (moment, pause) in [(span.start, true), (span.end.max(span.start), false)] {
            let index = state.pauses.partition_point(|(at, ..)| *at <= moment);
            state.pauses.insert(index, (moment, token.clone(), pause));
        }
        state.advance_to(Duration::ZERO);
    }

    /// The moment of the next planted cancel, pause or resume.
    pub(crate) fn next_event(&self) -> Duration {
        self.state.lock().next_event()
    }

    /// Lets the host spend time on something else.
    pub fn advance(&self, time: Duration) {
        let mut state = self.state.lock();
        let moment = state.now + capped(time);
        state.advance_to(moment);
    }

    /// Queues work that goes around the scheduler, such as a frame's rendering, and gives its span
    /// on the GPU. It costs the host nothing.
    pub fn occupy(&self, time: Duration) -> Range<Duration> {
        let mut state = self.state.lock();
        let start = state.gpu.free_at.max(state.now + self.device.launch);
        state.gpu.free_at = start + capped(time);
        start..state.gpu.free_at
    }

    /// The submissions so far. Empty without [`with_log`](Self::with_log).
    pub fn log(&self) -> Vec<Submission> {
        self.state.lock().log.clone().unwrap_or_default()
    }

    /// The same without a copy, unless a clone of the queue may still ask for it.
    pub(crate) fn into_log(self) -> Vec<Submission> {
        let log = Arc::try_unwrap(self.state).map_or_else(
            |state| state.lock().log.clone(),
            |state| state.into_inner().log,
        );
        log.unwrap_or_default()
    }

    /// The device that it models.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the host's clock shows at a true moment.
    fn on_clock(&self, moment: Duration) -> Duration {
        round_down(moment, self.device.clock)
    }

    /// The true moment at which a wait from `now` ends, if it is to last until the host's clock
    /// shows `until`.
    fn timer_fires(&self, now: Duration, until: Duration) -> Duration {
        let (device, until) = (&self.device, round_up(until, self.device.clock));
        if until <= now {
            return now;
        }
        round_up(until, device.timer).saturating_add(device.timer_late)
    }
}

impl WorkQueue for SimQueue {
    type Encoder = SimEncoder;
    type Buffer = SimBuffer;

    fn now(&self) -> Duration {
        self.on_clock(self.state.lock().now)
    }

    fn begin(&self, purpose: Purpose) -> SimEncoder {
        let buffer = SimBuffer {
            purpose,
            gpu: Duration::ZERO,
            pieces: 0,
            cuttable: false,
            effects: Vec::new(),
            fault: None,
        };
        let queue = self.clone();
        SimEncoder { queue, buffer }
    }

    fn close(&self, mut encoder: SimEncoder) -> Result<SimBuffer, Fault> {
        match encoder.buffer.fault.take() {
            Some(fault) => Err(fault),
            None => Ok(encoder.buffer),
        }
    }

    fn submit(&self, mut buffer: SimBuffer) -> Result<(), Fault> {
        let (device, mut state) = (self.device, self.state.lock());
        let start = state.now;
        state.mishaps.check(start)?;
        let unblocked = if state.submit_blocks {
            start.max(state.gpu.free_at + device.notice)
        } else {
            start
        };
        let end = unblocked + device.submit;
        state.advance_to(end);
        if state.heating.is_some() {
            buffer.gpu = buffer.gpu.mul_f64(state.slowdown());
            state.busy += buffer.gpu;
        }
        let gpu = state.gpu.run(&device, end, buffer.gpu);
        let known = state
            .running
            .partition_point(|(earlier, _)| earlier.known_at <= start);
        let mut submission = Submission {
            purpose: buffer.purpose,
            pieces: buffer.pieces,
            cuttable: buffer.cuttable,
            submit: start..end,
            gpu,
            known_at: state.gpu.notice(&device),
            ahead: state.running.len() - known,
        };
        buffer.fault = state.mishaps.apply(&mut submission).err();
        if let Some(log) = &mut state.log {
            log.push(submission.clone());
        }
        state.running.push_back((submission, buffer));
        Ok(())
    }

    fn wait(&self, until: Duration) -> Result<Option<Completion>, Fault> {
        let mut state = self.state.lock();
        let (now, limit) = (state.now, self.timer_fires(state.now, until));
        let ready = state
            .running
            .front()
            .is_some_and(|(oldest, _)| oldest.known_at <= limit);
        let Some((submission, buffer)) = ready.then(|| state.running.pop_front()).flatten() else {
            state.advance_to(limit);
            return Ok(None);
        };
        state.advance_to(submission.known_at);
        if let Some(fault) = buffer.fault {
            return Err(fault);
        }
        let mut completion = if state.notices_late && submission.known_at <= now {
            Completion::by(self.on_clock(now))
        } else {
            Completion::at(self.on_clock(submission.known_at))
        };
        if let Some(step) = state
            .timestamp_step
            .filter(|_| state.times_all || buffer.purpose == Purpose::TimedBatch)
        {
            let stamp = |moment| round_down(moment, step);
            completion = completion.ran(GpuSpan::OnHostClock(
                stamp(submission.gpu.start)..stamp(submission.gpu.end),
            ));
        }
        drop(state);
        buffer.effects.into_iter().for_each(|effect| effect());
        Ok(Some(completion))
    }

    fn time_all(&self) {
        self.state.lock().times_all = true;
    }

    fn idle(&self, until: Duration, cancel: &CancelToken) {
        let mut state = self.state.lock();
        let until = self.timer_fires(state.now, until);
        while state.now < until && !cancel.is_cancelled() {
            let next = state.next_event().min(until);
            if next == Duration::MAX {
                // Only another thread can end this pause, so it passes in real time.
                drop(state);
                cancel.sleep(Duration::MAX);
                return;
            }
            state.advance_to(next);
        }
    }

    fn identity(&self) -> String {
        "simulator".into()
    }
}
