//! The coalescing experiment, on any queue and in a browser.
//!
//! 1. Each arm runs the whole graph once, for its structure and its raw bits.
//! 2. The arms run one segment in balanced rounds: whole layers, from the same state each time.
//! 3. If asked, a positive result is confirmed by paired whole runs, timed over the whole stage.

use std::{cell::RefCell, ops::Range, time::Duration};

use qslice_drain::{CancelToken, Error, MaybeSend, Policy, Progress, Report, Rule};
use qslice_trial::{Protocol, Receipt, Trial};
use web_time::Instant;

use crate::dit::{self, Scale};

/// The three arms of the published experiment.
pub const PUBLISHED_ARMS: [&str; 3] = ["batch=1,idle=1ms", "batch=8,idle=1ms", "batch=16,idle=1ms"];
/// `batch=all` at full scale is one buffer that runs for minutes.
pub const WAIT_LIMIT: Duration = Duration::from_secs(1800);
/// One layer of each kind of attention.
const PILOT_LAYERS: usize = 2;

/// The model on a queue.
pub trait Bench {
    /// Runs the whole graph from its initial state on a new scheduler, and reads the latent. Or,
    /// with a `segment`, restores the state before those quanta, runs them on the scheduler that the
    /// policy last had, and reads all the activations.
    fn run_part(
        &self,
        policy: Policy,
        segment: Option<Range<usize>>,
        cancel: &CancelToken,
        observer: impl FnMut(&Progress) + MaybeSend,
    ) -> impl Future<Output = Result<Run, RunError>>;
}

/// One finished run.
#[derive(Clone, Debug)]
pub struct Run {
    /// The job's books.
    pub report: Report,
    /// What was read back.
    pub result: Vec<f32>,
    /// The time of the quanta with their set-up and readback.
    pub stage: Duration,
}

/// Why a run gave no result.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The job stopped.
    #[error(transparent)]
    Job(#[from] Error),
    /// A queue got no thread.
    #[error("can't start the queue: {0}")]
    Thread(#[from] std::io::Error),
    /// The trial was refused, or its receipt could not be kept.
    #[error(transparent)]
    Trial(#[from] qslice_trial::Error),
}

impl Run {
    fn evidence(&self, time: Duration) -> qslice_trial::Run {
        let report = &self.report;
        qslice_trial::Run::new(time)
            .digest(format!(
                "{}-{:016x}",
                qslice_bits::sha256(&self.result),
                report.digest
            ))
            .clean(report.drains == report.command_buffers && report.readbacks == 1)
            .stop_time(report.stop_times.max())
            .count("quanta", report.tally.quanta)
            .count("dispatches", report.tally.dispatches)
            .count("multiply_adds", report.tally.work as u64)
            .count("command_buffers", report.command_buffers)
            .count("idles", report.idle.count)
    }
}

/// The scheduler that each policy last had.
#[derive(Debug)]
pub struct Schedulers<S>(RefCell<Vec<(Policy, S)>>);

impl<S> Default for Schedulers<S> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<S> Schedulers<S> {
    /// Takes a policy's scheduler out. One that is not wanted `warm` is dropped.
    pub fn take(&self, policy: Policy, warm: bool) -> Option<S> {
        let index = self
            .0
            .borrow()
            .iter()
            .position(|(other, _)| *other == policy)?;
        Some(self.0.borrow_mut().swap_remove(index).1).filter(|_| warm)
    }

    /// Puts one back.
    pub fn keep(&self, policy: Policy, scheduler: S) {
        self.0.borrow_mut().push((policy, scheduler));
    }
}

/// What the experiment has just done.
#[derive(Debug)]
pub enum Event<'a> {
    /// A whole run has drained a batch.
    Progress(Policy, &'a Progress),
    /// An arm's first whole run is over.
    Checked(Policy, Box<Run>),
    /// The rounds begin, or another is over, or the confirmation is.
    Receipt(&'a mut Receipt),
}

/// What to compare, and how.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// The first is the baseline.
    pub policies: Vec<Policy>,
    /// The rounds and the gate.
    pub protocol: Protocol,
    /// The time that the rounds may take. A segment has at least one layer all the same.
    pub budget: Duration,
    /// Whether to confirm a positive result.
    pub confirm: bool,
}

impl Experiment {
    /// The published arms and `bound=16ms`, in 30 s, or in 3 minutes at the full scale.
    pub fn new(scale: Scale) -> Self {
        let arms = PUBLISHED_ARMS.into_iter().chain(["bound=16ms"]);
        Self {
            policies: arms
                .map(|arm| arm.parse().expect("it is a policy"))
                .collect(),
            protocol: Protocol::new(),
            budget: Duration::from_secs(if scale == Scale::Full { 180 } else { 30 }),
            confirm: false,
        }
    }

    /// Gives the receipt and its segment, or `None` with one arm or no budget. A cancel during the
    /// rounds keeps those that are finished.
    pub async fn run(
        &self,
        bench: &impl Bench,
        cancel: &CancelToken,
        mut tell: impl FnMut(Event<'_>) -> Result<(), qslice_trial::Error> + MaybeSend,
    ) -> Result<Option<(Receipt, Range<usize>)>, RunError> {
        let mut checks = Vec::new();
        for &policy in &self.policies {
            let observer = |batch: &Progress| drop(tell(Event::Progress(policy, batch)));
            let run = bench.run_part(policy, None, cancel, observer).await?;
            checks.push(run.evidence(run.stage));
            tell(Event::Checked(policy, Box::new(run)))?;
        }
        if self.policies.len() < 2 || self.budget.is_zero() {
            return Ok(None);
        }

        let layers = self.layers_that_fit(bench, cancel).await?;
        let segment = dit::layers(layers);
        let part =
            async |policy, quanta| bench.run_part(policy, Some(quanta), cancel, |_| ()).await;
        let mut trial = Trial::new(self.protocol);
        for (&policy, check) in self.policies.iter().zip(checks) {
            let (part, segment) = (&part, &segment);
            let arm = async move || {
                part(policy, segment.clone())
                    .await
                    .map(|run| run.evidence(run.report.wall))
            };
            trial = trial.async_arm(policy, arm).checked_by(check);
        }
        let control = async || {
            part(control(), dit::layers(1))
                .await
                .ok()
                .map(|run| run.report.wall)
        };
        let trial = trial
            .control(control)
            .until(|| cancel.is_cancelled())
            .on_round(|receipt| {
                receipt.note("segment", format!("{layers} layers, quanta {segment:?}"));
                tell(Event::Receipt(receipt))
            });
        let mut receipt = trial.run_async().await?;

        if self.confirm && !cancel.is_cancelled() {
            let whole = async |arm: usize| {
                let policy = self.policies[arm];
                let observer = |batch: &Progress| drop(tell(Event::Progress(policy, batch)));
                bench
                    .run_part(policy, None, cancel, observer)
                    .await
                    .map(|run| run.evidence(run.stage))
            };
            match receipt.confirm(whole).await {
                Err(_) if cancel.is_cancelled() => receipt.note("confirmation", "cancelled"),
                result => result?,
            }
            tell(Event::Receipt(&mut receipt))?;
        }
        Ok(Some((receipt, segment)))
    }

    /// Tries a short segment under each policy, to size the real one.
    async fn layers_that_fit(
        &self,
        bench: &impl Bench,
        cancel: &CancelToken,
    ) -> Result<usize, RunError> {
        let (mut fixed, mut layer) = (0.0, 0.0);
        // A round also has a warm-up, which is each arm's equally often.
        let runs = 1.0 + 1.0 / self.policies.len() as f64;
        for &policy in &self.policies {
            let run = bench
                .run_part(policy, Some(dit::layers(PILOT_LAYERS)), cancel, |_| ())
                .await?;
            let start = Instant::now();
            drop(run.evidence(run.stage));
            fixed +=
                runs * (run.stage.saturating_sub(run.report.wall) + start.elapsed()).as_secs_f64();
            layer += runs * run.report.wall.as_secs_f64() / PILOT_LAYERS as f64;
        }
        fixed += bench
            .run_part(control(), Some(dit::layers(1)), cancel, |_| ())
            .await?
            .stage
            .as_secs_f64();
        let round = self.budget.as_secs_f64() / self.protocol.rounds() as f64;
        let layers = (((round - fixed) / layer) as usize).min(dit::LAYER_RUNS);
        Ok((layers - layers % PILOT_LAYERS).max(1))
    }
}

/// The control work is one layer in one buffer, which no policy has a say in.
fn control() -> Policy {
    Policy::new(Rule::unlimited())
}
