//! Measures a queue's own costs and delays, as a file for `qslice replay --device`.

use std::time::Duration;

use qslice_drain::{CancelToken, Error, Policy, Progress, Quantum, Report};
use serde::Serialize;
use web_time::Instant;

use crate::{
    adapter::Gpu,
    on_wgpu::SharedScheduler,
    rounds::{ms, percentile},
};

/// The empty buffers whose round trips are measured.
const ROUND_TRIPS: u64 = 400;
/// A delay of this many times the scatter's mean comes once in 400, so a longer one is a spike.
const SPIKE: f64 = 6.0;
/// The dispatches whose encoding is timed.
const DISPATCHES: u64 = 2000;

/// Version 1 of the device format, with the fields that can be measured. Times are milliseconds.
#[derive(Debug, Serialize)]
pub struct DeviceFile {
    format: &'static str,
    version: u32,
    adapter: String,
    encode_ms: f64,
    submit_ms: f64,
    buffer_ms: f64,
    notice_ms: f64,
    scatter_ms: f64,
    spike_ms: f64,
    spike_share: f64,
    timer_late_ms: f64,
    clock_ms: f64,
}

/// Why a measurement failed.
#[derive(Debug, thiserror::Error)]
pub enum MeasureError {
    /// No scheduler could be made.
    #[error(transparent)]
    Scheduler(#[from] std::io::Error),
    /// One of its jobs failed.
    #[error(transparent)]
    Job(#[from] Error),
}

/// One job that the measurement needs.
#[derive(Clone, Copy, Debug)]
struct Job {
    policy: Policy,
    quanta: u64,
    /// Whether each quantum holds a dispatch that does nothing. If not, it is empty.
    dispatch: bool,
}

impl DeviceFile {
    /// Measures a device that has nothing else to do. That takes about a thousand round trips.
    pub async fn measure(gpu: &Gpu, adapter: &str) -> Result<Self, MeasureError> {
        let module = gpu
            .device
            .create_shader_module(wgpu::ShaderModuleDescriptor {
                label: None,
                source: wgpu::ShaderSource::Wgsl("@compute @workgroup_size(1) fn main() {}".into()),
            });
        let pipeline = gpu
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            });
        let run = async |Job {
                             policy,
                             quanta,
                             dispatch,
                         }| {
            let (sender, batches) = std::sync::mpsc::channel();
            let scheduler = SharedScheduler::new(&gpu.device, &gpu.queue, policy)?;
            let mut job = scheduler
                .async_job(&CancelToken::new())
                .on_progress(move |batch| drop(sender.send(batch.clone())));
            for _ in 0..quanta {
                let encode = |pass: &mut wgpu::ComputePass<'_>| {
                    if dispatch {
                        pass.set_pipeline(&pipeline);
                        pass.dispatch_workgroups(1, 1, 1);
                    }
                };
                job.compute(Quantum::new("nothing"), encode).await?;
            }
            Ok((job.finish().await?, batches.try_iter().collect()))
        };
        Self::fit(adapter, clock_step(), run).await
    }

    async fn fit(
        adapter: &str,
        clock: Duration,
        run: impl AsyncFn(Job) -> Result<(Report, Vec<Progress>), MeasureError>,
    ) -> Result<Self, MeasureError> {
        let run = async |policy: &str, quanta, dispatch| {
            let policy = policy.parse().expect("the policies below are valid");
            run(Job {
                policy,
                quanta,
                dispatch,
            })
            .await
        };
        // The first of these runs also compiles, so the quickest counts.
        let mut encode = f64::MAX;
        for _ in 0..3 {
            let (report, _) = run("batch=all", DISPATCHES, true).await?;
            encode = encode.min(
                ms(report.wall.saturating_sub(report.submit_through_drain)) / DISPATCHES as f64,
            );
        }

        let (_, batches) = run("batch=1", ROUND_TRIPS, false).await?;
        let submits = batches
            .iter()
            .map(|batch| ms(batch.submit.end - batch.submit.start));
        let submit = percentile(submits, 0.5);
        let stops = || batches.iter().map(|batch| ms(batch.stop_time));
        let least = percentile(stops(), 0.01);
        // The median of an exponential delay is ln 2 of its mean, and spikes hardly move it.
        let scatter = (percentile(stops(), 0.5) - least) / std::f64::consts::LN_2;
        let spikes: Vec<f64> = stops()
            .map(|stop| stop - least - scatter)
            .filter(|&late| late > (SPIKE - 1.0) * scatter + ms(clock))
            .collect();

        let (streamed, _) = run("batch=1,depth=unbounded", ROUND_TRIPS, false).await?;
        let buffer = (ms(streamed.wall) - least) / ROUND_TRIPS as f64;
        let buffer = buffer.min(least - submit).max(0.0);
        let idle = run("batch=1,idle=1ms", 50, false).await?.0.idle;

        let rounded = |value: f64| (value.max(0.0) * 1e5).round() / 1e5;
        Ok(Self {
            format: "qslice device",
            version: 1,
            adapter: adapter.to_owned(),
            encode_ms: rounded(encode),
            submit_ms: rounded(submit),
            buffer_ms: rounded(buffer),
            notice_ms: rounded(least - submit - buffer),
            scatter_ms: rounded(scatter),
            spike_ms: rounded(spikes.iter().sum::<f64>() / spikes.len().max(1) as f64),
            spike_share: rounded(spikes.len() as f64 / ROUND_TRIPS as f64),
            timer_late_ms: rounded(
                ms(idle.observed.saturating_sub(idle.requested)) / idle.count.max(1) as f64,
            ),
            clock_ms: rounded(ms(clock)),
        })
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it holds only text and numbers") + "\n"
    }
}

/// The least step of the host's clock.
fn clock_step() -> Duration {
    let step = |_| {
        let start = Instant::now();
        std::iter::repeat_with(|| start.elapsed()).find(|time| !time.is_zero())
    };
    (0..10).filter_map(step).min().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use qslice_drain::Scheduler;
    use qslice_sim::{Cost, Device, SimQueue};

    use super::*;

    #[test]
    fn the_terms_of_a_simulated_device_are_found_again() {
        let mut device = Device::preset("browser-busy").unwrap();
        (device.scatter, device.timer, device.buffer) = (
            Duration::from_millis(1),
            Duration::ZERO,
            Duration::from_micros(400),
        );
        let run = async |job: Job| {
            let mut batches = Vec::new();
            let mut scheduler = Scheduler::new(SimQueue::new(device), job.policy);
            let mut open = scheduler
                .job(&CancelToken::new())
                .on_progress(|batch| batches.push(batch.clone()));
            for _ in 0..job.quanta {
                let cost = Cost::new(Duration::ZERO).dispatches(job.dispatch.into());
                open.push(Quantum::new("nothing"), |encoder| encoder.run(cost))?;
            }
            Ok((open.finish()?, batches))
        };
        let found = pollster::block_on(DeviceFile::fit("simulated", Duration::ZERO, run)).unwrap();
        for (found, truth, tolerance) in [
            (found.encode_ms, 0.004, 0.01),
            (found.submit_ms, 0.05, 0.01),
            (found.buffer_ms, 0.4, 0.1),
            (found.notice_ms, 0.3 + 0.8, 0.1),
            (found.scatter_ms, 1.0, 0.2),
            (found.spike_ms, 15.0, 0.3),
            (found.spike_share, 0.03, 0.6),
            (found.timer_late_ms, 1.0, 0.01),
        ] {
            assert!(
                (found / truth - 1.0).abs() < tolerance,
                "{found} for {truth}"
            );
        }
    }
}
