//! Pauses and saved costs on a real device. Their timing is tested on the simulator.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use qslice::{CancelToken, CostsError, PauseToken};
use qslice_workloads::journal::Journal;

use super::{append, entries, gpu, scheduler, shared};

#[test]
fn the_queue_stands_still_in_a_pause_and_nothing_is_lost() {
    let Some(gpu) = gpu() else { return };
    for is_shared in [false, true] {
        let (journal, token, cancel) = (
            Journal::new(&gpu.device),
            PauseToken::new(),
            CancelToken::new(),
        );
        let (mut own, shared) = (
            scheduler(&gpu, "bound=4ms,batch=8"),
            shared(&gpu, "bound=4ms,batch=8"),
        );
        let job = if is_shared {
            shared.job(&cancel)
        } else {
            own.job(&cancel)
        };
        let done = AtomicBool::new(false);
        token.pause();
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut job = job.with_pause(&token);
                let outcome = append(&mut job, &journal, 0..2000).and_then(|()| job.finish());
                done.store(true, Ordering::SeqCst);
                outcome.unwrap();
            });
            while !done.load(Ordering::SeqCst) {
                token.pause();
                assert!(token.wait_until_idle(Duration::from_secs(60)));
                let before = entries(&gpu, &journal);
                thread::sleep(Duration::from_millis(2));
                let stood_still = entries(&gpu, &journal) == before;
                token.resume();
                assert!(stood_still);
                thread::sleep(Duration::from_millis(2));
            }
        });
        assert!(entries(&gpu, &journal).into_iter().eq(0..2000));
    }
}

#[test]
fn saved_costs_name_the_adapter_and_load_in_either_scheduler() {
    let Some(gpu) = gpu() else { return };
    let (mut first, second) = (scheduler(&gpu, "bound=16ms"), shared(&gpu, "bound=16ms"));
    let mut job = first.job(&CancelToken::new());
    append(&mut job, &Journal::new(&gpu.device), 0..200).unwrap();
    job.finish().unwrap();
    let (saved, name) = (first.save_costs(), gpu.device.adapter_info().name);
    assert!(saved.contains(&name) && !saved.contains("end 0"), "{saved}");
    assert!(matches!(
        second.load_costs(&saved.replace(&name, "Another")),
        Err(CostsError::OtherAdapter { .. })
    ));
    second.load_costs(&saved).unwrap();
    assert_eq!(second.save_costs(), saved);
}
