//! Times frames without load and then under it, and ends with a screenshot.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use bevy::{
    prelude::*,
    render::view::screenshot::{Screenshot, ScreenshotCaptured},
};
use serde::Serialize;

use crate::{
    bake::{Bake, Baking},
    ticks::{PERIOD, Ticks, median},
};

/// It includes the first frames, in which Bevy compiles its shaders.
const IDLE_FRAMES: usize = 180;

#[derive(Clone, Default, Serialize)]
struct Figures {
    adapter: String,
    /// A frame with no background work.
    frame_ms: f64,
    frames_on_time: f64,
    /// The background work's speed ÷ its speed alone, ÷ the share of the time that idle frames leave.
    share_of_free_time: f64,
    background_is_right: bool,
    /// A hash of a screenshot that was taken under load.
    pixels: String,
}

#[derive(Resource)]
pub struct Measurement {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// The work is first here, and then running.
    bake: Option<Bake>,
    baking: Option<Baking>,
    rate_alone: f64,
    length: Duration,
    ticks: Ticks,
    is_over: bool,
    figures: Figures,
}

impl Measurement {
    pub fn new(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        mut bake: Bake,
        length: Duration,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            device: device.clone(),
            queue: queue.clone(),
            rate_alone: bake.rate(Duration::from_secs(2))?,
            bake: Some(bake),
            baking: None,
            length,
            ticks: Ticks::start(),
            is_over: false,
            figures: Figures {
                adapter: device.adapter_info().name,
                ..default()
            },
        })
    }

    /// It stands still for the screenshot.
    pub fn scene_time(&self) -> f32 {
        if self.is_over {
            1.0
        } else {
            self.ticks.elapsed().as_secs_f32()
        }
    }
}

pub fn between_frames(mut commands: Commands, this: ResMut<Measurement>) -> Result {
    let this = this.into_inner();
    this.device.poll(wgpu::PollType::Wait {
        submission_index: Some(this.queue.submit([])),
        timeout: None,
    })?;
    this.ticks.frame_done();
    if let Some(bake) = this.bake.take_if(|_| this.ticks.times.len() >= IDLE_FRAMES) {
        this.figures.frame_ms = median(this.ticks.times.iter().copied());
        (this.baking, this.ticks) = (Some(bake.spawn(this.rate_alone)), Ticks::start());
    }
    let elapsed = this.ticks.elapsed();
    if let Some(baking) = &this.baking
        && elapsed >= this.length
        && !std::mem::replace(&mut this.is_over, true)
    {
        let free = 1.0 - this.figures.frame_ms / (PERIOD.as_secs_f64() * 1e3);
        let rate = baking.done() as f64 / elapsed.as_secs_f64();
        this.figures.share_of_free_time = rate / this.rate_alone / free;
        this.figures.frames_on_time = this.ticks.on_time();
        commands.spawn(Screenshot::primary_window()).observe(finish);
    }
    Ok(())
}

fn finish(
    screenshot: On<ScreenshotCaptured>,
    mut this: ResMut<Measurement>,
    mut exit: MessageWriter<AppExit>,
) -> Result {
    let is_right = this.baking.take().map(Baking::finish).transpose()? == Some(true);
    let pixels = BuildHasherDefault::<DefaultHasher>::default().hash_one(&screenshot.image.data);
    let figures = Figures {
        background_is_right: is_right,
        pixels: format!("{pixels:016x}"),
        ..this.figures.clone()
    };
    println!("{}", serde_json::to_string(&figures)?);
    exit.write(AppExit::from_code((!is_right).into()));
    Ok(())
}
