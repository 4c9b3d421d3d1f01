//! `qslice compare`, as a user runs it.

use serde_json::{Value, json};

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Compares two files that are named `a` and `b`.
fn compare(a: &[u8], b: &[u8], flags: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), a).unwrap();
    std::fs::write(folder.path().join("b"), b).unwrap();
    let output = assert_cmd::Command::new(env!("CARGO_BIN_EXE_qslice"))
        .current_dir(&folder)
        .args(["compare", "a", "b"])
        .args(flags)
        .output()
        .unwrap();
    Run {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn floats(values: &[f32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}");
    let len = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &len[..], header.as_bytes(), data].concat()
}

/// Each tensor is one byte: its place in the list.
fn safetensors(names: &[&str]) -> Vec<u8> {
    let mut header = json!({});
    for (place, &name) in names.iter().enumerate() {
        header[name] = json!({"dtype": "U8", "shape": [1], "data_offsets": [place, place + 1]});
    }
    let header = header.to_string();
    let data: Vec<_> = (0..names.len() as u8).collect();
    [
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
        &data,
    ]
    .concat()
}

#[test]
fn identical_files_exit_0_and_show_the_digest() {
    let run = compare(&npy("|u1", "(1, 3)", b"abc"), b"abc", &["--dtype", "u8"]);
    assert_eq!(run.code, 0);
    assert!(run.stdout.contains("[1, 3]") && run.stdout.contains("ba7816bf8f01"));
    assert!(run.stdout.ends_with("identical: 1 tensor, 3 elements\n"));
}

#[test]
fn different_bits_exit_1_and_are_listed() {
    let run = compare(
        &floats(&[1.0, 0.0]),
        &floats(&[1.0, -0.0]),
        &["--dtype", "f32"],
    );
    assert_eq!(run.code, 1);
    let expected = "(unnamed): bits differ in 1 of 2 elements
  [1] 0x00000000 (0.0) vs 0x80000000 (-0.0), 0 ULP apart
different: 1 of 1 tensor\n";
    assert!(run.stdout.ends_with(expected), "{}", run.stdout);
}

#[test]
fn quiet_gives_only_the_exit_code() {
    for (b, code) in [(&b"abc"[..], 0), (b"abd", 1), (b"ab", 1)] {
        let run = compare(b"abc", b, &["--dtype", "u8", "--quiet"]);
        assert_eq!((run.code, &*run.stdout, &*run.stderr), (code, "", ""));
    }
}

#[test]
fn json_holds_nan_and_infinity() {
    let (a, b) = (floats(&[-2.0, f32::NAN]), floats(&[-2.0, f32::INFINITY]));
    let json = compare(&a, &npy("<f4", "(2, 1)", &b), &["--dtype", "f32", "--json"]).json();
    let side = |shape: Value, data: &[u8]| {
        json!({
            "dtype": "float32", "shape": shape, "elements": 2, "non_finite": 1, "nonzero": 2,
            "max_abs": 2.0, "sha256": qslice_bits::sha256(data).to_string(),
        })
    };
    let mismatch = json!({
        "index": 1, "a": "NaN", "b": "inf", "a_bits": "0x7fc00000", "b_bits": "0x7f800000",
        "ulps": null,
    });
    let tensor = json!({
        "name": "", "identical": false, "difference": "bits", "dtype": "float32", "shape": [2, 1],
        "compared": 2, "mismatches": 1, "first_mismatches": [mismatch],
        "a": side(Value::Null, &a), "b": side(json!([2, 1]), &b),
    });
    assert_eq!(json, json!({"identical": false, "tensors": [tensor]}));
}

#[test]
fn json_keeps_64_bit_integers_exact() {
    let json = compare(&[0xff; 8], &[0; 8], &["--dtype", "u64", "--json"]).json();
    assert_eq!(json["tensors"][0]["a"]["max_abs"], u64::MAX);
    assert_eq!(
        json["tensors"][0]["first_mismatches"][0]["a"],
        u64::MAX.to_string()
    );
}

#[test]
fn a_difference_of_headers_is_named() {
    let byte = npy("|u1", "(1,)", &[0]);
    for (a, b, words, name) in [
        (
            &byte,
            npy("|i1", "(1,)", &[0]),
            "dtypes differ: uint8 vs int8",
            "dtype",
        ),
        (
            &byte,
            npy("|u1", "()", &[0]),
            "shapes differ: [1] vs []",
            "shape",
        ),
        (
            &safetensors(&["x"]),
            safetensors(&["y"]),
            "x: missing in B",
            "missing-in-b",
        ),
    ] {
        let run = compare(a, &b, &[]);
        assert!(
            run.code == 1 && run.stdout.contains(words),
            "{}",
            run.stdout
        );
        assert_eq!(
            compare(a, &b, &["--json"]).json()["tensors"][0]["difference"],
            name
        );
    }
}

#[test]
fn an_input_error_exits_2_with_the_file_and_the_flag_that_helps() {
    let (lone, several) = (npy("|u1", "(1,)", &[1]), safetensors(&["x", "y"]));
    for (b, flag) in [(&b"raw"[..], "--dtype\n"), (&several, "--tensor\n")] {
        let run = compare(&lone, b, &[]);
        assert_eq!((run.code, &*run.stdout), (2, ""));
        assert!(run.stderr.starts_with("error: b: ") && run.stderr.ends_with(flag));
    }
    assert_eq!(compare(&lone, &several, &["--tensor", "y"]).code, 0);
}

#[test]
fn control_characters_in_a_name_never_reach_the_terminal() {
    let name = "\"é\u{1b}[2J\u{9b}\u{7f}\r";
    let file = safetensors(&[name, "007"]);
    let json = compare(&file, &file, &["--json"]);
    assert_eq!(json.json()["tensors"][0]["name"], name);
    assert_eq!(json.json()["tensors"][1]["name"], "007");
    let table = compare(&file, &safetensors(&[]), &[]);
    let error = compare(&file, &npy("|u1", "()", &[0]), &[]);
    for text in [json.stdout, table.stdout, error.stderr] {
        assert!(text.contains('é') && !text.contains(|c: char| c.is_control() && c != '\n'));
    }
}
