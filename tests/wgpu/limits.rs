//! The limits that hold under every policy.

use qslice::{CancelToken, Quantum};
use qslice_workloads::{journal::Journal, setup::storage};

use super::{append, entries, gpu, scheduler, shared};

#[test]
fn a_batch_holds_at_most_256_passes_however_they_come_about() {
    let Some(gpu) = gpu() else { return };
    let (scratch, ..) = storage(&gpu.device, 4);
    for cause in ["uploads", "isolation", "own passes"] {
        let (journal, mut scheduler) = (Journal::new(&gpu.device), scheduler(&gpu, "batch=all"));
        if cause == "isolation" {
            scheduler = scheduler.isolating();
        }
        let mut job = scheduler.job(&CancelToken::new());
        for entry in 0..1400 {
            if cause == "uploads" {
                job.write_buffer(&scratch, 0, &[entry]).unwrap();
            }
            if cause == "own passes" {
                job.encode(Quantum::new("append"), |encoder| {
                    journal.append(entry, &mut encoder.begin_compute_pass(&Default::default()));
                })
                .unwrap();
            } else {
                append(&mut job, &journal, entry..entry + 1).unwrap();
            }
        }
        assert_eq!(job.finish().unwrap().command_buffers, 6, "{cause}");
        assert_eq!(entries(&gpu, &journal), (0..1400).collect::<Vec<_>>());
    }
}

#[test]
fn quanta_that_share_a_pass_count_as_one() {
    let Some(gpu) = gpu() else { return };
    let (journal, scheduler) = (Journal::new(&gpu.device), shared(&gpu, "batch=all"));
    let mut job = scheduler.job(&CancelToken::new());
    append(&mut job, &journal, 0..1400).unwrap();
    assert_eq!(job.finish().unwrap().command_buffers, 1);
}

#[tokio::test]
async fn hundreds_of_open_jobs_all_run() {
    let Some(gpu) = gpu() else { return };
    let (journal, scheduler) = (Journal::new(&gpu.device), shared(&gpu, "batch=1"));
    let journal = std::sync::Arc::new(journal);
    let task = |entry| {
        let (mut job, journal) = (scheduler.async_job(&CancelToken::new()), journal.clone());
        tokio::spawn(async move {
            job.compute(Quantum::new("append"), |pass| journal.append(entry, pass))
                .await?;
            job.finish().await
        })
    };
    for task in (0..600).map(task).collect::<Vec<_>>() {
        task.await.unwrap().unwrap();
    }
    let mut entries = entries(&gpu, &journal);
    entries.sort_unstable();
    assert_eq!(entries, (0..600).collect::<Vec<_>>());
}
