//! A long read under a bound.

use std::time::Duration;

use qslice_drain::{AsyncJob, CancelToken, Error, Report, Slices, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue};

use crate::{MS, US, executor::shared};

/// Reads 1,024 granules, of which the one at an index takes `micros(index)`.
async fn read(mut job: AsyncJob<'_, SimQueue>, micros: fn(u64) -> u64) -> Result<Report, Error> {
    let mut slices = Slices::new(0..1024);
    while !slices.remaining().is_empty() {
        job.begin_read_slice(&mut slices, |encoder, slice| {
            encoder.run(Cost::new(US(slice.map(micros).sum())));
        })
        .await?;
    }
    job.finish().await
}

#[test]
fn a_long_read_keeps_the_bound_at_nearly_full_speed_and_pays_no_idle() {
    for device in [Device::NATIVE, Device::BROWSER] {
        for (policy, most) in [("bound=16ms", 960), ("bound=16ms,idle=1day", 1100)] {
            let queue = SimQueue::new(device).with_log();
            let (scheduler, mut executor) = shared(&queue, policy);
            let job = scheduler.async_job(&CancelToken::new());
            let report = executor.block_on(read(job, |_| 900)).unwrap();
            assert!(queue.log().iter().all(|it| it.stop_time() <= MS(16)));
            assert_eq!((report.overruns, report.command_buffers), (0, 0));
            assert_eq!(report.readbacks, 1);
            assert!(queue.now() < MS(most), "{policy}: {:?}", queue.now());
        }
    }
}

#[test]
fn a_cancel_stops_a_read_within_the_bound() {
    for moment in (1..40).map(|step| US(2_300 * step)) {
        let (queue, cancel) = (SimQueue::new(Device::NATIVE), CancelToken::new());
        let (scheduler, mut executor) = shared(&queue, "bound=16ms");
        let reading = async { read(scheduler.async_job(&cancel), |_| 900).await.err() };
        let cancelling = async {
            cancel.cancel();
            None
        };
        let outcomes = executor.run(vec![
            (Duration::ZERO, Box::pin(reading)),
            (moment, Box::pin(cancelling)),
        ]);
        assert!(matches!(outcomes[0], Some(Error::Cancelled(_))));
        assert!(queue.now() - moment <= MS(16));
    }
}

#[test]
fn a_slice_of_a_read_that_passes_the_bound_is_an_overrun() {
    let (scheduler, mut executor) = shared(&SimQueue::new(Device::NATIVE), "bound=16ms");
    let job = scheduler.async_job(&CancelToken::new());
    let report = executor.block_on(read(job, |index| if index < 500 { 100 } else { 900 }));
    assert!(report.unwrap().overruns > 0);
}
