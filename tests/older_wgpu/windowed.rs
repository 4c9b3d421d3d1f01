//! The differential test on a device with a surface, whose own queue goes around the scheduler.

use std::sync::Arc;

use pollster::block_on;

use crate::{
    adapter::{Gpu, instance, open_alone},
    display,
    wrap::differential::compare,
    wrapped::Wrapper,
};

#[test]
fn random_programs_on_the_two_queues_of_a_window_give_the_bytes_and_errors_of_one() {
    let Some(events) = display::or_skip() else {
        return;
    };
    #[allow(deprecated, reason = "the test handles no events")]
    let window = Arc::new(events.create_window(Default::default()).unwrap());
    let real = instance();
    let wrap = |like: &Gpu, policy: &str| {
        let (instance, handle) = Wrapper::new().wrap_instance(&real, policy.parse().unwrap());
        let adapter = block_on(instance.request_adapter(&Default::default())).unwrap();
        let desc = wgpu::DeviceDescriptor {
            required_features: like.device.features(),
            required_limits: like.device.limits(),
            ..Default::default()
        };
        let (device, queue) = open_alone(|| adapter.request_device(&desc)).unwrap();
        let surface = instance.create_surface(window.clone()).unwrap();
        let config = surface.get_default_config(&adapter, 64, 64).unwrap();
        surface.configure(&device, &config);
        let info = adapter.get_info();
        (
            Gpu {
                device,
                queue,
                info,
            },
            handle,
        )
    };
    compare(wrap, true);
}
