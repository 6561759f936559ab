use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Samples whose median is 1000: noise of their own, a disturbance that is shared within a round and
/// lingers into the next, a long tail, and a timer that rounds them.
#[derive(Debug, Clone, Copy)]
struct Source {
    rounds: usize,
    depth: usize,
    shared: f64,
    lingering: f64,
    is_skewed: bool,
    tick: f64,
    blur: f64,
}

impl Source {
    fn draw(&self, random: &mut fastrand::Rng) -> Samples {
        let mut normal = || distrs::Normal::ppf(random.f64().max(1e-12), 0.0, 1.0);
        let (mut samples, mut disturbance) = (Samples::blurred(self.blur, 0.0), normal());
        for _ in 0..self.rounds {
            disturbance = self.lingering * disturbance + (1.0 - self.lingering.powi(2)).sqrt() * normal();
            samples.push_round((0..self.depth).map(|_| {
                let noise = self.shared * disturbance + normal();
                let time = 1000.0 + if self.is_skewed { noise.exp_m1() } else { noise };
                (time / self.tick).round() * self.tick
            }));
        }
        samples
    }

    /// The share of intervals that cover the truth, and their mean width.
    fn coverage(&self, seed: u64, trials: usize) -> (f64, f64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let intervals: Vec<_> = (0..trials).map(|_| self.draw(&mut random).median(self.tick).1.unwrap()).collect();
        assert!(intervals.iter().all(|interval| interval.high_s - interval.low_s >= self.tick * 0.999));
        let covered = intervals.iter().filter(|interval| (interval.low_s..=interval.high_s).contains(&1000.0)).count();
        (
            covered as f64 / trials as f64,
            intervals.iter().map(|interval| interval.high_s - interval.low_s).sum::<f64>() / trials as f64,
        )
    }
}

fn sources() -> impl Strategy<Value = Source> {
    let tick = prop_oneof![Just(1e-6), 0.05..4.0];
    (6..40usize, 1..12usize, 0.0..3.0, any::<bool>(), any::<bool>(), tick).prop_map(
        |(rounds, depth, shared, lingers, is_skewed, tick)| {
            // A disturbance can only be allowed for once groups are longer than it is.
            let (rounds, lingering) = if lingers { (rounds + 32, 0.5) } else { (rounds, 0.0) };
            Source { rounds, depth, shared, lingering, is_skewed, tick, blur: 0.0 }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn the_interval_covers_the_median_as_often_as_it_claims(source in sources(), seed: u64) {
        // 95 %, less three standard errors of 400 trials.
        let (coverage, _) = source.coverage(seed, 400);
        prop_assert!(coverage >= 0.917, "{coverage}");
    }

    #[test]
    fn so_does_that_of_blurred_samples(source in sources(), blur in 0.01..3.0, seed: u64) {
        // Blur is for a timer's own noise. Work that has a long tail varies by far more.
        let blur = if source.is_skewed { blur / 30.0 } else { blur };
        let (coverage, _) = Source { blur, rounds: source.rounds.min(48), depth: source.depth.min(4), ..source }.coverage(seed, 400);
        prop_assert!(coverage >= 0.917, "{coverage}");
    }
}

#[test]
fn the_interval_is_not_much_wider_than_it_must_be() {
    let source = Source { rounds: 16, depth: 25, shared: 0.0, lingering: 0.0, is_skewed: false, tick: 1e-6, blur: 0.0 };
    // The median of n normal samples has a standard error of 1.2533 / sqrt(n).
    let ideal = 2.0 * 1.96 * 1.2533 / 20.0;
    let (coverage, width) = source.coverage(3, 400);
    assert!(coverage >= 0.95 && (ideal..1.5 * ideal).contains(&width), "{coverage} {width}");
}

#[test]
fn statistics_of_known_samples() {
    let mut samples = Samples::default();
    samples.push_round([5.0, 1.0, 4.0, 2.0, 13.0]);
    let times = samples.into_times(0.1);
    assert_eq!((times.median_s, times.mean_s, times.stdev_s, times.interval), (4.0, 5.0, Some(22.5f64.sqrt()), None));
    assert_eq!(times.spread, Some(Spread { min_s: 1.0, q1_s: 2.0, q3_s: 5.0, max_s: 13.0 }));
}

#[test]
fn a_blurred_median_lies_between_near_steps_and_ignores_far_samples() {
    let median = |values: &[f64]| {
        let mut samples = Samples::blurred(1.0, 1.0);
        samples.push_round(values.iter().copied());
        (samples.median(0.0).0 * 1e4).round() / 1e4
    };
    assert_eq!(median(&[5.0, 5.0, 5.0, 6.0, 6.0]), 5.4);
    assert_eq!(median(&[5.0, 5.0, 6.0, 6.0, 6.0]), 5.6);
    assert_eq!((median(&[10.0, 20.0, 900.0]), median(&[10.0, 20.0, 30.0, 900.0]), median(&[7.0])), (20.0, 25.0, 7.0));
}

#[test]
fn plain_noise_is_neither_drift_nor_two_modes() {
    let mut random = fastrand::Rng::with_seed(5);
    let source = Source { rounds: 20, depth: 5, shared: 0.0, lingering: 0.0, is_skewed: true, tick: 0.01, blur: 0.0 };
    for _ in 0..200 {
        let values: Vec<_> = source.draw(&mut random).values().iter().map(|value| value - 998.0).collect();
        assert!(!drifts(&values, 0.08) && !has_two_modes(&values, 0.08));
    }
}

#[test]
fn a_few_readings_on_one_step_do_not_pin_the_median_down() {
    let half_width = |count| {
        let mut samples = Samples::blurred(1.0, 1.0);
        for _ in 0..count {
            samples.push_round([5.0]);
        }
        let (median, interval) = samples.median(0.0);
        assert_eq!(median, 5.0);
        interval.unwrap().high_s - median
    };
    // One time in ten, eight readings of 5.25 are all 5.
    assert!(half_width(8) > 0.25 && half_width(800) < 0.05, "{}", half_width(8));
}
