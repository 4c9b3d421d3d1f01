//! `qslice compare`: whether two files hold the same tensors, bit for bit.

use std::{fmt, path::PathBuf};

use anyhow::{Result, anyhow};
use comfy_table::{Table, presets};
use qslice_bits::files::{Dtype, Error, FilePair, Summary, TensorComparison, TensorFile};
use serde::Serialize;

use crate::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A .npy, .npz, .safetensors or raw file
    a: PathBuf,
    /// Another, in any of those formats
    b: PathBuf,
    /// The type of a raw file's little-endian elements, such as f32, bf16, i64 or c64
    #[arg(long, value_name = "TYPE")]
    dtype: Option<Dtype>,
    /// Compare only this tensor. It is also the match for a .npy or raw file
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    /// Print one JSON document in place of the table
    #[arg(long)]
    json: bool,
    /// Print nothing, and stop at the first difference
    #[arg(long, short, conflicts_with = "json")]
    quiet: bool,
}

pub(crate) fn run(args: &Args) -> Result<Output> {
    let a = TensorFile::open(&args.a, args.dtype).map_err(name_flag)?;
    let b = TensorFile::open(&args.b, args.dtype).map_err(name_flag)?;
    let mut pair = FilePair::new(a, b, args.tensor.as_deref()).map_err(name_flag)?;
    if args.quiet {
        return Ok(Output::from(String::new()).passed_if(pair.is_identical()?));
    }
    let tensors = pair.compare()?;
    let identical = tensors.iter().all(TensorComparison::is_identical);
    let mut output = Output::of(&Report { identical, tensors }, args.json)?;
    if args.json {
        output.text = escape_controls(&output.text);
    }
    Ok(output.passed_if(identical))
}

/// JSON allows DEL and the C1 controls raw, and terminals act on them.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_control() {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Finishes the library's advice with the flag that follows it.
fn name_flag(error: Error) -> anyhow::Error {
    if error.needs_dtype() {
        anyhow!("{error} with --dtype")
    } else if error.needs_name() {
        anyhow!("{error} with --tensor")
    } else {
        error.into()
    }
}

#[derive(Serialize)]
struct Report {
    identical: bool,
    tensors: Vec<TensorComparison>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = ["tensor", "in", "dtype", "shape"];
        let header = [header, ["non-finite", "nonzero", "max abs", "sha256"]];
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(header.concat());
        let mut differences = Vec::new();
        for found in &self.tensors {
            let name = found
                .name
                .as_deref()
                .unwrap_or("(unnamed)")
                .escape_debug()
                .to_string();
            if found.is_identical() {
                // A raw file's side has no shape to show.
                let side = found
                    .left
                    .iter()
                    .chain(&found.right)
                    .max_by_key(|it| &it.shape);
                table.add_rows(side.map(|it| row(&name, "both", it)));
            } else {
                table.add_rows(found.left.iter().map(|it| row(&name, "A", it)));
                table.add_rows(found.right.iter().map(|it| row(&name, "B", it)));
                differences.push(format!("{name}: {found}\n"));
            }
        }
        write!(f, "{}\n\n{}", table.trim_fmt(), differences.concat())?;
        let all = count(self.tensors.len() as u64, "tensor");
        let elements = self.tensors.iter().map(|found| found.compared).sum();
        match differences.len() {
            0 => write!(f, "identical: {all}, {}", count(elements, "element")),
            different => write!(f, "different: {different} of {all}"),
        }
    }
}

fn row(name: &str, file: &str, side: &Summary) -> [String; 8] {
    let statistics = &side.statistics;
    let shape = match &side.shape {
        Some(shape) => format!("{shape:?}"),
        None => format!("{} raw", side.elements),
    };
    let max_abs = match statistics.max_abs_integer() {
        Some(exact) => exact.to_string(),
        None => format!("{:.4e}", statistics.max_abs()),
    };
    [
        name.into(),
        file.into(),
        side.dtype.to_string(),
        shape,
        statistics.non_finite().to_string(),
        statistics.nonzero().to_string(),
        max_abs,
        format!("{:.12}", side.sha256),
    ]
}

fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
