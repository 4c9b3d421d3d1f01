//! What can be said of one knob.

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::{
    Change, Knob, Level, Verdict,
    cell::number,
    levels::Levels,
    scores::{Cells, figure_of},
};

/// Past this many more repeats, the answer is that the lead is too near the margin.
const MAX_REPEATS: u32 = 1000;

/// Past this, Student's quantiles change only in the fifth digit. Far past it, `statrs` may never
/// finish its search for one.
const MAX_FREEDOM: f64 = 1e5;

fn quantile(freedom: f64, share: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom.min(MAX_FREEDOM)).map_or(0.0, |t| t.inverse_cdf(share))
}

/// How far one level is behind another.
#[derive(Clone, Copy, Default)]
struct Distance {
    gap: f64,
    /// The gap's standard error from noise.
    error: f64,
    /// How much the settings at which the two were not both measured could change it.
    unmeasured: f64,
}

impl Distance {
    fn is_within(&self, margin: f64, t: f64) -> bool {
        self.gap.abs() + (t * self.error).hypot(self.unmeasured) <= margin
    }

    fn is_beyond(&self, margin: f64, t: f64) -> bool {
        self.gap - (t * self.error).hypot(self.unmeasured) > margin
    }
}

/// Each claim must hold with `t` standard errors to spare. `behind` has each other level's
/// distance from the best, and `all` that of every pair.
fn judge(behind: &[Distance], all: &[Distance], margin: f64, t: f64) -> Verdict {
    let within = |it: &Distance| it.is_within(margin, t);
    let beyond = |it: &Distance| it.is_beyond(margin, t);
    if behind.iter().any(|it| it.gap - it.unmeasured < -margin) {
        Verdict::Inconclusive
    } else if behind.iter().chain(all).all(within) {
        Verdict::Neutral
    } else if behind.iter().all(beyond) {
        Verdict::Optimum
    } else if behind.iter().any(within) && behind.iter().any(beyond) {
        Verdict::Plateau
    } else {
        Verdict::Inconclusive
    }
}

/// `sign` turns a score into the logarithm of a figure.
pub(crate) fn of(
    cells: &Cells,
    index: usize,
    (margin, sign): (f64, f64),
    current: Option<&str>,
) -> Knob {
    let ((name, names), levels) = (&cells.knobs[index], Levels::new(cells, index));
    let limit = margin.ln_1p() + 1e-12;
    let best = levels.best(limit);
    let (compared, not_compared): (Vec<_>, Vec<_>) = (0..names.len())
        .partition(|&level| best.is_some_and(|best| levels.pairs[best][level].count > 0));
    let mut knob = Knob {
        name: name.clone(),
        verdict: Verdict::Inconclusive,
        best: String::new(),
        lead: 0.0,
        at_edge: false,
        recommended: None,
        more_repeats: None,
        needs_cells: best.is_none(),
        settings: levels.settings,
        levels: Vec::new(),
        not_compared: not_compared.iter().map(|&it| names[it].clone()).collect(),
        change: None,
    };
    let Some(best) = best else {
        let given = cells
            .scored
            .iter()
            .filter_map(|cell| Some((cell.score, cell.key[index]?)));
        knob.best = given
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, level)| names[level].clone())
            .unwrap_or_default();
        return knob;
    };
    let widening = quantile(levels.interaction.1, 0.95);
    let distance = |high: usize, low: usize| match &levels.pairs[high][low] {
        _ if high == low => Distance::default(),
        pair if pair.count == 0 => Distance {
            unmeasured: f64::INFINITY,
            ..Distance::default()
        },
        pair => Distance {
            gap: pair.score(),
            error: pair.error(),
            unmeasured: widening * levels.unmeasured_error(pair),
        },
    };
    let others = (0..names.len()).filter(|&level| levels.own[level].count > 0 && level != best);
    let behind: Vec<_> = others.map(|level| distance(best, level)).collect();
    let all: Vec<_> = compared
        .iter()
        .tuple_combinations()
        .filter(|&(&a, &b)| levels.pairs[b][a].count > 0)
        .map(|(&a, &b)| distance(b, a))
        .collect();
    // A level that shares no setting with any other is left out, unless its cell beats all those of the best.
    let is_outrun = not_compared
        .iter()
        .any(|&level| levels.fastest[level] > levels.fastest[best]);
    let (freedom, runs) = (cells.freedom, levels.runs);
    // The verdict that is expected after more repeats of each cell.
    let with = |more: u32| {
        let t = quantile(freedom + f64::from(more) * cells.scored.len() as f64, 0.95);
        let narrowing = (runs / (runs + f64::from(more))).sqrt();
        match judge(&behind, &all, limit, t * narrowing) {
            Verdict::Optimum | Verdict::Plateau if is_outrun => Verdict::Inconclusive,
            verdict => verdict,
        }
    };
    knob.verdict = with(0);
    if knob.verdict == Verdict::Inconclusive {
        knob.more_repeats = (1..=MAX_REPEATS).find(|&more| with(more) != Verdict::Inconclusive);
        let has_holes = compared
            .iter()
            .any(|&level| levels.pairs[best][level].count < levels.settings);
        knob.needs_cells = knob.more_repeats.is_none()
            && (has_holes || is_outrun || behind.len() >= compared.len());
    }

    let (t, sure) = (quantile(freedom, 0.975), quantile(freedom, 0.95));
    let figure = |score: f64| figure_of(sign * score);
    let own = &levels.own[best];
    let score = |level: usize| own.score() - distance(best, level).gap;
    let cost = |level: usize| Some(own.cost()? - levels.pairs[best][level].cost()?);
    let has_costs = compared.iter().all(|&level| cost(level).is_some());
    let level = |&level: &usize| {
        let end = |side: f64| figure(score(level) + side * t * levels.own[level].error());
        Level {
            level: names[level].clone(),
            figure: figure(score(level)),
            low: cells.noise.map(|_| end(-sign)),
            high: cells.noise.map(|_| end(sign)),
            behind: distance(best, level).gap.exp_m1(),
            within_margin: distance(best, level).is_within(limit, sure),
            cost: cost(level).filter(|_| has_costs),
            settings: levels.pairs[best][level].count,
        }
    };
    knob.levels = compared.iter().map(level).collect();
    let mut ranked: Vec<&Level> = knob.levels.iter().collect();
    ranked.sort_by(|a, b| a.behind.total_cmp(&b.behind));
    knob.best.clone_from(&names[best]);
    let runner_up = ranked.iter().find(|it| it.level != knob.best);
    knob.lead = runner_up.map_or(0.0, |it| it.behind.max(0.0));
    let numeric = names.iter().all(|level| number(level).is_some()) && names != &["0", "1"];
    knob.at_edge = numeric && [0, names.len() - 1].contains(&best);
    // Without costs, a smaller number is taken to be cheaper, as a smaller batch is.
    let price = |it: &Level| {
        let size = number(&it.level).filter(|_| numeric);
        it.cost.or(size).unwrap_or(it.behind)
    };
    let good = ranked.into_iter().filter(|it| it.within_margin);
    let cheapest = good.reduce(|kept, it| {
        let is_cheaper = price(it) < price(kept) - 1e-9 * price(kept).abs();
        if is_cheaper { it } else { kept }
    });
    knob.recommended = cheapest
        .filter(|_| knob.verdict != Verdict::Inconclusive)
        .map(|it| it.level.clone());
    let named = |name: Option<&str>| knob.levels.iter().find(|it| Some(&*it.level) == name);
    let to = named(knob.recommended.as_deref().or(Some(&knob.best)));
    knob.change = named(current).zip(to).map(|(from, to)| Change {
        from: from.level.clone(),
        to: to.level.clone(),
        gain: (1.0 + from.behind) / (1.0 + to.behind) - 1.0,
        cost_saved: from.cost.zip(to.cost).map(|(from, to)| from - to),
    });
    knob
}
