//! Each term of a modelled device, seen through the queue alone.

use std::time::Duration;

use qslice_drain::{CancelToken, Purpose, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue, Submission};

const US: fn(u64) -> Duration = Duration::from_micros;
const MS: fn(u64) -> Duration = Duration::from_millis;

fn queue(change: impl FnOnce(&mut Device)) -> SimQueue {
    let mut device = Device::NATIVE;
    change(&mut device);
    SimQueue::new(device).with_log()
}

fn submit(queue: &SimQueue, work: Duration) {
    let mut encoder = queue.begin(Purpose::Batch);
    encoder.run(Cost::new(work));
    queue.submit(queue.close(encoder).unwrap()).unwrap();
}

/// Runs buffers one at a time.
fn run(queue: &SimQueue, count: usize, work: Duration) -> Vec<Submission> {
    for _ in 0..count {
        submit(queue, work);
        assert!(queue.wait(Duration::MAX).unwrap().is_some());
    }
    queue.log()
}

/// How much later than the least notice each of 5,000 completions came.
fn delays(queue: &SimQueue) -> Vec<Duration> {
    let delay = |buffer: Submission| buffer.known_at - buffer.gpu.end - Device::NATIVE.notice;
    run(queue, 5000, US(10)).into_iter().map(delay).collect()
}

#[test]
fn scatter_is_exponential_and_follows_the_seed() {
    let scattered = |seed| delays(&queue(|device| device.scatter = MS(2)).with_seed(seed));
    let sample = scattered(1);
    assert!((sample.iter().sum::<Duration>() / 5000).abs_diff(MS(2)) < US(100));
    // e⁻² of them pass twice the mean.
    assert!((600..750).contains(&sample.iter().filter(|&&delay| delay > MS(4)).count()));
    assert!(sample == scattered(1) && sample != scattered(2));
}

#[test]
fn a_share_of_the_notices_has_a_spike() {
    let mut spikes = delays(&queue(|device| {
        (device.spike, device.spike_share) = (MS(10), 0.1)
    }));
    spikes.retain(|delay| !delay.is_zero());
    assert!((440..560).contains(&spikes.len()));
    assert!(spikes.iter().all(|spike| (MS(5)..=MS(15)).contains(spike)));
}

#[test]
fn polled_notices_come_at_the_poll_in_order_and_apart() {
    let queue = queue(|device| (device.poll, device.apart) = (MS(2), US(70)));
    (0..3).for_each(|_| submit(&queue, US(100)));
    let known: Vec<_> = queue.log().iter().map(|buffer| buffer.known_at).collect();
    assert_eq!(known, [2000, 2070, 2140].map(US));
}

#[test]
fn a_timer_lengthens_only_the_waits_that_no_completion_ends() {
    let queue = queue(|device| (device.timer, device.timer_late) = (MS(4), US(300)));
    queue.idle(MS(1), &CancelToken::new());
    assert_eq!(queue.now(), US(4300));
    submit(&queue, MS(6));
    assert!(queue.wait(MS(5)).unwrap().is_none());
    assert_eq!(queue.now(), US(8300));
    assert!(queue.wait(MS(9)).unwrap().is_some());
    assert_eq!(queue.now(), queue.log()[0].known_at);
}

#[test]
fn a_coarse_clock_rounds_down() {
    let queue = queue(|device| device.clock = US(100));
    queue.advance(US(299));
    assert_eq!(queue.now(), US(200));
}

#[test]
fn a_rival_takes_its_part_of_each_frame() {
    let buffer = &run(&queue(|device| device.rival = MS(3)), 1, MS(20))[0];
    // It waits out the first frame's 3 ms, and is interrupted by the second's.
    assert!(buffer.gpu.end.abs_diff(MS(26)) < US(20), "{buffer:?}");
}

#[test]
fn work_speeds_up_as_the_load_rises() {
    let log = run(&queue(|device| device.idle_slowdown = 2.0), 100, MS(10));
    let ran = |buffer: &Submission| buffer.gpu.end - buffer.gpu.start;
    assert_eq!(ran(&log[0]), MS(30) + Device::NATIVE.buffer);
    assert!(ran(&log[99]) < US(10_300));
}
