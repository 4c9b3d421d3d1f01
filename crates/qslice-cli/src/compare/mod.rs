//! `qslice compare`: whether two files hold the same tensors, bit for bit.

use crate::Output;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: &Args) -> anyhow::Result<Output> {
    anyhow::bail!("no file format is supported")
}
