//! `qslice completions`: a script that lets a shell complete the commands, flags and paths.

use anyhow::Result;
use clap::{Arg, CommandFactory, ValueHint};
use clap_complete::Shell;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that will read the script
    shell: Shell,
}

/// clap takes a `PathBuf` for any path, which bash completes without quoting it. All of ours are files.
fn as_file(arg: Arg) -> Arg {
    match arg.get_value_hint() {
        ValueHint::AnyPath => arg.value_hint(ValueHint::FilePath),
        _ => arg,
    }
}

pub(crate) fn run(args: &Args) -> Result<crate::Output> {
    let mut command = crate::Command::command().mut_subcommands(|it| it.mut_args(as_file));
    // Given stdout itself, `generate` would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "qslice", &mut script);
    Ok(String::from_utf8(script)?.into())
}
