//! Tables that can be misread. `sweep` gives the right answer, or refuses.

use super::Folder;

const FLAGS: [&str; 2] = ["--lower-is-better", "--higher-is-better"];

/// The first test's knobs, each with its best level and its lead.
fn best(folder: &Folder, args: &[&str]) -> Vec<String> {
    let analysis = folder.json(&[&["sweep"], args].concat());
    let knobs = analysis["tests"][0]["knobs"].as_array().unwrap().iter();
    let words = knobs.map(|it| {
        let [name, best] = ["name", "best"].map(|key| it[key].as_str().unwrap());
        format!("{name}={best} {:.1}%", 100.0 * it["lead"].as_f64().unwrap())
    });
    words.collect()
}

fn log(backend: &str, rate: u32, build: &str) -> String {
    format!(
        "| model | size | params | backend | test | t/s |\n|-|-|-|-|-|-|\n\
         | toy | 1.00 GiB | 1.00 B | {backend} | pp512 | {rate}.00 ± 1.00 |\n\nbuild: {build} (100)\n"
    )
}

#[test]
fn the_header_shows_which_way_is_better_or_a_flag_must() {
    let folder = Folder::new();
    let write = |title: &str| folder.write("t.csv", format!("n,{title}\n1,8.0\n2,4.0\n8,1.6\n"));
    for title in ["time_seconds", "ExecutionTime_Sec", "frametime", "wall"] {
        assert_eq!(best(write(title), &["t.csv"]), ["n=8 150.0%"], "{title}");
    }
    assert_eq!(best(write("FramesPerSec"), &["t.csv"]), ["n=1 100.0%"]);
    for title in ["median", "p99", "value", "time saved"] {
        write(title).refuses(&["sweep", "t.csv"], &FLAGS);
        assert_eq!(best(&folder, &["t.csv", FLAGS[0]]), ["n=8 150.0%"]);
        assert_eq!(best(&folder, &["t.csv", FLAGS[1]]), ["n=1 100.0%"]);
    }
}

#[cfg(unix)]
#[test]
fn a_command_that_prints_a_time_needs_a_flag() {
    let folder = Folder::new();
    for line in ["echo {n} ms", "echo elapsed: {n}"] {
        let run = ["--grid", "n=1,2", "--out", "s.csv", "--run", line];
        folder
            .write("s.csv", "")
            .refuses(&[&["sweep"], &run[..]].concat(), &FLAGS);
        assert_eq!(
            best(&folder, &[&run[..], &FLAGS[..1]].concat()),
            ["n=1 100.0%"]
        );
    }
    let rate = "echo eval time 9 ms, {n} tokens per second";
    assert_eq!(
        best(&folder, &["--grid", "n=1,2", "--run", rate]),
        ["n=2 100.0%"]
    );
}

#[test]
fn files_that_disagree_are_compared_and_not_pooled() {
    let folder = Folder::new();
    folder
        .write("a.log", log("ROCm", 900, "abc"))
        .write("b.log", log("Vulkan", 550, "abc"))
        .write("c.log", log("Vulkan", 1100, "abc"))
        .write("c2.log", log("Vulkan", 1101, "abc"));
    assert_eq!(
        best(&folder, &["a.log", "b.log", "c.log"]),
        ["file=c 22.2%"]
    );
    assert_eq!(
        best(&folder, &["a.log", "c.log", "c2.log"]),
        ["backends=Vulkan 22.3%"]
    );
    assert_eq!(
        best(&folder, &["a.log", "b.log", "c.log", "--ignore", "file"]),
        ["backends=ROCm 15.7%"]
    );

    folder
        .write("old.csv", "n,fps\n1,10\n2,20\n")
        .write("new.csv", "n,fps\n1,15\n2,30\n")
        .write("again.csv", "n,fps\n1,10\n2,20\n");
    assert_eq!(
        best(&folder, &["old.csv", "new.csv"]),
        ["n=2 100.0%", "file=new 50.0%"]
    );
    assert_eq!(best(&folder, &["old.csv", "again.csv"]), ["n=2 100.0%"]);
    assert_eq!(
        best(&folder, &["old.csv", "new.csv", "--ignore", "file"]),
        ["n=2 100.0%"]
    );
}

#[test]
fn builds_in_one_file_are_told_apart_by_their_commits_or_refused() {
    let folder = Folder::new();
    let write = |last| {
        let logs = [
            log("ROCm", 900, "abc"),
            log("Vulkan", 550, "def"),
            log("Vulkan", 1100, last),
        ];
        folder.write("all.log", logs.concat())
    };
    assert_eq!(best(write("fed"), &["all.log"]), ["file=all fed 22.2%"]);
    write("def").refuses(&["sweep", "all.log"], &["550 and 1100", "--ignore file"]);
}

#[test]
fn files_in_different_units_are_converted() {
    let folder = Folder::new();
    folder
        .write("a.csv", "test,n,took\nx,1,900 ms\n")
        .write("b.csv", "test,n,took\nx,2,1.8 s\n");
    assert_eq!(best(&folder, &["a.csv", "b.csv"]), ["n=1 100.0%"]);
}

#[test]
fn levels_that_are_written_differently_stay_apart() {
    let folder = Folder::new();
    for (table, expected) in [
        (
            "shape,tps\n\"64,1\",102\n\"64,10\",150\n\"64,100\",200\n",
            "shape=64,100 33.3%",
        ),
        (
            "shape;tps\n64,1;102\n64,10;150\n64,100;200\n",
            "shape=64,100 33.3%",
        ),
        ("name,tps\n\"a,b\",102.5\nc,101.5\n", "name=a,b 1.0%"),
        ("name;tps\nv1.x;102,5\nc;101,5\n", "name=v1.x 1.0%"),
        (
            "python,tps\n3.1,100\n3.9,150\n3.10,200\n",
            "python=3.10 33.3%",
        ),
        ("share;tps\n0,25;100\n0,5;200\n", "share=0.5 100.0%"),
        ("ubatch;tps\n512;100,0\n1.024;200,0\n", "ubatch=1024 100.0%"),
    ] {
        assert_eq!(best(folder.write("t.csv", table), &["t.csv"]), [expected]);
    }
}

#[test]
fn a_row_of_dashes_is_no_level() {
    let folder = Folder::new();
    folder.write("a.csv", "n,fps\n2,10\n1,10\n");
    folder.write("b.csv", "n,fps\n-,-\n2,10\n1,10\n");
    assert_eq!(
        folder.json(&["sweep", "a.csv"]),
        folder.json(&["sweep", "b.csv"])
    );
}

#[test]
fn a_mark_that_may_group_thousands_is_refused_unless_another_number_settles_it() {
    let folder = Folder::new();
    for table in [
        "ubatch;tps\n256;950\n512;1.100\n1.024;1.200\n",
        "ubatch;tps\n256;950\n512;1,100\n",
        "ubatch;tps\n256;1.050\n512;1.100\n",
        "ubatch\ttps\n256\t950\n512\t1.100\n",
        "|ubatch|tps|\n|-|-|\n|256|950|\n|512|1.100|\n",
        "ubatch;tps\n512;95\n1.024;96\n",
    ] {
        folder
            .write("t", table)
            .refuses(&["sweep", "t"], &["thousands"]);
    }
    for table in [
        "n;tps\n1;1.500\n2;0.750\n",
        "n,tps\n1,2.250\n2,1.125\n3,1\n",
    ] {
        assert_eq!(best(folder.write("t", table), &["t"]), ["n=1 100.0%"]);
    }
    folder
        .write("t", "kind;gpu_ms\na;950\nb;1.100\n")
        .refuses(&["replay", "t"], &["line 3", "thousands"]);
}
