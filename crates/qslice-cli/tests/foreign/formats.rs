//! Encodings, and files of the wrong format.

use super::{Folder, gzip};

#[test]
fn utf_16_reads_as_utf_8_does() {
    let folder = Folder::new();
    folder.write("workload.csv", include_str!("../data/workload-2.csv"));
    for [command, file] in [
        ["sweep", "batched-bench.md"],
        ["sweep", "hyperfine.json"],
        ["gaps", "two-streams.json"],
        ["replay", "workload.csv"],
    ] {
        let text = format!("\u{feff}{}", folder.read(file).replace('\n', "\r\n"));
        folder.write(
            "wide",
            text.encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        );
        assert_eq!(
            folder.json(&[command, "wide"]),
            folder.json(&[command, file]),
            "{file}"
        );
    }
}

#[test]
fn a_format_that_cant_be_read_is_named() {
    let folder = Folder::new();
    let mut checkpoint = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    checkpoint
        .start_file("model/data.pkl", zip::write::SimpleFileOptions::default())
        .unwrap();
    for (name, bytes, format) in [
        (
            "model.pt",
            checkpoint.finish().unwrap().into_inner(),
            "PyTorch",
        ),
        ("model.gguf", b"GGUF\x03\0\0\0\0\0\0\0".into(), "GGUF"),
        ("a.npy", gzip("x"), "gzip"),
    ] {
        folder
            .write(name, bytes)
            .refuses(&["compare", name, name], &[format]);
    }
    folder.write("t.csv.gz", gzip(folder.read("figure-first.csv")));
    for command in [
        &["sweep"][..],
        &["gaps"],
        &["replay"],
        &["report"],
        &["split"],
        &["trial", "--samples"],
    ] {
        folder.refuses(&[command, &["t.csv.gz"]].concat(), &["gzip", "unpack"]);
    }
}

#[test]
fn gaps_names_its_formats_for_text_that_is_none_of_them() {
    let folder = Folder::new();
    let trace = folder.read("two-streams.json");
    for text in [
        format!("```json\n{trace}\n```\n"),
        format!("// a run of Monday\n{trace}"),
        "Begin,Length,Id,Kernel\n1000,200,3,gemm\n".into(),
    ] {
        let formats = [
            "timeline",
            "Nsight",
            "wgpu-profiler",
            "PyTorch",
            "rocprofv3",
        ];
        folder.write("other.txt", text);
        folder.refuses(&["gaps", "other.txt"], &formats);
        folder.refuses(&["gaps", "other.txt", "--device", "0"], &formats);
    }
}
