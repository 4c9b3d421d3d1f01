//! A timeline as a file.

use std::{
    io::{self, BufWriter, Write},
    ops::Range,
};

use serde::Serialize;

use crate::Timeline;

/// One event of the Trace Event Format. Its times are microseconds.
#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    cat: &'static str,
    ph: &'static str,
    pid: u8,
    tid: usize,
    ts: f64,
    dur: f64,
}

const TRACKS: [&str; 4] = ["Host work", "Submits", "GPU", "GPU gaps"];

impl Timeline {
    /// Writes it in version 1 of the format that `qslice gaps` reads.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(out, "# qslice timeline 1")?;
        self.clock_error_ms
            .map_or(Ok(()), |ms| writeln!(out, "# clock error ms {ms:.6}"))?;
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record([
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
        ])?;
        let ends = |time: Option<&Range<f64>>| {
            [time.map(|time| time.start), time.map(|time| time.end)]
                .map(|ms| ms.map(|ms| (ms * 1e6).round() / 1e6))
        };
        for (label, it) in self.buffers() {
            let idle = Some(it.requested_idle_ms).filter(|ms| *ms > 0.0);
            let dropped = Some(it.dropped_after).filter(|count| *count > 0);
            csv.serialize((
                label,
                it.iteration,
                ends(Some(&it.submit)),
                ends(it.gpu.as_ref()),
                idle,
                dropped,
                [""; 2],
            ))?;
        }
        for span in self.spans() {
            csv.serialize((span.name, [""; 7], ends(Some(&span.time))))?;
        }
        csv.flush()
    }

    /// Writes a Chrome trace that Perfetto opens, with each gap named by its cause.
    pub fn write_chrome_trace(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        write!(
            out,
            r#"{{"displayTimeUnit":"ms","traceEvents":[{{"ph":"M","pid":1,"name":"process_name","args":{{"name":"qslice"}}}}"#
        )?;
        for (tid, name) in (1..).zip(TRACKS) {
            write!(
                out,
                r#",{{"ph":"M","pid":1,"tid":{tid},"name":"thread_name","args":{{"name":"{name}"}}}}"#
            )?;
        }
        let starts = self
            .buffers
            .iter()
            .flat_map(|it| [Some(&it.submit), it.gpu.as_ref()])
            .flatten();
        let origin = starts
            .chain(self.spans.iter().map(|span| &span.1))
            .fold(f64::MAX, |least, time| time.start.min(least));
        let mut event = |tid: usize, cat, name: &str, time: &Range<f64>| {
            let [start, end] = [time.start, time.end].map(|ms| ((ms - origin) * 1e6).round());
            if !(start <= end && end.is_finite()) {
                return Ok(());
            }
            out.write_all(b",\n")?;
            let event = Event {
                name,
                cat,
                ph: "X",
                pid: 1,
                tid,
                ts: start / 1e3,
                dur: (end - start) / 1e3,
            };
            serde_json::to_writer(&mut out, &event).map_err(io::Error::from)
        };
        self.spans()
            .try_for_each(|span| event(1, "host", span.name, &span.time))?;
        for (label, buffer) in self.buffers() {
            event(2, "submit", label, &buffer.submit)?;
            buffer
                .gpu
                .iter()
                .try_for_each(|gpu| event(3, "gpu", label, gpu))?;
        }
        for (cause, time) in self
            .each_gap()
            .flat_map(|gap| gap.parts())
            .filter(|part| !part.1.is_empty())
        {
            event(4, "gap", &cause.to_string(), &time)?;
        }
        out.write_all(b"]}\n")?;
        out.flush()
    }
}
