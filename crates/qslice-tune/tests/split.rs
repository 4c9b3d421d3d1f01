//! The layer split.

use proptest::prelude::*;
use qslice_tune::{Error, split::Deployment};

fn published() -> Deployment {
    let measured = [
        ([36.0, 29.0], 1536, [4.71, 4.91]),
        ([36.0, 29.0], 512, [6.01, 7.32]),
        ([35.0, 30.0], 512, [6.44, 6.90]),
    ];
    let deployment = Deployment::new(["a", "b"], vec![0.697; 65]).unwrap();
    measured
        .iter()
        .fold(deployment, |it, (split, ubatch, free)| {
            it.measured(split, *ubatch, free).unwrap()
        })
}

#[test]
fn the_published_measurements_give_the_published_splits() {
    let splits = [
        [36.0, 29.0],
        [34.0, 31.0],
        [37.0, 28.0],
        [39.0, 26.0],
        [1.0, 1.0],
    ]
    .map(Vec::from);
    let plan = published().plan(None, &splits).unwrap();
    assert_eq!(
        (&*plan.tensor_split, &plan.best.free_gib[..], plan.fits),
        ("35,30", &[6.44, 6.90][..], true)
    );
    for (candidate, expected) in plan.candidates.iter().zip([1.85, 0.94, 3.24, 6.03, 3.03]) {
        assert!(
            (candidate.imbalance_gib - expected).abs() <= 0.015 && !candidate.is_best,
            "{candidate:?}"
        );
    }
    assert!((plan.candidates[0].measured_imbalance_gib.unwrap() - 1.31).abs() < 1e-9);
    assert!(
        (plan.measured[1].error_gib[0] + 0.267).abs() < 1e-9
            && plan.best.imbalance_gib < plan.granularity_gib
    );
    assert!((plan.gib_per_1024_ubatch.unwrap().iter().sum::<f64>() - 3.71).abs() < 1e-9);
    assert_eq!(
        published().plan(Some(1536), &[]).unwrap().tensor_split,
        "36,29"
    );
}

#[test]
fn it_says_when_nothing_fits_or_the_measurements_can_not_tell() {
    assert!(
        !published()
            .reserve(&[7.0, 7.0])
            .unwrap()
            .plan(None, &[])
            .unwrap()
            .fits
    );
    let plan = published().plan(Some(8192), &[]).unwrap();
    assert!(!plan.fits && plan.extrapolated && plan.to_string().contains("Nothing fits"));
    let bare = Deployment::new(["a", "b"], vec![1.0; 4]).unwrap();
    assert!(matches!(bare.plan(None, &[]), Err(Error::Undetermined(_))));
    let once = bare.measured(&[2.0, 2.0], 512, &[1.0, 3.0]).unwrap();
    assert_eq!(once.plan(None, &[]).unwrap().tensor_split, "1,3");
    assert!(matches!(
        once.plan(Some(256), &[]),
        Err(Error::Undetermined(_))
    ));
    for split in [
        vec![1.0],
        vec![0.0, 0.0],
        vec![-1.0, 5.0],
        vec![f64::NAN, 1.0],
    ] {
        assert!(matches!(once.plan(None, &[split]), Err(Error::Argument(_))));
    }
}

fn all_splits(devices: usize, layers: usize) -> Vec<Vec<usize>> {
    if devices == 1 {
        return vec![vec![layers]];
    }
    let with = |first| {
        all_splits(devices - 1, layers - first)
            .into_iter()
            .map(move |rest| [vec![first], rest].concat())
    };
    (0..=layers).flat_map(with).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_planner_agrees_with_brute_force_and_shares_add_up(
        sizes in prop::collection::vec(0.1..3.0, 1..11),
        devices in prop::collection::vec((0.0..12.0, 0.0..2.0, 0.01..9.0), 2..5),
    ) {
        let (free, reserve, shares): (Vec<f64>, Vec<f64>, Vec<f64>) = devices.iter().copied().collect();
        let mut first = vec![0.0; free.len()];
        first[0] = 1.0;
        let deployment = Deployment::new(vec![""; free.len()], sizes.clone())?.reserve(&reserve)?.measured(&first, 512, &free)?;
        let tightest = |split: &Vec<usize>| {
            let mut layers = sizes.iter();
            let room = |device: usize| free[device] - reserve[device] + first[device] * sizes.iter().sum::<f64>();
            (0..split.len()).map(|device| room(device) - layers.by_ref().take(split[device]).sum::<f64>()).fold(f64::MAX, f64::min)
        };
        let most = all_splits(free.len(), sizes.len()).iter().map(tightest).fold(f64::MIN, f64::max);
        let plan = deployment.plan(None, &[shares])?;
        prop_assert!((tightest(&plan.best.layers) - most).abs() < 1e-8 && (plan.best.spare_gib - most).abs() < 1e-8);
        for candidate in deployment.plan(None, &[])?.candidates.iter().chain(&plan.candidates) {
            prop_assert_eq!(candidate.layers.iter().sum::<usize>(), sizes.len());
            prop_assert!((candidate.split.iter().sum::<f64>() - sizes.len() as f64).abs() < 1e-8);
            prop_assert_eq!(candidate.is_best, tightest(&candidate.layers) >= most - 1e-9);
        }
    }
}
