//! Reads that are long enough to be sliced. Their timing is tested on the simulator.

use std::{
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use qslice::{
    CancelToken, Error,
    drain::{Traced, Tracer},
};
use qslice_workloads::{adapter::Gpu, setup::storage};

use super::{gpu, scheduler, shared};

/// A buffer of six million bytes that count up in words.
fn counting(gpu: &Gpu) -> (wgpu::Buffer, Vec<u32>) {
    let words: Vec<u32> = (0..1_500_000).collect();
    let (buffer, ..) = storage(&gpu.device, 6_000_000);
    gpu.queue
        .write_buffer(&buffer, 0, bytemuck::cast_slice(&words));
    (buffer, words)
}

#[test]
fn a_sliced_read_gives_every_item_and_moves_no_position() {
    let Some(gpu) = gpu() else { return };
    let (buffer, words) = counting(&gpu);
    for policy in [
        "bound=16ms",
        "bound=1ms,idle=1day",
        "batch=1,work=1,upload=4B",
    ] {
        let (mut inline, shared) = (scheduler(&gpu, policy), shared(&gpu, policy));
        for mut job in [
            inline.job(&CancelToken::new()),
            shared.job(&CancelToken::new()),
        ] {
            // Items of 12 bytes lie across the cuts.
            let items: Vec<[u32; 3]> = job.read_range(&buffer, 12..6_000_000).unwrap();
            assert!(items.as_flattened() == &words[3..], "{policy}");
            let report = job.finish().unwrap();
            assert_eq!((report.position.quanta(), report.command_buffers), (0, 0));
            assert_eq!(report.readbacks, 1, "{policy}");
        }
    }
}

#[test]
fn a_cancel_stops_a_read_between_its_slices() {
    static SLICES: AtomicU32 = AtomicU32::new(0);
    #[derive(Debug)]
    struct CancelAtFirstRead(CancelToken);
    impl Tracer for CancelAtFirstRead {
        fn attach(&mut self, _: Duration) {}
        fn trace(&mut self, traced: &Traced<'_>) {
            if traced.label == "readback" {
                SLICES.fetch_add(1, Ordering::Relaxed);
                self.0.cancel();
            }
        }
    }
    let Some(gpu) = gpu() else { return };
    let ((buffer, words), cancel) = (counting(&gpu), CancelToken::new());
    let tracer = CancelAtFirstRead(cancel.clone());
    // With two slices in flight, the second would be submitted before the tracer cancels.
    let mut scheduler = scheduler(&gpu, "bound=16ms,depth=1").with_tracer(tracer);
    let outcome = scheduler.job(&cancel).read::<u32>(&buffer).map(drop);
    assert!(matches!(outcome, Err(Error::Cancelled(_))), "{outcome:?}");
    assert_eq!(SLICES.load(Ordering::Relaxed), 1);
    assert!(
        scheduler
            .job(&CancelToken::new())
            .read::<u32>(&buffer)
            .unwrap()
            == words
    );
    assert!(SLICES.load(Ordering::Relaxed) > 2);
}
