//! Async jobs, under two executors.

use std::time::Duration;

use qslice::{CancelToken, Error, Quantum, Slices};
use qslice_workloads::{journal::Journal, on_wgpu::SharedScheduler};

use super::{entries, gpu, shared};

/// Appends 0 to 399, with one of each kind of call.
async fn count(scheduler: SharedScheduler, journal: Journal) -> Result<Vec<u32>, Error> {
    let mut job = scheduler.async_job(&CancelToken::new()).on_progress(|_| ());
    job.write_buffer(&journal.buffer, 0, &[1_u32, 0]).await?;
    for entry in 1..200 {
        job.stop_point().await?;
        job.compute(Quantum::new("append"), |pass| journal.append(entry, pass))
            .await?;
    }
    job.flush().await?;
    job.compute_divisible(
        Quantum::new("range"),
        Slices::new(200..400),
        |pass, slice| journal.append_slice(slice, pass),
    )
    .await?;
    let words = job.read(&journal.buffer).await?;
    assert_eq!(job.finish().await?.tally.quanta, 201);
    Ok(Journal::entries(&words))
}

const POLICIES: [&str; 3] = ["batch=7,idle=1ms", "batch=3,depth=2", "bound=16ms"];

#[test]
fn a_job_runs_under_pollster() {
    let Some(gpu) = gpu() else { return };
    for policy in POLICIES {
        let entries = pollster::block_on(count(shared(&gpu, policy), Journal::new(&gpu.device)));
        assert_eq!(entries.unwrap(), (0..400).collect::<Vec<_>>());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn spawned_jobs_share_a_scheduler_under_tokio() {
    let Some(gpu) = gpu() else { return };
    for policy in POLICIES {
        let scheduler = shared(&gpu, policy);
        let tasks =
            [(); 4].map(|()| tokio::spawn(count(scheduler.clone(), Journal::new(&gpu.device))));
        for task in tasks {
            assert_eq!(task.await.unwrap().unwrap(), (0..400).collect::<Vec<_>>());
        }
    }
}

/// If the push blocked the executor's only thread, neither the timer nor the cancel would come.
#[tokio::test(flavor = "current_thread")]
async fn a_waiting_job_leaves_the_executor_free_and_its_future_can_be_dropped() {
    let Some(gpu) = gpu() else { return };
    let (journal, cancel) = (Journal::new(&gpu.device), CancelToken::new());
    let mut job = shared(&gpu, "batch=1,idle=1day").async_job(&cancel);
    let quantum = Quantum::new("append");
    job.compute(quantum, |pass| journal.append(0, pass))
        .await
        .unwrap();
    let second = job.compute(quantum, |pass| journal.append(1, pass));
    assert!(
        tokio::time::timeout(Duration::from_millis(20), second)
            .await
            .is_err()
    );
    assert_eq!(job.position().quanta(), 1);

    tokio::spawn(async move { cancel.cancel() });
    let error = job
        .compute(quantum, |pass| journal.append(1, pass))
        .await
        .unwrap_err();
    assert!(matches!(error, Error::Cancelled(report) if report.drains == 1));
    assert_eq!(entries(&gpu, &journal), [0]);
}
