//! Dropped work is never silently wrong.

use qslice::wrap::{DiscardError, RealError};

use super::{
    adapter,
    kit::{self, Increment, ROWS},
    open, real, wrap, wrapped,
};
use crate::wrapped::{Wrapper, real_buffer, real_texture};

#[test]
fn what_a_discard_dropped_fails_its_readers_until_it_is_written_again() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let (increment, [input, dropped, derived, apart]) =
        (Increment::new(&gpu), kit::storage(&gpu, 256));
    let texture = kit::texture(&gpu, "copy");
    handle.pause();
    increment.submit(&gpu, &input, &dropped);
    gpu.queue
        .write_buffer(&input, 0, bytemuck::cast_slice(&[5_u32; 256]));
    handle.discard().unwrap();
    assert!(real_buffer(&dropped).is_err() && real_buffer(&apart).is_ok());
    handle.resume();

    increment.submit(&gpu, &dropped, &derived);
    increment.submit(&gpu, &input, &apart);
    let rows = wgpu::TexelCopyBufferInfo {
        buffer: &derived,
        layout: ROWS,
    };
    kit::submit(&gpu, |encoder| {
        encoder.copy_buffer_to_texture(rows, texture.as_image_copy(), texture.size())
    });
    assert_eq!(kit::read(&gpu, &apart), Some(vec![6; 256]));
    let error = kit::error_of(&gpu, || assert_eq!(kit::read(&gpu, &derived), None));
    assert!(error.unwrap().contains("a discard has dropped"));
    assert_eq!(kit::read_texture(&gpu, &texture), None);
    assert!(matches!(
        real_buffer(&dropped),
        Err(RealError::Incomplete(_))
    ));
    assert!(matches!(
        real_texture(&texture),
        Err(RealError::Incomplete(_))
    ));

    gpu.queue.write_buffer(&dropped, 0, &[0; 4]);
    assert_eq!(kit::read(&gpu, &dropped), None);
    increment.submit(&gpu, &input, &dropped);
    increment.submit(&gpu, &dropped, &derived);
    assert_eq!(kit::read(&gpu, &derived), Some(vec![7; 256]));
    assert_eq!(handle.error(), None);
}

#[test]
fn a_discard_inside_a_sliced_dispatch_drops_the_rest_of_it() {
    const WORDS: u64 = 60_000;
    let Some((gpu, handle)) = wrapped("work=1") else {
        return;
    };
    let (increment, [input, output], [small, next]) = (
        Increment::new(&gpu),
        kit::storage(&gpu, WORDS),
        kit::storage(&gpu, 1),
    );
    increment.submit(&gpu, &input, &output);
    while handle.report().position.offset() == 0 {
        std::thread::yield_now();
    }
    handle.discard().unwrap();
    kit::wait(&gpu);
    assert!(handle.report().command_buffers < WORDS);
    assert!(matches!(
        real_buffer(&output),
        Err(RealError::Incomplete(_))
    ));
    increment.submit(&gpu, &small, &next);
    assert_eq!(kit::read(&gpu, &next), Some(vec![1]));
}

#[test]
fn a_discard_spares_another_device_of_the_same_scheduler() {
    let Some(real) = real() else { return };
    let (gpu, handle) = wrap(&real, "bound=16ms");
    let (device, queue, other_handle) = Wrapper::new()
        .wrap_scheduler(&handle.scheduler().unwrap())
        .unwrap();
    let mut other = real.clone();
    (other.device, other.queue) = (device, queue);
    let outputs = [(&gpu, &handle), (&other, &other_handle)].map(|(gpu, handle)| {
        let [input, output] = kit::storage(gpu, 4);
        handle.pause();
        Increment::new(gpu).submit(gpu, &input, &output);
        output
    });
    handle.discard().unwrap();
    handle.resume();
    other_handle.resume();
    assert_eq!(kit::read(&gpu, &outputs[0]), None);
    assert_eq!(kit::read(&other, &outputs[1]), Some(vec![1; 4]));
}

#[test]
fn a_discard_is_refused_while_the_handle_covers_several_devices() {
    let Some(_real) = real() else { return };
    let (adapter, handle) = Wrapper::new().wrap_adapter(&adapter(), "batch=1".parse().unwrap());
    assert_eq!(handle.discard(), Ok(()));
    let (gpu, other) = (open(&adapter), open(&adapter));
    let (increment, [input, output]) = (Increment::new(&gpu), kit::storage(&gpu, 4));
    handle.pause();
    increment.submit(&gpu, &input, &output);
    assert_eq!(handle.discard(), Err(DiscardError::SeveralDevices(2)));
    handle.resume();
    assert_eq!(kit::read(&gpu, &output), Some(vec![1; 4]));

    let _outlives_its_device = kit::storage::<1>(&other, 1);
    drop(other);
    handle.pause();
    increment.submit(&gpu, &input, &output);
    assert_eq!(handle.discard(), Ok(()));
    handle.resume();
    assert_eq!(kit::read(&gpu, &output), None);
}

#[test]
fn a_discard_is_refused_while_a_renderer_has_some_of_the_memory() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let ([input, output], target) = (kit::storage(&gpu, 4), kit::texture(&gpu, "target"));
    real_texture(&target).unwrap();
    handle.pause();
    Increment::new(&gpu).submit(&gpu, &input, &output);
    let reason = handle.discard().unwrap_err().to_string();
    assert!(reason.contains("Texture with 'target' label is shared"));
    handle.resume();
    assert_eq!(kit::read(&gpu, &output), Some(vec![1; 4]));

    drop(target);
    assert_eq!(handle.discard(), Ok(()));
    real_buffer(&output).unwrap();
    assert!(matches!(
        handle.discard(),
        Err(DiscardError::SharedMemory(_))
    ));
    output.destroy();
    assert_eq!(handle.discard(), Ok(()));
}

#[test]
fn all_that_is_submitted_during_a_pause_can_be_discarded() {
    let Some((gpu, handle)) = wrapped("bound=16ms") else {
        return;
    };
    let (increment, [input, earlier, output]) = (Increment::new(&gpu), kit::storage(&gpu, 1));
    for _ in 0..30 {
        // This may leave the job with an open batch.
        increment.submit(&gpu, &input, &earlier);
        std::thread::yield_now();
        handle.pause();
        increment.submit(&gpu, &input, &output);
        std::thread::sleep(std::time::Duration::from_millis(5));
        handle.discard().unwrap();
        handle.resume();
        assert_eq!(kit::read(&gpu, &output), None);
    }
}
