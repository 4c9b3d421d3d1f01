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

/// Why no device was opened.
#[derive(Debug, thiserror::Error)]
pub enum NoGpu {
    /// There is no adapter.
    #[error(transparent)]
    Adapter(#[from] wgpu::RequestAdapterError),
    /// The adapter refused.
    #[error(transparent)]
    Device(#[from] wgpu::RequestDeviceError),
}

/// An instance whose objects get no names in the driver, unless `WGPU_DEBUG` asks for them.
///
/// The Vulkan loader can crash if a thread names an object, or opens a device, while another opens a device. Tests run
/// side by side, so they use this and `open_alone`.
pub fn instance() -> wgpu::Instance {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags.remove(wgpu::InstanceFlags::DEBUG);
    wgpu::Instance::new(descriptor.with_env())
}

/// Waits for a request for a device, while no other thread makes one.
#[cfg(not(target_family = "wasm"))]
pub fn open_alone<T: Future>(request: impl FnOnce() -> T) -> T::Output {
    static OPENING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = OPENING.lock();
    pollster::block_on(request())
}

impl Gpu {
    /// Opens the best adapter, with those of the `wanted` features that it has.
    ///
    /// wgpu's own environment variables, such as `WGPU_BACKEND`, apply.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(wanted: wgpu::Features) -> Option<Self> {
        open_alone(|| Self::request(wanted)).ok()
    }

    /// Opens the best adapter without blocking, as a browser must.
    pub async fn request(wanted: wgpu::Features) -> Result<Self, NoGpu> {
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = instance().request_adapter(&options).await?;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: wgpu::Limits {
                max_immediate_size: if (adapter.features() & wanted)
                    .contains(wgpu::Features::IMMEDIATES)
                {
                    16
                } else {
                    0
                },
                ..Default::default()
            },
            ..Default::default()
        };
        let (device, queue) = adapter.request_device(&descriptor).await?;
        Ok(Self {
            device,
            queue,
            info: adapter.get_info(),
        })
    }

    /// Opens an adapter for the calling test or bench, or says that it is skipped.
    ///
    /// # Panics
    /// If there is no adapter and `QSLICE_REQUIRE_GPU` is set, as it is in CI.
    #[cfg(not(target_family = "wasm"))]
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
