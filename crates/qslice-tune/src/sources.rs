//! Samples from several sources, such as files. They may be repeats, or may come from different builds or machines.

use std::collections::{HashMap, HashSet};

use crate::{Error, Reading, Results};

/// Repeats lie within this many standard errors of each other.
const ERRORS: f64 = 4.0;
/// Where nothing shows the noise, repeats lie within this share of each other.
const UNKNOWN_NOISE: f64 = 0.05;

/// The logarithms of one cell's figures in one source.
#[derive(Clone, Copy, Default)]
struct Runs {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Runs {
    fn add(&mut self, reading: &Reading) {
        let (count, score) = (f64::from(reading.repeats), reading.figure.ln());
        self.count += count;
        self.sum += count * score;
        self.squares +=
            count * score * score + (count - 1.0) * (reading.deviation / reading.figure).powi(2);
    }

    fn mean(self) -> f64 {
        self.sum / self.count
    }

    fn disagrees_with(self, other: Self, margin: f64) -> bool {
        let scatter = |it: Self| (it.squares - it.sum * it.mean()).max(0.0);
        let freedom = self.count + other.count - 2.0;
        let noise = if freedom > 0.0 {
            let variance = (scatter(self) + scatter(other)) / freedom;
            ERRORS * (variance * (self.count.recip() + other.count.recip())).sqrt()
        } else {
            UNKNOWN_NOISE
        };
        (self.mean() - other.mean()).abs() > noise.max(margin.ln_1p())
    }
}

/// Whether a cell's figures in two sources are too far apart for repeats, or it failed in only one.
fn disagree(sources: &[(String, Results)], margin: f64) -> bool {
    // Each cell's runs in each source that has it, or `None` where it failed.
    let mut cells = HashMap::<_, Vec<(usize, Option<Runs>)>>::new();
    for (source, (_, results)) in sources.iter().enumerate() {
        for (test, samples) in &results.tests {
            for sample in samples {
                let mut levels: Vec<_> = sample.cell.levels().collect();
                levels.sort_unstable();
                let found = cells.entry((test, levels)).or_default();
                if found.last().is_none_or(|(last, _)| *last != source) {
                    found.push((source, Some(Runs::default())));
                }
                match (found.last_mut(), &sample.outcome) {
                    (Some((_, Some(runs))), Ok(reading)) => runs.add(reading),
                    (Some((_, runs)), Err(_)) => *runs = None,
                    _ => {}
                }
            }
        }
    }
    let differ = |a: Option<Runs>, b: Option<Runs>| match a.zip(b) {
        Some((a, b)) => a.disagrees_with(b, margin),
        None => a.is_some() != b.is_some() && margin.is_finite(),
    };
    cells.values().any(|found| {
        (1..found.len()).any(|index| found[..index].iter().any(|it| differ(it.1, found[index].1)))
    })
}

/// The knobs that vary only from source to source, and so can't be told from the source itself.
fn fixed_by_source(sources: &[(String, Results)]) -> HashSet<String> {
    // Each knob's level in each source that has it.
    let mut levels = HashMap::<&str, HashMap<usize, &str>>::new();
    let mut varied = HashSet::new();
    for (source, (_, results)) in sources.iter().enumerate() {
        let samples = results.tests.iter().flat_map(|(_, samples)| samples);
        for (knob, level) in samples.flat_map(|sample| sample.cell.levels()) {
            let by_source = levels.entry(knob).or_default();
            if *by_source.entry(source).or_insert(level) != level {
                varied.insert(knob);
            }
        }
    }
    let differs = |levels: &HashMap<usize, &str>| {
        levels.len() < sources.len() || levels.values().any(|level| *level != levels[&0])
    };
    levels
        .iter()
        .filter(|(knob, levels)| !varied.contains(*knob) && differs(levels))
        .map(|(knob, _)| (*knob).to_owned())
        .collect()
}

impl Results {
    /// Joins the samples of several named sources, such as files, in their order.
    ///
    /// A cell that stands in two of them is a repeat if its figures agree, within the noise or within
    /// `margin`, a fraction. If any doesn't, the sources measured different things, such as builds.
    /// They then become the levels of `knob`, which replaces the knobs that vary only from source to
    /// source. With an infinite margin they are always repeats.
    ///
    /// # Errors
    /// As for [`push`](Self::push).
    pub fn join(mut sources: Vec<(String, Self)>, knob: &str, margin: f64) -> Result<Self, Error> {
        sources.retain(|(_, results)| !results.tests.is_empty());
        if sources.len() < 2 {
            return Ok(sources.pop().unwrap_or_default().1);
        }
        let replaced = disagree(&sources, margin).then(|| fixed_by_source(&sources));
        let mut joined = Self::new();
        for (name, results) in sources {
            for (test, samples) in results.tests {
                for mut sample in samples {
                    if let Some(replaced) = &replaced {
                        sample.cell.0.retain(|(knob, _)| !replaced.contains(knob));
                        sample.cell.0.push((knob.to_owned(), name.clone()));
                    }
                    joined.push(&test, sample.cell, sample.outcome)?;
                }
            }
        }
        Ok(joined)
    }
}
