//! A job's quanta with what each really cost, to ask "what if" of other policies later.

mod recorder;
mod workload;

use std::{
    collections::HashMap,
    ops::{Range, RangeInclusive},
    time::Duration,
};

pub(crate) use self::recorder::{Piece, Recorder};
pub use self::workload::{RecordedJob, RecordedQuantum};
use crate::{Priority, Progress, Quantum};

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
    jobs: Vec<JobStart>,
    truncated: bool,
}

#[derive(Clone, Debug)]
struct Row {
    kind: usize,
    piece: Piece,
    dispatches: u32,
    host: Duration,
    /// Whether the program waited for it before it went on.
    waited_for: bool,
}

#[derive(Clone, Copy, Debug)]
struct JobStart {
    row: usize,
    /// On the queue's clock.
    moment: Duration,
    priority: Priority,
    /// Whether it began after the one before had ended.
    follows: bool,
}

impl Row {
    fn size(&self) -> f64 {
        match self.piece.work {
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
                work: row.piece.work,
                dispatches: row.dispatches,
                gpu: Duration::from_secs_f64(rates[row.kind] * row.size() * scale),
                host: row.host,
            }));
        }
        quanta
    }

    /// Adds the jobs of another recording from the same scheduler. Jobs that are open at the same
    /// time need a recording each, and this joins them for a replay. Jobs of one priority that follow each other
    /// in one recording are replayed as one, which waits where each ended.
    pub fn append(&mut self, other: &Self) {
        self.drop_undrained();
        let (shift, rows) = (self.rows.len(), &other.rows[..other.drained()]);
        if shift + rows.len() > MOST_ROWS {
            self.truncated = true;
            return;
        }
        self.truncated |= other.truncated;
        let kinds: Vec<_> = other.names.iter().map(|name| self.kind(name)).collect();
        self.rows.extend(rows.iter().map(|row| Row {
            kind: kinds[row.kind],
            ..*row
        }));
        let batches = other.batches.iter();
        self.batches
            .extend(batches.map(|(rows, ran)| (rows.start + shift..rows.end + shift, ran.clone())));
        let jobs = other.jobs.iter().filter(|job| job.row < rows.len());
        self.jobs.extend(jobs.map(|job| JobStart {
            row: job.row + shift,
            ..*job
        }));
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

    /// Forgets what was accepted and never ran.
    fn drop_undrained(&mut self) {
        self.rows.truncate(self.drained());
        while self.jobs.pop_if(|job| job.row >= self.rows.len()).is_some() {}
    }

    fn begin_job(&mut self, moment: Duration, priority: Priority) {
        self.drop_undrained();
        let row = self.rows.len();
        self.jobs.push(JobStart {
            row,
            follows: !self.jobs.is_empty(),
            moment,
            priority,
        });
    }

    pub(crate) fn set_priority(&mut self, priority: Priority) {
        if let Some(job) = self.jobs.last_mut() {
            job.priority = priority;
        }
    }

    pub(crate) fn mark_wait(&mut self) {
        if let Some(row) = self.rows.last_mut().filter(|_| !self.truncated) {
            row.waited_for = true;
        }
    }

    fn kind(&mut self, name: &str) -> usize {
        self.kinds.get(name).copied().unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.kinds.insert(name.to_owned(), self.names.len() - 1);
            self.names.len() - 1
        })
    }

    fn push(&mut self, quantum: &Quantum<'_>, piece: Piece, host: Duration) {
        self.truncated |= self.rows.len() == MOST_ROWS;
        if !self.truncated {
            let kind = self.kind(quantum.kind());
            let dispatches = quantum.tally().dispatches as u32;
            self.rows.push(Row {
                kind,
                piece,
                dispatches,
                host,
                waited_for: false,
            });
        }
    }

    pub(crate) fn drained_batch(&mut self, batch: &Progress) {
        let rows = self.drained()..self.drained() + batch.pieces as usize;
        if rows.end <= self.rows.len() {
            self.batches.push((rows, batch.ran.clone()));
        } else {
            // No later batch may be matched with this one's rows.
            self.drop_undrained();
        }
    }
}
