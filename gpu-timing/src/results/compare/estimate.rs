//! Turns two sides' readings into a change, its interval and a verdict. It works on logarithms of times.

use std::f64::consts::SQRT_2;

use super::noise::Reading;
use super::{Change, Design, TimeKind, Verdict};

/// The chance that any interval of a comparison misses its true change.
const ERROR_RATE: f64 = 0.05;
/// The noise model has the weight of this many repeated runs, so the spread of real repeats soon outweighs it.
const EXPECTED_NOISE_RUNS: f64 = 4.0;
/// The noise model also adds this many degrees of freedom to the repeats'. Without them, a second run would make an
/// interval far wider.
const LENT_FREEDOM: f64 = 2.0;

pub(super) struct Judge {
    threshold: f64,
    design: Design,
    /// The quantile for each interval that gives 95 % confidence in all of them together (Bonferroni).
    joint: f64,
}

/// The standard error of the difference between the sides' means, estimated from the repeated runs.
struct Observed {
    error: f64,
    freedom: f64,
}

impl Judge {
    /// `tests` is how many times will be judged at once.
    pub fn new(threshold: f64, design: Design, tests: usize) -> Self {
        Self { threshold, design, joint: 1.0 - ERROR_RATE / 2.0 / tests.max(1) as f64 }
    }

    /// `None` unless both sides have a reading.
    pub fn change(&self, kind: TimeKind, [old, new]: &[Vec<Reading>; 2]) -> Option<Change> {
        if old.is_empty() || new.is_empty() {
            return None;
        }
        let [old_logs, new_logs] = [old, new].map(|side| side.iter().map(|it| it.time_s.ln()).collect::<Vec<_>>());
        let is_paired = self.design == Design::Paired && old.iter().map(|it| it.run).eq(new.iter().map(|it| it.run));
        let observed = if is_paired { paired(&old_logs, &new_logs) } else { independent(&old_logs, &new_logs) };
        let weight = (EXPECTED_NOISE_RUNS / (EXPECTED_NOISE_RUNS + observed.freedom)).sqrt();

        // These convert an error in seconds to an error in log time: for one reading, and for the difference of the
        // means.
        let in_one = |side: &[Reading], seconds: &dyn Fn(&Reading) -> f64| {
            mean(&side.iter().map(|it| (seconds(it) / it.time_s).ln_1p().powi(2)).collect::<Vec<_>>()).sqrt()
        };
        let in_means = |seconds: &dyn Fn(&Reading) -> f64| {
            let [old, new] = [old, new].map(|side| in_one(side, seconds) / (side.len() as f64).sqrt());
            old.hypot(new)
        };
        let expected = |quantile: f64| distrs::Normal::ppf(quantile, 0.0, 1.0) * weight * in_means(&|it| it.error_s);
        let seen = |quantile: f64| match observed.error {
            0.0 => 0.0,
            error => distrs::StudentsT::ppf(quantile, observed.freedom + LENT_FREEDOM) * error,
        };
        // The floor bounds the difference between two processes, so each gets 1/√2 of it. It applies even when the
        // repeats agree: an offset that one process in four has is often absent from all of them.
        let own_floor = |reading: &Reading| reading.floor_s / SQRT_2;
        let reach = expected(self.joint).hypot(in_means(&own_floor)).max(seen(self.joint));

        let (old_s, new_s) = (typical(old, &old_logs), typical(new, &new_logs));
        let (share, log_ratio) = (new_s / old_s - 1.0, (new_s / old_s).ln());
        // Testing many states at once makes a false `Slower` or `Faster` likelier, but not a false `Same`. So `Same`
        // uses a plain 95 % interval, with no Bonferroni correction.
        let alone = 1.0 - ERROR_RATE / 2.0;
        let negligible = |reading: &Reading| reading.negligible_s / SQRT_2;
        let tolerance = self.threshold.ln_1p() + in_one(old, &negligible).hypot(in_one(new, &negligible));
        // A time that is too short does not show that its side is faster, or the same.
        let [old_is_short, new_is_short] = [old, new].map(|side| side.iter().any(|it| it.is_too_short));
        let verdict = if log_ratio.abs() > reach && share.abs() >= self.threshold {
            match share > 0.0 {
                true if !old_is_short || new_is_short => Verdict::Slower,
                false if !new_is_short => Verdict::Faster,
                _ => Verdict::Unsure,
            }
        } else if log_ratio.abs() + expected(alone).max(seen(alone)) <= tolerance && !(old_is_short || new_is_short) {
            Verdict::Same
        } else {
            Verdict::Unsure
        };
        Some(Change {
            kind,
            old_s,
            new_s,
            low: (log_ratio - reach).exp_m1(),
            high: (log_ratio + reach).exp_m1(),
            verdict,
        })
    }
}

/// The geometric mean. One reading keeps its exact time.
fn typical(side: &[Reading], logs: &[f64]) -> f64 {
    if let [only] = side { only.time_s } else { mean(logs).exp() }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

fn independent(old: &[f64], new: &[f64]) -> Observed {
    let freedom = (old.len() + new.len() - 2) as f64;
    let variance = (squares(old) + squares(new)) / freedom.max(1.0);
    Observed { error: (variance / old.len() as f64 + variance / new.len() as f64).sqrt(), freedom }
}

fn paired(old: &[f64], new: &[f64]) -> Observed {
    let differences: Vec<_> = old.iter().zip(new).map(|(old, new)| new - old).collect();
    let freedom = (differences.len() - 1) as f64;
    Observed { error: (squares(&differences) / freedom.max(1.0) / differences.len() as f64).sqrt(), freedom }
}
