//! Runs a shell command under a time limit.

use std::{
    io::{self, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use qslice_bits::Digest;
use sha2::{Digest as _, Sha256};

use crate::interrupt::{GLANCE, is_interrupted};

/// How much of the end of each output is kept.
const KEPT: usize = 1 << 20;
/// A daemon that a command started may hold its output open for ever.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// The end of an output, and a digest of all of it.
#[derive(Default)]
struct Tail(Vec<u8>, Sha256);

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.update(bytes);
        self.0.extend(bytes);
        if self.0.len() > 2 * KEPT {
            self.0.drain(..self.0.len() - KEPT);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A command that succeeded.
pub(crate) struct Finished {
    pub(crate) wall: Duration,
    /// The last mebibyte or more of its standard output.
    pub(crate) stdout: String,
    pub(crate) stdout_sha256: Digest,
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

pub(crate) fn run(mut command: Command, limit: Duration) -> Result<Finished> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let start = Instant::now();
    let mut child = command.spawn().context("can't start the shell")?;
    let (stdout, stderr) = (collect(child.stdout.take()), collect(child.stderr.take()));
    let kill = killer(&child);
    let exit = in_thread(move || (child.wait(), start.elapsed()));
    let ended = loop {
        let ended = exit.recv_timeout(GLANCE.min(limit)).ok();
        if ended.is_some() || start.elapsed() > limit || is_interrupted() {
            break ended;
        }
    };
    // What it left running would slow the next run down.
    kill();
    let Some((status, wall)) = ended.filter(|(_, wall)| *wall <= limit) else {
        ensure!(!is_interrupted(), "it was interrupted");
        bail!("it passed the time limit of {limit:?}");
    };
    let (status, tail) = (status?, |output: Receiver<Tail>| {
        output.recv_timeout(LAST_WORDS).unwrap_or_default()
    });
    if !status.success() {
        let stderr = tail(stderr).0;
        let stderr = String::from_utf8_lossy(&stderr);
        let last: String = stderr
            .trim()
            .lines()
            .last()
            .unwrap_or_default()
            .chars()
            .take(200)
            .collect();
        bail!("{status}{}{last}", if last.is_empty() { "" } else { ": " });
    }
    let Tail(bytes, digest) = tail(stdout);
    Ok(Finished {
        wall,
        stdout: String::from_utf8_lossy(&bytes).into_owned(),
        stdout_sha256: <[u8; 32]>::from(digest.finalize()).into(),
    })
}

fn in_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    receiver
}

fn collect(output: Option<impl io::Read + Send + 'static>) -> Receiver<Tail> {
    in_thread(|| {
        let mut tail = Tail::default();
        // An output that breaks off is as good as one that ends.
        let _ = output.map(|mut output| io::copy(&mut output, &mut tail));
        tail
    })
}

/// Ends the shell and all that it started. That fails only if they are gone already.
#[cfg(unix)]
fn killer(child: &Child) -> impl FnOnce() + use<> {
    use rustix::process::{Pid, Signal, kill_process_group};
    let group = Pid::from_child(child);
    move || kill_process_group(group, Signal::KILL).unwrap_or_default()
}

#[cfg(not(unix))]
fn killer(child: &Child) -> impl FnOnce() + use<> {
    let mut kill = Command::new("taskkill");
    kill.args(["/T", "/F", "/PID", &child.id().to_string()]);
    move || drop(kill.output())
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
