use std::{collections::HashSet, sync::Arc, time::Duration};

use qslice_drain::{Quantum, Recording};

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
}

impl Row {
    /// All that a scheduler may know of it.
    pub fn quantum(&self) -> Quantum<'_> {
        Quantum::new(&self.kind)
            .work(self.work)
            .dispatches(self.cost.dispatches)
    }
}

/// A run of quanta with their true costs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    rows: Vec<Row>,
    kinds: HashSet<Arc<str>>,
}

impl Workload {
    /// An empty workload.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a quantum at the end.
    pub fn push(&mut self, kind: &str, work: u64, cost: Cost) {
        let kind = self.kinds.get(kind).cloned().unwrap_or_else(|| {
            let kind = Arc::<str>::from(kind);
            self.kinds.insert(kind.clone());
            kind
        });
        self.rows.push(Row { kind, work, cost });
    }

    /// Its quanta, in order.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The least wall time that any schedule could reach: quanta are encoded back to back, each
    /// runs as soon as it is encoded and the GPU is free, and the round trip is paid once.
    pub fn floor(&self, device: Device) -> Duration {
        if self.rows.is_empty() {
            return Duration::ZERO;
        }
        let (mut host, mut gpu) = (Duration::ZERO, Duration::ZERO);
        for Row { cost, .. } in &self.rows {
            host += cost.on_host(device.encode);
            gpu = gpu.max(host) + capped(cost.gpu);
        }
        gpu + device.round_trip()
    }
}

impl From<&Recording> for Workload {
    fn from(recording: &Recording) -> Self {
        let mut workload = Self::new();
        for row in recording.quanta() {
            let cost = Cost::new(row.gpu).host(row.host).dispatches(row.dispatches);
            workload.push(row.kind, row.work, cost);
        }
        workload
    }
}
