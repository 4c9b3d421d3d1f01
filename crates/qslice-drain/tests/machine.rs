//! Driving the state machine directly.

use std::time::Duration;

use qslice_drain::{Completion, Error, Fault, Machine, Policy, Quantum, Step};

#[test]
fn a_job_that_has_ended_cannot_touch_the_next() {
    let (mut machine, now) = (Machine::new(Policy::batch(2).unwrap()), Duration::ZERO);
    let old = machine.begin(now);
    machine.end(old);
    let new = machine.begin(now);
    machine.cancel(old);
    machine.end(old);
    assert!(!machine.accept(old, &Quantum::new("step")));
    assert!(matches!(machine.step(old, now), Err(Error::Argument(_))));
    assert!(machine.accepted(old).is_none() && machine.report(old).is_none());
    let other = Machine::new(machine.policy());
    assert!(other.submitted_to(new).is_none() && other.needs_step(new));
    assert_eq!(machine.step(new, now), Ok(Step::Continue));
}

#[test]
fn a_batch_behind_one_that_fails_keeps_its_own_time() {
    let ms = Duration::from_millis;
    let mut machine = Machine::new("batch=1,depth=2".parse().unwrap());
    machine.set_wait_limit(ms(50));
    let [first, second] = [(); 2].map(|()| machine.begin(ms(0)));
    for job in [first, second] {
        while !machine.accept(job, &Quantum::new("step")) {
            assert_eq!(machine.step(job, ms(0)), Ok(Step::Continue));
        }
        loop {
            match machine.step(job, ms(0)).unwrap() {
                Step::Submit => break machine.submitted(job, ms(0)..ms(0)),
                Step::Wait { .. } => machine.still_running(ms(0)),
                _ => {}
            }
        }
    }
    machine.drain(first);
    machine.drain(second);
    assert!(matches!(machine.step(first, ms(0)), Ok(Step::Wait { .. })));
    machine.failed(Fault::Invalid("planted".into()));
    assert!(matches!(machine.step(first, ms(40)), Err(Error::Failed(_))));
    machine.still_running(ms(55));
    assert_eq!(
        machine.step(second, ms(55)),
        Ok(Step::Wait { until: ms(90) })
    );
    let ran = machine.completed(Completion::at(ms(60))).unwrap().ran;
    assert!(ms(19) < *ran.start() && *ran.end() < ms(21), "{ran:?}");
}
