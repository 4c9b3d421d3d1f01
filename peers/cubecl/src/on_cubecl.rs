//! The dispatches on CubeCL, launched one by one or replayed from a captured graph.

use anyhow::Result;
use cubecl::{
    Device,
    device_handle::{CallResultExt, DeviceHandle},
    future::block_on,
    prelude::*,
    server::{Handle, Server, ServerError},
    wgpu::{AutoCompiler, AutoGraphicsApi, RuntimeOptions, WgpuDevice, WgpuServer, try_init_setup},
    zspace::Tiling,
};
use cubecl_environment::stream::StreamId;

use crate::model::{CELLS, MULTIPLIER};

#[cube(launch)]
fn advance(cells: &mut [u32]) {
    let lane = UNIT_POS_X;
    cells[lane as usize] = cells[lane as usize] * MULTIPLIER + (2 * lane + 1);
}

type Replay = Box<dyn Fn() -> Result<(), ServerError>>;

pub struct OnCubecl {
    pub adapter: String,
    /// The dispatches in one submit, which `CUBECL_WGPU_MAX_TASKS` overrides.
    pub tasks_max: usize,
    client: Client,
    cells: Handle,
    dispatches: u32,
    replay: Replay,
}

impl OnCubecl {
    /// Runs the dispatches once, as CubeCL requires, and then captures them.
    pub fn new(dispatches: u32) -> Result<Self> {
        let (device, options) = (WgpuDevice::default(), RuntimeOptions::try_default()?);
        let tasks_max = options.tasks_max;
        let setup = try_init_setup::<AutoGraphicsApi>(&device, options)?;
        let info = setup.adapter.get_info();
        let client = Device::Wgpu(device).client();
        let cells = client.create_from_slice(u32::as_bytes(&[0; CELLS as usize]));

        client.graph_prepare()?;
        launch(&client, &cells, dispatches);
        block_on(client.sync())?;
        client.start_capture()?;
        launch(&client, &cells, dispatches);
        Ok(Self {
            adapter: format!("{} ({}, {})", info.name, info.backend, info.driver_info),
            tasks_max,
            replay: end_capture(&client)?,
            client,
            cells,
            dispatches,
        })
    }

    pub fn run_launched(&self) -> Result<()> {
        launch(&self.client, &self.cells, self.dispatches);
        Ok(block_on(self.client.sync())?)
    }

    pub fn run_captured(&self) -> Result<()> {
        (self.replay)()?;
        Ok(block_on(self.client.sync())?)
    }

    pub fn read(&self) -> Result<Vec<u32>> {
        Ok(u32::from_bytes(&self.client.read_one(self.cells.clone())?).to_vec())
    }
}

fn launch(client: &Client, cells: &Handle, dispatches: u32) {
    for _ in 0..dispatches {
        // The safe way to a `BufferArg`. The kernel gets a plain slice, with no tensor metadata.
        let binding = TensorBinding {
            handle: cells.clone().binding(),
            strides: [1].into(),
            shape: [CELLS as usize].into(),
            tiling: Tiling::UNTILED,
        };
        let (count, dim) = (CubeCount::Static(1, 1, 1), CubeDim::new_1d(CELLS));
        advance::launch(client, count, dim, binding.into_buffer_arg());
    }
}

/// Makes the server calls that `Client::stop_capture` and `Graph::replay` make, because the latter
/// is an `unsafe fn`. Its terms hold all the same: the buffer outlives every replay, and one
/// thread does everything.
fn end_capture(client: &Client) -> Result<Replay> {
    let server = DeviceHandle::<WgpuServer<AutoCompiler>>::new(client.service_id().device);
    let stream = StreamId::current();
    let graph = server
        .submit_blocking(move |server| server.end_capture(stream))
        .unwrap_or_resume()?;
    Ok(Box::new(move || {
        server
            .submit_blocking(move |server| server.replay(graph, stream))
            .unwrap_or_resume()
    }))
}
