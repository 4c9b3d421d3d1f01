//! Times the window's frames on a plain device and under qslice, and compares their pixels.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use serde::Serialize;
use winit::{dpi::PhysicalSize, window::Window};

use crate::{
    SIZE,
    panel::Panel,
    screen::Screen,
    ticks::{PERIOD, Ticks, median},
};

const SECOND: Duration = Duration::from_secs(1);

/// Shares and times are medians over the rounds.
#[derive(Serialize)]
pub struct Figures {
    pub adapter: String,
    /// Whether every screenshot had the plain pixels, and all background work the right bits.
    pub identical: bool,
    pub frames_on_time: f64,
    pub plain_frames_on_time: f64,
    /// The background work's speed ÷ its speed alone on a plain device, ÷ the share of the time that idle frames leave.
    pub share_of_free_time: f64,
    /// A frame with no background work.
    pub plain_frame_ms: f64,
    pub frame_over_plain: f64,
    pub resizes: u32,
    /// Each frame's time in the last round.
    pub frame_ms: Vec<f64>,
    pub plain_frame_ms_under_load: Vec<f64>,
}

struct Run {
    /// Dispatches in a second: alone, and beside frames.
    rate_alone: f64,
    rate: f64,
    idle_frame_ms: f64,
    loaded: Ticks,
    pixels: Arc<egui::ColorImage>,
    is_right: bool,
}

fn input(size: PhysicalSize<u32>) -> egui::RawInput {
    let size = egui::vec2(size.width as f32, size.height as f32);
    egui::RawInput {
        screen_rect: Some(egui::Rect::from_min_size(egui::Pos2::ZERO, size)),
        ..Default::default()
    }
}

fn draw(screen: &mut Screen, size: PhysicalSize<u32>, times: &[f64]) -> Result<()> {
    screen.draw(input(size), |ui| Panel::new(true).show(ui, times, 0))
}

/// Every frame has the same picture, and so the same cost.
fn times() -> Vec<f64> {
    (0..120).map(|index| f64::from(index * 7 % 20)).collect()
}

fn frames(screen: &mut Screen, length: Duration) -> Result<Ticks> {
    let (mut ticks, times) = (Ticks::start(), times());
    while ticks.elapsed() < length {
        draw(screen, SIZE, &times)?;
        ticks.frame_done();
    }
    Ok(ticks)
}

fn run(window: &Arc<Window>, has_qslice: bool, length: Duration) -> Result<Run> {
    let mut screen = Screen::open(window, has_qslice)?;
    let idle_frame_ms = median(frames(&mut screen, SECOND)?.times);
    let mut bake = screen.bake();
    let rate_alone = bake.rate(SECOND)?;
    let baking = bake.spawn(rate_alone);
    let loaded = frames(&mut screen, length)?;
    let rate = baking.done() as f64 / loaded.elapsed().as_secs_f64();
    let pixels = screen.screenshot(input(SIZE), |ui| Panel::new(true).show(ui, &times(), 0))?;
    Ok(Run {
        rate_alone,
        rate,
        idle_frame_ms,
        loaded,
        pixels,
        is_right: baking.finish()?,
    })
}

/// Says whether the background work has the right bits afterwards.
fn resize_under_load(screen: &mut Screen, window: &Window, resizes: u32) -> Result<bool> {
    let mut bake = screen.bake();
    let rate = bake.rate(SECOND / 4)?;
    let baking = bake.spawn(rate);
    for step in 0..resizes {
        let size = PhysicalSize::new(SIZE.width - step % 61, SIZE.height - step % 47);
        let _ = window.request_inner_size(size);
        screen.resize(size);
        draw(screen, size, &[])?;
    }
    baking.finish()
}

pub fn measure(
    window: &Arc<Window>,
    rounds: u32,
    length: Duration,
    resizes: u32,
) -> Result<Figures> {
    let mut pairs = Vec::new();
    for round in 0..rounds {
        let first = round % 2 == 1;
        let mut pair = [run(window, first, length)?, run(window, !first, length)?];
        pair.rotate_left(first.into());
        pairs.push(pair);
    }
    let mut screen = Screen::open(window, true)?;
    let is_right = resize_under_load(&mut screen, window, resizes)?;
    let of = |figure: fn(&Run, &Run) -> f64| median(pairs.iter().map(|[a, b]| figure(a, b)));
    let is_same = |[a, b]: &[Run; 2]| a.is_right && b.is_right && a.pixels == b.pixels;
    let last = |side: usize| {
        pairs
            .last()
            .map_or(Vec::new(), |it| it[side].loaded.times.clone())
    };
    Ok(Figures {
        adapter: screen.adapter.clone(),
        identical: is_right && pairs.iter().all(is_same),
        frames_on_time: of(|_, wrapped| wrapped.loaded.on_time()),
        plain_frames_on_time: of(|plain, _| plain.loaded.on_time()),
        share_of_free_time: of(|plain, wrapped| {
            let free = 1.0 - plain.idle_frame_ms / (PERIOD.as_secs_f64() * 1e3);
            wrapped.rate / plain.rate_alone / free
        }),
        plain_frame_ms: of(|plain, _| plain.idle_frame_ms),
        frame_over_plain: of(|plain, wrapped| wrapped.idle_frame_ms / plain.idle_frame_ms),
        resizes,
        frame_ms: last(1),
        plain_frame_ms_under_load: last(0),
    })
}
