//! Checks a CPU's change against its fastest samples.
//!
//! A core's other hardware thread may run another program, or on a virtual machine another customer's. That can double
//! a process's median with no sign in its samples, in most of a run's processes. But the core is free for a moment now
//! and then, so the fastest sample of many processes holds still. What moves that is the core's clock, which other
//! tenants change too, so the host's times come with a measure of it.

use results::sorted;

use super::noise::{CPU_DRIFT_SHARE, Reading};
use super::{Change, Verdict};

/// Sharing a core does not move a median by this factor.
const BEYOND_SHARING: f64 = 2.5;

/// In proportion to the clock cycle of the process that had the fastest sample.
fn cycle_s(side: &[Reading]) -> Option<f64> {
    side.iter().min_by(|a, b| a.fastest_s.unwrap_or(0.0).total_cmp(&b.fastest_s.unwrap_or(0.0)))?.reference_s
}

/// What stands in place of the change `by_medians`, if that does not. `floor` is the noise floor in log time.
pub(super) fn checked(by_medians: Change, sides: &[Vec<Reading>; 2], threshold: f64, floor: f64) -> Option<Change> {
    let fastest = |side: &[Reading]| side.iter().map(|it| it.fastest_s).collect::<Option<Vec<_>>>();
    let (old, new) = (sorted(&fastest(&sides[0])?), sorted(&fastest(&sides[1])?));
    let (log_ratio, drift) = ((new[0] / old[0]).ln(), CPU_DRIFT_SHARE.ln_1p().max(floor));
    // A second process of the faster side must go some way to confirm its fastest sample.
    let faster = if log_ratio > 0.0 { &old } else { &new };
    let reach_with = |drift: f64| drift.max((faster[1] / faster[0]).ln() + drift / 2.0);
    let reach = reach_with(drift);
    // Work that waits for memory does not follow the clock, so the time itself must have gone half of the way.
    let in_cycles = log_ratio - cycle_s(&sides[1]).zip(cycle_s(&sides[0])).map_or(0.0, |(new, old)| (new / old).ln());
    let is_clear = in_cycles * log_ratio.signum() > reach
        && log_ratio.abs() > reach / 2.0
        && log_ratio.exp_m1().abs() >= threshold;
    let verdict = is_clear.then_some(if log_ratio > 0.0 { Verdict::Slower } else { Verdict::Faster });

    let of_medians = (by_medians.new_s / by_medians.old_s).ln();
    // Further processes can find a faster clock and lower the floor, but cannot make the fastest sample slower.
    let may_be_slower =
        log_ratio > reach_with(CPU_DRIFT_SHARE.ln_1p()) && in_cycles > drift / 2.0 && in_cycles.exp_m1() >= threshold;
    match (by_medians.verdict, verdict) {
        (Verdict::Same | Verdict::UnderFloor, _) => None,
        (Verdict::Slower | Verdict::Faster, _) if of_medians.abs() > BEYOND_SHARING.ln() => None,
        (own, Some(verdict)) if own == verdict && (of_medians - log_ratio).abs() < drift => None,
        (_, Some(verdict)) => {
            let reach = if log_ratio.abs() > reach { reach } else { reach / 2.0 };
            let [low, high] = [log_ratio - reach, log_ratio + reach].map(f64::exp_m1);
            let (old_s, new_s) = (old[0], new[0]);
            Some(Change { old_s, new_s, low, high, verdict, may_be_slower: false, is_of_fastest: true, ..by_medians })
        }
        (_, None) => {
            let (low, high) = (by_medians.low.min(0.0), by_medians.high.max(0.0));
            Some(Change { low, high, verdict: Verdict::Unsure, may_be_slower, ..by_medians })
        }
    }
}
