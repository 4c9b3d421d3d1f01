//! `qslice gaps`.

use std::fs;

use assert_cmd::{Command, cargo::cargo_bin};
use qslice_trace::{Buffer, Source, Timeline};
use serde_json::{Value, json};
use tempfile::tempdir;

const FROZEN: &str = include_str!("data/timeline-1.csv");
const LABEL: &str = "</script><b>, \"x\"";
const PLAIN: &str = "label,submit_start_ms,submit_end_ms,gpu_start_ms,gpu_end_ms\na,0,0.25,0.5,2.5\nb,3.5,3.75,4.25,5\na,4,4.5,5,7\n";

/// The report, the page and the trace.
fn gaps(csv: &str) -> Result<(Value, String, Value), String> {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("t.csv"), csv).unwrap();
    let args = [
        "gaps", "t.csv", "--json", "--html", "p.html", "--trace", "t.json",
    ];
    let output = Command::new(cargo_bin!("qslice"))
        .current_dir(&folder)
        .args(args)
        .output()
        .unwrap();
    if !output.status.success() {
        assert_eq!(output.status.code(), Some(2));
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    Ok((
        serde_json::from_slice(&output.stdout).unwrap(),
        read("p.html"),
        serde_json::from_str(&read("t.json")).unwrap(),
    ))
}

#[test]
fn a_timeline_is_written_in_the_frozen_format_and_read_back_whole() {
    let mut timeline = Timeline::new();
    for (label, iteration, submit, gpu, idle, dropped) in [
        ("forward", 1, 0.0, Some(0.5..2.5), 0.0, 0),
        (LABEL, 1, 4.5, Some(5.25..9.25), 0.5, 0),
        ("forward", 2, 5.0, Some(9.25..11.25), 0.0, 2),
        ("forward", 4, 30.0, Some(30.5..32.5), 0.0, 0),
        ("forward", 5, 40.0, None, 0.0, 0),
    ] {
        let mut buffer = Buffer::new(submit..submit + 0.25);
        (
            buffer.iteration,
            buffer.gpu,
            buffer.requested_idle_ms,
            buffer.dropped_after,
        ) = (Some(iteration), gpu, idle, dropped);
        timeline.push(label, buffer);
    }
    timeline.push_span(0, "sort", 1.0..4.0);
    let mut source = Source::default();
    source.clock_error_ms = Some(0.025);
    timeline.set_source(source);
    let mut csv = Vec::new();
    timeline.write_csv(&mut csv).unwrap();
    assert_eq!(String::from_utf8(csv).unwrap(), FROZEN);

    let (report, ..) = gaps(FROZEN).unwrap();
    assert_eq!(report, serde_json::to_value(timeline.gaps(4)).unwrap());
    let fields = [
        "reliable",
        "dropped",
        "gaps",
        "gap_ms",
        "requested_idle_ms",
        "host_late_ms",
        "driver_ms",
        "handoff_ms",
        "busy_ms",
        "host_ahead_fraction",
        "dominant",
    ];
    assert_eq!(
        json!(fields.map(|field| &report[field])),
        json!([
            false,
            3,
            2,
            2.75,
            0.5,
            1.5,
            0.25,
            0.5,
            10.0,
            0.5,
            "host-late"
        ])
    );
}

#[test]
fn labels_stay_text_and_the_trace_names_each_gap_by_its_cause() {
    let (report, page, trace) = gaps(FROZEN).unwrap();
    assert_eq!(report["labels"][0]["label"], LABEL);
    assert!(page.contains("&lt;/script&gt;&lt;b&gt;") && !page.contains("script>"));
    let events = trace["traceEvents"].as_array().unwrap();
    let of = |category: &str| {
        json!(
            events
                .iter()
                .filter(|it| it["cat"] == category)
                .map(|it| [&it["name"], &it["dur"]])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(
        of("gap"),
        json!([
            ["requested idle", 500.0],
            ["host-late", 1500.0],
            ["driver", 250.0],
            ["handoff", 500.0]
        ])
    );
    assert_eq!(
        (&of("gpu")[1], of("host")),
        (&json!([LABEL, 4000.0]), json!([["sort", 3000.0]]))
    );
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_gives_the_same_report() {
    let european = format!(
        "\u{feff}Run 7;;\r\n\r\n{};;;;\r\n",
        PLAIN
            .replace(',', ";")
            .replace('.', ",")
            .replace('\n', "\r\n")
    );
    let retitled = PLAIN
        .replace("submit_start_ms", "Submit start (ms)")
        .replace(',', "\t");
    for csv in [european, retitled] {
        assert_eq!(gaps(&csv).unwrap().0, gaps(PLAIN).unwrap().0);
    }
}

#[test]
fn a_wrong_file_gets_the_line_and_the_cause() {
    for (csv, cause) in [
        (
            PLAIN.replace("4.25,5", "4.25,"),
            "line 3: it has only one of gpu_start_ms",
        ),
        (PLAIN.replace("3.75", "NaN"), "line 3: submit_end_ms"),
        (PLAIN.replace("3.5,3.75", ","), "line 3: it has no submit"),
        (PLAIN.replace("_ms", "_us"), "no header"),
        (
            format!("{PLAIN}Total,7.5,8.5,9.75,14.5"),
            "line 5: this row is the total",
        ),
        (FROZEN.replace("timeline 1", "timeline 3"), "version \"3\""),
        (
            "# qslice timeline 3\nbegin,end\n0,1\n".into(),
            "version \"3\" of the timeline format",
        ),
        (PLAIN.lines().next().unwrap().into(), "no command buffers"),
    ] {
        assert!(
            gaps(&csv).is_err_and(|error| error.contains(cause)),
            "{cause}"
        );
    }
}

#[test]
fn odd_timelines_still_get_a_page() {
    let header = "submit_start_ms,submit_end_ms,gpu_start_ms,gpu_end_ms\n";
    for rows in [
        "0,1,,\n2,3,,",
        "0,0,0,0",
        "0,0,0,0\n0,0,0,0",
        "-9,-8,-7,-6\n1e13,1e13,1e13,1e13",
        "1.7e12,1.7e12,1.7e12,1.7e12\n1.7e12,1.7e12,1700000000000.001,1.8e12",
    ] {
        assert!(
            gaps(&format!("{header}{rows}"))
                .unwrap()
                .1
                .contains("buffers")
        );
    }
}

#[test]
fn the_page_stays_small_with_many_buffers_and_labels() {
    let row = |index| format!("\nop {index},{index},{index}.1,{index}.2,{index}.9");
    let (report, page, _) = gaps(
        &(PLAIN.lines().next().unwrap().to_owned() + &(0..50_000).map(row).collect::<String>()),
    )
    .unwrap();
    assert!(
        report["gaps"] == 49_999 && page.len() < 200_000,
        "{}",
        page.len()
    );
}
