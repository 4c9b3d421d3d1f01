//! `qslice replay`, as a script would call it.

use std::{fs, io::Write, path::Path, time::Duration};

use qslice_drain::{CancelToken, Priority, Quantum, Recording, Scheduler, Slices, WorkQueue};
use qslice_sim::{Cost, Device, SimQueue};
use serde_json::Value;

/// Versions 1 and 2 of the workload format. These files never change.
const FROZEN: &str = include_str!("data/workload-1.csv");
const FROZEN_2: &str = include_str!("data/workload-2.csv");

fn run(file: &Path, args: &[&str]) -> Result<String, String> {
    let output = assert_cmd::cargo::cargo_bin_cmd!("qslice")
        .arg("replay")
        .arg(file)
        .args(args)
        .output()
        .unwrap();
    if output.status.success() {
        return Ok(String::from_utf8(output.stdout).unwrap());
    }
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    Err(String::from_utf8(output.stderr).unwrap())
}

fn replay(contents: impl AsRef<[u8]>, args: &[&str]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    run(file.path(), args)
}

fn json(contents: impl AsRef<[u8]>, args: &[&str]) -> Value {
    serde_json::from_str(&replay(contents, &[args, &["--json"]].concat()).unwrap()).unwrap()
}

#[test]
fn the_frozen_sample_gives_the_figures_of_the_model() {
    let outcome = json(FROZEN, &["--policy", "batch=2,idle=1ms", "--bound", "2ms"]);
    // The first quantum is encoded at 0.256 ms, the GPU then never waits, and the round trip is 0.11.
    assert_eq!(outcome["floor_ms"], 4.366);
    let arm = &outcome["arms"][0];
    assert_eq!(arm["batches"][0]["submit_start_ms"], 0.258);
    assert_eq!(arm["batches"][1]["submit_start_ms"], 4.503);
    assert_eq!(
        (&arm["wall_ms"], &arm["max_stop_ms"]),
        (&6.988.into(), &2.485.into())
    );
    assert_eq!(
        (&arm["command_buffers"], &arm["overruns"]),
        (&2.into(), &1.into())
    );
    assert_eq!(json(FROZEN, &["--notice", "100.05ms"])["floor_ms"], 104.366);
}

#[test]
fn a_recording_is_written_in_the_frozen_format() {
    let (mut device, mut recordings, mut file) = (
        Device::NATIVE,
        [Recording::new(), Recording::new()],
        Vec::new(),
    );
    device.encode = Duration::ZERO;
    let (queue, cancel, us) = (
        SimQueue::new(device),
        CancelToken::new(),
        Duration::from_micros,
    );
    let mut scheduler = Scheduler::new(queue.clone(), "batch=1".parse().unwrap());
    let [first, second] = &mut recordings;

    let mut job = scheduler
        .job(&cancel)
        .with_recording(first)
        .with_priority(Priority::Low);
    let matmul = Quantum::new("matmul").work(28_588_376_064).dispatches(3);
    job.push(matmul, |encoder| {
        encoder.run(Cost::new(us(1500)).host(us(250)))
    })
    .unwrap();
    job.read_back(|_| ()).unwrap();
    job.push(Quantum::new("norm, \"rms\""), |encoder| {
        encoder.run(Cost::new(us(125)))
    })
    .unwrap();
    let slices = Slices::new(0..4000).granularity(8).max_granules(125);
    job.push_divisible(Quantum::new("bake"), slices, |encoder, _| {
        encoder.run(Cost::new(us(10_000)))
    })
    .unwrap();
    job.finish().unwrap();

    queue.advance(us(50_000) - queue.now());
    let mut job = scheduler
        .job(&cancel)
        .with_priority(Priority::High)
        .with_recording(second);
    let attention = Quantum::new("attention").work(100).dispatches(2);
    job.push(attention, |encoder| {
        encoder.run(Cost::new(us(375)).host(us(1500)))
    })
    .unwrap();
    job.finish().unwrap();

    first.append(second);
    first.write_csv(&mut file).unwrap();
    assert_eq!(String::from_utf8(file).unwrap(), FROZEN_2);
}

#[test]
fn each_job_gets_its_time_from_its_arrival() {
    let outcome = json(FROZEN_2, &["--policy", "bound=4ms"]);
    let (arm, jobs) = (&outcome["arms"][0], &outcome["arms"][0]["jobs"]);
    assert_eq!(
        (&jobs[0]["name"], &jobs[1]["name"]),
        (&"1".into(), &"2".into())
    );
    let walls = [0, 1].map(|job| jobs[job]["wall_ms"].as_f64().unwrap());
    assert!(
        (41.8..46.0).contains(&walls[0]) && (1.875..3.0).contains(&walls[1]),
        "{walls:?}"
    );
    assert!(arm["max_stop_ms"].as_f64() <= Some(4.0));
    assert!(replay(FROZEN_2, &[]).unwrap().contains("2 (high)"));

    let clean =
        "kind,gpu_ms,job,priority,arrive_ms,wait\na,1,x,high,5,1\na,1,x,,,0\nb,2,y,low,0,0\n";
    let typed = "Job;Kind;GPU ms;Priority;Arrive (ms);Wait\nx;a;1;High;5;TRUE\ny;b;2;LOW;;\nx;a;1;high;5;no\n";
    assert_eq!(json(typed, &[]), json(clean, &[]));
}

#[test]
fn version_1_still_passes_over_the_columns_of_version_2() {
    let extra = "# qslice workload 1\nkind,gpu_ms,wait,items\na,100,0.3,4096\n";
    assert_eq!(json(extra, &[]), json("kind,gpu_ms\na,100\n", &[]));
}

#[test]
fn every_batch_enters_the_stop_times() {
    let p99 = |rows: String, policy| {
        let outcome = json(format!("kind,gpu_ms\n{rows}"), &["--policy", policy]);
        format!("{:.1}", outcome["arms"][0]["p99_stop_ms"].as_f64().unwrap())
    };
    for policy in ["bound=16ms", "batch=1"] {
        assert_eq!(p99("frame,2200\n".repeat(3), policy), "2200.1");
    }
    let uneven = "row,0.01\n".repeat(100) + &"row,10\n".repeat(300);
    assert_eq!(p99(uneven, "batch=1"), "10.1");
}

#[test]
fn oversized_quanta_get_advice_that_works() {
    let policy = ["--policy", "bound=16ms"];
    let text = replay("kind,gpu_ms\nadd,1\nbake,200\n", &policy).unwrap();
    assert!(
        text.contains("\"bake\", at 200.0 ms") && text.contains("into 26 items"),
        "{text}"
    );
    let outcome = json("kind,gpu_ms,items\nadd,1,\nbake,200,26\n", &policy);
    assert!(
        outcome["advice"].is_null() && outcome["arms"][0]["max_stop_ms"].as_f64() <= Some(16.0)
    );
}

#[test]
fn a_part_of_a_policy_that_can_have_no_effect_gets_a_warning() {
    let warnings = |policy| {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/workload-1.csv");
        let mut command = assert_cmd::cargo::cargo_bin_cmd!("qslice");
        let output = command.args(["replay", file, "--policy", policy]).unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(warnings("bound=4ms,upload=1MiB").contains("upload= has no effect"));
    assert_eq!(warnings("work=1000,dispatches=4"), "");
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    let clean = "kind,work,gpu_ms\na,20000000000,1.5\nb,3,0.25\n";
    for saved in [
        "\u{feff}kind,work,gpu_ms\r\na,20000000000,1.5\r\nb,3,0.25",
        "My run;;\n;;\nKind;Work;GPU ms\na;2,00E+10;1,5\n;;\nb;3;0,25\n",
        "gpu_ms\tkind\twork\t\n1.5\ta\t2e10\t\n\n0.25\tb\t3.0\t\n",
        "kind, work, gpu_ms, note\n \"a\", 20000000000, 1.5, x\nkind, work, gpu_ms, note\nb, 3, .25,\n",
    ] {
        assert_eq!(json(saved, &[]), json(clean, &[]), "{saved:?}");
    }
}

#[test]
fn a_wrong_file_gets_the_line_and_the_cause() {
    for (contents, cause) in [
        (&b""[..], "no header with the columns kind and gpu_ms"),
        (b"kind,ms\na,1\n", "The first line is \"kind,ms\""),
        (b"kind,gpu_ms\n", "no quanta"),
        (
            b"kind,gpu_ms\na,1\nb,2\nTotal,3\n",
            "line 4: this row is the total",
        ),
        (
            b"kind,gpu_ms\r\na,1\r\n\r\nb,fast\r\n",
            "line 4: gpu_ms is \"fast\"",
        ),
        (b"kind,gpu_ms\na,-1\n", "line 2: gpu_ms is \"-1\", outside"),
        (b"kind,gpu_ms\na,NaN\n", "outside"),
        (b"kind,gpu_ms\na,1e300\n", "outside"),
        (b"kind,gpu_ms\na,\n", "gpu_ms is empty"),
        (b"kind,gpu_ms\na,1,5\n", "line 2: it has 3 cells"),
        (b"kind,gpu_ms,host_ms\na,1,0\na,1", "line 3: it has 2 cells"),
        (b"kind,gpu_ms\na,\"1,234\"\n", "decimal mark"),
        (
            b"kind;gpu_ms\na;0,5\nb;1.234\n",
            "line 3: gpu_ms is \"1.234\", but",
        ),
        (b"kind;gpu_ms;work\na;1;2.000\n", "thousands"),
        (b"kind,gpu_ms,work\na,1,2.5\n", "not a whole number"),
        (b"kind,gpu_ms,gpu_ms\na,1,2\n", "two columns named gpu_ms"),
        (b"kind,gpu_ms,priority\na,1,urgent\n", "low, normal or high"),
        (
            b"kind,gpu_ms,priority\na,1,low\na,1,high\n",
            "line 3: priority is high",
        ),
        (b"kind,gpu_ms,wait\na,1,2\n", "wait is \"2\""),
        (b"kind,gpu_ms,job\na,1,x\na,1,\n", "name it in every row"),
        (
            b"kind,gpu_ms,items\na,8e7,1e12\n",
            "slices, and the limit is",
        ),
        (b"# qslice workload 4\nkind,gpu_ms\na,1\n", "version \"4\""),
        (
            b"\xef\xbb\xbf\"# qslice workload 4\";\r\nname;gpu_us\r\na;1",
            "version \"4\" of the workload format",
        ),
        (b"kind,gpu_ms\ncaf\xe9,1", "UTF-8"),
    ] {
        let error = replay(contents, &[]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(
        run(Path::new("absent.csv"), &[])
            .unwrap_err()
            .contains("absent.csv")
    );
    assert!(
        replay(FROZEN, &["--policy", "depth=0"])
            .unwrap_err()
            .contains("depth is zero")
    );
}

#[test]
fn without_a_policy_it_sweeps_bounds_and_peers_and_plots_them() {
    let plot = tempfile::NamedTempFile::new().unwrap();
    for contents in [FROZEN, "kind,gpu_ms\n</svg>,0\n"] {
        let table = replay(contents, &["--plot", plot.path().to_str().unwrap()]).unwrap();
        let svg = fs::read_to_string(&plot).unwrap();
        for name in ["bound=16ms", "CubeCL", "floor"] {
            assert!(table.contains(name) && svg.contains(name), "{name}");
        }
        assert_eq!(svg.matches("<circle").count(), 17);
    }
}

#[test]
fn the_reference_scenarios_meet_their_figures() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/scenarios");
    if !folder.is_dir() {
        // The test harness would hide an `eprintln!`.
        writeln!(
            std::io::stderr(),
            "SKIPPED the_reference_scenarios_meet_their_figures: the files are absent"
        )
        .unwrap();
        return;
    }
    // The floor, three fixed rules as wall ÷ floor / overruns, and the figure to beat at depth 1.
    let table = [
        (
            "dit-cool",
            "browser",
            100,
            "59180.6 1.095/0 1.006/160 1.000/80",
            1.021,
        ),
        (
            "dit-heating",
            "browser",
            250,
            "124333.1 1.045/0 1.003/158 1.000/80",
            1.008,
        ),
        (
            "dit-fast-gpu",
            "browser",
            16,
            "1186.3 5.756/0 1.318/0 1.004/79",
            1.144,
        ),
        (
            "tiny-ops",
            "native",
            4,
            "100.2 222.978/0 15.238/0 1.063/575",
            1.432,
        ),
        (
            "frame-budget",
            "browser",
            8,
            "1001.4 12.003/0 1.705/0 1.008/156",
            1.228,
        ),
        (
            "watchdog",
            "native",
            100,
            "24967.9 1.044/0 1.003/63 1.000/32",
            1.002,
        ),
        (
            "growing-context",
            "native",
            33,
            "5092.4 1.700/0 1.047/68 1.000/95",
            1.008,
        ),
        (
            "cold-and-mixed",
            "browser",
            100,
            "7088.1 2.899/0 1.122/36 1.001/191",
            1.028,
        ),
        (
            "contended",
            "native",
            16,
            "7519.1 2.331/0 1.085/187 1.000/281",
            1.012,
        ),
        (
            "training-loop",
            "native",
            16,
            "12592.8 1.502/0 1.254/188 1.003/94",
            1.250,
        ),
        (
            "many-kinds",
            "browser",
            16,
            "3562.2 6.939/0 1.381/0 1.004/299",
            1.159,
        ),
        (
            "late-notice",
            "laggy",
            50,
            "5019.0 14.350/0 1.837/0 1.002/156",
            1.404,
        ),
    ];
    let mut logs = 0.0;
    for (name, device, bound, fixed, single) in table {
        let args = format!(
            "--device {device} --policy bound={bound}ms --policy bound={bound}ms,depth=1 --policy batch=1,idle=1ms \
             --policy batch=16,idle=1ms --policy batch=32,depth=unbounded"
        );
        let outcome = json(
            fs::read(folder.join(format!("{name}.csv"))).unwrap(),
            &args.split(' ').collect::<Vec<_>>(),
        );
        let figure = |arm: usize, field: &str| outcome["arms"][arm][field].as_f64().unwrap();
        let cells = [2, 3, 4].map(|arm| {
            format!(
                "{:.3}/{}",
                figure(arm, "wall_over_floor"),
                figure(arm, "overruns")
            )
        });
        assert_eq!(
            format!(
                "{:.1} {}",
                outcome["floor_ms"].as_f64().unwrap(),
                cells.join(" ")
            ),
            fixed
        );
        for (arm, most) in [(0, 1.04), (1, single * 1.01)] {
            assert!(figure(arm, "wall_over_floor") <= most, "{name}");
            assert!(
                figure(arm, "overruns") <= (figure(arm, "command_buffers") / 200.0).max(4.0),
                "{name}"
            );
            assert!(
                figure(arm, "max_stop_ms") <= 3.0 * f64::from(bound),
                "{name}"
            );
        }
        logs += figure(0, "wall_over_floor").ln();
    }
    assert!((logs / 12.0).exp() <= 1.01);
}

#[test]
fn a_preset_equals_its_flags_and_a_file_of_its_terms() {
    let workload = format!("kind,gpu_ms\n{}", "step,0.2\n".repeat(500));
    let arms = |args: &str| {
        let args = format!("--policy bound=16ms {args}");
        json(&workload, &args.split(' ').collect::<Vec<_>>())["arms"].take()
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    let terms = r#"{"format": "qslice device", "version": 1, "encode_ms": 0.004, "submit_ms": 0.05, "launch_ms": 0.3,
        "buffer_ms": 0.05, "notice_ms": 0.8, "scatter_ms": 2.5, "spike_ms": 15, "spike_share": 0.03, "timer_ms": 1, "timer_late_ms": 1}"#;
    fs::write(&file, format!("\u{feff}{terms}\r\n")).unwrap();
    let preset = arms("--device browser-busy");
    assert_eq!(
        preset,
        arms(
            "--device browser --scatter 2.5ms --spike 15ms --spike-share 0.03 --timer 1ms --timer-late 1ms"
        )
    );
    assert_eq!(preset, arms(&format!("--device {}", file.path().display())));
    assert_ne!(preset, arms("--device browser-busy --seed 1"));
}

#[test]
fn a_bad_device_is_refused_with_its_cause() {
    let refusal = |args: &[&str]| replay(FROZEN, args).unwrap_err();
    assert!(refusal(&["--device", "brwoser"]).contains("browser-busy"));
    assert!(refusal(&["--spike", "5ms"]).contains("give both"));
    assert!(refusal(&["--spike-share", "3"]).contains("from 0 to 1"));
    assert!(refusal(&["--idle-slowdown", "NaN"]).contains("idle slowdown"));
    assert!(refusal(&["--rival", "17ms"]).contains("the limit is 16ms"));
    let head = r#""format": "qslice device", "version""#;
    for (text, cause) in [
        ("kind,gpu_ms".to_owned(), "one JSON object"),
        (r#"{"version": 1}"#.to_owned(), "no device file"),
        (format!("{{{head}: 2, \"new\": 1}}"), "version 2"),
        (
            format!("{{{head}: 1, \"scater_ms\": 1}}"),
            "no field \"scater_ms\"",
        ),
        (
            format!("{{{head}: 1, \"poll_ms\": -1}}"),
            "\"poll_ms\" is -1",
        ),
        (
            format!("{{{head}: 1, \"poll_ms\": \"1ms\"}}"),
            "must be a number",
        ),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let message = refusal(&["--device", file.path().to_str().unwrap()]);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn uneven_work_keeps_the_bound_if_it_is_scattered_and_gets_advice_if_not() {
    let (scattered, bound) = (
        include_str!("data/workload-3.csv"),
        ["--policy", "bound=16ms"],
    );
    let outcome = json(scattered, &bound);
    assert!(
        outcome["arms"][0]["overruns"] == 0 && outcome["advice"].is_null(),
        "{outcome}"
    );

    let outcome = json(scattered.replace("scattered", "sequential"), &bound);
    assert!(outcome["arms"][0]["max_stop_ms"].as_f64().unwrap() > 500.0);
    let advice = outcome["advice"].as_str().unwrap();
    assert!(
        advice.contains("\"picture\"") && advice.contains("Job::dispatch"),
        "{advice}"
    );

    for (column, cell, cause) in [
        ("profile", "1.5 2", "whole numbers"),
        ("profile", "0 0", "not all zero"),
        ("order", "up", "scattered"),
    ] {
        let error = replay(format!("kind,gpu_ms,{column}\na,1,{cell}\n"), &[]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
