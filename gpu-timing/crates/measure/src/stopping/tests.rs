use base::make;

use super::*;

/// How many of `samples` a criterion takes, in rounds of seven.
fn stops_at(name: &str, parameters: &[(&str, f64)], mut samples: impl FnMut(usize) -> f64) -> usize {
    let parameters = parameters.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
    let settings = make!(Settings { stopping_criterion: name.into(), parameters });
    let (mut rule, mut taken) = (Rule::cold(&settings).unwrap(), Samples::default());
    loop {
        let first = taken.values().len();
        assert!(first < 100_000, "{name} never stops");
        let round: Vec<_> = (first..first + 7).map(&mut samples).collect();
        if rule.add_round(&mut taken, round.into_iter(), 0.0, 1e-9, 1e-9).is_some() {
            return taken.values().len();
        }
    }
}

#[test]
fn sample_count_stops_at_its_target_or_the_minimum() {
    assert_eq!(stops_at("sample-count", &[], |_| 1.0), 100);
    assert_eq!(stops_at("sample-count", &[("target-samples", 3.0)], |_| 1.0), 10);
}

#[test]
fn stdrel_needs_its_time_and_then_low_or_steady_noise() {
    assert_eq!(stops_at("stdrel", &[], |_| 1.0 / 256.0), 129);
    assert_eq!(stops_at("stdrel", &[], |_| 1.0), 10);
    let alternating = |index| 1.0 + 0.1 * (index % 2) as f64;
    assert_eq!(stops_at("stdrel", &[], alternating), 80, "the first multiple of 16 with more than 64 estimates");
    assert_eq!(stops_at("stdrel", &[("max-noise", 6.0)], alternating), 10);
}

#[test]
fn entropy_stops_when_new_values_stop_mattering() {
    assert_eq!(stops_at("entropy", &[], |_| 1.0), 10);
    // With all values distinct the entropy is log2(n), whose slope falls far enough here.
    assert!((1_860..1_890).contains(&stops_at("entropy", &[], |index| index as f64)));
}

#[test]
fn a_parameter_of_another_criterion_is_refused() {
    let settings = make!(Settings { parameters: [("max-noise".to_owned(), 1.0)].into() });
    assert!(
        Criterion::chosen(&settings).err().unwrap().to_string().contains("belongs to the stopping criterion `stdrel`")
    );
}

/// Stopping as soon as the interval is tight favours lucky intervals, so it is tested end to end.
#[test]
fn the_interval_at_which_precision_stops_covers_the_truth() {
    const TRIALS: usize = 600;
    let mut random = fastrand::Rng::with_seed(7);
    let mut normal = || distrs::Normal::ppf(random.f64().max(1e-12), 0.0, 1.0);
    for (within, between) in [(0.02, 0.0), (0.01, 0.01)] {
        let mut trial = || {
            let (mut rule, mut samples) = (Rule::cold(&Settings::default()).unwrap(), Samples::default());
            loop {
                let shift = between * normal();
                let round: Vec<_> = (0..4).map(|_| 1.0 + shift + within * normal()).collect();
                if rule.add_round(&mut samples, round.into_iter(), 0.0, 1e-9, 1e-9).is_some() {
                    let interval = samples.median(1e-9).1.unwrap();
                    return (interval.low_s..=interval.high_s).contains(&1.0);
                }
            }
        };
        let covered = (0..TRIALS).filter(|_| trial()).count();
        // 95 %, less three standard errors of this many trials.
        assert!(covered as f64 >= 0.923 * TRIALS as f64, "{covered} of {TRIALS}");
    }
}
