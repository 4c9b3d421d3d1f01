//! The rules that other back ends need, on whatever adapter there is.

use std::time::Duration;

use qslice_drain::{Fault, Purpose, WorkQueue};

use super::{super::testing, Encoder, Scopes, WgpuQueue, closed::Closed, wgpu};

fn queue() -> Option<WgpuQueue> {
    testing::device().map(|(device, queue)| WgpuQueue::new(&device, &queue))
}

/// A batch whose passes each become a command buffer of their own, as on Metal.
fn batch_of(queue: &WgpuQueue, passes: u32) -> Encoder {
    let mut batch = queue.begin(Purpose::Batch);
    for _ in 0..passes {
        batch.pass("test", false);
        batch.add_held(&Default::default());
    }
    batch
}

fn run(queue: &WgpuQueue, closed: Closed) -> Result<(), Fault> {
    queue.submit(closed)?;
    queue
        .wait(Duration::MAX)
        .map(|done| assert!(done.is_some()))
}

#[test]
fn a_batch_of_which_any_part_was_killed_is_no_success() {
    // The last part holds the copy of the counter.
    for killed in 0..4 {
        let Some(queue) = queue() else { return };
        queue.prove_batches();
        for passes in [0, 3, 1] {
            run(&queue, queue.close(batch_of(&queue, passes)).unwrap()).unwrap();
        }
        let mut closed = queue.close(batch_of(&queue, 3)).unwrap();
        let Closed::Finished(ready, _) = &mut closed else {
            panic!("it was deferred")
        };
        ready.buffer.drop_part(2 * killed);
        let fault = run(&queue, closed).unwrap_err();
        assert!(
            matches!(&fault, Fault::Lost(cause) if cause.contains("didn't run to its end")),
            "{fault}"
        );
    }
}

#[test]
fn batches_that_are_dropped_or_invalid_leave_the_proof_of_later_ones_intact() {
    let Some(queue) = queue() else { return };
    queue.prove_batches();
    drop(queue.close(batch_of(&queue, 2)).unwrap());
    let mut invalid = batch_of(&queue, 2);
    invalid.pass("test", false).dispatch_workgroups(1, 1, 1);
    assert!(matches!(queue.close(invalid), Err(Fault::Invalid(_))));
    run(&queue, queue.close(batch_of(&queue, 1)).unwrap()).unwrap();
}

#[test]
fn however_many_batches_are_closed_few_passes_are_finished_ahead_of_their_submits() {
    let Some(queue) = queue() else { return };
    let close = |_| queue.close(batch_of(&queue, 99)).unwrap();
    for _ in 0..2 {
        let closed: Vec<_> = (0..12).map(close).collect();
        let finished = closed
            .iter()
            .filter(|it| matches!(it, Closed::Finished(..)));
        assert_eq!(finished.count(), 5);
        closed.into_iter().for_each(|it| run(&queue, it).unwrap());
    }
}

#[test]
fn a_device_without_compute_is_refused_in_a_browser() {
    let error = super::check_is_webgpu(&wgpu::Limits::downlevel_webgl2_defaults()).unwrap_err();
    assert!(error.to_string().contains("WebGL2"));
    super::check_is_webgpu(&wgpu::Limits::default()).unwrap();
}

#[test]
fn a_batch_whose_upload_or_read_was_killed_is_no_success() {
    let Some((device, real)) = testing::device() else {
        return;
    };
    let usage = wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let buffer = Scopes::default().buffer(&device, "test", 4, usage).unwrap();
    for (reads, killed) in [(false, false), (false, true), (true, false), (true, true)] {
        let queue = WgpuQueue::new(&device, &real);
        queue.prove_batches();
        let mut batch = queue.begin(Purpose::Batch);
        if reads {
            batch.read(&buffer, 0, 4).unwrap();
        } else {
            batch.commands().clear_buffer(&buffer, 0, None);
        }
        batch.split_after_copies();
        let mut closed = queue.close(batch).unwrap();
        if let (Closed::Finished(ready, _), true) = (&mut closed, killed) {
            ready.buffer.drop_part(0);
        }
        assert_eq!(run(&queue, closed).is_err(), killed);
    }
}
