use std::fmt;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::search::ROUNDING;
use crate::table::{line, table};

/// The best split at one micro-batch, and how far it can be trusted.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The devices' names.
    pub devices: Vec<String>,
    /// The micro-batch.
    pub ubatch: u32,
    /// False if even the best split leaves a device short of its reserve.
    pub fits: bool,
    /// The split that leaves the tightest device the most.
    pub best: Candidate,
    /// That split, as llama.cpp's `--tensor-split` takes it.
    pub tensor_split: String,
    /// The splits that were asked about, in their order, or else the best and its neighbours, ranked.
    pub candidates: Vec<Candidate>,
    /// The imbalance that whole layers may have to leave: the largest one beside a boundary.
    pub granularity_gib: f64,
    /// What 1,024 more of micro-batch cost each device, if two sizes were measured.
    pub gib_per_1024_ubatch: Option<Vec<f64>>,
    /// Whether the micro-batch lies outside those that were measured.
    pub extrapolated: bool,
    /// The measurements, with the model's error at each.
    pub measured: Vec<Point>,
}

/// One split, by the model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Each device's layers. Shares may give parts of one.
    #[serde(serialize_with = "counts")]
    pub split: Vec<f64>,
    /// The split in whole layers.
    pub layers: Vec<usize>,
    /// Each device's free memory.
    pub free_gib: Vec<f64>,
    /// What the tightest device has beyond its reserve.
    pub spare_gib: f64,
    /// What the roomiest has beyond that.
    pub imbalance_gib: f64,
    /// The imbalance as it was measured, if it was.
    pub measured_imbalance_gib: Option<f64>,
    /// Whether its whole layers leave the tightest device as much as any split does.
    pub is_best: bool,
}

/// A measurement.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// Each device's layers.
    #[serde(serialize_with = "counts")]
    pub split: Vec<f64>,
    /// The micro-batch.
    pub ubatch: u32,
    /// Each device's free memory.
    pub free_gib: Vec<f64>,
    /// The model's free memory less the measured one.
    pub error_gib: Vec<f64>,
}

/// Whole numbers are written as such.
fn counts<S: Serializer>(split: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    if split.iter().all(|count| count.fract() == 0.0) {
        serializer.collect_seq(split.iter().map(|&count| count as u64))
    } else {
        serializer.collect_seq(split)
    }
}

fn gib(values: &[f64]) -> impl Iterator<Item = String> {
    values.iter().map(|value| format!("{value:.2}"))
}

fn layers(split: &[f64]) -> String {
    let rounded = |count: &f64| (count * 100.0).round() / 100.0;
    split.iter().map(rounded).join(",")
}

impl Candidate {
    fn row(&self) -> Vec<String> {
        let mut row = vec![layers(&self.split), format!("{:.2}", self.imbalance_gib)];
        let measured = self.measured_imbalance_gib;
        row.push(measured.map_or("-".into(), |gib| format!("{gib:.2}")));
        row.extend(gib(&self.free_gib));
        if self.spare_gib < -ROUNDING {
            row.push("doesn't fit".into());
        } else if self.is_best {
            row.push("best".into());
        }
        row
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices = self.devices.join(", ");
        line(f, format!("GiB at ubatch {}, on {devices}", self.ubatch))?;
        let mut header = vec!["split".into(), "imbalance".into(), "measured".into()];
        header.extend(self.devices.iter().map(|name| format!("free on {name}")));
        let mut rows = vec![header, self.best.row()];
        let is_other = |it: &&Candidate| it.split != self.best.split;
        rows.extend(self.candidates.iter().filter(is_other).map(Candidate::row));
        writeln!(f, "\n{}\n", table(&[0, 3 + self.devices.len()], rows))?;
        let most = self.granularity_gib;
        writeln!(f, "Whole layers can leave an imbalance of up to {most:.2}.")?;
        if let Some(costs) = &self.gib_per_1024_ubatch {
            let (each, all) = (gib(costs).join(" and "), costs.iter().sum::<f64>());
            writeln!(f, "Each 1,024 of ubatch costs {each}, or {all:.2} in all.")?;
        }
        if self.extrapolated {
            writeln!(
                f,
                "This ubatch lies outside those that were measured, so check the result."
            )?;
        }
        writeln!(f, "The model's error at each measured point:")?;
        let errors = self.measured.iter().map(|it| {
            let ubatch = format!("ubatch {}", it.ubatch);
            let point = [String::new(), layers(&it.split), ubatch];
            point.into_iter().chain(gib(&it.error_gib)).collect()
        });
        writeln!(f, "{}", table(&[1, 2], errors))?;
        if self.fits {
            write!(f, "\n--tensor-split {}", self.tensor_split)
        } else {
            write!(
                f,
                "\nNothing fits: the best split leaves a device {:.2} GiB short.",
                -self.best.spare_gib
            )
        }
    }
}
