//! What a wrapped device can't do gives an error that says so.

use qslice::wrap::RealError;

use super::{
    kit::{self, Increment},
    real, wrap, wrapped,
};
use crate::wrapped::real_buffer;

#[test]
fn an_object_of_another_device_is_refused() {
    let Some(real) = real() else { return };
    let ((gpu, handle), (other, _other_handle)) = (wrap(&real, "batch=1"), wrap(&real, "batch=1"));
    let (increment, [own]) = (Increment::new(&gpu), kit::storage(&gpu, 4));
    for maker in [&real, &other] {
        let [foreign] = &kit::storage(maker, 4);
        let calls: [&dyn Fn(); 4] = [
            &|| gpu.queue.write_buffer(foreign, 0, &[0; 4]),
            &|| _ = increment.submit(&gpu, foreign, &own),
            &|| _ = kit::submit(&gpu, |encoder| encoder.clear_buffer(foreign, 0, None)),
            &|| _ = gpu.queue.submit([kit::commands(maker, |_| {})]),
        ];
        for call in calls {
            assert!(
                kit::error_of(&gpu, call)
                    .unwrap()
                    .contains("not made by this wrapped device")
            );
        }
    }
    assert_eq!(kit::read(&gpu, &own), Some(vec![0; 4]));
    assert_eq!(
        real_buffer(&real_buffer(&own).unwrap()),
        Err(RealError::NotWrapped)
    );
    assert_eq!(handle.error(), None);
}

#[test]
fn ray_tracing_is_refused() {
    let Some((gpu, _handle)) = wrapped("batch=1") else {
        return;
    };
    let error = kit::error_of(&gpu, || {
        _ = kit::submit(&gpu, |encoder| {
            encoder.build_acceleration_structures([], [])
        })
    });
    assert!(error.unwrap().contains("has no ray tracing"));
}

#[test]
fn an_encoder_with_an_open_pass_is_invalid() {
    let Some((gpu, _handle)) = wrapped("batch=1") else {
        return;
    };
    let [buffer] = kit::storage(&gpu, 1);
    let error = kit::error_of(&gpu, || {
        kit::submit(&gpu, |encoder| {
            let _pass = encoder
                .begin_compute_pass(&Default::default())
                .forget_lifetime();
            encoder.clear_buffer(&buffer, 0, None);
        });
    });
    assert!(error.unwrap().contains("Encoder is locked"));
}

#[test]
fn an_error_without_a_handler_panics_as_in_wgpu() {
    let Some((gpu, _handle)) = wrapped("batch=1") else {
        return;
    };
    let [buffer] = kit::storage(&gpu, 1);
    let write = std::panic::AssertUnwindSafe(|| gpu.queue.write_buffer(&buffer, 4, &[0; 4]));
    assert!(std::panic::catch_unwind(write).is_err());
    assert_eq!(kit::read(&gpu, &buffer), Some(vec![0]));
}
