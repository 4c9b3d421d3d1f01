//! PyTorch profiler traces.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Folder, gzip};

fn kernel(name: &str, device: u32, id: u32, [start, length]: [u32; 2]) -> [Value; 2] {
    [
        json!({"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 9, "ts": start - 5, "dur": 2, "args": {"correlation": id}}),
        json!({"ph": "X", "cat": "kernel", "name": name, "pid": device, "tid": 7, "ts": start, "dur": length, "args": {"device": device, "correlation": id}}),
    ]
}

#[test]
fn streams_that_overlap_give_the_union_and_its_gap() {
    let folder = Folder::new();
    folder.write("t.json.gz", gzip(folder.read("two-streams.json")));
    let flaws =
        b"[{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"\xff\", \"ts\": 0, \"dur\": 0},";
    let whole = folder.read("two-streams.json");
    let (head, events) = whole.split_once('[').unwrap();
    folder.write(
        "flawed.json",
        [head.as_bytes(), flaws, events.as_bytes()].concat(),
    );
    for file in ["two-streams.json", "t.json.gz", "flawed.json"] {
        let report = folder.json(&["gaps", file]);
        assert_eq!(
            (&report["reliable"], &report["gaps"], &report["dominant"]),
            (&json!(true), &json!(1), &json!("host-late"))
        );
        for (field, ms) in [
            ("busy_ms", 1.135),
            ("gap_ms", 1.03),
            ("host_late_ms", 1.0),
            ("driver_ms", 0.02),
            ("handoff_ms", 0.01),
        ] {
            assert!(
                (report[field].as_f64().unwrap() - ms).abs() < 1e-9,
                "{field}: {report}"
            );
        }
    }
    assert!(
        folder
            .run(&["gaps", "t.json.gz"])
            .1
            .starts_with("The GPU sat idle")
    );
}

#[test]
fn a_long_kernel_covers_short_ones_and_devices_stay_apart() {
    let events = [
        kernel("long", 1, 1, [10, 1000]),
        kernel("a", 1, 2, [20, 10]),
        kernel("A", 1, 3, [500, 10]),
        kernel("b", 0, 4, [2000, 30]),
    ];
    let folder = Folder::new();
    folder.write("t.json", json!(events.concat()).to_string());
    let report = folder.json(&["gaps", "t.json"]);
    assert_eq!(
        (report["gaps"].as_u64(), report["buffers"].as_u64()),
        (Some(0), Some(3))
    );
    let (_, text, warnings) = folder.run(&["gaps", "t.json"]);
    assert!(
        text.contains("never idle")
            && warnings.contains("--device")
            && warnings.contains("differ only in case"),
        "{text}{warnings}"
    );
    assert_eq!(
        folder.json(&["gaps", "t.json", "--device", "0"])["buffers"],
        1
    );
}

#[test]
fn many_labels_are_cut_to_those_with_the_idle_time() {
    let start = |index: u32| 10 + 11 * index + if index > 40 { 9000 } else { 0 };
    let events =
        (0..100).flat_map(|index| kernel(&format!("k{index}"), 0, index, [start(index), 10]));
    let folder = Folder::new();
    let (_, text, _) = folder
        .write("t.json", json!(events.collect::<Vec<_>>()).to_string())
        .run(&["gaps", "t.json"]);
    assert!(
        text.contains("\"k41\"") && text.contains("99 more labels"),
        "{text}"
    );
}

#[test]
fn long_names_that_differ_only_at_their_ends_stay_apart() {
    let name = |end| format!("{}{end}", "x".repeat(500));
    let events = [
        kernel(&name(1), 0, 1, [10, 10]),
        kernel(&name(2), 0, 2, [40, 10]),
    ];
    let folder = Folder::new();
    folder.write("t.json", json!(events.concat()).to_string());
    assert_eq!(
        folder.json(&["gaps", "t.json"])["labels"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn each_threads_work_is_exported_on_a_track_of_its_own() {
    let operator = |tid: u32| json!({"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 9, "tid": tid, "ts": tid, "dur": 50 - 2 * tid});
    let folder = Folder::new();
    folder.write(
        "t.json",
        json!([&kernel("k", 0, 1, [10, 10])[..], &[1, 2, 3].map(operator)].concat()).to_string(),
    );
    folder.write("t.csv", include_str!("../data/timeline-2.csv"));
    for file in ["t.json", "t.csv"] {
        folder.json(&["gaps", file, "--trace", "out.json"]);
        let trace: Value = serde_json::from_str(&folder.read("out.json")).unwrap();
        let host = trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["cat"] == "host");
        assert_eq!(
            host.map(|it| it["tid"].as_u64())
                .collect::<BTreeSet<_>>()
                .len(),
            3,
            "{file}"
        );
    }
}

#[test]
fn a_trace_that_cant_be_judged_is_refused_or_unreliable() {
    let folder = Folder::new();
    let whole = folder.read("two-streams.json");
    folder
        .write("t.json", &whole[..700])
        .refuses(&["gaps", "t.json"], &["cut short"]);
    folder.refuses(&["gaps", "hyperfine.json"], &["no kernels"]);
    assert_eq!(
        folder
            .write("t.json", whole.replacen("cuda_runtime", "other", 1))
            .json(&["gaps", "t.json"])["reliable"],
        false
    );

    folder.write("t.json", &whole);
    let file = std::fs::File::options()
        .write(true)
        .open(folder.0.path().join("t.json"));
    file.unwrap().set_len(5 << 30).unwrap();
    folder.refuses(&["gaps", "t.json"], &["4 GiB"]);
    folder
        .write(
            "t.gz",
            [gzip(&whole), gzip(vec![0; 1 << 24]).repeat(260)].concat(),
        )
        .refuses(&["gaps", "t.gz"], &["4 GiB"]);
}
