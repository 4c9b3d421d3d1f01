use std::{fmt, pin::Pin, time::Duration};

use futures_lite::future::block_on;

use crate::{
    Candidate, Error, Phase, Protocol, Receipt, Run, Verdict, protocol::LOOKS, rounds, run::ms,
};

/// An async closure behind a pointer.
trait Call<T> {
    fn call(&mut self) -> Pin<Box<dyn Future<Output = T> + '_>>;
}

impl<T, F: AsyncFnMut() -> T> Call<T> for F {
    fn call(&mut self) -> Pin<Box<dyn Future<Output = T> + '_>> {
        Box::pin(async { self().await })
    }
}

type Hook<'a, T> = Box<dyn Call<T> + 'a>;
type Observer<'a> = Box<dyn FnMut(&mut Receipt) -> Result<(), Error> + 'a>;

/// Runs arms in balanced rounds.
///
/// A round runs every arm once, in a fresh seeded shuffle, and opens with a discarded run of its
/// own first arm. So each arm follows each arm, itself included, equally often. An arm that fails
/// is invalid, and runs no more.
#[must_use]
pub struct Trial<'a> {
    protocol: Protocol,
    names: Vec<String>,
    arms: Vec<Hook<'a, Result<Run, String>>>,
    checks: Vec<(usize, Run)>,
    control: Option<Hook<'a, Option<Duration>>>,
    cool_down: Option<Hook<'a, Duration>>,
    thermometer: Box<dyn FnMut() -> Option<f64> + 'a>,
    interrupted: Box<dyn FnMut() -> bool + 'a>,
    observer: Observer<'a>,
}

impl<'a> Trial<'a> {
    /// A trial with no arms yet.
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            names: Vec::new(),
            arms: Vec::new(),
            checks: Vec::new(),
            control: None,
            cool_down: None,
            thermometer: Box::new(|| None),
            interrupted: Box::new(|| false),
            observer: Box::new(|_| Ok(())),
        }
    }

    /// Adds an arm. The first is the baseline.
    pub fn arm<E: fmt::Display>(
        self,
        name: impl fmt::Display,
        mut run: impl FnMut() -> Result<Run, E> + 'a,
    ) -> Self {
        self.async_arm(name, async move || run())
    }

    /// Adds an arm that awaits, as one in a browser must.
    pub fn async_arm<E: fmt::Display>(
        mut self,
        name: impl fmt::Display,
        mut run: impl AsyncFnMut() -> Result<Run, E> + 'a,
    ) -> Self {
        self.names.push(name.to_string());
        self.arms.push(Box::new(async move || {
            run().await.map_err(|error| format!("{error:#}"))
        }));
        self
    }

    /// Adds the evidence of a run of the whole work to the last arm, where the rounds run only a
    /// part. Its time decides nothing.
    pub fn checked_by(mut self, run: Run) -> Self {
        self.checks.push((self.arms.len().saturating_sub(1), run));
        self
    }

    /// Before each round, runs work that no arm can affect, to show the drift. It gives its time,
    /// unless it failed.
    pub fn control(mut self, work: impl AsyncFnMut() -> Option<Duration> + 'a) -> Self {
        self.control = Some(Box::new(work));
        self
    }

    /// Before each run, waits for the machine to cool. It gives the time that it waited.
    pub fn cool_down(mut self, wait: impl AsyncFnMut() -> Duration + 'a) -> Self {
        self.cool_down = Some(Box::new(wait));
        self
    }

    /// Before each run, records the temperature in °C, if it can be read.
    pub fn thermometer(mut self, read: impl FnMut() -> Option<f64> + 'a) -> Self {
        self.thermometer = Box::new(read);
        self
    }

    /// Asks after each run whether to give up. The finished rounds are kept, and the last one is
    /// dropped, with any failure that the interruption caused.
    pub fn until(mut self, interrupted: impl FnMut() -> bool + 'a) -> Self {
        self.interrupted = Box::new(interrupted);
        self
    }

    /// Calls `observer` before the first round and after each, to label, [`save`](Receipt::save)
    /// or show the receipt so far. An error from it ends the trial. Several are called in order.
    pub fn on_round(
        mut self,
        mut observer: impl FnMut(&mut Receipt) -> Result<(), Error> + 'a,
    ) -> Self {
        let mut earlier = self.observer;
        self.observer = Box::new(move |receipt| earlier(receipt).and_then(|()| observer(receipt)));
        self
    }

    /// Runs it, and blocks until it is over.
    ///
    /// # Errors
    /// Unless there are 2 to 100 arms, or if the observer fails.
    pub fn run(self) -> Result<Receipt, Error> {
        block_on(self.run_async())
    }

    /// Like [`run`](Self::run), under any executor.
    pub async fn run_async(mut self) -> Result<Receipt, Error> {
        let mut receipt = Receipt::new(self.protocol, &self.names)?;
        receipt.finished = false;
        for (arm, run) in self.checks.drain(..) {
            receipt.record(Phase::Check, 0, arm, Ok(run))?;
        }
        (self.observer)(&mut receipt)?;
        let (mut failed, planned) = (vec![false; self.arms.len()], self.protocol.rounds());
        for (round, order) in rounds(self.arms.len(), planned, self.protocol.seed).enumerate() {
            let (samples, controls) = (receipt.samples.len(), receipt.control_ms.len());
            if !self.round(&mut receipt, round, &order, &mut failed).await? {
                receipt.samples.truncate(samples);
                receipt.control_ms.truncate(controls);
                break;
            }
            let is_open = |it: &Candidate| it.verdict == Verdict::Inconclusive;
            let decided = || !receipt.outcome().candidates.iter().any(is_open);
            receipt.finished = round + 1 == planned
                || has_nothing_to_compare(&failed)
                || (self.protocol.early_stop && LOOKS.contains(&(round + 1)) && decided());
            (self.observer)(&mut receipt)?;
            if receipt.finished {
                break;
            }
        }
        Ok(receipt)
    }

    /// Runs one round, and says whether it ran to its end.
    async fn round(
        &mut self,
        receipt: &mut Receipt,
        round: usize,
        order: &[usize],
        failed: &mut [bool],
    ) -> Result<bool, Error> {
        if let Some(control) = &mut self.control {
            receipt.control_ms.extend(control.call().await.map(ms));
        }
        let mut warm = false;
        for &arm in order {
            for phase in [Phase::WarmUp, Phase::Timed] {
                if failed[arm] || has_nothing_to_compare(failed) || (warm && phase == Phase::WarmUp)
                {
                    continue;
                }
                let cool_down_ms = match &mut self.cool_down {
                    Some(wait) => Some(ms(wait.call().await)),
                    None => None,
                };
                let temperature = (self.thermometer)().filter(|degrees| degrees.is_finite());
                let run = self.arms[arm].call().await;
                if (self.interrupted)() {
                    return Ok(false);
                }
                receipt.record(phase, round, arm, run)?;
                if let Some(sample) = receipt.samples.last_mut() {
                    (sample.cool_down_ms, sample.temperature) = (cool_down_ms, temperature);
                    failed[arm] = sample.failure.is_some();
                }
                warm |= !failed[arm];
            }
        }
        Ok(true)
    }
}

/// Whether the baseline has failed, or every candidate has.
fn has_nothing_to_compare(failed: &[bool]) -> bool {
    failed[0] || !failed[1..].contains(&false)
}

impl fmt::Debug for Trial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial")
            .field("protocol", &self.protocol)
            .field("arms", &self.names)
            .finish_non_exhaustive()
    }
}
