//! What can be said of one knob.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::{
    Change, Knob, Level, Verdict,
    cells::{Cells, figure_of},
    grid::number,
    levels::Levels,
};

/// Past this many more repeats, the answer is that the lead is too near the margin.
const MOST_REPEATS: u32 = 1000;

/// Past this, Student's quantiles change only in the fifth digit. Far past it, `statrs` may never
/// finish its search for one.
const MOST_FREEDOM: f64 = 1e5;

fn quantile(freedom: f64, share: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom.min(MOST_FREEDOM)).map_or(0.0, |t| t.inverse_cdf(share))
}

/// How far one level is behind another, and the standard error of that.
type Distance = (f64, f64);

/// Each claim must hold with `reach` standard errors to spare. `behind` has each other level's
/// distance from the best, and `ahead` each one's from the worst.
fn judge(behind: &[Distance], ahead: &[Distance], margin: f64, reach: f64) -> Verdict {
    let within = |(distance, error): &Distance| distance + reach * error <= margin;
    let beyond = |(distance, error): &Distance| distance - reach * error > margin;
    if behind.iter().chain(ahead).all(within) {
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
    let unlinked = (0..names.len()).filter(|level| !levels.linked.contains(level));
    let mut knob = Knob {
        name: name.clone(),
        verdict: Verdict::Inconclusive,
        best: String::new(),
        lead: 0.0,
        at_edge: false,
        recommended: None,
        more_repeats: None,
        levels: Vec::new(),
        not_compared: unlinked.map(|level| names[level].clone()).collect(),
        change: None,
    };
    let (scores, costs) = (
        levels.fit(|cell| Some(cell.score)).unwrap_or_default(),
        levels.fit(|cell| cell.cost),
    );
    let mut ranked: Vec<usize> = (0..scores.len()).collect();
    ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let &[best, second, ..] = &ranked[..] else {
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
    let (worst, limit) = (ranked[ranked.len() - 1], margin.ln_1p() + 1e-12);
    let distance =
        |high: usize, low: usize| (scores[high] - scores[low], levels.error(high, Some(low)));
    let behind: Vec<Distance> = ranked[1..]
        .iter()
        .map(|&level| distance(best, level))
        .collect();
    let ahead: Vec<Distance> = ranked[..ranked.len() - 1]
        .iter()
        .map(|&level| distance(level, worst))
        .collect();
    let (freedom, runs) = (
        cells.freedom,
        levels.cells.iter().map(|cell| cell.runs).sum::<f64>() / levels.cells.len() as f64,
    );
    let with = |more: u32| {
        let reach = quantile(freedom + f64::from(more) * cells.scored.len() as f64, 0.95);
        judge(
            &behind,
            &ahead,
            limit,
            reach * (runs / (runs + f64::from(more))).sqrt(),
        )
    };
    knob.verdict = with(0);
    if knob.verdict == Verdict::Inconclusive {
        knob.more_repeats = (1..=MOST_REPEATS).find(|&more| with(more) != Verdict::Inconclusive);
    }

    let (reach, sure) = (quantile(freedom, 0.975), quantile(freedom, 0.95));
    let figure = |score: f64| figure_of(sign * score);
    knob.levels = (0..scores.len())
        .map(|level| {
            let ends = [-sign, sign].map(|side| {
                cells
                    .noise
                    .map(|_| figure(scores[level] + side * reach * levels.error(level, None)))
            });
            let (gap, error) = distance(best, level);
            Level {
                level: names[levels.linked[level]].clone(),
                figure: figure(scores[level]),
                low: ends[0],
                high: ends[1],
                behind: gap.exp_m1(),
                within_margin: gap + sure * error <= limit,
                cost: costs.as_ref().map(|costs| costs[level]),
            }
        })
        .collect();
    (knob.best, knob.lead) = (knob.levels[best].level.clone(), knob.levels[second].behind);
    let numeric = names.iter().all(|level| number(level).is_some()) && names != &["0", "1"];
    knob.at_edge = numeric && [0, names.len() - 1].contains(&levels.linked[best]);
    // Without costs, a smaller number is taken to be cheaper, as a smaller batch is.
    let price = |it: &Level| {
        it.cost
            .or_else(|| number(&it.level).filter(|_| numeric))
            .unwrap_or(it.behind)
    };
    let good = ranked
        .iter()
        .map(|&level| &knob.levels[level])
        .filter(|it| it.within_margin);
    let cheapest = good.reduce(|kept, it| {
        if price(it) < price(kept) - 1e-9 * price(kept).abs() {
            it
        } else {
            kept
        }
    });
    knob.recommended = cheapest
        .filter(|_| knob.verdict != Verdict::Inconclusive)
        .map(|it| it.level.clone());
    knob.change = knob
        .levels
        .iter()
        .position(|it| Some(&*it.level) == current)
        .map(|from| {
            let to = knob
                .levels
                .iter()
                .position(|it| Some(&it.level) == knob.recommended.as_ref())
                .unwrap_or(best);
            Change {
                from: knob.levels[from].level.clone(),
                to: knob.levels[to].level.clone(),
                gain: (scores[to] - scores[from]).exp_m1(),
                cost_saved: costs.as_ref().map(|costs| costs[from] - costs[to]),
            }
        });
    knob
}
