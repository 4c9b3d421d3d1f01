//! `qslice sweep` and `qslice split`.

use std::{fs, io::Write, path::Path};

use assert_cmd::{Command, cargo::cargo_bin};
use qslice_tune::{Cell, Options, Reading, Results};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const CURVE: &str = "ubatch,tokens_per_second\n256,1046\n384,1068\n512,1193\n768,1135\n1024,1152\n1280,1151\n1536,1165.0\n1792,1148\n2048,1078\n";
const BATCHES: &str = "batch,ubatch,tokens_per_second\n2048,512,1192.88\n4096,512,1193.23\n6144,512,1193.28\n8192,512,1193.88\n";
const FROZEN: &str = include_str!("data/sweep-1.csv");

/// The exit code, the JSON if there is any, and stderr.
fn qslice(folder: &Path, args: &[&str]) -> (i32, Value, String) {
    let output = Command::new(cargo_bin!("qslice"))
        .current_dir(folder)
        .args(args)
        .arg("--json")
        .output()
        .unwrap();
    let json = serde_json::from_slice(&output.stdout).unwrap_or_default();
    (
        output.status.code().unwrap(),
        json,
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn holding(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn read(bytes: impl AsRef<[u8]>) -> (i32, Value, String) {
    qslice(holding(&[("f", bytes.as_ref())]).path(), &["sweep", "f"])
}

/// Each test's knobs, with their verdicts, best levels and leads.
fn findings(analysis: &Value) -> Vec<String> {
    let each = |value: &Value| value.as_array().unwrap().clone();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let lines = each(&analysis["tests"]).into_iter().flat_map(|test| {
        each(&test["knobs"]).into_iter().map(move |it| {
            let words = [&test["name"], &it["name"], &it["verdict"], &it["best"]].map(text);
            format!(
                "{} {:.1}%",
                words.join(" "),
                100.0 * it["lead"].as_f64().unwrap()
            )
        })
    });
    lines.collect()
}

#[test]
fn the_published_figures_give_an_optimum_a_plateau_and_a_neutral_knob() {
    let folder = holding(&[("a.csv", CURVE.as_bytes()), ("b.csv", BATCHES.as_bytes())]);
    let (_, both, _) = qslice(
        folder.path(),
        &[
            "sweep",
            "a.csv",
            "b.csv",
            "--current",
            "ubatch=1536",
            "--plot",
            "p.svg",
        ],
    );
    assert_eq!(
        findings(&both),
        [
            "tokens_per_second ubatch optimum 512 2.4%",
            "tokens_per_second batch neutral 8192 0.1%"
        ]
    );
    assert!(
        (both["tests"][0]["knobs"][0]["change"]["gain"]
            .as_f64()
            .unwrap()
            - 0.024)
            .abs()
            < 1e-4
    );
    assert!(
        fs::read_to_string(folder.path().join("p.svg"))
            .unwrap()
            .contains("1536")
    );
    let (_, wider, _) = qslice(folder.path(), &["sweep", "a.csv", "--margin", "3%"]);
    assert_eq!(
        findings(&wider),
        ["tokens_per_second ubatch plateau 512 2.4%"]
    );
}

#[test]
fn csv_as_people_save_it_gives_the_same_result_or_the_cause() {
    for csv in [
        format!(
            "\u{feff}Sweep, 3 March\r\n\r\n{};;\r\n",
            BATCHES
                .replace(',', ";")
                .replace('.', ",")
                .replace('\n', "\r\n\r\n")
        ),
        format!(
            "Sweep of Monday,by hand,\n,,\n{}",
            BATCHES.replace("2048", "2048.0")
        ),
        BATCHES
            .replace(',', "\t")
            .replace("tokens_per_second", "Tokens per second"),
    ] {
        assert_eq!(read(&csv).1, read(BATCHES).1, "{csv}");
    }
    for (csv, cause) in [
        (CURVE.replace("1135", "1,135"), "line 5"),
        (CURVE.replace("1046", "fast"), "line 2"),
        (CURVE.replace("1135", "0"), "line 5: the figure is 0"),
        (format!("{CURVE}Total,10136"), "total"),
        (CURVE.split_once('\n').unwrap().1.into(), "no header"),
        (FROZEN.replace("sweep 1", "sweep 2"), "version"),
        (
            "# qslice sweep 2\nanything".into(),
            "version \"2\" of the sweep format",
        ),
    ] {
        let (code, _, stderr) = read(csv);
        assert!(code == 2 && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn the_frozen_results_still_open_whole() {
    let (_, analysis, _) = read(FROZEN);
    let test = &analysis["tests"][0];
    assert_eq!(findings(&analysis)[0], "figure a optimum 2 100.0%");
    assert_eq!(
        (&test["failed"], &test["missing"]),
        (
            &json!([{"cell": {"a": "4", "b": "4"}, "reason": "exit status: 1"}]),
            &json!([])
        )
    );
    assert_eq!(test["unbeaten"].as_array().unwrap().len(), 2);

    let mut results = Results::new();
    for (name, a, b, outcome) in [
        ("figure", 1, 4, Ok(Reading::new(100.0).cost(0.1))),
        ("", 4, 4, Err("exit status: 1".into())),
        ("figure", 2, 2, Ok(Reading::new(200.0).cost(0.2))),
        ("figure", 2, 4, Ok(Reading::new(200.0).cost(0.2))),
        ("figure", 1, 2, Ok(Reading::new(100.0).cost(0.1))),
    ] {
        results
            .push(name, Cell::new([("a", a), ("b", b)]), outcome)
            .unwrap();
    }
    let expected = results.analyse(&Options::new().require("a<=b")).unwrap();
    assert_eq!(analysis, serde_json::to_value(expected).unwrap());
}

#[cfg(unix)]
#[test]
fn a_run_saves_the_frozen_format_and_resumes_after_a_crash() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("s.csv");
    let run = |rounds, line| {
        qslice(
            folder.path(),
            &[
                "sweep", "--grid", "a=1,2,4", "--grid", "b=2,4", "--where", "a<=b", "--cost",
                "mem", "--out", "s.csv", "--rounds", rounds, "--run", line,
            ],
        )
    };
    let line = "[ {a} != 4 ] && echo mem=0.{a} $(( 100 * {a} )) # {b}";
    assert_eq!(run("1", line).0, 0);
    let sorted = |text: &str| {
        text.lines()
            .map(str::to_owned)
            .collect::<std::collections::BTreeSet<_>>()
    };
    let written = fs::read_to_string(&path).unwrap();
    assert_eq!(sorted(&written), sorted(FROZEN));
    // A resume compares the head byte for byte. Only the samples may come in another order.
    assert!(written.starts_with(&FROZEN[..FROZEN.find("\n1,").unwrap()]));

    fs::OpenOptions::new()
        .append(true)
        .open(&path)
        .unwrap()
        .write_all(b"2,figure,2,2,0.2,,2")
        .unwrap();
    let (code, analysis, stderr) = run("3", line);
    assert!(
        code == 0
            && stderr.contains("8 runs to go")
            && findings(&analysis)[0] == "figure a optimum 2 100.0%",
        "{stderr}"
    );
    assert!(
        run("3", line).2.contains("all the samples")
            && run("3", "echo {a}{b}").2.contains("another --out")
    );

    let later = FROZEN.replace("sweep 1", "sweep 2");
    fs::write(&path, &later).unwrap();
    assert!(run("3", line).2.contains("version \"2\""));
    assert_eq!(fs::read_to_string(&path).unwrap(), later);
}

#[cfg(unix)]
#[test]
fn levels_reach_the_command_as_text_and_a_hung_cell_spares_the_rest() {
    let folder = tempdir().unwrap();
    let levels = [
        "a b",
        "$(touch hit)",
        "'; touch hit; '",
        "\"`touch hit`",
        "*",
        "x,y",
        "{v}",
        "hang",
    ];
    let grid = format!(
        "v={}",
        levels.map(|level| level.replace(',', "\\,")).join(",")
    );
    let line = r#"[ {v} != hang ] || sleep 999; printf '%s|' {v} "<{v}>" '<{v}>' >> seen; echo 5"#;
    let (code, analysis, stderr) = qslice(
        folder.path(),
        &[
            "sweep",
            "--grid",
            &grid,
            "--rounds",
            "1",
            "--timeout",
            "3s",
            "--run",
            line,
        ],
    );
    let seen = fs::read_to_string(folder.path().join("seen")).unwrap();
    assert!(code == 0 && !folder.path().join("hit").exists(), "{stderr}");
    assert!(
        levels[..7]
            .iter()
            .all(|it| seen.contains(&format!("{it}|<{it}>|<{it}>|"))),
        "{seen}"
    );
    assert!(
        analysis["tests"][0]["failed"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("time limit")
    );
}

#[test]
fn a_grid_past_the_limit_is_refused_at_once() {
    let (folder, levels) = (
        tempdir().unwrap(),
        (0..30)
            .map(|level| level.to_string())
            .collect::<Vec<_>>()
            .join(","),
    );
    let grid = ["a", "b", "c"].map(|knob| format!("--grid={knob}={levels}"));
    let (code, _, stderr) = qslice(
        folder.path(),
        &[
            "sweep",
            &grid[0],
            &grid[1],
            &grid[2],
            "--run",
            "echo {a}{b}{c}",
        ],
    );
    assert!(
        code == 2 && stderr.contains("27000") && fs::read_dir(&folder).unwrap().count() == 0,
        "{stderr}"
    );
}

#[test]
fn llama_bench_s_forms_agree_and_models_are_never_mixed() {
    let rows = [
        ("m1", 256, 100.0),
        ("m1", 512, 120.0),
        ("m2", 256, 50.0),
        ("m2", 512, 50.25),
    ];
    let object = |(model, ubatch, rate)| json!({"build_commit": "x", "model_type": model, "model_size": 1 << 30, "model_n_params": 5_000_000, "n_ubatch": ubatch, "n_prompt": 64, "n_gen": 8, "n_depth": 16, "avg_ts": rate, "stddev_ts": 0.1});
    let array = serde_json::to_string_pretty(&rows.map(object)).unwrap();
    let lines = format!(
        "ggml: {{no devices\n{}",
        rows.map(|row| object(row).to_string()).join("\nlog\n")
    );
    let csv = rows
        .map(|(model, ubatch, rate)| {
            format!(
                "\n\"{model}\",1073741824,5000000,{ubatch},64,8,16,{rate},0.1\nllama-bench: run 1/2"
            )
        })
        .concat();
    let csv = format!(
        "model_type,model_size,model_n_params,n_ubatch,n_prompt,n_gen,n_depth,avg_ts,stddev_ts{csv}"
    );
    // The default of 512 has no column, and a console has garbled the ±.
    let table = |(model, ubatch, rate): (&str, u32, f64)| {
        let (title, cell) = if ubatch == 512 {
            ("", String::new())
        } else {
            (" n_ubatch |", format!(" {ubatch} |"))
        };
        format!(
            "gpu | fp16: 1 | warp: 64\n```\n| model | size | params |{title} test | t/s |\n| -- | --: |\n| {model} | 1.00 GiB | 5.00 M |{cell} pp 64+tg8 @ d16 | {rate} ~ 0.10 |\n```\n"
        )
    };
    let markdown: Vec<u8> = rows
        .map(table)
        .concat()
        .bytes()
        .map(|byte| if byte == b'~' { 0xf1 } else { byte })
        .collect();
    for form in [
        array.as_bytes(),
        lines.as_bytes(),
        csv.as_bytes(),
        &markdown,
    ] {
        let (_, analysis, stderr) = read(form);
        assert_eq!(stderr, "");
        assert_eq!(
            findings(&analysis),
            [
                "m1 1.00 GiB 5.00 M n_ubatch optimum 512 20.0%",
                "m2 1.00 GiB 5.00 M n_ubatch neutral 512 0.5%"
            ]
            .map(|it| format!("pp64+tg8 @ d16, {it}"))
        );
    }
    let (code, cut, stderr) = read(&array[..array.len() - 40]);
    assert!(
        code == 0 && stderr.contains("cut short") && findings(&cut).len() == 1,
        "{stderr}"
    );
}

/// llama-bench wrote each pair in one run, on a tiny model with random weights.
#[test]
fn two_forms_that_llama_bench_wrote_of_one_run_agree() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/llama-bench");
    let of = |name| {
        let (code, analysis, stderr) = qslice(&folder, &["sweep", name]);
        assert_eq!(code, 0, "{name}: {stderr}");
        findings(&analysis)
    };
    for (one, other) in [("first.json", "first.md"), ("second.csv", "second.jsonl")] {
        assert_eq!(of(one).len(), 2);
        assert_eq!(of(one), of(other));
    }
}

#[test]
fn real_llama_bench_files_read_and_two_forms_of_one_run_agree() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples/llama-bench");
    let Ok(files) = fs::read_dir(&folder) else {
        return drop(writeln!(
            std::io::stderr(),
            "SKIPPED: {} is absent",
            folder.display()
        ));
    };
    for name in files.map(|file| file.unwrap().file_name().into_string().unwrap()) {
        let (code, _, stderr) = qslice(&folder, &["sweep", &name]);
        assert!(
            code == 0 && stderr.contains("cut short") == (name == "aborted.json"),
            "{name}: {stderr}"
        );
    }
    let of = |name| findings(&qslice(&folder, &["sweep", name]).1);
    for (one, other) in [
        ("sweep-a.json", "sweep-a.md"),
        ("sweep-b.csv", "sweep-b.jsonl"),
        ("variants.csv", "variants.md"),
    ] {
        assert!(
            of(one).len() >= 4 && of(one) == of(other),
            "{:?} {:?}",
            of(one),
            of(other)
        );
    }
    assert_eq!(
        of("public-2.md"),
        [
            "pp4096 n_ubatch optimum 512 10.5%",
            "tg128 n_ubatch neutral 1024 0.0%"
        ]
    );
    assert_eq!(of("public-5.md"), ["pp1024 n_batch optimum 1024 10.8%"]);
}

#[test]
fn split_guards_a_deployment() {
    let toml = "\u{feff}devices = ['a', 'b']\nlayer_gib = [1, 1, 1, 3.0]\n[[measured]]\nsplit = [2, 2]\nubatch = 512\nfree_gib = [4, 2]\n";
    let split = |toml: &str, flags: &[&str]| {
        qslice(
            holding(&[("f", toml.as_bytes())]).path(),
            &[&["split", "f"], flags].concat(),
        )
    };
    let (code, plan, _) = split(toml, &["--check", "--split", "0.75/0.25"]);
    assert_eq!(
        (code, &plan["best"]["split"], &plan["best"]["free_gib"]),
        (0, &json!([3, 1]), &json!([3.0, 3.0]))
    );
    for (toml, flags, exit, message) in [
        (
            toml,
            &["--check", "--split", "2,2"][..],
            1,
            "not the best split, which is 3,1",
        ),
        (toml, &["--reserve", "3.5"], 1, "Nothing fits"),
        (toml, &["--ubatch", "1024"], 2, "can't determine"),
        (toml, &["--split", "1,1,1"], 2, "each of the 2 devices"),
        (&toml.replace("free_gib", "free_gb"), &[], 2, "line 6"),
        (
            &toml.replace("layer_gib", "layers = 5\nlayer_gib"),
            &[],
            2,
            "layers is 5",
        ),
    ] {
        let (code, _, stderr) = split(toml, flags);
        assert!(code == exit && stderr.contains(message), "{stderr}");
    }
}
