//! Runs a shell command under a time limit.

use std::{
    any::Any,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use process_wrap::std::CommandWrap;
use qslice_bits::Digest;
use wait_timeout::ChildExt;

use crate::{
    capture::Capture,
    interrupt::{CHECK_INTERVAL, is_interrupted},
};

/// What is wanted of a command's standard output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stdout {
    Nothing,
    Tail,
    Digest,
}

/// A command that succeeded.
pub(crate) struct Finished {
    pub(crate) wall: Duration,
    /// The last mebibyte or more of its standard output, if any of that was wanted.
    pub(crate) stdout: String,
    pub(crate) stdout_sha256: Option<Digest>,
}

#[cfg(not(windows))]
pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

#[cfg(windows)]
pub(crate) fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(&mut command, cmd_arguments(line));
    command
}

/// `Command::arg` would escape the line's quotes with backslashes, which `cmd` doesn't read. With
/// `/S` it takes off the outer pair of quotes, and runs all between them as it was typed.
#[cfg(any(windows, test))]
fn cmd_arguments(line: &str) -> String {
    format!("/S /C \"{line}\"")
}

pub(crate) fn run(mut command: Command, limit: Duration, wanted: Stdout) -> Result<Finished> {
    let (stdout, to_stdout) = Capture::new(wanted == Stdout::Digest)?;
    let (stderr, to_stderr) = Capture::new(false)?;
    let to_stdout = match wanted {
        Stdout::Nothing => Stdio::null(),
        _ => to_stdout.into(),
    };
    command
        .stdin(Stdio::null())
        .stdout(to_stdout)
        .stderr(to_stderr);
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::std::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::std::JobObject);

    let start = Instant::now();
    let mut group = command.spawn().context("can't start the shell")?;
    // The group's own wait would also wait for all that the shell has left running.
    let shell = (group.inner_mut() as &mut dyn Any).downcast_mut::<Child>();
    let shell = shell.context("can't wait for the shell")?;
    let (status, wall) = loop {
        let status = shell.wait_timeout(CHECK_INTERVAL.min(limit))?;
        let wall = start.elapsed();
        if status.is_some() || wall > limit || is_interrupted() {
            break (status, wall);
        }
    };
    // What it left running would slow the next run down. This fails only if nothing is left.
    let _ = group.start_kill();
    group.inner_mut().wait()?;

    let (stdout, stderr) = (stdout.finish()?, stderr.finish()?.tail());
    let Some(status) = status.filter(|_| wall <= limit) else {
        ensure!(!is_interrupted(), "it was interrupted");
        bail!("it passed the time limit of {limit:?}");
    };
    let last = stderr.trim().lines().last().unwrap_or_default();
    let colon = if last.is_empty() { "" } else { ": " };
    ensure!(status.success(), "{status}{colon}{last:.200}");
    Ok(Finished {
        wall,
        stdout: stdout.tail(),
        stdout_sha256: stdout.sha256()?,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn cmd_gets_quoted_paths_as_they_were_typed() {
        let line = r#""C:\Program Files\bench.exe" -m "my model.gguf" > "out dir\""#;
        let arguments = super::cmd_arguments(line);
        // This is the rule that `cmd /?` gives for /S.
        let rest = arguments.strip_prefix("/S /C \"").unwrap();
        assert_eq!(rest.rsplit_once('"'), Some((line, "")));
    }
}
