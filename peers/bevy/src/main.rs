//! An unmodified Bevy scene with long compute work behind it, on a plain device or on a wrapped one.

#[path = "../../common/bake.rs"]
mod bake;
mod measure;
#[path = "../../common/ticks.rs"]
mod ticks;

use std::time::Duration;

use anyhow::{Result, ensure};
use bevy::{
    color::palettes::css,
    prelude::*,
    render::{
        RenderPlugin,
        renderer::{RenderAdapter, RenderAdapterInfo, RenderInstance, RenderQueue},
        settings::RenderCreation,
    },
    window::PresentMode,
    winit::WinitSettings,
};
use clap::Parser;
use pollster::block_on;
use qslice::{
    Policy,
    wrap::v30::{BackgroundQueue, Wrapper},
};

use crate::{bake::Bake, measure::Measurement};

/// Runs an unmodified Bevy scene beside heavy background work, and prints its figures as JSON
#[derive(Parser)]
struct Args {
    /// Use a plain device, with one queue
    #[arg(long)]
    plain: bool,
    /// The seconds of frames under load
    #[arg(long, default_value = "8")]
    seconds: u32,
}

#[derive(Component)]
struct Spin(f32);

fn set_up(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<ColorMaterial>>,
) {
    commands.spawn((Camera2d, Msaa::Off));
    let colors = [css::ORANGE, css::TEAL, css::GOLD, css::STEEL_BLUE];
    for (index, color) in (0..).zip(colors) {
        commands.spawn((
            Mesh2d(meshes.add(RegularPolygon::new(24.0, 3 + index))),
            MeshMaterial2d(materials.add(Color::from(color))),
            Transform::from_xyz(56.0 * index as f32 - 84.0, 0.0, 0.0),
            Spin(1.0 + index as f32),
        ));
    }
}

fn spin(measurement: Res<Measurement>, mut shapes: Query<(&mut Transform, &Spin)>) {
    for (mut transform, Spin(speed)) in &mut shapes {
        transform.rotation = Quat::from_rotation_z(speed * measurement.scene_time());
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let desc = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    let mut instance = wgpu::Instance::new(desc);
    if !args.plain {
        let policy = Policy::stop_within(Duration::from_millis(16))?;
        instance = Wrapper::new().wrap_instance(&instance, policy).0;
    }
    let adapter = block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_limits: adapter.limits(),
        ..default()
    }))?;
    let bake = if args.plain {
        Bake::new(&device, &queue)
    } else {
        Bake::new(&device, &*BackgroundQueue::new(&device)?)
    };
    let length = Duration::from_secs(args.seconds.into());
    let measurement = Measurement::new(&device, &queue, bake, length)?;

    let render = RenderPlugin {
        render_creation: RenderCreation::manual(
            device.into(),
            RenderQueue::new(queue),
            RenderAdapterInfo::new(adapter.get_info()),
            RenderAdapter::new(adapter),
            RenderInstance::new(instance),
        ),
        synchronous_pipeline_compilation: true,
        ..default()
    };
    let window = WindowPlugin {
        primary_window: Some(Window {
            title: "qslice under Bevy".into(),
            resolution: (240, 100).into(),
            // The example keeps its own 60 Hz, so that every screen gives figures that compare.
            present_mode: PresentMode::AutoNoVsync,
            ..default()
        }),
        ..default()
    };
    let exit = App::new()
        .add_plugins(DefaultPlugins.set(render).set(window))
        .insert_resource(WinitSettings::continuous())
        .insert_resource(measurement)
        .add_systems(Startup, set_up)
        .add_systems(First, measure::between_frames)
        .add_systems(Update, spin)
        .run();
    ensure!(exit.is_success(), "the background work has wrong bits");
    Ok(())
}
