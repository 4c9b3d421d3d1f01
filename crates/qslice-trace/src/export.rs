//! A timeline as CSV.

use std::{
    io::{self, Write},
    ops::Range,
};

use qslice_drain::spreadsheet::escape;

use crate::Timeline;

const COLUMNS: [&str; 11] = [
    "label",
    "iteration",
    "submit_start_ms",
    "submit_end_ms",
    "gpu_start_ms",
    "gpu_end_ms",
    "requested_idle_ms",
    "dropped_after",
    "host_start_ms",
    "host_end_ms",
    "thread",
];

impl Timeline {
    /// Writes it in the format that `qslice gaps` reads: version 2 if it has spans of several threads, and else
    /// version 1, which lacks their column.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        let added = usize::from(self.spans().any(|span| span.thread > 0));
        writeln!(out, "# qslice timeline {}", 1 + added)?;
        if let Some(ms) = self.source.clock_error_ms {
            writeln!(out, "# clock error ms {ms:.6}")?;
        }
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(&COLUMNS[..COLUMNS.len() - 1 + added])?;
        let ends = |time: Option<&Range<f64>>| {
            [time.map(|time| time.start), time.map(|time| time.end)]
                .map(|ms| ms.map(|ms| (ms * 1e6).round() / 1e6))
        };
        for (label, it) in self.buffers() {
            let idle = Some(it.requested_idle_ms).filter(|ms| *ms > 0.0);
            let dropped = Some(it.dropped_after).filter(|count| *count > 0);
            csv.serialize((
                escape(label),
                it.iteration,
                ends(Some(&it.submit)),
                ends(it.gpu.as_ref()),
                idle,
                dropped,
                &[""; 3][..2 + added],
            ))?;
        }
        for span in self.spans() {
            csv.serialize((
                escape(span.name),
                [""; 7],
                ends(Some(&span.time)),
                &[span.thread][..added],
            ))?;
        }
        csv.flush()
    }
}
