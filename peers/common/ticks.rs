//! A display's refresh at 60 Hz, which a virtual screen lacks, and the frames that meet it.

use std::{
    thread,
    time::{Duration, Instant},
};

pub const PERIOD: Duration = Duration::from_nanos(16_666_667);

pub struct Ticks {
    start: Instant,
    /// The tick of the frame that is being drawn.
    tick: u32,
    /// The milliseconds from each frame's tick until it was drawn.
    pub times: Vec<f64>,
}

impl Ticks {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
            tick: 0,
            times: Vec::new(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Notes that a frame has been drawn, and sleeps until the next tick.
    pub fn frame_done(&mut self) {
        let now = self.elapsed();
        let time = now.saturating_sub(PERIOD * self.tick);
        self.times.push(time.as_secs_f64() * 1e3);
        self.tick = now.div_duration_f64(PERIOD) as u32 + 1;
        thread::sleep((PERIOD * self.tick).saturating_sub(self.elapsed()));
    }

    /// The share of the ticks whose frame was drawn before the next. Each tick that a long frame skips is late.
    pub fn on_time(&self) -> f64 {
        let limit = PERIOD.as_secs_f64() * 1e3;
        self.times.iter().filter(|&&time| time <= limit).count() as f64 / f64::from(self.tick)
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
