//! `qslice completions`.

use assert_cmd::cargo::cargo_bin_cmd;

fn script(shell: &str) -> String {
    let run = cargo_bin_cmd!("qslice")
        .args(["completions", shell])
        .assert()
        .success()
        .stderr("");
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

#[test]
fn each_shell_gets_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = script(shell);
        for word in [
            "replay",
            "trial",
            "report",
            "gaps",
            "sweep",
            "split",
            "compare",
            "lower-is-better",
        ] {
            assert!(script.contains(word), "{shell} lacks {word}");
        }
    }
}

#[test]
fn paths_complete_as_files_and_other_values_do_not() {
    let (zsh, fish) = (script("zsh"), script("fish"));
    let completes_files = |start: &str| {
        let line = zsh.lines().find(|line| line.starts_with(start));
        line.expect(start).contains(":_files'")
    };
    for start in [
        "':file ",
        "'*::files ",
        "':receipt ",
        "':a ",
        "':b ",
        "'--html=",
        "'--out=",
    ] {
        assert!(completes_files(start), "{start}");
    }
    assert!(!completes_files("'--rounds="));
    assert!(
        fish.lines()
            .any(|line| line.contains("-l plot") && line.ends_with("-F"))
    );
    assert!(script("bash").contains("compopt -o filenames"));
}

#[test]
fn an_unknown_shell_is_a_usage_error() {
    cargo_bin_cmd!("qslice")
        .args(["completions", "csh"])
        .assert()
        .code(2)
        .stdout("");
}
