//! The calls of a job do in a browser what they do natively.

use std::time::Duration;

use futures_lite::future::{poll_once, zip};
use js_sys::Promise;
use qslice::{CancelToken, Quantum, Slices};
use qslice_workloads::journal::Journal;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use super::rig::Rig;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = requestAnimationFrame)]
    fn request_animation_frame(callback: &js_sys::Function);
}

/// An upload rewinds the journal between two quanta.
#[wasm_bindgen]
pub async fn ordered_upload(policy: &str) {
    let rig = Rig::new(policy).await;
    let mut job = rig.job();
    rig.append(&mut job, 0..5).await.unwrap();
    let buffer = &rig.journal.buffer;
    job.write_buffer(buffer, 0, &[2u32, 77]).await.unwrap();
    rig.append(&mut job, 5..7).await.unwrap();
    job.finish().await.unwrap();
    assert_eq!(rig.entries().await, [77, 1, 5, 6]);
}

/// The slices cover the range once, in order.
#[wasm_bindgen]
pub async fn divisible_quantum(policy: &str) {
    let rig = Rig::new(policy).await;
    let (mut job, mut count) = (rig.job(), 0);
    let slices = Slices::new(0..10_000).granularity(10).max_granules(100);
    job.compute_divisible(Quantum::new("range"), slices, |pass, slice| {
        count += 1;
        rig.journal.append_slice(slice, pass);
    })
    .await
    .unwrap();
    assert_eq!(job.finish().await.unwrap().tally.quanta, 1);
    assert!(count >= 10, "{count} slices");
    assert_eq!(rig.entries().await, Vec::from_iter(0..10_000));
}

/// Pushes, a read and a whole job are each given up while they wait.
#[wasm_bindgen]
pub async fn dropped_futures() {
    let rig = Rig::new("batch=2").await;
    let (mut job, mut dropped) = (rig.job(), 0);
    for entry in 0..40 {
        let pushed = poll_once(rig.append(&mut job, entry..entry + 1)).await;
        if pushed.transpose().unwrap().is_none() {
            dropped += 1;
            rig.append(&mut job, entry..entry + 1).await.unwrap();
        }
    }
    assert!(dropped > 0);
    job.drain().await.unwrap();
    let read = poll_once(job.read::<u32>(&rig.journal.buffer)).await;
    assert!(read.is_none());
    rig.append(&mut job, 40..42).await.unwrap();
    job.flush().await.unwrap();
    assert!(poll_once(job.finish()).await.is_none());
    assert_eq!(rig.entries().await, Vec::from_iter(0..42));
    rig.assert_usable().await;
}

/// Two jobs share the queue, and each keeps its own order.
#[wasm_bindgen]
pub async fn two_jobs(policy: &str, each: u32) {
    let rig = Rig::new(policy).await;
    let run = async |entries| {
        let mut job = rig.job();
        rig.append(&mut job, entries).await.unwrap();
        job.finish().await.unwrap();
    };
    zip(run(0..each), run(each..2 * each)).await;
    let (first, second): (Vec<u32>, Vec<u32>) =
        rig.entries().await.iter().partition(|&&entry| entry < each);
    assert_eq!([first, second].concat(), Vec::from_iter(0..2 * each));
}

/// A job is pumped once an animation frame, and read through a ticket.
#[wasm_bindgen]
pub async fn frame_job() {
    const QUANTA: u32 = 1000;
    let rig = Rig::new("bound=16ms").await;
    let mut job = rig.scheduler.frame_job(&CancelToken::new());
    let mut ticket = None;
    let words = loop {
        let next_frame = Promise::new(&mut |resolve, _| request_animation_frame(&resolve));
        JsFuture::from(next_frame).await.unwrap();
        job.pump(Duration::from_millis(8), |frame| {
            for entry in frame.position().quanta() as u32..QUANTA {
                let append = |pass: &mut wgpu::ComputePass<'_>| rig.journal.append(entry, pass);
                if frame.compute(Quantum::new("append"), append)?.is_none() {
                    return Ok(());
                }
            }
            if ticket.is_none() {
                ticket = frame.read::<u32>(&rig.journal.buffer)?;
            }
            Ok(())
        })
        .unwrap();
        if let Some(words) = ticket.as_ref().and_then(|ticket| ticket.poll().unwrap()) {
            break words;
        }
    };
    assert_eq!(Journal::entries(&words), Vec::from_iter(0..QUANTA));
    assert_eq!(job.report().tally.quanta, u64::from(QUANTA));
}

/// A bounded job on a device with timestamps. Gives whether the adapter has them.
#[wasm_bindgen]
pub async fn timestamps() -> bool {
    let feature = wgpu::Features::TIMESTAMP_QUERY;
    let rig = Rig::with(feature, "bound=16ms").await;
    let mut job = rig.job();
    rig.append(&mut job, 0..1000).await.unwrap();
    assert_eq!(job.finish().await.unwrap().tally.quanta, 1000);
    assert_eq!(rig.entries().await, Vec::from_iter(0..1000));
    rig.gpu.device.features().contains(feature)
}
