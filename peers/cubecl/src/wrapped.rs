//! Runs a chain of matrix products under unmodified CubeCL, on a plain device and on a wrapped one.

use std::{num::NonZeroUsize, time::Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use cubecl::{
    Device,
    future::block_on,
    prelude::*,
    server::Handle,
    wgpu::{RuntimeOptions, WgpuSetup, init_device},
    zspace::Tiling,
};
use qslice_wgpu::{Policy, wrap::v30::Wrapper};
use qslice_workloads::rounds::{interleave, ms, percentile};
use wgpu_30 as wgpu;

const TILE: u32 = 8;

/// Runs matrix products under unmodified CubeCL, on a plain device and on a wrapped one
#[derive(Parser)]
struct Args {
    /// The wrapped device's policy
    #[arg(long, default_value = "bound=50ms")]
    policy: Policy,
    /// Chains on each device, in shuffled rounds
    #[arg(long, default_value = "11")]
    rounds: NonZeroUsize,
    /// The matrices' side, in tiles of 8
    #[arg(long, default_value = "48", value_parser = clap::value_parser!(u32).range(1..=512))]
    tiles: u32,
    /// The products in a chain
    #[arg(long, default_value = "12")]
    products: u32,
}

#[cube(launch)]
fn multiply(left: &[f32], right: &[f32], product: &mut [f32]) {
    let (side, mut sum) = (CUBE_COUNT_X * CUBE_DIM_X, 0.0_f32);
    for step in 0..side {
        sum += left[(ABSOLUTE_POS_Y * side + step) as usize]
            * right[(step * side + ABSOLUTE_POS_X) as usize];
    }
    product[(ABSOLUTE_POS_Y * side + ABSOLUTE_POS_X) as usize] = sum;
}

/// CubeCL's own way of taking a device. Nothing here knows whether the adapter is wrapped.
fn client(instance: &wgpu::Instance, adapter: wgpu::Adapter) -> Result<Client> {
    let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: adapter.features() & wgpu::Features::all_webgpu_mask(),
        required_limits: adapter.limits(),
        ..Default::default()
    }))?;
    let setup = WgpuSetup {
        instance: instance.clone(),
        backend: adapter.get_info().backend,
        adapter,
        device,
        queue,
    };
    Ok(Device::Wgpu(init_device(setup, RuntimeOptions::try_default()?)).client())
}

/// A power of one matrix, whose entries are scaled so that it neither vanishes nor overflows.
fn chain(client: &Client, args: &Args) -> Result<Vec<u8>> {
    let side = (args.tiles * TILE) as usize;
    let scale = (12.0 / side as f32).sqrt();
    let entry = |index: usize| ((index * index % 1009) as f32 / 1009.0 - 0.5) * scale;
    let matrix = client.create_from_slice(f32::as_bytes(
        &(0..side * side).map(entry).collect::<Vec<_>>(),
    ));
    let argument = |handle: &Handle| {
        let (strides, shape) = ([1].into(), [side * side].into());
        TensorBinding {
            handle: handle.clone().binding(),
            strides,
            shape,
            tiling: Tiling::UNTILED,
        }
        .into_buffer_arg()
    };
    let mut power = matrix.clone();
    for _ in 0..args.products {
        let (product, count) = (
            client.empty(4 * side * side),
            CubeCount::Static(args.tiles, args.tiles, 1),
        );
        multiply::launch(
            client,
            count,
            CubeDim::new_2d(TILE, TILE),
            argument(&power),
            argument(&matrix),
            argument(&product),
        );
        power = product;
    }
    Ok(client.read_one(power)?.to_vec())
}

fn main() -> Result<()> {
    let args = Args::parse();
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = block_on(instance.request_adapter(&Default::default()))?;
    let (wrapped, handle) = Wrapper::new().wrap_adapter(&adapter, args.policy);
    let clients = [
        client(&instance, adapter.clone())?,
        client(&instance, wrapped)?,
    ];

    let expected = chain(&clients[0], &args)?;
    ensure!(
        f32::from_bytes(&expected)
            .iter()
            .any(|entry| entry.is_normal()),
        "the product is degenerate"
    );
    let mut sample = |arm: usize| {
        let start = Instant::now();
        let bytes = chain(&clients[arm], &args)?;
        let wall = ms(start.elapsed());
        ensure!(bytes == expected, "the bits differ");
        Ok(wall)
    };
    // Discarded: it compiles the kernels and teaches the scheduler.
    interleave(2, 1, &mut sample)?;
    let walls = interleave(2, args.rounds.get(), &mut sample)?;
    let [plain, wrapped] = [0, 1].map(|arm| percentile(walls[arm].iter().copied(), 0.5));
    let ratio = percentile(
        walls[1]
            .iter()
            .zip(&walls[0])
            .map(|(wrapped, plain)| wrapped / plain),
        0.5,
    );
    let (info, side) = (adapter.get_info(), args.tiles * TILE);
    println!(
        "{} products of {side}×{side} under {}, on {} ({})",
        args.products, args.policy, info.name, info.backend
    );
    println!("Bits: identical");
    println!("A chain: {plain:.0} ms plain, {wrapped:.0} ms wrapped, {ratio:.2}×");
    println!("\n{}", handle.report());
    Ok(())
}
