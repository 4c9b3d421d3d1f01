//! `qslice replay` against a second, plain statement of the queue model in `docs/commands/replay.md`.

use std::{fmt::Write, fs};

use serde_json::Value;

/// Dispatches, and milliseconds on the GPU and on the host.
type Row = (u32, f64, f64);
/// The milliseconds of `encode`, `submit`, `launch`, `buffer` and `notice`.
type Device = [f64; 5];

const DEVICES: [(&str, Device); 3] = [
    ("native", [0.002, 0.03, 0.02, 0.01, 0.05]),
    ("browser", [0.004, 0.05, 0.3, 0.05, 0.8]),
    ("laggy", [0.004, 0.05, 0.3, 0.05, 12.0]),
];

/// Five kinds from 0.05 to 1.25 ms that vary by 5%, and a host that is slow now and then.
fn workload() -> Vec<Row> {
    let row = |index: u32| {
        let cost = 0.05 * f64::from((1 + index % 5).pow(2));
        let noise = 0.95 + f64::from(index * 37 % 101) / 1000.0;
        let host = if index % 97 == 96 { 1.5 } else { 0.0 };
        (1 + index % 3, (cost * noise * 1e4).round() / 1e4, host)
    };
    (0..6000).map(row).collect()
}

fn floor(rows: &[Row], [encode, submit, launch, buffer, notice]: Device) -> f64 {
    let (mut host, mut gpu) = (0.0, 0.0_f64);
    for (dispatches, gpu_ms, host_ms) in rows {
        host += host_ms + f64::from(*dispatches) * encode;
        gpu = gpu.max(host) + gpu_ms;
    }
    gpu + submit + launch + buffer + notice
}

/// The wall time of a fixed rule: it waits for room, idles, encodes and submits.
fn wall(rows: &[Row], device: Device, (size, depth, idle): (usize, usize, f64)) -> f64 {
    let [encode, submit, launch, buffer, notice] = device;
    let (mut host, mut gpu, mut known) = (0.0_f64, 0.0_f64, Vec::new());
    for (index, batch) in rows.chunks(size).enumerate() {
        if index >= depth {
            host = host.max(known[index - depth]) + idle;
        }
        let encoding = batch.iter().map(|row| row.2 + f64::from(row.0) * encode);
        host += encoding.sum::<f64>() + submit;
        gpu = gpu.max(host + launch) + buffer + batch.iter().map(|row| row.1).sum::<f64>();
        known.push(gpu + notice);
    }
    gpu + notice
}

#[test]
fn fixed_rules_take_the_models_time_and_a_bound_is_near_its_floor() {
    let (rows, mut csv) = (workload(), "kind,dispatches,gpu_ms,host_ms\n".to_owned());
    for (index, (dispatches, gpu, host)) in rows.iter().enumerate() {
        writeln!(csv, "kind-{},{dispatches},{gpu},{host}", index % 5).unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, csv).unwrap();
    let rules = [
        ("batch=1,idle=1ms", (1, 1, 1.0)),
        ("batch=16,idle=1ms", (16, 1, 1.0)),
        ("batch=7,depth=2", (7, 2, 0.0)),
        ("batch=32,depth=unbounded", (32, usize::MAX, 0.0)),
    ];
    for (name, device) in DEVICES {
        let policies = rules.iter().map(|rule| rule.0).chain(["bound=50ms"]);
        let run = assert_cmd::cargo::cargo_bin_cmd!("qslice")
            .arg("replay")
            .arg(file.path())
            .args(["--json", "--device", name])
            .args(policies.flat_map(|policy| ["--policy", policy]))
            .assert()
            .success();
        let outcome: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
        let is = |figure: &Value, model: f64| (figure.as_f64().unwrap() - model).abs() < 0.01;
        assert!(is(&outcome["floor_ms"], floor(&rows, device)), "{name}");
        for (arm, (policy, rule)) in rules.into_iter().enumerate() {
            let (found, model) = (&outcome["arms"][arm]["wall_ms"], wall(&rows, device, rule));
            assert!(is(found, model), "{policy} on {name}: {found}, not {model}");
        }
        let bound = &outcome["arms"][4];
        assert!(bound["wall_over_floor"].as_f64().unwrap() <= 1.04, "{name}");
        assert_eq!(bound["overruns"], 0, "{name}");
    }
}
