//! A job's quanta with what each really cost, to ask "what if" of other policies later.

use std::{
    collections::HashMap,
    ops::{Range, RangeInclusive},
    time::Duration,
};

use crate::{Progress, Quantum};

/// A recording stops here, at about 200 MB.
const MOST_ROWS: usize = 4_000_000;
/// Rounds of fitting costs to batch times. They settle in far fewer where batches differ.
const FIT_ROUNDS: usize = 50;

/// The quanta of one or more jobs, and the times of their batches. See [`Job::with_recording`](crate::Job::with_recording).
///
/// Only whole batches are timed, so each one's time is shared out among its quanta by costs
/// that are fitted for each kind. The sums are as measured. Record under `batch=1` to time every
/// quantum, at the price of a command buffer's overhead in each.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    names: Vec<String>,
    kinds: HashMap<String, usize>,
    rows: Vec<Row>,
    /// The rows of each drained batch, and how long it ran.
    batches: Vec<(Range<usize>, RangeInclusive<Duration>)>,
    truncated: bool,
}

#[derive(Clone, Debug)]
struct Row {
    kind: usize,
    work: u64,
    dispatches: u32,
    host: Duration,
}

impl Row {
    fn size(&self) -> f64 {
        match self.work {
            0 => self.dispatches.max(1).into(),
            work => work as f64,
        }
    }
}

/// One quantum, or one slice, of a [`Recording`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded<'a> {
    /// Its kind.
    pub kind: &'a str,
    /// Its work figure. A slice has its share of that, or without one its length.
    pub work: u64,
    /// Its dispatches.
    pub dispatches: u32,
    /// Its share of its batch's time.
    pub gpu: Duration,
    /// The program's own time, from the push before until this one's closure returned.
    pub host: Duration,
}

impl Recording {
    /// An empty recording.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it stopped at its limit of four million quanta.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }

    /// The quanta that are known to have run, in order.
    pub fn quanta(&self) -> Vec<Recorded<'_>> {
        let rates = self.fit();
        let mut quanta = Vec::with_capacity(self.drained());
        for (rows, ran) in &self.batches {
            let scale = self.scale(&rates, rows, ran);
            quanta.extend(self.rows[rows.clone()].iter().map(|row| Recorded {
                kind: &self.names[row.kind],
                work: row.work,
                dispatches: row.dispatches,
                gpu: Duration::from_secs_f64(rates[row.kind] * row.size() * scale),
                host: row.host,
            }));
        }
        quanta
    }

    /// Writes it in the workload format that `qslice replay` reads.
    #[cfg(feature = "csv")]
    pub fn write_csv(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
        writeln!(out, "# qslice workload 1")?;
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(["kind", "work", "dispatches", "gpu_ms", "host_ms"])?;
        let ms = |time: Duration| (time.as_nanos() as f64 / 1e6).to_string();
        for row in self.quanta() {
            let (work, dispatches) = (row.work.to_string(), row.dispatches.to_string());
            csv.write_record([row.kind, &work, &dispatches, &ms(row.gpu), &ms(row.host)])?;
        }
        csv.flush()
    }

    /// Each kind's seconds for a unit of size, by expectation-maximisation.
    fn fit(&self) -> Vec<f64> {
        let rows = &self.rows[..self.drained()];
        let mut totals = vec![(0.0, 0.0); self.names.len()];
        for row in rows {
            totals[row.kind] = (totals[row.kind].0 + row.size(), totals[row.kind].1 + 1.0);
        }
        // Work figures don't compare across kinds, so all quanta start out at the same cost.
        let mut rates: Vec<f64> = totals
            .iter()
            .map(|(size, count)| 1e-6 * count / size)
            .collect();
        for _ in 0..FIT_ROUNDS {
            let mut times = vec![f64::MIN_POSITIVE; rates.len()];
            for (batch, ran) in &self.batches {
                let scale = self.scale(&rates, batch, ran);
                for row in &rows[batch.clone()] {
                    times[row.kind] += rates[row.kind] * row.size() * scale;
                }
            }
            rates = times
                .iter()
                .zip(&totals)
                .map(|(time, (size, _))| (time / size).max(1e-40))
                .collect();
        }
        rates
    }

    /// What brings a batch's fitted time within the interval that was measured.
    fn scale(&self, rates: &[f64], rows: &Range<usize>, ran: &RangeInclusive<Duration>) -> f64 {
        let fitted: f64 = self.rows[rows.clone()]
            .iter()
            .map(|row| rates[row.kind] * row.size())
            .sum();
        fitted
            .min(ran.end().as_secs_f64())
            .max(ran.start().as_secs_f64())
            / fitted
    }

    fn drained(&self) -> usize {
        self.batches.last().map_or(0, |(rows, _)| rows.end)
    }

    /// Forgets what an earlier job accepted and never ran.
    pub(crate) fn begin_job(&mut self) {
        self.rows.truncate(self.drained());
    }

    pub(crate) fn push(&mut self, quantum: &Quantum<'_>, work: u64, host: Duration) {
        self.truncated |= self.rows.len() == MOST_ROWS;
        if self.truncated {
            return;
        }
        let kind = self.kinds.get(quantum.kind()).copied().unwrap_or_else(|| {
            self.names.push(quantum.kind().to_owned());
            self.kinds
                .insert(quantum.kind().to_owned(), self.names.len() - 1);
            self.names.len() - 1
        });
        self.rows.push(Row {
            kind,
            work,
            dispatches: quantum.tally().dispatches as u32,
            host,
        });
    }

    pub(crate) fn drained_batch(&mut self, batch: &Progress) {
        let rows = self.drained()..self.drained() + batch.pieces as usize;
        if rows.end <= self.rows.len() {
            self.batches.push((rows, batch.ran.clone()));
        } else {
            // No later batch may be matched with this one's rows.
            self.begin_job();
        }
    }
}

/// Keeps the program's own time apart from the scheduler's while a job is recorded.
#[derive(Debug)]
pub(crate) struct Recorder<'a> {
    pub(crate) recording: &'a mut Recording,
    host: Duration,
    /// `None` while the scheduler has control.
    since: Option<Duration>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(recording: &'a mut Recording, now: Duration) -> Self {
        recording.begin_job();
        Self {
            recording,
            host: Duration::ZERO,
            since: Some(now),
        }
    }

    pub(crate) fn pause(&mut self, now: Duration) {
        self.host += now.saturating_sub(self.since.take().unwrap_or(now));
    }

    pub(crate) fn unpause(&mut self, now: Duration) {
        self.since = Some(now);
    }

    pub(crate) fn encoded(&mut self, quantum: &Quantum<'_>, work: u64, now: Duration) {
        self.pause(now);
        self.unpause(now);
        self.recording
            .push(quantum, work, std::mem::take(&mut self.host));
    }
}
