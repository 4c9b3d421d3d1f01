//! The files that people have, and the ways in which they run the command.

mod doubts;
mod formats;
#[cfg(target_os = "linux")]
mod limits;
mod outputs;
mod profilers;
mod tables;
mod traces;

use std::fs;

use assert_cmd::{Command, cargo::cargo_bin};
use serde_json::Value;
use tempfile::TempDir;

/// A folder with the files of `data/pasted`, in which the command runs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for entry in
            fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/pasted")).unwrap()
        {
            let entry = entry.unwrap();
            fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
        }
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(name), bytes).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The exit code, stdout and stderr.
    fn run(&self, args: &[&str]) -> (i32, String, String) {
        let output = Command::new(cargo_bin!("qslice"))
            .current_dir(&self.0)
            .args(args)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (
            output.status.code().unwrap(),
            text(output.stdout),
            text(output.stderr),
        )
    }

    fn json(&self, args: &[&str]) -> Value {
        let (code, stdout, stderr) = self.run(&[args, &["--json"]].concat());
        assert_eq!(code, 0, "{args:?}: {stderr}");
        serde_json::from_str(&stdout).unwrap()
    }

    #[track_caller]
    fn refuses(&self, args: &[&str], causes: &[&str]) {
        let (code, _, stderr) = self.run(args);
        assert!(
            code == 2 && causes.iter().all(|it| stderr.contains(it)),
            "{args:?} exits {code}: {stderr}"
        );
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut encoder, bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
