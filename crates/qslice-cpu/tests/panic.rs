//! Panics on the worker, and on a shared scheduler's thread.

use std::{
    pin::pin,
    sync::{Arc, mpsc},
    task::{Context, Wake, Waker},
    time::Duration,
};

use qslice_cpu::CpuQueue;
use qslice_drain::{
    CancelToken, Error, Fault, Job, Purpose, Quantum, Scheduler, SharedScheduler, Traced, Tracer,
    WorkQueue,
};

fn shared() -> SharedScheduler<CpuQueue<()>> {
    let policy = "batch=1,depth=3".parse().unwrap();
    SharedScheduler::new(CpuQueue::new(()).unwrap(), policy).unwrap()
}

fn fault_of(mut job: Job<'_, CpuQueue<()>>) -> Fault {
    let pushed = (0..20).try_for_each(|_| job.push(Quantum::new("step"), |_| ()).map(drop));
    match pushed.and_then(|()| job.finish()) {
        Err(Error::Failed(failure)) => failure.fault,
        outcome => panic!("{outcome:?}"),
    }
}

#[test]
fn a_command_that_panics_fails_its_batch_with_the_message() {
    let mut scheduler = Scheduler::new(
        CpuQueue::new(()).unwrap(),
        "batch=2,depth=3".parse().unwrap(),
    );
    let mut job = scheduler.job(&CancelToken::new());
    let pushed = (0..20).try_for_each(|index| {
        let command = move |_: &mut ()| assert!(index != 5, "planted");
        job.push(Quantum::new("step"), |batch| batch.run(command))
            .map(drop)
    });
    let Err(Error::Failed(failure)) = pushed else {
        panic!("{pushed:?}")
    };
    assert_eq!(failure.fault, Fault::Panic("planted".into()));
    assert_eq!(
        (failure.batch, failure.report.position.quanta()),
        (Some(2), 4)
    );
}

#[test]
fn every_later_call_of_the_queue_gives_the_message_too() {
    let (queue, planted) = (CpuQueue::new(()).unwrap(), Fault::Panic("planted".into()));
    let mut commands = queue.begin(Purpose::Batch);
    commands.run(|()| panic!("planted"));
    queue.submit(commands).unwrap();
    for _ in 0..2 {
        assert_eq!(queue.wait(Duration::from_secs(60)), Err(planted.clone()));
    }
    let mut scheduler = Scheduler::new(queue, "batch=1".parse().unwrap());
    assert_eq!(fault_of(scheduler.job(&CancelToken::new())), planted);
}

#[test]
fn a_tracer_that_panics_fails_every_job_with_the_message() {
    #[derive(Debug)]
    struct Panicking;
    impl Tracer for Panicking {
        fn attach(&mut self, _: Duration) {}
        fn trace(&mut self, _: &Traced<'_>) {
            panic!("planted");
        }
    }
    let scheduler = shared().with_tracer(Panicking);
    for _ in 0..2 {
        let fault = fault_of(scheduler.job(&CancelToken::new()));
        assert_eq!(fault, Fault::Panic("planted".into()));
    }
}

#[test]
fn a_waker_that_panics_on_the_schedulers_thread_fails_every_job_with_the_message() {
    struct Panicking(mpsc::Sender<()>);
    impl Wake for Panicking {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
            panic!("planted");
        }
    }
    let (scheduler, cancel) = (shared(), CancelToken::new());
    let ((release, released), (wake, woken)) = (mpsc::channel::<()>(), mpsc::channel());
    let mut job = scheduler.job(&cancel);
    let command = move |_: &mut ()| released.recv().unwrap();
    job.push(Quantum::new("wait"), |batch| batch.run(command))
        .unwrap();
    job.flush().unwrap();
    let (mut job, waker) = (job.into_async(), Waker::from(Arc::new(Panicking(wake))));
    let drained = pin!(job.drain()).poll(&mut Context::from_waker(&waker));
    assert!(drained.is_pending());
    release.send(()).unwrap();
    woken.recv().unwrap();
    let fault = fault_of(scheduler.job(&cancel));
    assert_eq!(fault, Fault::Panic("planted".into()));
}
