//! Warms the work up, and measures roughly how long it takes. There is no gate, so lazy loading and JIT cannot
//! deadlock.

use std::time::Duration;

use base::{Outcome, bail};
use device::api::{Clock, UNSUBMITTED};

use crate::rig::{Rig, cache_for};
use crate::round::{Shape, Subject};
use crate::series::{Pace, Series};
use crate::work::Work;

/// What one sample of the warm work costs.
#[derive(Debug, Clone, Copy)]
pub(super) struct Warm {
    /// That of a round with one cold sample.
    pub shape: Shape,
    /// The sample's uncorrected time.
    pub sample_s: f64,
    pub pace: Pace,
}

/// With `waits_for_clock`, it goes on while the device's clock is below its rated speed and rising.
pub(super) fn warm_up(rig: &mut Rig, work: &mut dyn Work, waits_for_clock: bool) -> Outcome<Warm> {
    let (settings, effort, traits, cache) = (rig.settings, rig.effort, rig.traits, cache_for(rig.settings, rig.device));
    let rated_hz = rig.device.clock_hz.filter(|_| waits_for_clock);
    let is_rated = |clock_hz: f64| rated_hz.is_none_or(|rated| clock_hz >= traits.governor.steady * rated as f64);
    let (mut series, began) = (Series::new(rig, Shape::ungated(1, cache, false), Duration::ZERO), rig.now());
    let (mut runs, mut long_runs, mut best_clock, mut clock_rose) = (0, 0, 0.0, began);
    let (mut last_queuing, mut calls, mut sample_s) = (Duration::ZERO, 1, 0.0);
    series.until(rig, &mut Subject::Work(work), &mut |series, rig, subject| {
        if runs > 0 && rig.sampler.submission().is_some_and(|submission| submission.was_idle()) {
            bail!(Unmeasurable, "{UNSUBMITTED}");
        }
        let (round, pace, now) = (series.taken.rounds.pop().unwrap_or_default(), series.taken.latest, rig.now());
        (runs, calls, sample_s) = (runs + 1, series.shape.calls, round.times_s[0]);
        series.shape.has_commands = pace.commands > 0;

        // A call that holds the host may be compiling, tuning or capturing a graph. The device was idle meanwhile, so
        // its clock has had no time to rise.
        let is_settling = last_queuing >= effort.moment && last_queuing > effort.settling * pace.queuing;
        let clock = round.clock_hz.unwrap_or(0.0);
        last_queuing = pace.queuing;
        if is_settling || clock * traits.governor.steady > best_clock {
            (best_clock, clock_rose) = (clock.max(best_clock), now);
        }
        // Work that draws much power lowers the clock by itself, and waiting does not cure that.
        let clock_is_up = clock == 0.0
            || is_rated(clock)
            || now - clock_rose >= traits.governor.plateau
            || rig.idle_clock_hz()?.is_some_and(is_rated);

        long_runs += 1;
        if series.is_too_short(rig, subject, sample_s) {
            (series.shape.calls, long_runs) = (2 * calls, 0);
        }
        let is_warm = runs >= settings.cold_warmup_runs && long_runs >= 2 && clock_is_up && !is_settling;
        let limit = settings.cold_max_warmup_walltime;
        Ok(is_warm || limit.is_some_and(|limit| (0.0..=(now - began).as_secs_f64()).contains(&limit)))
    })?;
    let pace = series.taken.latest;
    // A single command needs no gate, since its own timestamps cannot include any host time.
    let gated = traits.clock != Clock::Host && !(traits.clock == Clock::Commands && pace.commands == 1);
    let holds_outputs = work.is_checked() && rig.sampler.streams().is_some();
    let (run_up, flush_apart) = (if is_alone(rig, work) { traits.run_up } else { 0 }, !rig.is_corrected());
    let shape = Shape { calls, gated, run_up, holds_outputs, flush_apart, ..series.shape };
    Ok(Warm { shape: no_longer_than(sample_s, rig, work, shape), sample_s, pace })
}

/// Other work has rounds of many samples, of which only the first meets an idle device.
fn is_alone(rig: &Rig, work: &dyn Work) -> bool {
    work.has_reset() && rig.is_corrected() && rig.exact_calls(work).is_none()
}

/// The shape for work whose samples take at most `sample_s`. A warm-up's samples have the host's time in them, so a gated one
/// may show later that the work is shorter.
///
/// Short work gets no run-up, which would add 0.4 µs to a call of several launches.
pub(super) fn no_longer_than(sample_s: f64, rig: &Rig, work: &dyn Work, shape: Shape) -> Shape {
    let run_up = if sample_s > rig.effort.onset.as_secs_f64() { shape.run_up } else { 0 };
    let needs_rehearsal = is_alone(rig, work) && shape.holds_outputs && sample_s < rig.effort.rehearsed.as_secs_f64();
    Shape { run_up, is_rehearsed: shape.is_rehearsed || needs_rehearsal, ..shape }
}
