//! `qslice split`: the layer split that balances free memory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use qslice_tune::split::Deployment;
use serde::Deserialize;

use crate::{Output, inputs::read_text};

/// Parsed TOML takes up to a hundred times the size of its text.
const MAX_MIB: u64 = 4;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file with the devices, the layers and measurements of free memory
    file: PathBuf,
    /// The micro-batch to plan for [default: that of the last measurement]
    #[arg(long, value_name = "N")]
    ubatch: Option<u32>,
    /// A split to judge: counts of layers, or shares. Repeat it
    #[arg(long, value_name = "36,29", value_parser = shares)]
    split: Vec<Shares>,
    /// The GiB that each device must keep free, in place of the file's
    #[arg(long, value_name = "GIB")]
    reserve: Option<f64>,
    /// Exit 1 unless every --split is the best
    #[arg(long, requires = "split")]
    check: bool,
    /// Print one JSON document in place of the table
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
struct Shares(Vec<f64>);

/// llama.cpp takes commas or slashes.
fn shares(text: &str) -> Result<Shares> {
    let shares = text.split([',', '/']).map(|share| share.trim().parse());
    let shares = shares.collect::<Result<_, _>>().map(Shares);
    shares.context("give a number for each device, such as 36,29")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    devices: Vec<String>,
    layers: Option<u16>,
    layer_gib: Sizes,
    reserve_gib: Option<Sizes>,
    #[serde(default)]
    measured: Vec<Measured>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number of GiB, or a list of them")]
enum Sizes {
    One(f64),
    Each(Vec<f64>),
}

impl Sizes {
    fn for_each_of(self, count: usize) -> Vec<f64> {
        match self {
            Self::One(size) => vec![size; count],
            Self::Each(sizes) => sizes,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Measured {
    split: Vec<f64>,
    ubatch: u32,
    free_gib: Vec<f64>,
}

fn read(path: &Path, reserve: Option<f64>) -> Result<Deployment> {
    let file: File = toml::from_str(&read_text(path, MAX_MIB)?)?;
    ensure!(
        file.layers.is_some() || matches!(file.layer_gib, Sizes::Each(_)),
        "with one layer_gib, it needs layers"
    );
    let (devices, layers) = (file.devices.len(), file.layers.map(usize::from));
    let sizes = file.layer_gib.for_each_of(layers.unwrap_or_default());
    if let Some(layers) = layers {
        ensure!(
            layers == sizes.len(),
            "layers is {layers}, and layer_gib has {} sizes",
            sizes.len()
        );
    }
    let reserve = reserve.map(Sizes::One).or(file.reserve_gib);
    let reserve = reserve.unwrap_or(Sizes::One(0.0)).for_each_of(devices);
    let count = sizes.len() as f64;
    let mut deployment = Deployment::new(file.devices, sizes)?.reserve(&reserve)?;
    for (number, it) in (1..).zip(file.measured) {
        let sum: f64 = it.split.iter().sum();
        if sum != count && (sum - count).abs() <= count / 10.0 {
            tell!(
                "warning: measurement {number} has {sum} layers, not {count}, so its split is taken as shares"
            );
        }
        deployment = deployment
            .measured(&it.split, it.ubatch, &it.free_gib)
            .with_context(|| format!("measurement {number}"))?;
    }
    Ok(deployment)
}

pub(crate) fn run(args: &Args) -> Result<Output> {
    let splits: Vec<Vec<f64>> = args.split.iter().map(|shares| shares.0.clone()).collect();
    let plan = read(&args.file, args.reserve)
        .and_then(|deployment| Ok(deployment.plan(args.ubatch, &splits)?));
    let plan = plan.with_context(|| args.file.display().to_string())?;
    let mut slopes = plan.gib_per_1024_ubatch.iter().flatten();
    if slopes.any(|&gib| gib < -0.01) {
        tell!("warning: a larger ubatch seems to free memory, so a measurement may be wrong");
    }
    let stale = args.check && plan.candidates.iter().any(|it| !it.is_best);
    if stale {
        let best = &plan.tensor_split;
        tell!("That is not the best split, which is {best}.");
    }
    if !plan.fits && args.json {
        tell!("Nothing fits.");
    }
    Ok(Output::of(&plan, args.json)?.passed_if(plan.fits && !stale))
}
