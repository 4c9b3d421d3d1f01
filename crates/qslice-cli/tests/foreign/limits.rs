//! The readers at their limits and past them, in 2 GB of memory.

use std::{
    fs::File,
    io::{BufWriter, Write},
    process::Command,
};

use assert_cmd::cargo::cargo_bin;

use super::Folder;

const TIMELINE: &str = "label,submit_start_ms,submit_end_ms,gpu_start_ms,gpu_end_ms";

impl Folder {
    fn write_rows(&self, header: &str, rows: impl Iterator<Item = String>) -> &Self {
        let mut file = BufWriter::new(File::create(self.0.path().join("t")).unwrap());
        for row in std::iter::once(header.to_owned()).chain(rows) {
            writeln!(file, "{row}").unwrap();
        }
        file.flush().unwrap();
        self
    }

    #[track_caller]
    fn ends_in_2_gb(&self, args: &str, code: i32, cause: &str) {
        let output = Command::new("sh")
            .args([
                "-c",
                &format!("ulimit -v 1953125 && exec \"$0\" {args} >/dev/null"),
            ])
            .arg(cargo_bin!("qslice"))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code) && stderr.contains(cause),
            "{args}: {}: {stderr:.500}",
            output.status
        );
    }
}

#[test]
fn too_many_rows_are_refused_before_they_are_held() {
    let (folder, rows) = (Folder::new(), |count| "1,2\n".repeat(count));
    for (command, header, count, cause) in [
        (
            "gaps",
            "submit_start_ms,submit_end_ms",
            20_000_000,
            "10000000 rows",
        ),
        ("replay", "kind,gpu_ms", 10_000_000, "4000000 rows"),
        ("sweep", "n,fps", 10_000_000, "8000000 cells"),
    ] {
        folder.write("t", format!("{header}\n{}", rows(count)));
        folder.ends_in_2_gb(&format!("{command} t"), 2, cause);
    }
}

#[test]
fn a_file_that_is_too_long_is_refused_by_its_size() {
    let folder = Folder::new();
    let file = File::create(folder.0.path().join("t")).unwrap();
    file.set_len(1 << 30).unwrap();
    for command in [
        "gaps",
        "replay",
        "sweep",
        "split",
        "report",
        "trial --samples",
    ] {
        folder.ends_in_2_gb(&format!("{command} t"), 2, "the limit is");
    }
}

#[test]
fn long_labels_and_an_open_quote_are_refused() {
    let (folder, label) = (Folder::new(), "x".repeat(1 << 20));
    folder
        .write_rows(TIMELINE, (0..33).map(|it| format!("{it}{label},1,2,3,4")))
        .ends_in_2_gb("gaps t", 2, "32 MiB in all");
    folder
        .write_rows("kind,gpu_ms", (0..33).map(|it| format!("{it}{label},1")))
        .ends_in_2_gb("replay t", 2, "32 MiB in all");
    folder
        .write_rows(
            &format!("{TIMELINE}\na,1,2,3,4\n\"b"),
            (0..5).map(|_| label.clone()),
        )
        .ends_in_2_gb("gaps t", 2, "line 3: a row is longer");
}

#[test]
fn too_many_tensors_are_refused() {
    let entry = |it| format!(r#""{it}":{{"dtype":"U8","shape":[0],"data_offsets":[0,0]}}"#);
    let header = format!("{{{}}}", Vec::from_iter((0..100_001).map(entry)).join(","));
    let length = (header.len() as u64).to_le_bytes();
    Folder::new()
        .write("t", [&length, header.as_bytes()].concat())
        .ends_in_2_gb("compare t t", 2, "the limit is 100000");
}

#[test]
#[ignore = "it takes minutes, and 800 MB of disk"]
fn a_timeline_at_all_its_limits_fits_with_every_output() {
    let row = |index: u64| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|step| 10_000_000 + 5 * index + step);
        format!("{:033},{a}.00,{b}.0,{c}.00,{d}.5", index % 1_000_000)
    };
    Folder::new()
        .write_rows(TIMELINE, (0..10_000_000).map(row))
        .ends_in_2_gb("gaps t --json --html t.html --trace /dev/null", 0, "");
}
