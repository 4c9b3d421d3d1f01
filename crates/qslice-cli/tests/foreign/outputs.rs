//! What the command reads from other commands, and what it writes.
#![cfg(unix)]

use std::{
    fs,
    process::{Command, Stdio},
};

use assert_cmd::cargo::cargo_bin;

use super::Folder;

const SWEEP: [&str; 6] = ["sweep", "--grid", "n=1,2", "--out", "out.csv", "--run"];

#[test]
fn an_output_that_isnt_needed_is_never_read() {
    let folder = Folder::new();
    let outcome = folder.json(&["trial", "--rounds", "1", "test -c /dev/stdout", "true"]);
    assert!(outcome["baseline"]["failure"].is_null(), "{outcome}");
}

#[test]
fn a_daemon_that_holds_the_output_open_hides_none_of_it() {
    // Where there is no `setsid`, the shell's job control gives it a group of its own too.
    let (folder, daemon) = (
        Folder::new(),
        "(setsid sleep 3 || (set -m; sleep 3 &)) 2>/dev/null & sleep 0.05",
    );
    let arm = |text| format!("head -c 3000000 /dev/zero; echo {text}; {daemon}");
    let outcome = folder.json(&[
        "trial",
        "--same-output",
        "--rounds",
        "1",
        &arm("A"),
        &arm("B"),
        &(arm("A") + " # again"),
    ]);
    assert_eq!(
        [0, 1].map(|arm| outcome["candidates"][arm]["verdict"].clone()),
        ["invalid", "inconclusive"]
    );
    let analysis = folder.json(
        &[
            &SWEEP[..],
            &[&format!("echo {{n}}; {daemon}"), "--rounds", "1"],
        ]
        .concat(),
    );
    assert_eq!(analysis["tests"][0]["knobs"][0]["best"], "2");
}

#[test]
fn no_output_may_destroy_another_or_an_input() {
    let folder = Folder::new();
    let path = |name| folder.0.path().join(name);
    fs::hard_link(path("hyperfine.csv"), path("hard.svg")).unwrap();
    std::os::unix::fs::symlink("y", path("dangling")).unwrap();
    folder.refuses(
        &[&SWEEP[..], &["echo {n}", "--plot", "./out.csv"]].concat(),
        &["another output"],
    );
    for page in ["y", "dangling"] {
        folder.refuses(
            &["trial", "true", "true", "--receipt", "y", "--html", page],
            &["another output"],
        );
    }
    folder.refuses(
        &["sweep", "hyperfine.csv", "--plot", "hard.svg"],
        &["also the input"],
    );
    assert!(
        !path("out.csv").exists()
            && !path("y").exists()
            && folder.read("hard.svg").starts_with("command")
    );
}

#[test]
fn a_second_sweep_on_one_file_is_refused() {
    let (folder, qslice) = (Folder::new(), cargo_bin!("qslice").display());
    folder.write(
        "second.sh",
        format!("'{qslice}' {} 'echo {{n}}' 2>refusal", SWEEP.join(" ")),
    );
    folder.json(&[&SWEEP[..], &["sh second.sh; echo {n}"]].concat());
    assert!(
        folder
            .read("refusal")
            .contains("another sweep is writing it")
    );
}

#[test]
fn a_sweep_keeps_its_rows_when_nobody_reads_its_messages() {
    let (folder, (reader, writer)) = (Folder::new(), std::io::pipe().unwrap());
    drop(reader);
    let mut command = Command::new(cargo_bin!("qslice"));
    command
        .current_dir(&folder.0)
        .args(SWEEP)
        .arg("[ {n} = 2 ] && echo 5");
    let status = command
        .stdout(Stdio::from(writer.try_clone().unwrap()))
        .stderr(writer)
        .status();
    assert_eq!(status.unwrap().code(), Some(0));
    assert_eq!(folder.read("out.csv").matches(",5\n").count(), 3);
}

#[test]
fn a_name_like_a_formula_is_written_as_text_and_reads_back() {
    let folder = Folder::new();
    let args = [
        "sweep",
        "--grid",
        "v==cmd|x,-1",
        "--out",
        "out.csv",
        "--run",
        "printf %s {v} | wc -c",
    ];
    assert_eq!(folder.json(&args)["tests"][0]["knobs"][0]["best"], "=cmd|x");
    assert!(
        folder.read("out.csv").contains(",'=cmd|x,") && folder.read("out.csv").contains(",-1,")
    );
    assert!(folder.run(&args).2.contains("all the samples"));

    let plan = folder.run(&["trial", "--plan", "old", "=cmd|x"]).1;
    assert!(!plan.contains(",=cmd"));
    let outcome = folder
        .write("plan.csv", plan.replace(",\n", ",5\n"))
        .json(&["trial", "--samples", "plan.csv"]);
    assert_eq!(outcome["candidates"][0]["name"], "=cmd|x");
}
