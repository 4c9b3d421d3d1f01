//! The model of free memory: a device loses what its layers take, and a fixed amount for each
//! token of the micro-batch.

use itertools::{Itertools, izip};

use super::{
    Candidate, Plan, Point,
    search::{self, ROUNDING},
};
use crate::{Error, error::ensure};

const MAX_DEVICES: usize = 64;
const MAX_LAYERS: usize = 2000;
const MAX_GIB: f64 = 1e6;
const RANKED: usize = 5;

/// A model on some devices, and what was free on each at settings that were tried.
#[derive(Clone, Debug)]
#[must_use]
pub struct Deployment {
    devices: Vec<String>,
    /// At each index, the size of all layers before it.
    sums: Vec<f64>,
    reserve: Vec<f64>,
    /// A plan fills in their errors.
    measured: Vec<Point>,
}

fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

fn spread(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max) - least(values)
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    izip!(a, b).map(|(a, b)| a - b).collect()
}

fn as_shares(layers: &[usize]) -> Vec<f64> {
    layers.iter().map(|&count| count as f64).collect()
}

impl Deployment {
    /// The devices' names, and each layer's size.
    ///
    /// # Errors
    /// Unless there are 2 to 64 devices and 1 to 2,000 layers, each of a positive size.
    pub fn new(
        devices: impl IntoIterator<Item = impl Into<String>>,
        layer_gib: Vec<f64>,
    ) -> Result<Self, Error> {
        let devices: Vec<String> = devices.into_iter().map(Into::into).collect();
        ensure!(
            (2..=MAX_DEVICES).contains(&devices.len()),
            "a split takes 2 to {MAX_DEVICES} devices, not {}",
            devices.len()
        );
        ensure!(
            (1..=MAX_LAYERS).contains(&layer_gib.len()),
            "a split takes 1 to {MAX_LAYERS} layers"
        );
        let mut sums = vec![0.0];
        for (layer, size) in layer_gib.into_iter().enumerate() {
            ensure!(
                size > 0.0 && size <= MAX_GIB,
                "layer {layer} has a size of {size} GiB"
            );
            sums.push(sums[layer] + size);
        }
        Ok(Self {
            reserve: vec![0.0; devices.len()],
            devices,
            sums,
            measured: Vec::new(),
        })
    }

    fn per_device(&self, name: &str, values: &[f64]) -> Result<Vec<f64>, Error> {
        let devices = self.devices.len();
        ensure!(
            values.len() == devices,
            "{name} {values:?} must have a number for each of the {devices} devices"
        );
        ensure!(
            values.iter().all(|value| (0.0..=MAX_GIB).contains(value)),
            "{name} {values:?} must be from 0 to {MAX_GIB}"
        );
        Ok(values.to_vec())
    }

    /// What each device must keep free.
    ///
    /// # Errors
    /// Unless there is an amount for each device.
    pub fn reserve(mut self, gib: &[f64]) -> Result<Self, Error> {
        self.reserve = self.per_device("the reserve", gib)?;
        Ok(self)
    }

    /// Adds what was free at one setting. A split is counts of layers, or shares of them.
    ///
    /// # Errors
    /// Unless both have a number for each device, and the micro-batch is positive.
    pub fn measured(mut self, split: &[f64], ubatch: u32, free_gib: &[f64]) -> Result<Self, Error> {
        ensure!(ubatch > 0, "ubatch is zero");
        self.measured.push(Point {
            split: self.layers_of(split)?,
            ubatch,
            free_gib: self.per_device("the free memory", free_gib)?,
            error_gib: Vec::new(),
        });
        Ok(self)
    }

    /// Scales shares so that they add up to the layers.
    fn layers_of(&self, shares: &[f64]) -> Result<Vec<f64>, Error> {
        let total: f64 = self.per_device("the split", shares)?.iter().sum();
        ensure!(total > 0.0, "the split {shares:?} gives no device anything");
        let count = |share: &f64| {
            let count = share / total * (self.sums.len() - 1) as f64;
            let is_whole = (count - count.round()).abs() < ROUNDING;
            if is_whole { count.round() } else { count }
        };
        Ok(shares.iter().map(count).collect())
    }

    /// What each device's layers take. A part of a layer takes its part.
    fn taken(&self, split: &[f64]) -> Vec<f64> {
        let sum_to = |end: f64| {
            let whole = (end as usize).min(self.sums.len() - 2);
            self.sums[whole] + (end - whole as f64) * (self.sums[whole + 1] - self.sums[whole])
        };
        let mut end = 0.0;
        split
            .iter()
            .map(|count| {
                end += count;
                sum_to(end) - sum_to(end - count)
            })
            .collect()
    }

    /// Each device's GiB for a token of micro-batch. Pairs of measurements with one split are
    /// used if there are any, since the sizes of the layers then don't come into it.
    fn slopes(&self) -> Option<Vec<f64>> {
        [true, false].into_iter().find_map(|same_split| {
            let (mut rises, mut squares) = (vec![0.0; self.devices.len()], 0.0);
            for (a, b) in self.measured.iter().cartesian_product(&self.measured) {
                if a.ubatch <= b.ubatch || (same_split && a.split != b.split) {
                    continue;
                }
                let tokens = f64::from(a.ubatch - b.ubatch);
                let [taken_a, taken_b] = [a, b].map(|it| self.taken(&it.split));
                for (device, rise) in rises.iter_mut().enumerate() {
                    *rise += tokens
                        * (b.free_gib[device] + taken_b[device]
                            - a.free_gib[device]
                            - taken_a[device]);
                }
                squares += tokens * tokens;
            }
            (squares > 0.0).then(|| rises.iter().map(|rise| rise / squares).collect())
        })
    }

    /// Finds the best split at a micro-batch, by default that of the last measurement, and judges
    /// the `splits` beside it. The last of the measurements nearest in micro-batch anchors the model.
    ///
    /// # Errors
    /// If a split is wrong, or the measurements can't determine what was asked.
    pub fn plan(&self, ubatch: Option<u32>, splits: &[Vec<f64>]) -> Result<Plan, Error> {
        ensure!(
            self.measured.len() <= 1000,
            "the limit is 1,000 measurements"
        );
        let last = self.measured.last().ok_or_else(|| {
            Error::Undetermined("there is no measurement of free memory to start from".into())
        })?;
        let (ubatch, slopes) = (ubatch.unwrap_or(last.ubatch), self.slopes());
        ensure!(ubatch > 0, "ubatch is zero");
        if slopes.is_none() && ubatch != last.ubatch {
            return Err(Error::Undetermined(format!(
                "every measurement is at ubatch {}, so they can't determine what {ubatch} costs: measure at a second ubatch",
                last.ubatch
            )));
        }
        let latest_first = self.measured.iter().rev();
        let nearest = latest_first.min_by_key(|it| it.ubatch.abs_diff(ubatch));
        let anchor = nearest.unwrap_or(last);
        let free = |split: &[f64], ubatch: u32| -> Vec<f64> {
            let (then, now) = (self.taken(&anchor.split), self.taken(split));
            let tokens = f64::from(ubatch) - f64::from(anchor.ubatch);
            let slope = |device: usize| slopes.as_ref().map_or(0.0, |slopes| slopes[device]);
            (0..now.len())
                .map(|it| anchor.free_gib[it] + (then[it] - now[it]) - slope(it) * tokens)
                .collect()
        };
        let spare = |free: &[f64]| difference(free, &self.reserve);
        let tightest = |split: &[f64]| least(&spare(&free(split, ubatch)));
        let room = spare(&free(&vec![0.0; self.devices.len()], ubatch));
        let best = as_shares(&search::best(&room, &self.sums));
        let candidate = |split: &Vec<f64>| {
            let (free_gib, layers) = (free(split, ubatch), whole_layers(split));
            let mut measured = self.measured.iter();
            let measured = measured.rfind(|it| it.split == *split && it.ubatch == ubatch);
            Candidate {
                split: split.clone(),
                imbalance_gib: spread(&spare(&free_gib)),
                spare_gib: tightest(split),
                free_gib,
                measured_imbalance_gib: measured.map(|it| spread(&spare(&it.free_gib))),
                is_best: tightest(&as_shares(&layers)) >= tightest(&best) - ROUNDING,
                layers,
            }
        };
        let mut candidates = splits
            .iter()
            .map(|shares| self.layers_of(shares).map(|split| candidate(&split)))
            .collect::<Result<Vec<_>, _>>()?;
        if splits.is_empty() {
            candidates.extend(neighbours(&best).iter().map(candidate));
            candidates[1..].sort_by(|a, b| b.spare_gib.total_cmp(&a.spare_gib));
            candidates.truncate(RANKED);
        }
        let points = self.measured.iter().map(|it| Point {
            error_gib: difference(&free(&it.split, it.ubatch), &it.free_gib),
            ..it.clone()
        });
        let best = candidate(&best);
        Ok(Plan {
            devices: self.devices.clone(),
            ubatch,
            fits: best.spare_gib >= -ROUNDING,
            tensor_split: best.layers.iter().join(","),
            granularity_gib: self.granularity(&best.layers),
            extrapolated: self.measured.iter().all(|it| it.ubatch < ubatch)
                || self.measured.iter().all(|it| it.ubatch > ubatch),
            best,
            candidates,
            measured: points.collect(),
            gib_per_1024_ubatch: slopes
                .map(|slopes| slopes.iter().map(|slope| 1024.0 * slope).collect()),
        })
    }

    /// The largest layer beside a boundary.
    fn granularity(&self, split: &[usize]) -> f64 {
        let ends = (1..split.len()).map(|device| split[..device].iter().sum::<usize>());
        let near = ends.flat_map(|end| {
            self.sums[end.saturating_sub(1)..self.sums.len().min(end + 2)].windows(2)
        });
        near.fold(0.0, |largest, pair| (pair[1] - pair[0]).max(largest))
    }
}

/// A layer goes to the device in whose share it begins.
fn whole_layers(split: &[f64]) -> Vec<usize> {
    let (mut end, mut dealt) = (0.0, 0);
    let count = |share: &f64| {
        end += share;
        let count = (end - 1e-6).ceil() as usize - dealt;
        dealt += count;
        count
    };
    split.iter().map(count).collect()
}

/// The split itself, then those that move one or two layers across one boundary.
fn neighbours(split: &[f64]) -> Vec<Vec<f64>> {
    let moves =
        (1..split.len()).flat_map(|device| [1.0, -1.0, 2.0, -2.0].map(|moved| (device, moved)));
    let moved = moves.map(|(device, moved)| {
        let mut split = split.to_vec();
        (split[device - 1], split[device]) = (split[device - 1] + moved, split[device] - moved);
        split
    });
    [split.to_vec()]
        .into_iter()
        .chain(moved.filter(|split| split.iter().all(|count| *count >= 0.0)))
        .collect()
}
