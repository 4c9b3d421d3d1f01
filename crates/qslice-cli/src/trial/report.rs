//! `qslice report`: what a receipt's samples come to.

use std::path::PathBuf;

use anyhow::{Context, Result};
use qslice_trial::{Receipt, Verdict};

use super::report_page;
use crate::{Output, inputs::read_text, page};

/// The largest trial, with a SHA-256 for each run, takes about 300 MB.
const MAX_MIB: u64 = 512;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A receipt of `qslice trial`, the qslice-trial crate or an example
    receipt: PathBuf,
    #[command(flatten)]
    show: Show,
}

#[derive(clap::Args)]
pub(super) struct Show {
    /// Write one self-contained page, with the intervals, the samples over time and the stop times
    #[arg(long, value_name = "FILE.html")]
    pub(super) html: Option<PathBuf>,
    /// Print one JSON document in place of the table
    #[arg(long)]
    json: bool,
    /// Exit 1 unless the conclusion is positive
    #[arg(long)]
    check: bool,
}

impl Show {
    pub(super) fn output(&self, receipt: &Receipt) -> Result<Output> {
        let outcome = receipt.outcome();
        if let Some(path) = &self.html {
            let body = report_page::body(receipt, &outcome);
            // The trial may have taken hours, so its table is not lost with the page.
            body.and_then(|body| page::write(path, "qslice trial", &body))
                .inspect_err(|_| tell!("{outcome}"))?;
        }
        let passed = !self.check || outcome.conclusion == Verdict::Positive;
        Ok(Output::of(&outcome, self.json)?.passed_if(passed))
    }
}

pub(crate) fn run(args: &Args) -> Result<Output> {
    crate::outputs::check(std::slice::from_ref(&args.receipt), &[&args.show.html])?;
    let receipt = read_text(&args.receipt, MAX_MIB)
        .and_then(|json| Ok(Receipt::from_json(json.trim_start_matches('\u{feff}'))?));
    args.show
        .output(&receipt.with_context(|| args.receipt.display().to_string())?)
}
