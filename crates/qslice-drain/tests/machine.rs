//! Driving the state machine directly.

use std::time::Duration;

use qslice_drain::{Error, Machine, Policy, Quantum, Step};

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
