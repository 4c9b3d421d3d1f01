//! No fault is reported as success.

use std::time::Duration;

use js_sys::Function;
use qslice::{Error, Fault, Position, Quantum};
use wasm_bindgen::prelude::*;

use super::rig::{Rig, failure};

/// Quantum 10 of 40 dispatches too many workgroups. `policy` has batches of 4. Where
/// `later_work_runs` is not given, that depends on timing.
#[wasm_bindgen]
pub async fn invalid_dispatch(policy: &str, later_work_runs: Option<bool>) {
    let rig = Rig::new(policy).await;
    let mut job = rig.job();
    let run = async {
        rig.append(&mut job, 0..10).await?;
        let broken = |pass: &mut wgpu::ComputePass<'_>| pass.dispatch_workgroups(1 << 20, 1, 1);
        job.compute(Quantum::new("broken"), broken).await?;
        rig.append(&mut job, 11..40).await?;
        job.finish().await
    };
    let failure = failure(run.await);
    assert!(matches!(failure.fault, Fault::Invalid(_)), "{failure}");
    assert_eq!(failure.batch, Some(2));
    assert_eq!(failure.positions, Position::new(8, 0)..Position::new(12, 0));
    assert_eq!(failure.kinds, ["append", "broken"]);
    assert_eq!(failure.report.position, Position::new(8, 0));
    let entries = rig.entries().await;
    assert_eq!(entries[..8], Vec::from_iter(0..8));
    let ran = later_work_runs.unwrap_or(entries.len() > 8);
    assert_eq!(entries.get(8), ran.then_some(&12));
    assert_eq!(failure.later_work_may_have_run, ran);
    assert_eq!(failure.to_string().contains("later work may have run"), ran);
    rig.assert_usable().await;
}

/// The device is destroyed with work in flight.
#[wasm_bindgen]
pub async fn destroyed_device(policy: &str) {
    let rig = Rig::new(policy).await;
    let mut job = rig.job();
    rig.append(&mut job, 0..20).await.unwrap();
    job.drain().await.unwrap();
    rig.append(&mut job, 20..22).await.unwrap();
    job.flush().await.unwrap();
    rig.gpu.device.destroy();
    let run = async {
        job.write_buffer(&rig.journal.buffer, 4096, &[1u32]).await?;
        rig.append(&mut job, 22..200).await?;
        job.finish().await
    };
    let lost = failure(run.await);
    assert!(matches!(lost.fault, Fault::Lost(_)), "{lost}");
    assert!((20..=22).contains(&lost.report.position.quanta()), "{lost}");
    let later = failure(rig.job().read::<u32>(&rig.journal.buffer).await);
    assert!(matches!(later.fault, Fault::Lost(_)), "{later}");
}

/// Runs 8 quanta, and then with `sabotage` on, an upload, 40 quanta and a read.
async fn sabotaged(rig: &Rig, sabotage: &Function) -> Result<Vec<u32>, Error> {
    let mut job = rig.job();
    rig.append(&mut job, 0..8).await.unwrap();
    job.drain().await.unwrap();
    sabotage.call1(&JsValue::NULL, &true.into()).unwrap();
    let run = async {
        job.write_buffer(&rig.journal.buffer, 4096, &[1u32]).await?;
        rig.append(&mut job, 8..48).await?;
        job.read(&rig.journal.buffer).await
    };
    let result = run.await;
    sabotage.call1(&JsValue::NULL, &false.into()).unwrap();
    result
}

/// `sabotage` denies memory for a buffer of qslice's own, once `good` quanta are done.
#[wasm_bindgen]
pub async fn denied_memory(sabotage: Function, good: u32) {
    let rig = Rig::new("batch=4,depth=3").await;
    let failure = failure(sabotaged(&rig, &sabotage).await);
    assert!(matches!(failure.fault, Fault::Memory(_)), "{failure}");
    assert_eq!(failure.report.position.quanta(), u64::from(good));
    assert_eq!(rig.entries().await[..8], Vec::from_iter(0..8));
    rig.assert_usable().await;
}

/// `sabotage` fails every map, which is all that a page sees of a lost device.
#[wasm_bindgen]
pub async fn no_map_succeeds(sabotage: Function) {
    let rig = Rig::new("batch=4,depth=2").await;
    let failure = failure(sabotaged(&rig, &sabotage).await);
    assert!(matches!(failure.fault, Fault::Lost(_)), "{failure}");
    assert_eq!(failure.batch, Some(2));
    assert_eq!(failure.report.position.quanta(), 8);
    assert!(failure.later_work_may_have_run);
}

/// `sabotage` keeps every completion back.
#[wasm_bindgen]
pub async fn hang(sabotage: Function, policy: &str) {
    // Long enough for the sound batches on a busy machine.
    let limit = Duration::from_secs(2);
    let mut rig = Rig::new(policy).await;
    rig.scheduler = rig.scheduler.with_wait_limit(limit);
    let hung = failure(sabotaged(&rig, &sabotage).await);
    assert_eq!(hung.fault, Fault::TimedOut(limit));
    assert_eq!(hung.report.position.quanta(), 8);
    let later = failure(rig.job().read::<u32>(&rig.journal.buffer).await);
    assert_eq!(later.fault, Fault::TimedOut(limit));
}
