//! Tables as they are pasted in public.

use super::Folder;

/// Each knob's test, name, verdict and best level.
fn sweep(folder: &Folder, args: &[&str]) -> Vec<String> {
    let analysis = folder.json(&[&["sweep"], args].concat());
    let tests = analysis["tests"].as_array().unwrap().iter();
    let knobs = tests.flat_map(|test| {
        test["knobs"]
            .as_array()
            .unwrap()
            .iter()
            .map(move |knob| (test, knob))
    });
    let words = knobs.map(|(test, it)| {
        [&test["name"], &it["name"], &it["verdict"], &it["best"]].map(|word| word.as_str().unwrap())
    });
    words.map(|words| words.join(": ")).collect()
}

#[test]
fn no_verdict_rests_on_a_cell_that_is_missing_failed_or_left_out() {
    let folder = Folder::new();
    let missing = folder.read("missing-cell.csv");
    folder.write("failed.csv", format!("{missing}c,99,,failed\n"));
    folder.write(
        "whole.csv",
        format!("{missing}c,99,0.1,10\n")
            .replace("\na,", "\n1,")
            .replace("\nb,", "\n2,")
            .replace("\nc,", "\n99,"),
    );
    assert_eq!(
        sweep(&folder, &["whole.csv"])[0],
        "tokens_per_second: backend: optimum: 2"
    );
    for args in [
        &["missing-cell.csv"][..],
        &["failed.csv"],
        &["whole.csv", "--where", "backend!=layers"],
    ] {
        assert!(
            sweep(&folder, args)[0].contains("backend: inconclusive"),
            "{args:?}"
        );
    }
    assert!(
        folder
            .run(&["sweep", "missing-cell.csv"])
            .1
            .contains("compared at 1 of 2 settings")
    );
}

#[test]
fn a_figure_that_is_in_doubt_is_refused_with_the_columns() {
    let folder = Folder::new();
    folder.refuses(
        &["sweep", "figure-first.csv"],
        &["--column", "\"tokens_per_second\", \"ubatch\""],
    );
    folder.refuses(
        &["sweep", "figure-not-last.csv"],
        &["--column", "--knob", "\"peak_mb\", \"date\""],
    );
    folder.refuses(
        &["sweep", "before-and-after.md"],
        &["--column", "\"patched (t/s)\""],
    );
    folder
        .write("unnamed.csv", "y,n\n10.13,1\n11.82,2\n11.27,4\n")
        .refuses(&["sweep", "unnamed.csv"], &["--column"]);
    folder.refuses(
        &["sweep", "figure-first.csv", "--column", "speed"],
        &["no column \"speed\"", "\"ubatch\""],
    );
}

#[test]
fn flags_choose_the_columns() {
    let (folder, rate) = (Folder::new(), ["--column", "tokens_per_second"]);
    assert_eq!(
        sweep(&folder, &[&["figure-first.csv"][..], &rate].concat()),
        ["tokens_per_second: ubatch: optimum: 512"]
    );
    assert_eq!(
        sweep(
            &folder,
            &[&["figure-not-last.csv", "--knob", "ubatch"][..], &rate].concat()
        ),
        ["small: ubatch: optimum: 512"]
    );
    let patched = [
        "before-and-after.md",
        "--column",
        "patched (t/s)",
        "--knob",
        "ubatch",
    ];
    for args in [&patched[..], &patched[..3]] {
        assert_eq!(
            sweep(&folder, args),
            ["patched (t/s): ubatch: optimum: 1024"]
        );
    }
}

#[test]
fn other_tools_are_known_by_their_columns() {
    let folder = Folder::new();
    assert_eq!(
        sweep(&folder, &["batched-bench.md"]),
        ["PP=256 TG=64: B: optimum: 4"]
    );
    for file in ["hyperfine.csv", "hyperfine.json"] {
        assert_eq!(
            sweep(&folder, &[file]),
            ["mean seconds: seconds: optimum: 0.01"]
        );
    }
    let two = "command,mean,stddev,median,parameter_n\nold 1,4,0,4,1\nnew 1,3,0,3,1\nold 2,2,0,2,2\nnew 2,1,0,1,2\n";
    assert_eq!(
        sweep(folder.write("two.csv", two), &["two.csv"]),
        [
            "mean seconds: n: optimum: 2",
            "mean seconds: command: optimum: new {n}"
        ]
    );
    let modes = "| model | size | params | lm | test | t/s |\n|-|-|-|-|-|-|\n| m | 1 GiB | 1 B | mmap | pp512 | 100.0 ± 0.1 |\n| m | 1 GiB | 1 B | dio | pp512 | 120.0 ± 0.1 |";
    assert_eq!(
        sweep(
            folder.write("lm.md", modes),
            &["lm.md", "--current", "lm=mmap"]
        ),
        ["pp512: load_mode: optimum: dio"]
    );
}

#[test]
fn markdown_may_have_units_spreads_grouped_digits_and_several_tables() {
    let folder = Folder::new();
    for (table, expected) in [
        (
            "|n|Score (lower is better)|\n|-|-|\n|1|50.5|\n|2|61.5|",
            &["Score (lower is better): n: optimum: 1"][..],
        ),
        (
            "|n|Training (hours)|\n|-|-|\n|1|50.5|\n|2|61.5|",
            &["Training (hours): n: optimum: 1"],
        ),
        (
            "|n|Speed (x real time)|\n|-|-|\n|1|50.5|\n|2|61.5|",
            &["Speed (x real time): n: optimum: 2"],
        ),
        (
            "|Model|rate|\n|-|-|\n|a|950 MB/s|\n|b|1.2 GB/s 🏆|",
            &["rate, in MB/s: Model: optimum: b"],
        ),
        (
            "|model|n|fps|\n|-|-|-|\n|a|1|50.5|\n||2|61.5|\n|b|1|9.25|\n||2|7.25|",
            &["a: n: optimum: 2", "b: n: optimum: 1"],
        ),
        (
            "threads | speed\n--|--\n1 | 980 t/s\n2 | **1,046 t/s** (+7%)\n4 | n/a",
            &["speed, in t/s: threads: optimum: 2"],
        ),
        (
            "> | Command | Mean [ms] |\n> |:--|--:|\n> | `a \\| b` | 15.3 ± 0.1 |\n> | `c` | 24.5 ± 0.1 |",
            &["Mean [ms]: Command: optimum: a | b"],
        ),
        (
            "| tile | took |\n|--|--|\n| 8 | 1.25 s |\n| 16 | 930 ms |",
            &["took, in s: tile: optimum: 16"],
        ),
        (
            "## One\n|n|fps|\n|-|-|\n|1|50.5|\n|2|61.5|\n\n## Two\n|n|fps|\n|-|-|\n|1|9.25|\n|2|7.25|",
            &["One: n: optimum: 2", "Two: n: optimum: 1"],
        ),
    ] {
        assert_eq!(sweep(folder.write("t.md", table), &["t.md"]), expected);
    }
    folder
        .write("t.md", "Title\n\n|n|fps|\n|-|-|\n|1|950|\n|2|1.2 lb|")
        .refuses(&["sweep", "t.md"], &["line 6", "units"]);
}

#[test]
fn a_level_is_slower_by_the_share_of_the_speed_that_it_loses() {
    let folder = Folder::new();
    let (_, text, _) = folder
        .write("t.csv", "n,speed\n1,18\n2,100\n")
        .run(&["sweep", "t.csv"]);
    assert!(text.contains("82% slower"), "{text}");
}

#[test]
fn llama_bench_tables_of_before_and_after_are_not_pooled() {
    let table = |heading, [small, large]: [u32; 2]| {
        format!(
            "## {heading}\n| params | n_ubatch | test | t/s |\n|-|-|-|-|\n| 1 B | 256 | pp512 | {small} |\n| 1 B | 512 | pp512 | {large} |\n"
        )
    };
    let folder = Folder::new();
    folder.write(
        "t.md",
        table("Before", [100, 120]) + &table("After", [150, 130]),
    );
    assert_eq!(
        sweep(&folder, &["t.md"]),
        [
            "pp512, Before: n_ubatch: optimum: 512",
            "pp512, After: n_ubatch: optimum: 256"
        ]
    );
}

/// The file is the tool's own output for a tiny random model, with `-nan` where `tg` is 0.
#[test]
fn batched_bench_jsonl_gives_a_test_for_each_size_and_its_settings_as_knobs() {
    let (folder, file) = (Folder::new(), "batched-bench.jsonl");
    let tests_and_knobs = |args: &[&str]| {
        let knobs = sweep(&folder, &[&[file], args].concat());
        Vec::from_iter(
            knobs
                .iter()
                .map(|it| it.rsplitn(3, ": ").last().unwrap().to_owned()),
        )
    };
    assert_eq!(
        tests_and_knobs(&["--ignore", "ubatch"]),
        [
            "pp=128 tg=0 is_pp_shared=0: pl",
            "pp=128 tg=16 is_pp_shared=0: pl"
        ]
    );
    let by_size = tests_and_knobs(&["--knob", "ubatch"]);
    assert_eq!(by_size.len(), 4);
    assert_eq!(by_size[3], "pp=128 tg=16 is_pp_shared=0 pl=2: n_ubatch");
    // The rate is higher and the time is lower at the same level.
    for column in ["speed_pp", "t_pp"] {
        let knobs = sweep(&folder, &[file, "--knob", "ubatch", "--column", column]);
        assert!(knobs[3].ends_with(": 128"), "{knobs:?}");
    }
    folder.refuses(&["sweep", file, "--column", "S t/s"], &["speed_tg"]);
    let text = folder.read(file);
    folder
        .write("cut.jsonl", &text[..text.trim_end().len() - 9])
        .refuses(&["sweep", "cut.jsonl"], &["line 9"]);
}

/// Each test's name, with the best level and the lead of its first knob.
fn leads(folder: &Folder, args: &[&str]) -> Vec<String> {
    let analysis = folder.json(&[&["sweep"], args].concat());
    let line = |test: &serde_json::Value| {
        let knob = &test["knobs"][0];
        let [test, name, best] =
            [&test["name"], &knob["name"], &knob["best"]].map(|it| it.as_str().unwrap());
        format!(
            "{test}: {name}={best} by {:.2}",
            knob["lead"].as_f64().unwrap()
        )
    };
    analysis["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn a_knob_chooses_among_tables_with_one_figure() {
    let folder = Folder::new();
    let text = "| Mesh | Time |\n|-|-|\n| cube | 1 ms |\n| bunny | 9 ms |\n\nThen\n\n| Tile | Time |\n|-|-|\n| 8 | 30 ms |\n| 16 | 20 ms |\n";
    let args = ["t.md", "--column", "Time", "--knob", "Tile"];
    assert_eq!(
        leads(folder.write("t.md", text), &args),
        ["Time, in ms: Tile=16 by 0.50"]
    );
}

#[test]
fn sweep_bench_s_runs_are_compared_at_each_depth_that_they_share() {
    let table = |ubatch: u32, rates: &[(u32, u32)]| {
        let rows = rates.iter().map(|(depth, rate)| {
            format!("| {ubatch} | 64 | {depth} | 1.0 | {rate} | 2.0 | 30 |\n")
        });
        format!(
            "main: n_kv_max = 2048, n_batch = 2048, n_ubatch = {ubatch}, flash_attn = 1, n_gpu_layers = 20, n_threads = 4, n_threads_batch = 4\n\n\
             | PP | TG | N_KV | T_PP s | S_PP t/s | T_TG s | S_TG t/s |\n|-|-|-|-|-|-|-|\n{}\n",
            rows.collect::<String>()
        )
    };
    let folder = Folder::new();
    let small = table(256, &[(0, 100), (256, 95), (512, 80)]);
    folder.write(
        "t.md",
        format!("{small}{}", table(512, &[(0, 130), (512, 120)])),
    );
    assert_eq!(
        leads(&folder, &["t.md"]),
        [
            "S_PP t/s at N_KV=0: n_ubatch=512 by 0.30",
            "S_PP t/s at N_KV=512: n_ubatch=512 by 0.50"
        ]
    );
    folder.refuses(&["sweep", "t.md", "--knob", "N_KV"], &["no setting"]);
    folder.write("t.md", format!("{small}{}", table(256, &[(0, 150)])));
    assert_eq!(
        leads(&folder, &["t.md"]),
        ["S_PP t/s at N_KV=0: table=2 by 0.50"]
    );
}

#[test]
fn durations_of_several_parts_are_read_also_inside_a_fence() {
    let folder = Folder::new();
    let rows = [
        ["jobs", "time"],
        ["1", "1h 2m"],
        ["2", "2m 30s"],
        ["4", "1m39.5s"],
        ["8", "2m"],
    ];
    let table = |separator: &str| rows.map(|row| row.join(separator)).join("\n");
    let ruled = table(" | ").replacen('\n', "\n--- | ---\n", 1);
    let fenced = [table(","), table(" | "), table("    "), ruled]
        .map(|it| format!("On 8 cores, I got:\n\n```text\n{it}\n```\nAny ideas?\n"));
    for text in fenced.into_iter().chain([table(",")]) {
        let found = leads(folder.write("t.md", &text), &["t.md"]);
        assert!(
            found.len() == 1 && found[0].ends_with("jobs=4 by 0.21"),
            "{text}: {found:?}"
        );
    }
    folder
        .write("t.csv", "jobs,time\n1,30s 2m\n2,3s\n")
        .refuses(&["sweep", "t.csv"], &["30s 2m"]);
}
