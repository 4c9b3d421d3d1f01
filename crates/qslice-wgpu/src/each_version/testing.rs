//! A device for the unit tests.

use pollster::block_on;

use super::wgpu;

/// `None` where there is no adapter, unless `QSLICE_REQUIRE_GPU` is set.
pub(super) fn device() -> Option<(wgpu::Device, wgpu::Queue)> {
    device_with(wgpu::Features::empty())
}

/// Also `None` where the adapter lacks one of the features.
pub(super) fn device_with(features: wgpu::Features) -> Option<(wgpu::Device, wgpu::Queue)> {
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let is_required = std::env::var_os("QSLICE_REQUIRE_GPU").is_some();
    let Ok(adapter) = block_on(instance.request_adapter(&Default::default())) else {
        assert!(!is_required, "wgpu found no adapter");
        eprintln!("SKIPPED: wgpu found no adapter");
        return None;
    };
    if !adapter.features().contains(features) {
        eprintln!("SKIPPED: the adapter lacks {features}");
        return None;
    }
    let descriptor = wgpu::DeviceDescriptor {
        required_features: features | (adapter.features() & wgpu::Features::TIMESTAMP_QUERY),
        ..Default::default()
    };
    Some(block_on(adapter.request_device(&descriptor)).unwrap())
}
