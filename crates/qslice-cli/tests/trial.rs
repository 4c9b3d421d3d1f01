//! `qslice trial` and `qslice report`.
#![cfg(unix)]

use std::{fs, path::Path, process::Stdio, thread, time::Duration};

use assert_cmd::{Command, cargo::cargo_bin};
use serde_json::Value;
use tempfile::tempdir;

fn qslice(folder: &Path, args: &[&str]) -> (i32, String, String) {
    let output = Command::new(cargo_bin!("qslice"))
        .current_dir(folder)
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

fn json(folder: &Path, args: &[&str]) -> Value {
    let (code, stdout, stderr) = qslice(folder, &[args, &["--json"]].concat());
    assert_eq!(code, 0, "{stderr}");
    serde_json::from_str(&stdout).unwrap()
}

fn column(outcome: &Value, field: &str) -> Vec<Value> {
    outcome["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it[field].clone())
        .collect()
}

/// Prints a time that grows by a fiftieth of itself with every run of any arm.
fn heating(cool_ms: u32) -> String {
    format!("echo >> runs; echo took $(( {cool_ms} * (50 + $(wc -l < runs)) / 50 )) ms in f32")
}

#[test]
fn commands_on_a_machine_that_heats_get_their_true_ratios_and_a_receipt() {
    let folder = tempdir().unwrap();
    let arms = [heating(1300), heating(1000), heating(1300)];
    let flags = [
        "trial",
        "--figure",
        "stdout",
        "--receipt",
        "r.json",
        "--temperature",
        "echo 61.5 C",
        "--control",
        "true",
    ];
    let outcome = json(
        folder.path(),
        &[&flags[..], &[&arms[0], &arms[1], &arms[2]]].concat(),
    );
    assert_eq!(column(&outcome, "verdict"), ["positive", "negative"]);
    assert!((column(&outcome, "speedup")[0].as_f64().unwrap() - 1.3).abs() < 0.01);
    assert!(outcome["drift"].as_f64() > Some(2.0));
    assert_eq!(
        json(folder.path(), &["report", "r.json", "--check"]),
        outcome
    );

    let receipt = fs::read_to_string(folder.path().join("r.json")).unwrap();
    assert!(
        receipt.contains("\"temperature\": 61.5") && receipt.contains("\"cool_down_ms\": null")
    );
    fs::write(
        folder.path().join("r.json"),
        receipt.replacen("61.5", "40.0", 1),
    )
    .unwrap();
    let (code, _, stderr) = qslice(folder.path(), &["report", "r.json"]);
    assert!(
        code == 2 && stderr.contains("r.json: its digest"),
        "{stderr}"
    );
}

#[test]
fn a_command_that_fails_or_hangs_is_reported_and_never_fast() {
    let folder = tempdir().unwrap();
    let arms = [
        "echo 100",
        "echo 1; echo broken >&2; exit 3",
        "echo 1; sleep 999 & sleep 999",
        "echo fast",
        "echo 1,234.5",
        "echo real 1m0.9s",
        "echo 12.0 ms ± 0.3",
        "echo 0",
        "echo -5",
        "printf '\\033[1m5e1\\033[0m'",
    ];
    let outcome = json(
        folder.path(),
        &[
            &[
                "trial",
                "--figure",
                "stdout",
                "--timeout",
                "3s",
                "--rounds",
                "10",
            ],
            &arms[..],
        ]
        .concat(),
    );
    let causes = [
        "3: broken",
        "time limit of 3s",
        "no number",
        "ambiguous",
        "ambiguous",
        "ambiguous",
        "was 0 ms",
        "was -5 ms",
    ];
    for (it, cause) in outcome["candidates"].as_array().unwrap().iter().zip(causes) {
        assert!(
            it["verdict"] == "invalid"
                && it["speedup"].is_null()
                && it["reason"].as_str().unwrap().contains(cause),
            "{it}"
        );
    }
    assert_eq!(outcome["chosen_arm"], 9);
}

#[test]
fn another_output_is_invalid_when_it_must_be_the_same() {
    let outcome = json(
        tempdir().unwrap().path(),
        &[
            "trial",
            "--same-output",
            "--rounds",
            "2",
            "echo a",
            "echo b",
            "echo  a",
        ],
    );
    assert_eq!(column(&outcome, "exact"), [false, true]);
    assert_eq!(column(&outcome, "verdict"), ["invalid", "inconclusive"]);
}

#[test]
fn an_interrupt_keeps_the_finished_rounds() {
    let folder = tempdir().unwrap();
    let arm = "echo >> runs; [ $(wc -l < runs) -lt 8 ] || { touch stuck; sleep 999; }";
    let mut command = std::process::Command::new(cargo_bin!("qslice"));
    command
        .current_dir(&folder)
        .args(["trial", "--receipt", "r.json", arm, arm]);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    while !folder.path().join("stuck").exists() && child.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(5));
    }
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .assert()
        .success();
    child.wait().unwrap();
    let outcome = json(folder.path(), &["report", "r.json"]);
    assert!(
        outcome["rounds"] == 2
            && outcome["finished"] == false
            && outcome["conclusion"] == "inconclusive",
        "{outcome}"
    );
}

/// A plan for three arms, with times on a machine that heats.
fn filled_plan(folder: &Path) -> Vec<String> {
    let (_, plan, _) = qslice(
        folder,
        &["trial", "--plan", "--seed", "5", "old", "new", "same"],
    );
    let time = |run: usize, line: &str| {
        (if line.contains("new") { 100.5 } else { 125.5 }) * (1.0 + run as f64 / 128.0)
    };
    let fill = |(run, line): (usize, &str)| match run {
        0 => line.to_owned(),
        _ if line.contains("warm-up") => line.to_owned(),
        _ => format!("{line}{}", time(run, line)),
    };
    plan.lines().enumerate().map(fill).collect()
}

fn judge(folder: &Path, text: &str) -> Result<Value, String> {
    fs::write(folder.join("s.csv"), text).unwrap();
    match qslice(folder, &["trial", "--samples", "s.csv", "--json"]) {
        (0, stdout, _) => Ok(serde_json::from_str(&stdout).unwrap()),
        (code, _, stderr) => Err(format!("{code} {stderr}")),
    }
}

#[test]
fn a_filled_plan_is_judged_however_a_spreadsheet_saved_it() {
    let folder = tempdir().unwrap();
    let mut lines = filled_plan(folder.path());
    let outcome = judge(folder.path(), &lines.join("\n")).unwrap();
    assert_eq!(column(&outcome, "name"), ["new", "same"]);
    assert_eq!(column(&outcome, "verdict"), ["positive", "negative"]);
    let half = lines.iter().enumerate().map(|(run, line)| {
        if run > 50 {
            &line[..=line.rfind(',').unwrap()]
        } else {
            line
        }
    });
    assert_eq!(
        judge(folder.path(), &half.collect::<Vec<_>>().join("\n")).unwrap()["rounds"],
        12
    );

    lines[1..].sort_by_key(|line| line.split(',').nth(2).unwrap().to_owned());
    let european = format!(
        "\u{feff}My trial\r\n\r\n{}\r\n;;;;\r\n",
        lines.join("\r\n").replace(',', ";").replace('.', ",")
    );
    assert_eq!(judge(folder.path(), &european), Ok(outcome));
}

#[test]
fn samples_in_another_order_or_with_holes_get_no_verdict() {
    let folder = tempdir().unwrap();
    let lines = filled_plan(folder.path());
    let without_runs = lines.iter().map(|line| line.split_once(',').unwrap().1);
    let mut by_arm: Vec<_> = without_runs
        .filter(|line| !line.contains("warm-up"))
        .collect();
    by_arm[1..].sort_by_key(|line| line.split(',').nth(1));
    let outcome = judge(folder.path(), &by_arm.join("\n")).unwrap();
    assert!(
        outcome["order"] == "fixed" && outcome["conclusion"] == "inconclusive",
        "{outcome}"
    );

    let with = |time: &str| {
        let mut lines = lines.clone();
        lines[6] = format!("{}{time}", &lines[6][..=lines[6].rfind(',').unwrap()]);
        judge(folder.path(), &lines.join("\n"))
    };
    for (time, cause) in [
        ("", "run 6 has no time"),
        ("0", "line 7: ms is 0"),
        ("1.2 s", "line 7"),
        ("-4", "outside"),
    ] {
        assert!(
            with(time).is_err_and(|error| error.starts_with("2 ") && error.contains(cause)),
            "{time}"
        );
    }
    let misspelt = judge(folder.path(), &lines.join("\n").replacen("new", "new.", 1));
    assert!(misspelt.is_err_and(|error| error.contains("\"new.\" has far fewer")));
    assert!(column(&with("failed").unwrap(), "verdict").contains(&"invalid".into()));
}

#[test]
fn the_published_stage_walls_are_literally_negative_and_inconclusive_for_their_order() {
    let outcome = judge(
        tempdir().unwrap().path(),
        "arm,ms\nbatch 1,129668.7\nbatch 8,138534.7\nbatch 16,143533.6\n",
    )
    .unwrap();
    let ratios = column(&outcome, "total_ratio")
        .into_iter()
        .map(|ratio| format!("{:.3}", ratio.as_f64().unwrap()));
    assert_eq!(ratios.collect::<Vec<_>>(), ["0.936", "0.903"]);
    assert_eq!(column(&outcome, "literal_gate"), ["negative"; 2]);
    assert!(
        outcome["conclusion"] == "inconclusive"
            && outcome["reason"].as_str().unwrap().contains("fixed order")
    );
}

#[test]
fn a_label_stays_text_in_the_page_the_json_and_the_table() {
    let (folder, label) = (tempdir().unwrap(), "echo 5 # </script><b>\x1b[31m");
    let args = [
        "trial", "--figure", "stdout", "--html", "p.html", "echo 9", label,
    ];
    assert_eq!(json(folder.path(), &args)["chosen"], label);
    let page = fs::read_to_string(folder.path().join("p.html")).unwrap();
    assert!(
        page.contains("&lt;/script&gt;&lt;b&gt;")
            && !page.contains("script>")
            && !page.contains("src=")
    );
    assert!(!qslice(folder.path(), &args).1.contains('\x1b'));
}

#[test]
fn wrong_usage_exits_2_with_its_cause() {
    for (args, cause) in [
        (&["trial", "true"][..], "candidates"),
        (&["trial", "--rounds", "0", "true", "true"], "rounds"),
        (&["trial", "--gate", "nan", "true", "true"], "gate"),
        (
            &["trial", "--receipt", "no/r.json", "true", "true"],
            "can't write",
        ),
        (&["trial", "--plan", "a", "a"], "two arms"),
        (&["trial", "--control", "false", "true", "true"], "control"),
        (&["report", "none.json"], "none.json"),
        (&["trial", "--gate", "0.1", "true", "true"], "such as 1.10"),
        (
            &["trial", "--html", "no/p.html", "true", "true"],
            "no/p.html",
        ),
        (&["gaps", ".", "--trace", "./"], "it is a folder"),
    ] {
        let (code, _, stderr) = qslice(tempdir().unwrap().path(), args);
        assert!(code == 2 && stderr.contains(cause), "{stderr}");
    }
}
