//! The traces of wgpu-profiler, Nsight Systems and rocprofv3.

use serde_json::{Value, json};

use super::{Folder, gzip};

const SCOPES: &str = r#"{
"traceEvents": [
{ "pid":41, "tid":2, "ts":1800000000000000.5, "dur":2000, "ph":"X", "name":"frame" },
{ "pid":41, "tid":2, "ts":1800000000000000.5, "dur":700, "ph":"X", "name":"shadows" },
{ "pid":41, "tid":2, "ts":1800000000000900, "dur":1000, "ph":"X", "name":"lighting" },
{ "pid":41, "tid":3, "ts":1800000000005000.5, "dur":250, "ph":"X", "name":"overlay" }
]
}"#;

const NSIGHT: &str = "Generating SQLite file run.sqlite from run.nsys-rep
Processing [run.sqlite] with [cuda_gpu_trace.py]...
Start (us),Duration (us),CorrId,GrdX,Bytes (MB),Device,Ctx,GreenCtx,Strm,Name
100.000,1500.000,7,,4.194,Card (Laptop) (1),1,,13,[CUDA memcpy Host-to-Device]
600.000,1500.000,8,32,,Card (Laptop) (1),1,,14,\"blur<float>(float *, int)\"
3000.000,10.000,9,32,,Card (Laptop) (0),2,,7,other
5100.000,250.000,10,32,,Card (Laptop) (1),1,,14,overlay
";

fn rocprof(has_calls: bool) -> String {
    let at = |us: u64| 90_000_000_000_000_000 + 1000 * us;
    let record = |id: u64, [start, end]: [u64; 2], more: Value| {
        let mut record = json!({"correlation_id": {"internal": id}, "start_timestamp": at(start), "end_timestamp": at(end)});
        record
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        record
    };
    let kernel = |id| json!({"dispatch_info": {"agent_id": {"handle": 77}, "kernel_id": id}});
    let calls = [(1, [90, 95]), (2, [96, 99]), (3, [4600, 4700])];
    let calls = calls.map(|(id, time)| record(id, time, json!({"args": [{"name": "stream"}]})));
    json!({"rocprofiler-sdk-tool": [{
        "agents": [{"id": {"handle": 76}, "type": 1}, {"id": {"handle": 77}, "type": 2}],
        "buffer_records": {
            "hip_api": calls[..if has_calls { 3 } else { 0 }],
            "kernel_dispatch": [record(2, [600, 2100], kernel(4)), record(3, [5100, 5350], kernel(5))],
            "memory_copy": [record(1, [100, 1600], json!({"src_agent_id": {"handle": 77}, "dst_agent_id": {"handle": 76}}))],
        },
        "kernel_symbols": [{"kernel_id": 5, "kernel_name": "_Z7overlayv.kd", "formatted_kernel_name": "overlay"}],
        "strings": {"buffer_records": [{"kind": "NONE"}]},
    }]})
    .to_string()
}

fn assert_ms(report: &Value, field: &str, ms: f64) {
    assert!(
        (report[field].as_f64().unwrap() - ms).abs() < 1e-6,
        "{field}: {report}"
    );
}

#[test]
fn a_trace_without_launches_gives_its_gaps_and_no_causes() {
    let folder = Folder::new();
    folder
        .write("scopes.json", SCOPES)
        .write("nsight.csv", NSIGHT)
        .write("rocprof.json.gz", gzip(rocprof(false)));
    let files = [
        ("scopes.json", "between scopes", 2),
        ("nsight.csv", "CUDA", 3),
        ("rocprof.json.gz", "HIP", 3),
    ];
    for (file, word, buffers) in files {
        let report = folder.json(&["gaps", file, "--html", "out.html", "--trace", "out.json"]);
        assert_ms(&report, "busy_ms", 2.25);
        assert_ms(&report, "gap_ms", 3.0);
        assert_eq!(
            [
                &report["reliable"],
                &report["gaps"],
                &report["buffers"],
                &report["labels"][0]["label"]
            ],
            [&json!(true), &json!(1), &json!(buffers), &json!("overlay")],
            "{file}"
        );
        for field in [
            "host_late_ms",
            "driver_ms",
            "handoff_ms",
            "host_ahead_fraction",
            "dominant",
            "ceilings",
        ] {
            assert!(report[field].is_null(), "{file}: {field}");
        }
        assert!(
            report["verdict"].as_str().unwrap().contains(word),
            "{report}"
        );
        for output in ["out.html", "out.json"].map(|it| folder.read(it)) {
            assert!(
                output.contains("unexplained") && !output.contains("host-late"),
                "{file}"
            );
        }
    }
}

#[test]
fn hip_s_calls_give_causes_and_remedies_in_its_words() {
    let folder = Folder::new();
    let report = folder
        .write("t.json", rocprof(true))
        .json(&["gaps", "t.json"]);
    for (field, ms) in [
        ("host_late_ms", 2.5),
        ("driver_ms", 0.1),
        ("handoff_ms", 0.4),
    ] {
        assert_ms(&report, field, ms);
    }
    let verdict = report["verdict"].as_str().unwrap();
    assert!(
        verdict.contains("launch") && !verdict.contains("buffer"),
        "{verdict}"
    );
}

#[test]
fn what_is_no_such_trace_is_refused_with_the_formats() {
    let folder = Folder::new();
    let formats = ["wgpu-profiler", "Nsight", "rocprofv3", "PyTorch"];
    let spans = r#"[{"ph": "X", "cat": "app", "name": "load", "ts": 1, "dur": 5}]"#;
    let files: [(&[u8], &str); 4] = [
        (b"\x0a\x20\x12\x03GPU\x01\xff", "binary"),
        (b"a,b\n1,2\n", "no header"),
        (spans.as_bytes(), "no kernels"),
        (
            br#"{"rocprofiler-sdk-tool": [{"buffer_records": {}}]}"#,
            "no kernels",
        ),
    ];
    for (bytes, cause) in files {
        folder
            .write("t", bytes)
            .refuses(&["gaps", "t"], &[&formats[..], &[cause]].concat());
    }
    let calls = "Start (ns),Duration (ns),Name,Result,CorrID,Pid,Tid\n5,9,cudaMalloc,0,1,40,40\n";
    folder
        .write("t", calls)
        .refuses(&["gaps", "t"], &["cuda_gpu_trace"]);
}
