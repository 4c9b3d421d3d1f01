//! The frame loop example's renderer at 60 Hz on the real device, while another thread has vello draw without rest.
//!
//! A tick is on time if its frame is drawn before the next, so each tick that a long frame skips is late.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use qslice::{Policy, Priority, wrap::v30::Wrapper};

use crate::{
    painter::{Painter, texture},
    rounds::{ms, percentile},
    scene::{SIZE, Scene},
};

const FRAME: Duration = Duration::from_nanos(16_666_667);
const RUN: Duration = Duration::from_secs(10);

pub fn run(
    (device, queue): (&wgpu::Device, &wgpu::Queue),
    plain: Painter,
    drawing: &vello::Scene,
    expected: &[u8],
    policy: Policy,
) -> Result<()> {
    let (wrapped_device, wrapped_queue, _handle) = Wrapper::new()
        .with_priority(Priority::Low)
        .wrap_device(device, queue, policy)?;
    let wrapped = Painter::new(&wrapped_device, &wrapped_queue)?;
    println!("| vello | Ticks on time | p99 frame ms | vello's frame ms |\n|---|--:|--:|--:|");
    for (name, mut painter) in [
        ("Plain".into(), plain),
        (format!("Wrapped, `{policy}`"), wrapped),
    ] {
        let mut paint = || {
            let (wall, pixels) = painter.timed_frame(drawing)?;
            ensure!(pixels == expected, "the pixels differ");
            Ok(wall)
        };
        // Discarded: they compile shaders and teach the scheduler.
        (0..3).try_for_each(|_| paint().map(drop))?;
        let (frames, walls) = thread::scope(|scope| {
            let (renderer, mut walls) = (scope.spawn(|| render(device, queue)), Vec::new());
            while !renderer.is_finished() {
                walls.push(paint()?);
            }
            anyhow::Ok((renderer.join().expect("the renderer doesn't panic")?, walls))
        })?;
        let on_time = frames.iter().filter(|&&time| time <= FRAME).count();
        println!(
            "| {name} | {:.1}% | {:.1} | {:.0} |",
            100.0 * on_time as f64 / RUN.div_duration_f64(FRAME).ceil(),
            percentile(frames.into_iter().map(ms), 0.99),
            percentile(walls, 0.5)
        );
    }
    Ok(())
}

/// Gives each frame's time, from its tick until the GPU has drawn it.
fn render(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Vec<Duration>> {
    let target = texture(device, SIZE, wgpu::TextureUsages::RENDER_ATTACHMENT);
    let scene = Scene::new(device, queue, target.format());
    let draw = |seconds| {
        device.poll(wgpu::PollType::Wait {
            submission_index: scene.draw(&target, seconds, 0.5),
            timeout: None,
        })
    };
    // The driver compiles the scene's shaders at its first frame.
    draw(0.0)?;
    let (start, mut next_tick, mut frames) = (Instant::now(), Duration::ZERO, Vec::new());
    while next_tick < RUN {
        thread::sleep(next_tick.saturating_sub(start.elapsed()));
        draw(next_tick.as_secs_f32())?;
        frames.push(start.elapsed() - next_tick);
        next_tick = FRAME * (start.elapsed().div_duration_f64(FRAME) as u32 + 1);
    }
    Ok(frames)
}
