use std::{
    collections::BTreeMap,
    env::consts::{ARCH, OS},
    fmt::Display,
};

use serde::{Deserialize, Serialize};

use crate::{Error, Protocol, Run, error::ensure};

const MAX_ARMS: usize = 100;

/// All that a trial did and measured. Its [`outcome`](Self::outcome) is always worked out afresh
/// from the samples.
///
/// It is stored with [`to_json`](Self::to_json) and [`from_json`](Self::from_json), and has no serde
/// traits, which would go around the format's version and its checks.
#[derive(Clone, Debug, PartialEq)]
pub struct Receipt {
    pub(crate) adapter: Option<String>,
    pub(crate) build: Build,
    pub(crate) notes: BTreeMap<String, String>,
    pub(crate) protocol: Protocol,
    pub(crate) finished: bool,
    pub(crate) arms: Vec<Arm>,
    pub(crate) samples: Vec<Sample>,
    pub(crate) control_ms: Vec<f64>,
}

/// The program that wrote a receipt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Build {
    /// The version of qslice.
    qslice: String,
    /// Its processor and operating system.
    target: String,
    /// Whether it had debug assertions, as an unoptimised build does.
    debug: bool,
}

/// One of the alternatives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Arm {
    /// Its name.
    pub name: String,
    /// The counts that describe it.
    pub structure: BTreeMap<String, u64>,
}

/// What a run was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// The whole work, once for each arm and before the rounds, for its evidence.
    Check,
    /// It opens a round, and its time is discarded.
    WarmUp,
    /// It is an arm's time in a round.
    Timed,
    /// The whole work again, to confirm a positive result.
    Confirm,
}

/// One run. `None` means not measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Sample {
    /// What it was for.
    pub phase: Phase,
    /// Its round within that phase, from 0.
    pub round: usize,
    /// The index of its arm.
    pub arm: usize,
    /// Its time, unless it failed.
    pub ms: Option<f64>,
    /// Why it failed.
    pub failure: Option<String>,
    /// The digest of its result.
    pub digest: Option<String>,
    /// Whether it left nothing behind.
    pub clean: Option<bool>,
    /// How long a cancel would have waited.
    pub stop_ms: Option<f64>,
    /// The wait to cool down before it.
    pub cool_down_ms: Option<f64>,
    /// The temperature before it, in °C.
    pub temperature: Option<f64>,
}

impl Receipt {
    /// An empty receipt, for runs that are made elsewhere and [`record`](Self::record)ed here.
    /// The first arm is the baseline.
    ///
    /// # Errors
    /// Unless there are 2 to 100 arms.
    pub fn new(
        protocol: Protocol,
        arms: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, Error> {
        let arms = arms.into_iter().map(|name| Arm {
            name: name.into(),
            structure: BTreeMap::new(),
        });
        let receipt = Self {
            adapter: None,
            build: Build {
                qslice: env!("CARGO_PKG_VERSION").into(),
                target: format!("{ARCH} {OS}").trim().into(),
                debug: cfg!(debug_assertions),
            },
            notes: BTreeMap::new(),
            protocol,
            finished: true,
            arms: arms.collect(),
            samples: Vec::new(),
            control_ms: Vec::new(),
        };
        receipt.check().map(|()| receipt)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let arms = self.arms.len();
        ensure!(
            (2..=MAX_ARMS).contains(&arms),
            "a trial has a baseline and 1 to {} candidates, not {arms} arms in all",
            MAX_ARMS - 1
        );
        let sound = |sample: &Sample| sample.arm < arms && sample.ms.is_none_or(|ms| ms > 0.0);
        ensure!(
            self.samples.iter().all(sound),
            "a sample has no such arm, or a time that is not positive"
        );
        self.protocol.checked().map(drop)
    }

    /// Adds a run, or why it failed. Runs go in in the order that they were made. A warm-up that
    /// nobody timed may have any time.
    ///
    /// # Errors
    /// If there is no such arm.
    pub fn record(
        &mut self,
        phase: Phase,
        round: usize,
        arm: usize,
        run: Result<Run, String>,
    ) -> Result<(), Error> {
        ensure!(arm < self.arms.len(), "there is no arm {arm}");
        let (run, mut failure) = match run {
            Ok(run) => (run, None),
            Err(failure) => (Run::from_ms(f64::NAN), Some(failure)),
        };
        // Within these limits no sum or ratio of times overflows.
        let ms = Some(run.ms).filter(|ms| (1e-100..1e100).contains(ms));
        if ms.is_none() && phase != Phase::WarmUp {
            failure.get_or_insert_with(|| format!("its time was {} ms", run.ms));
        }
        if self.arms[arm].structure.is_empty() {
            self.arms[arm].structure = run.structure;
        }
        self.samples.push(Sample {
            phase,
            round,
            arm,
            ms,
            failure,
            digest: run.digest,
            clean: run.clean,
            stop_ms: run.stop_ms,
            cool_down_ms: None,
            temperature: None,
        });
        Ok(())
    }

    /// After a positive conclusion, runs the baseline and the chosen arm whole, in the order ABBA.
    /// The conclusion stands only if their total times pass the gate too. After any other it does
    /// nothing. `run` is given an arm's index.
    ///
    /// # Errors
    /// The first of `run`'s. Nothing is recorded then.
    pub async fn confirm<E>(
        &mut self,
        mut run: impl AsyncFnMut(usize) -> Result<Run, E>,
    ) -> Result<(), E> {
        let Some(chosen) = self.outcome().chosen_arm else {
            return Ok(());
        };
        let mut runs = Vec::new();
        for (round, arm) in [(0, 0), (0, chosen), (1, chosen), (1, 0)] {
            runs.push((round, arm, run(arm).await?));
        }
        for (round, arm, run) in runs {
            self.record(Phase::Confirm, round, arm, Ok(run))
                .expect("both are arms of this receipt");
        }
        Ok(())
    }

    /// Says what the arms ran on.
    pub fn set_adapter(&mut self, adapter: impl Display) {
        self.adapter = Some(adapter.to_string());
    }

    /// Puts anything else on record, such as a commit or the size of the work.
    pub fn note(&mut self, name: &str, value: impl Display) {
        self.notes.insert(name.to_owned(), value.to_string());
    }

    /// What it takes to repeat the trial, as a title and a text for each of the adapter, the build,
    /// the seed and the limit on stop time. An adapter that was never set has no text.
    pub fn conditions(&self) -> Vec<(&'static str, Option<String>)> {
        let Build { qslice, target, .. } = &self.build;
        let debug = if self.build.debug { ", debug" } else { "" };
        let limit = self.protocol.stop_limit_ms.map(|ms| format!("{ms} ms"));
        vec![
            ("Adapter", self.adapter.clone()),
            ("Build", Some(format!("qslice {qslice} on {target}{debug}"))),
            ("Seed", Some(self.protocol.seed.to_string())),
            ("Limit on stop time", limit.or(Some("none".into()))),
        ]
    }

    /// Its notes, by name.
    pub fn notes(&self) -> &BTreeMap<String, String> {
        &self.notes
    }

    /// How the trial was run and is judged.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The baseline, and then the candidates.
    pub fn arms(&self) -> &[Arm] {
        &self.arms
    }

    /// Every run, in the order that they were made.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// An arm's times in the rounds.
    pub(crate) fn round_times(&self, arm: usize) -> Vec<f64> {
        self.times(arm, Phase::Timed).map(|(_, ms)| ms).collect()
    }

    pub(crate) fn runs_of(&self, arm: usize) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(move |sample| sample.arm == arm)
    }

    /// An arm's times in one phase, with their rounds.
    pub(crate) fn times(&self, arm: usize, phase: Phase) -> impl Iterator<Item = (usize, f64)> {
        let runs = self
            .runs_of(arm)
            .filter(move |sample| sample.phase == phase);
        runs.filter_map(|sample| Some((sample.round, sample.ms?)))
    }
}
