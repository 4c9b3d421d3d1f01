//! A timeline in the Trace Event Format.

use std::{
    io::{self, BufWriter, Write},
    ops::Range,
};

use serde::Serialize;
use serde_json::json;

use crate::Timeline;

/// One event of a trace. Its times are microseconds.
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

/// The tracks that every trace has, from 1, with the category of their events.
const TRACKS: [(&str, &str); 4] = [
    ("Host work", "host"),
    ("Submits", "submit"),
    ("GPU", "gpu"),
    ("GPU gaps", "gap"),
];
/// Past this many tracks for one kind of event, they are left to overlap.
const MAX_LANES: usize = 64;

/// How many parts a gap has.
const PARTS: usize = 5;

struct Writer<W> {
    out: W,
    origin: f64,
    tracks: usize,
}

impl<W: Write> Writer<W> {
    fn write(&mut self, event: &impl Serialize) -> io::Result<()> {
        self.out.write_all(b",\n")?;
        Ok(serde_json::to_writer(&mut self.out, event)?)
    }

    fn add_track(&mut self, name: &str) -> io::Result<usize> {
        self.tracks += 1;
        self.write(&json!({"ph": "M", "pid": 1, "tid": self.tracks, "name": "thread_name", "args": {"name": name}}))?;
        Ok(self.tracks)
    }

    /// A viewer can't show two events that cross on one track, so each goes to the first where it nests.
    ///
    /// `span` gives the name and the time for each of the `indices`, or `None` to leave it out. Only
    /// the indices are held and sorted, since there may be tens of millions.
    fn write_spans<'a>(
        &mut self,
        track: usize,
        (title, cat): (&str, &'static str),
        indices: impl Iterator<Item = usize>,
        span: impl Fn(usize) -> Option<(&'a str, Range<f64>)>,
    ) -> io::Result<()> {
        let mut order: Vec<u32> = indices
            .filter(|&index| span(index).is_some())
            .map(|index| index as u32)
            .collect();
        order.sort_by(|&a, &b| {
            let [a, b] = [a, b].map(|index| span(index as usize).unwrap_or_default().1);
            a.start.total_cmp(&b.start).then(b.end.total_cmp(&a.end))
        });
        // Each track, and the ends of the events that are open on it.
        let mut lanes = vec![(track, Vec::<f64>::new())];
        for (name, time) in order.into_iter().filter_map(|index| span(index as usize)) {
            let [start, end] = [time.start, time.end].map(|ms| ((ms - self.origin) * 1e6).round());
            if !(start <= end && end.is_finite()) {
                continue;
            }
            let free = lanes.iter_mut().position(|(_, open)| {
                while open.pop_if(|end| *end <= start).is_some() {}
                open.last().is_none_or(|outer| end <= *outer)
            });
            if free.is_none() && lanes.len() < MAX_LANES {
                let track = self.add_track(&format!("{title} ({})", lanes.len() + 1))?;
                lanes.push((track, Vec::new()));
            }
            let lane = free.unwrap_or(lanes.len() - 1);
            lanes[lane].1.push(end);
            self.write(&Event {
                name,
                cat,
                ph: "X",
                pid: 1,
                tid: lanes[lane].0,
                ts: start / 1e3,
                dur: (end - start) / 1e3,
            })?;
        }
        Ok(())
    }
}

impl Timeline {
    /// Writes a Chrome trace that Perfetto opens, with a track for each thread, and each gap named by its cause.
    pub fn write_chrome_trace(&self, out: impl Write) -> io::Result<()> {
        let times = self
            .buffers
            .iter()
            .flat_map(|it| [Some(&it.submit), it.gpu.as_ref()])
            .flatten();
        let origin = times
            .chain(self.spans.iter().map(|span| &span.1))
            .fold(f64::MAX, |least, time| time.start.min(least));
        let mut writer = Writer {
            out: BufWriter::new(out),
            origin,
            tracks: 0,
        };
        let process = r#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"qslice"}}"#;
        let head = r#"{"displayTimeUnit":"ms","traceEvents":["#;
        write!(writer.out, "{head}{process}")?;
        for (title, _) in TRACKS {
            writer.add_track(title)?;
        }

        let thread = |index: &usize| self.spans[*index].2;
        let mut by_thread: Vec<usize> = (0..self.spans.len()).collect();
        by_thread.sort_by_key(thread);
        for (number, spans) in (1..).zip(by_thread.chunk_by(|a, b| thread(a) == thread(b))) {
            let title = format!("Host work, thread {number}");
            let track = match number {
                1 => 1,
                _ => writer.add_track(&title)?,
            };
            let kind = (&*title, TRACKS[0].1);
            writer.write_spans(track, kind, spans.iter().copied(), |index| {
                let (name, time, _) = &self.spans[index];
                Some((self.name(*name), time.clone()))
            })?;
        }
        let (count, label) = (self.buffers.len(), |index| self.name(self.labels[index]));
        writer.write_spans(2, TRACKS[1], 0..count, |index| {
            (!self.source.lacks_submits).then(|| (label(index), self.buffers[index].submit.clone()))
        })?;
        writer.write_spans(3, TRACKS[2], 0..count, |index| {
            Some((label(index), self.buffers[index].gpu.clone()?))
        })?;
        writer.write_spans(4, TRACKS[3], 0..count * PARTS, |index| {
            let (cause, time) = self.gap_before(index / PARTS)?.parts().nth(index % PARTS)?;
            (!time.is_empty()).then_some((cause.name(), time))
        })?;
        writer.out.write_all(b"]}\n")?;
        writer.out.flush()
    }
}
