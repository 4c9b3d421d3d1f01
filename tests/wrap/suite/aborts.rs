//! Dropped work is never silently wrong.

use qslice::wrap::RealError;

use super::{
    kit::{self, Increment, ROWS},
    wrapped,
};
use crate::wrapped::{real_buffer, real_texture};

#[test]
fn what_an_abort_dropped_fails_its_readers_until_it_is_written_again() {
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
    handle.abort();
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
    assert!(error.unwrap().contains("an abort has dropped"));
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
fn an_abort_inside_a_sliced_dispatch_drops_the_rest_of_it() {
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
    handle.abort();
    kit::wait(&gpu);
    assert!(handle.report().command_buffers < WORDS);
    assert!(matches!(
        real_buffer(&output),
        Err(RealError::Incomplete(_))
    ));
    increment.submit(&gpu, &small, &next);
    assert_eq!(kit::read(&gpu, &next), Some(vec![1]));
}
