//! How far one run's time may lie from another's when nothing has changed.

use super::TimeKind;
use super::matching::Found;

/// One time from one process.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reading {
    pub time_s: f64,
    pub error_s: f64,
}

impl Reading {
    pub fn of(found: &Found, kind: TimeKind) -> Option<Self> {
        let times = kind.of(found.measurement()?)?;
        let sampling_s = times.interval.map_or(0.0, |interval| (interval.high_s - interval.low_s) / 4.0);
        Some(Self { time_s: times.median_s, error_s: sampling_s.hypot(0.003 * times.median_s).hypot(0.1e-6) })
    }
}
