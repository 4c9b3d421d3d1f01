//! Generates text with GPT-2. Ctrl-C stops it within the bound.

mod measure;

use std::{fs::File, io::Write, num::NonZeroUsize, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use qslice::{CancelToken, Error, Policy, trace::Recorder, wgpu::v31::Scheduler};
use qslice_gpt2::{Checkpoint, Model, greedy};
use qslice_workloads::adapter::Gpu;

/// Goes on from a prompt with GPT-2's likeliest tokens.
#[derive(Parser)]
struct Args {
    /// The text to go on from
    #[arg(long, allow_hyphen_values = true)]
    prompt: String,
    /// How many tokens to add
    #[arg(long, default_value_t = 32)]
    tokens: usize,
    /// A name at Hugging Face, or a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, default_value = "distilbert/distilgpt2")]
    model: String,
    #[arg(long, default_value = "bound=50ms")]
    policy: Policy,
    /// How many of the prompt's tokens go through the model together
    #[arg(long, default_value = "64")]
    ubatch: NonZeroUsize,
    /// Write a timeline for `qslice gaps`
    #[arg(long, value_name = "FILE.csv")]
    trace: Option<PathBuf>,
    /// Generate nothing, and find the best of these micro-batches for the prompt
    #[arg(long, value_name = "4,16,64", value_delimiter = ',')]
    sweep: Vec<NonZeroUsize>,
    /// Generate nothing, and compare batch=all with the policy on the prompt, in this many rounds
    #[arg(long, value_name = "ROUNDS", conflicts_with = "sweep")]
    trial: Option<usize>,
    /// Print one JSON document in place of the text
    #[arg(long, conflicts_with_all = ["sweep", "trial"])]
    json: bool,
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse()) else {
        return ExitCode::SUCCESS;
    };
    if let Some(Error::Cancelled(report)) = error.downcast_ref() {
        eprintln!("Stopped in {:.1?}.", report.cancel_time.unwrap_or_default());
        return ExitCode::from(130);
    }
    eprintln!("error: {error:#}");
    ExitCode::from(2)
}

fn run(args: &Args) -> Result<()> {
    let checkpoint = Checkpoint::open(&args.model)?;
    let prompt = checkpoint.encode(&args.prompt, args.tokens)?;
    let gpu = Gpu::open(wgpu::Features::TIMESTAMP_QUERY)
        .context("wgpu found no adapter: install a driver")?;
    let trace = args
        .trace
        .as_ref()
        .map(|path| File::create(path).with_context(|| format!("can't write {}", path.display())));
    let (trace, model) = (trace.transpose()?, Model::new(&gpu.device, &checkpoint)?);
    let (mut scheduler, cancel) = (
        Scheduler::new(&gpu.device, &gpu.queue, args.policy),
        CancelToken::new(),
    );
    let on_interrupt = cancel.clone();
    ctrlc::set_handler(move || on_interrupt.cancel())?;
    eprintln!("Running {} on {}", args.model, gpu.label());

    let bar = ProgressBar::new(model.weight_bytes()).with_style(ProgressStyle::with_template(
        "weights {wide_bar} {bytes}/{total_bytes}",
    )?);
    let mut job = scheduler
        .job(&cancel)
        .on_progress(|batch| bar.inc(batch.tally.upload_bytes));
    model.upload(&mut job)?;
    job.finish()?;
    bar.finish_and_clear();

    let bench = measure::Bench {
        gpu: &gpu,
        model: &model,
        prompt: &prompt,
        cancel: &cancel,
    };
    if let Some(rounds) = args.trial {
        return bench.trial(args.policy, args.ubatch.get(), rounds);
    } else if !args.sweep.is_empty() {
        return bench.sweep(&mut scheduler, &args.sweep);
    }

    let recorder = Recorder::new();
    if trace.is_some() {
        scheduler = scheduler.with_tracer(recorder.clone());
    }
    let (mut job, mut tokens, mut past, mut shown) = (scheduler.job(&cancel), prompt.clone(), 0, 0);
    let generated = (0..args.tokens).try_for_each(|step| -> Result<()> {
        recorder.iteration(step as u64);
        let logits = model.logits(&mut job, &tokens, past, args.ubatch.get())?;
        let _span = recorder.span("choose and print");
        past = tokens.len();
        tokens.push(greedy(&logits));
        // A token may end in the middle of a character.
        let text = checkpoint.decode(&tokens[prompt.len()..])?;
        if let Some(new) = text
            .trim_end_matches('\u{fffd}')
            .get(shown..)
            .filter(|_| !args.json)
        {
            shown += new.len();
            write!(std::io::stdout(), "{new}").and_then(|()| std::io::stdout().flush())?;
        }
        Ok(())
    });
    let new = &tokens[prompt.len()..];
    if args.json {
        print!(
            "{}",
            serde_json::json!({ "token_ids": new, "text": checkpoint.decode(new)? })
        );
    }
    println!();
    trace.map_or(Ok(()), |file| recorder.timeline().write_csv(file))?;
    generated?;
    eprintln!("{}", job.finish()?);
    Ok(())
}
