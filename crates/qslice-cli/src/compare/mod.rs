//! `qslice compare`: whether two files hold the same tensors, bit for bit.

mod json;
mod table;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use qslice_bits::files::{Dtype, Error, FilePair, TensorComparison, TensorFile};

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
        return Ok(Output {
            text: String::new(),
            passed: pair.is_identical()?,
        });
    }
    let tensors = pair.compare()?;
    let passed = tensors.iter().all(TensorComparison::is_identical);
    let text = if args.json {
        json::render(passed, &tensors)?
    } else {
        table::render(&tensors)
    };
    Ok(Output { text, passed })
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
