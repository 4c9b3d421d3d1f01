use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use qslice_drain::{Priority, Quantum, Recording};

use crate::{Cost, Device, device::capped};

/// One quantum of a [`Workload`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// Its kind.
    pub kind: Arc<str>,
    /// Its work figure, or zero.
    pub work: u64,
    /// What it really costs.
    pub cost: Cost,
    /// The items that it can be cut into, or 1 if it is not divisible.
    pub items: u64,
    /// The relative costs of equal parts of those items. If it is empty, they all cost the same.
    pub profile: Box<[u32]>,
    /// Whether they run in a scattered order, as the workgroups of a dispatch do.
    pub is_scattered: bool,
    /// Whether the host waits for it before it goes on, as for a token's readback.
    pub wait: bool,
    /// Its job's index among [`Workload::jobs`].
    pub job: usize,
}

/// One job of a [`Workload`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkloadJob {
    /// Its name.
    pub name: String,
    /// Its priority.
    pub priority: Priority,
    /// When it begins.
    pub arrival: Duration,
}

impl Row {
    /// All that a scheduler may know of it.
    pub fn quantum(&self) -> Quantum<'_> {
        Quantum::new(&self.kind)
            .work(self.work)
            .dispatches(self.cost.dispatches)
    }
}

/// Quanta with their true costs, in one job or several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    rows: Vec<Row>,
    kinds: HashSet<Arc<str>>,
    jobs: Vec<WorkloadJob>,
    job_indices: HashMap<String, usize>,
    current_job: usize,
}

impl Workload {
    /// An empty workload.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes later quanta belong to the job with this name, which is added if it is new. Quanta that
    /// come before any such call belong to one whose name is empty.
    pub fn select_job(&mut self, name: &str) -> &mut WorkloadJob {
        self.current_job = self.job_indices.get(name).copied().unwrap_or_else(|| {
            self.job_indices.insert(name.to_owned(), self.jobs.len());
            self.jobs.push(WorkloadJob {
                name: name.to_owned(),
                ..WorkloadJob::default()
            });
            self.jobs.len() - 1
        });
        &mut self.jobs[self.current_job]
    }

    /// Adds a quantum at the end.
    pub fn push(&mut self, kind: &str, work: u64, cost: Cost) {
        self.push_divisible(kind, work, cost, 1);
    }

    /// Adds a quantum that can be cut into `items` of equal cost. The host spends the quantum's own
    /// time once, and encodes its dispatches for each slice.
    pub fn push_divisible(&mut self, kind: &str, work: u64, cost: Cost, items: u64) {
        if self.jobs.is_empty() {
            self.select_job("");
        }
        let kind = self.kinds.get(kind).cloned().unwrap_or_else(|| {
            let kind = Arc::<str>::from(kind);
            self.kinds.insert(kind.clone());
            kind
        });
        self.rows.push(Row {
            kind,
            work,
            cost,
            items: items.max(1),
            profile: Box::default(),
            is_scattered: false,
            wait: false,
            job: self.current_job,
        });
    }

    /// Shares the last quantum's cost out among equal parts of its items, in these proportions.
    pub fn vary(&mut self, profile: &[u32]) {
        if let Some(row) = self.rows.last_mut() {
            row.profile = profile.into();
        }
    }

    /// Makes the last quantum's items run in a scattered order, unless it has over 2²⁹.
    pub fn scatter(&mut self) {
        if let Some(row) = self.rows.last_mut() {
            row.is_scattered = row.items <= 1 << 29;
        }
    }

    /// Makes the host wait for the last quantum before it goes on with that job.
    pub fn wait(&mut self) {
        if let Some(row) = self.rows.last_mut() {
            row.wait = true;
        }
    }

    /// Its jobs, in the order that they were added.
    pub fn jobs(&self) -> &[WorkloadJob] {
        &self.jobs
    }

    /// Its quanta, in order.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// A wall time that no schedule could beat: a job's quanta are encoded back to back, each runs as
    /// soon as it is encoded and the GPU is free, and the round trip is paid once, and at each wait.
    /// Several jobs take at least as long as each alone, and as the GPU needs for all.
    pub fn floor(&self, device: Device) -> Duration {
        if self.rows.is_empty() {
            return Duration::ZERO;
        }
        let arrivals = self.jobs.iter().map(|job| capped(job.arrival));
        // Each job alone: the host's clock, the GPU's, and the sum of its costs.
        let mut jobs: Vec<_> = arrivals
            .clone()
            .map(|at| (at, Duration::ZERO, Duration::ZERO))
            .collect();
        for row in &self.rows {
            let (host, gpu, busy) = &mut jobs[row.job];
            *host += row.cost.on_host(device.encode);
            *gpu = (*gpu).max(*host) + capped(row.cost.gpu);
            *busy += capped(row.cost.gpu);
            if row.wait {
                *host = *gpu + device.round_trip();
            }
        }
        let mut by_arrival: Vec<_> = arrivals
            .zip(&jobs)
            .filter(|(_, job)| !job.2.is_zero())
            .collect();
        by_arrival.sort_unstable();
        let all = by_arrival
            .iter()
            .fold(Duration::ZERO, |end, (at, job)| end.max(*at) + job.2);
        jobs.iter().map(|job| job.1).fold(all, Duration::max) + device.round_trip()
    }
}

impl From<&Recording> for Workload {
    fn from(recording: &Recording) -> Self {
        let mut workload = Self::new();
        for (number, recorded) in (1_u64..).zip(recording.jobs()) {
            let job = workload.select_job(&number.to_string());
            (job.priority, job.arrival) = (recorded.priority, recorded.arrival);
            for quantum in recorded.quanta {
                let row = quantum.sums;
                let cost = Cost::new(row.gpu).host(row.host).dispatches(row.dispatches);
                workload.push_divisible(row.kind, row.work, cost, quantum.items);
                if quantum.waited_for {
                    workload.wait();
                }
            }
        }
        workload
    }
}
