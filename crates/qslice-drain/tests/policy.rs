//! Policy strings and constructors.

use std::time::Duration;

use qslice_drain::Policy;

#[test]
fn a_wrong_policy_gets_an_error_that_names_the_cause() {
    for (text, cause) in [
        ("batch=0", "the batch limit is zero"),
        ("dispatches=0", "the dispatches limit is zero"),
        ("work=0e3", "the work limit is zero"),
        ("upload=0MiB", "the upload limit is zero"),
        ("depth=0", "depth is zero"),
        ("bound=0ms", "bound is zero"),
        ("bound=0", "bound is zero"),
        ("duty=0%", "a duty of 0% is out of range"),
        ("duty=150%", "a duty of 150% is out of range"),
        ("duty=-5%", "a duty of -5% is out of range"),
        ("duty=NaN%", "a duty of NaN% is out of range"),
        ("duty=0.7", "\"duty=0.7\": expected a share, such as 70%"),
        ("idle=1ms,idle-every=0", "idle-every is zero"),
        ("idle-every=4", "needs idle or duty"),
        ("idle=1ms,duty=50%", "not both"),
        ("batch=8,size=3", "unknown key \"size\""),
        ("batch=8,batch=9", "batch is given twice"),
        ("batch=-1", "\"batch=-1\": expected a whole number"),
        ("batch=1.5", "expected a whole number"),
        ("work=1e30", "expected a whole number"),
        ("upload=99999999999999GiB", "expected a size"),
        ("bound=16", "expected a time with a unit"),
        ("bound=18446744073709551615s 1000ms", "expected a time"),
        ("", "expected key=value"),
    ] {
        let error = text.parse::<Policy>().unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn an_invalid_policy_cannot_be_built() {
    assert!(Policy::batch(0).is_err());
    assert!(Policy::stop_within(Duration::ZERO).is_err());
    assert!(Policy::batch(1).unwrap().with_depth(0).is_err());
}

#[test]
fn policies_print_in_one_spelling() {
    for (text, printed) in [
        ("idle=1ms,batch=8", "batch=8,idle=1ms"),
        ("batch=all", "batch=all"),
        ("depth=2", "batch=1,depth=2"),
        (
            " depth = unbounded , work=200e9",
            "work=200000000000,depth=unbounded",
        ),
        ("upload=0.5GiB,batch=all", "upload=512MiB"),
        ("bound=16.5ms,duty=70%", "bound=16500us,duty=70%"),
        (
            "idle-every=100ms,idle=2ms,dispatches=32",
            "dispatches=32,idle=2ms,idle-every=100ms",
        ),
        ("work=18446744073709551615", "work=18446744073709551615"),
    ] {
        assert_eq!(text.parse::<Policy>().unwrap().to_string(), printed);
    }
}
