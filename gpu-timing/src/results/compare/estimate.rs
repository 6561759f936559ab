//! Turns two sides' readings into a change, its interval and a verdict.

use super::noise::Reading;
use super::{Change, TimeKind, Verdict};

pub(super) struct Judge {
    threshold: f64,
    reach: f64,
}

impl Judge {
    pub fn new(threshold: f64, tests: usize) -> Self {
        Self { threshold, reach: distrs::Normal::ppf(1.0 - 0.025 / tests.max(1) as f64, 0.0, 1.0) }
    }

    pub fn independent(&self, kind: TimeKind, old: &[Reading], new: &[Reading]) -> Change {
        let mean = |side: &[Reading]| side.iter().map(|reading| reading.time_s).sum::<f64>() / side.len() as f64;
        let (old_s, new_s) = (mean(old), mean(new));
        let (share, half) = (new_s / old_s - 1.0, self.reach * old[0].error_s.hypot(new[0].error_s) / old_s);
        let verdict = match share.abs() {
            size if size <= self.threshold => Verdict::Same,
            size if size <= half => Verdict::Unsure,
            _ if share > 0.0 => Verdict::Slower,
            _ => Verdict::Faster,
        };
        Change { kind, old_s, new_s, low: share - half, high: share + half, verdict }
    }
}
