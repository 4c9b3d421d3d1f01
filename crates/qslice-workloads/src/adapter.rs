//! Finding a wgpu device: a GPU if there is one, else a software adapter.

use std::io::Write;

/// An open wgpu device with default limits.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// The device.
    pub device: wgpu::Device,
    /// Its queue.
    pub queue: wgpu::Queue,
    /// The adapter behind it.
    pub info: wgpu::AdapterInfo,
}

impl Gpu {
    /// Opens the best adapter, with those of the `wanted` features that it has.
    ///
    /// wgpu's own environment variables, such as `WGPU_BACKEND`, apply.
    pub fn open(wanted: wgpu::Features) -> Option<Self> {
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = pollster::block_on(instance.request_adapter(&options)).ok()?;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).ok()?;
        Some(Self {
            device,
            queue,
            info: adapter.get_info(),
        })
    }

    /// Opens an adapter for the calling test or bench, or says that it is skipped.
    ///
    /// # Panics
    /// If there is no adapter and `QSLICE_REQUIRE_GPU` is set, as it is in CI.
    pub fn or_skip(wanted: wgpu::Features) -> Option<Self> {
        let gpu = Self::open(wanted);
        if gpu.is_none() {
            assert!(
                std::env::var_os("QSLICE_REQUIRE_GPU").is_none(),
                "QSLICE_REQUIRE_GPU is set, and wgpu found no adapter"
            );
            skipped("wgpu found no adapter");
        }
        gpu
    }

    /// The adapter's name and what sort of adapter it is, for labelling figures.
    pub fn label(&self) -> String {
        let sort = match self.info.device_type {
            wgpu::DeviceType::Cpu => "software adapter",
            _ => "GPU",
        };
        format!("{} ({sort}, {})", self.info.name, self.info.backend)
    }
}

/// Says that the calling test is skipped, and why.
pub fn skipped(reason: &str) {
    let thread = std::thread::current();
    let name = thread.name().unwrap_or("a test");
    // The test harness captures `eprintln!`, and would hide this for a test that passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED {name}: {reason}");
}
