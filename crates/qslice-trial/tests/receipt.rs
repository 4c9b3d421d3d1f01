//! What is written, and what is refused when it is read.

use std::{cell::Cell, time::Duration};

use qslice_trial::{Error, Protocol, Receipt, Run, Trial, Verdict};
use serde_json::Value;

const FROZEN: &str = include_str!("data/receipt-1.json");

/// One that uses every field, on a machine that slows down.
fn trial(calls: &Cell<u32>) -> Trial<'_> {
    let heat = || 1.0 + f64::from(calls.get()) / 37.0;
    let arm = move |ms: f64, buffers| {
        move || {
            calls.set(calls.get() + 1);
            let run = Run::from_ms(ms * heat())
                .digest("ab12")
                .clean(true)
                .count("command_buffers", buffers);
            Ok::<_, String>(run.stop_time(Duration::from_micros(900 / buffers)))
        }
    };
    Trial::new(
        Protocol::new()
            .with_rounds(10)
            .unwrap()
            .with_seed(u64::MAX)
            .with_stop_limit(Duration::from_millis(16)),
    )
    .arm("old", arm(13.0, 8))
    .checked_by(Run::from_ms(130.0).digest("cd34"))
    .arm("</script><b>", arm(10.0, 1))
    .checked_by(Run::from_ms(140.0).digest("cd34"))
    .control(async move || Some(Duration::from_millis(1).mul_f64(heat())))
    .cool_down(async || Duration::from_millis(5))
    .thermometer(move || Some(40.0 * heat()))
}

#[test]
fn a_receipt_comes_back_whole_even_after_a_tool_has_reformatted_it() {
    let mut receipt = trial(&Cell::new(0)).run().unwrap();
    receipt.set_adapter("a made-up machine");
    receipt.note("commit", "0123abc");
    assert_eq!(Receipt::from_json(&receipt.to_json()).unwrap(), receipt);
    let compact = serde_json::from_str::<Value>(&receipt.to_json())
        .unwrap()
        .to_string();
    assert_eq!(
        Receipt::from_json(&compact.replace(":5.0,", ":5,")).unwrap(),
        receipt
    );
    let outcome = receipt.outcome();
    assert!(outcome.drift > Some(1.5) && outcome.control_drift > Some(1.5));
}

#[test]
fn version_1_still_opens_and_gives_the_outcome_that_it_holds() {
    let (receipt, stored) = (
        Receipt::from_json(FROZEN).unwrap(),
        serde_json::from_str::<Value>(FROZEN).unwrap(),
    );
    let outcome = receipt.outcome();
    assert_eq!(
        (outcome.conclusion, outcome.chosen.as_deref()),
        (Verdict::Positive, Some("</script><b>"))
    );
    let low = stored["outcome"]["candidates"][0]["low"].as_f64().unwrap();
    assert!((outcome.candidates[0].low.unwrap() - low).abs() < 1e-9);
    assert_eq!(
        serde_json::to_value(receipt.samples()).unwrap(),
        stored["samples"]
    );
    let conditions = receipt.conditions();
    assert!(conditions.contains(&("Adapter", Some("a made-up machine".into()))));
    assert!(conditions.contains(&("Seed", Some(u64::MAX.to_string()))));
}

/// The digests are left out, since a logarithm's last bits depend on the platform.
fn assert_is_frozen(receipt: &Receipt, but_for: &[&str]) {
    fn assert_alike(path: &str, written: &Value, stored: &Value) {
        match (written, stored) {
            (Value::Object(written), Value::Object(stored)) => {
                assert!(written.keys().eq(stored.keys()), "{path}");
                for (key, stored) in stored {
                    assert_alike(&format!("{path}/{key}"), &written[key], stored);
                }
            }
            (Value::Array(written), Value::Array(stored)) => {
                assert_eq!(written.len(), stored.len(), "{path}");
                for (index, stored) in stored.iter().enumerate() {
                    assert_alike(&format!("{path}/{index}"), &written[index], stored);
                }
            }
            _ if written.is_f64() && stored.is_f64() => {
                let error = written.as_f64().unwrap() - stored.as_f64().unwrap();
                assert!(error.abs() < 1e-9, "{path}: {written} for {stored}");
            }
            _ => assert_eq!(written, stored, "{path}"),
        }
    }
    let [written, stored] = [&receipt.to_json(), FROZEN].map(|json| {
        let mut document: Value = serde_json::from_str(json).unwrap();
        for path in but_for.iter().chain(&["/digest"]) {
            document.pointer_mut(path).unwrap().take();
        }
        document
    });
    assert_alike("", &written, &stored);
}

#[test]
fn version_1_loses_nothing_when_it_is_read_and_written_again() {
    assert_is_frozen(&Receipt::from_json(FROZEN).unwrap(), &[]);
}

#[test]
fn a_trial_is_written_in_the_frozen_format() {
    let mut receipt = trial(&Cell::new(0)).run().unwrap();
    receipt.set_adapter("a made-up machine");
    receipt.note("commit", "0123abc");
    assert_is_frozen(
        &receipt,
        &["/build/qslice", "/build/target", "/build/debug"],
    );
}

#[test]
fn an_edit_a_later_version_and_other_json_are_refused() {
    for (from, to) in [
        ("\"gate\": 1.1", "\"gate\": 1.0"),
        ("positive", "negative"),
        ("130.0", "131.0"),
    ] {
        assert!(
            matches!(
                Receipt::from_json(&FROZEN.replacen(from, to, 1)),
                Err(Error::Digest)
            ),
            "{from}"
        );
    }
    let later = FROZEN.replace("\"version\": 1", "\"version\": 2");
    for (text, cause) in [
        (&*later, "version 2"),
        ("[]", "lacks"),
        (&FROZEN[..500], "EOF"),
        ("", "EOF"),
    ] {
        assert!(
            Receipt::from_json(text)
                .unwrap_err()
                .to_string()
                .contains(cause),
            "{cause}"
        );
    }
}

#[test]
fn an_interrupted_trial_keeps_its_finished_rounds() {
    let (folder, calls) = (tempfile::tempdir().unwrap(), Cell::new(0));
    let path = folder.path().join("receipt.json");
    let trial = trial(&calls)
        .until(|| calls.get() == 14)
        .on_round(|receipt| receipt.save(&path));
    let receipt = trial.run().unwrap();
    assert_eq!(
        Receipt::from_json(&std::fs::read_to_string(&path).unwrap()).unwrap(),
        receipt
    );
    let stored: Value = serde_json::from_str(&receipt.to_json()).unwrap();
    assert_eq!(
        (
            receipt.outcome().rounds,
            receipt.outcome().finished,
            stored["control_ms"].as_array().unwrap().len()
        ),
        (4, false, 4)
    );
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_receipt_that_can_not_be_written_stops_the_trial_before_it_runs() {
    let (folder, calls) = (tempfile::tempdir().unwrap(), Cell::new(0));
    for path in [
        folder.path().join("no/such/folder.json"),
        folder.path().into(),
    ] {
        let result = trial(&calls).on_round(|receipt| receipt.save(&path)).run();
        assert!(matches!(result, Err(Error::Save { .. })) && calls.get() == 0);
    }
}
