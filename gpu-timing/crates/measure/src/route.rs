//! Finds out whether the work is a kernel, a transfer or neither. That decides how much overhead its events add.

use std::time::Duration;

use base::Outcome;
use base::timer_model::Fetch;
use device::api::abilities::Direction;
use device::api::sampler::Sampler;
use results::statistics::{Samples, quantile, sorted};

use crate::calibration;
use crate::round::{self, Attempt, Patience, Route, Shape, Subject};
use crate::work::Work;

/// The quantile at which handovers are looked for. Moving a stream between the compute and copy engines takes a random
/// time, up to `TimerModel::handover_s`, so it shows best in the slow samples.
const SLOW: f64 = 0.9;
/// A delay counts as a handover if it is at least this share of the longest handover.
const SOME_HANDOVER: f64 = 0.1875;
/// An error can be ignored if the work takes this many times as long: it is then within the stopping rule's precision.
const DWARFS: f64 = 200.0;
/// The fewest samples from which a trial draws a conclusion.
const ENOUGH: usize = 32;
/// A trial is cut short after this long, as with a slow reset or slow host code.
const LONGEST_TRIAL: Duration = Duration::from_millis(100);
/// In rounds this many times the timer's round depth, each kernel launch is delayed while its commands are fetched.
const DEEP: usize = 16;

/// Finds the work's route. `work_s` is its raw time in `shape`. Work that cannot be told from a kernel counts as one.
pub(super) fn find(
    sampler: &mut dyn Sampler,
    work: &mut dyn Work,
    shape: Shape,
    patience: Patience,
    work_s: f64,
    looks_for_bulk: bool,
) -> Outcome<Route> {
    let timer = sampler.traits().timer;
    if work_s > DWARFS * timer.handover_s / 2.0 {
        return Ok(Route::Kernel);
    }
    let mut trials = Trials { sampler, patience, handover_s: (SOME_HANDOVER * timer.handover_s).max(timer.jitter_s()) };
    let empty = trials.take(Subject::EmptyKernel, shape, 16)?;
    // An empty kernel is delayed if the work before it ended on a copy engine. Only that kernel is timed, so work with
    // a noisy time is never mistaken for a copy.
    let after = trials.take(Subject::EmptyKernelAfter(work), shape, ENOUGH)?;
    if quantile(&after, SLOW) > quantile(&empty, SLOW) + trials.handover_s {
        return if after.len() < ENOUGH { Ok(Route::Handover) } else { trials.first_engine(work, shape) };
    }
    // Work that was too slow for a whole trial is too slow to be called many times a round.
    let may_repeat = after.len() >= ENOUGH && !work.has_reset();
    // In shallow rounds, a small memset can read the same as an empty kernel.
    if work_s < quantile(&empty, 0.5) + timer.blur_s {
        let deep = Shape { depth: if may_repeat { DEEP * timer.round_depth } else { 1 }, ..shape };
        let (empty, own) =
            (trials.take(Subject::EmptyKernel, deep, 128)?, trials.take(Subject::Work(work), deep, 128)?);
        let kernel_s = round::launches(trials.sampler)?.empty_kernel_s()?;
        let middle = |times_s: &[f64]| Samples::blurred(timer.blur_s).with_round(times_s).median(0.0).0;
        if own.len() >= ENOUGH && empty.len() >= ENOUGH && middle(&empty) - middle(&own) > 0.4 * kernel_s {
            return Ok(Route::NoLaunch);
        }
    }
    match timer.fetch.filter(|fetch| work_s < DWARFS * fetch.stall_s && may_repeat && looks_for_bulk) {
        Some(fetch) if trials.is_bulky(work, shape, fetch)? => Ok(Route::Bulky),
        _ => Ok(Route::Kernel),
    }
}

struct Trials<'a> {
    sampler: &'a mut dyn Sampler,
    patience: Patience,
    /// The smallest delay that counts as a handover.
    handover_s: f64,
}

impl Trials<'_> {
    /// Whether calls of the work, queued behind an empty kernel, delay that kernel as launches with large arguments do.
    /// The test is indirect because the driver does not report a launch's size. The work's own time does not affect it.
    fn is_bulky(&mut self, work: &mut dyn Work, shape: Shape, fetch: Fetch) -> Outcome<bool> {
        let shape = Shape { depth: 1, ..shape };
        let mut read =
            |subject| calibration::read(self.sampler, subject, shape, self.patience, (fetch.stall_s / 5.0, 0));
        let (alone, crowded) = (read(Subject::EmptyKernel)?, read(Subject::EmptyKernelBefore(work, fetch.launches))?);
        Ok(alone.zip(crowded).is_some_and(|(alone, crowded)| crowded.median_s - alone.median_s > fetch.stall_s / 2.0))
    }

    /// Decides whether work that ends on a copy engine also starts on one. It does if moving the stream to that engine
    /// beforehand makes the work clearly quicker.
    fn first_engine(&mut self, work: &mut dyn Work, shape: Shape) -> Outcome<Route> {
        let as_a_kernel = self.take(Subject::Work(work), shape, ENOUGH)?;
        let mut best = (Route::Handover, self.handover_s);
        for direction in [Direction::ToDevice, Direction::ToHost] {
            // The first copy allocates, which would block behind a gate.
            round::launches(self.sampler)?.copy_a_little(direction)?;
            let route = Route::Copy(direction);
            let times_s = self.take(Subject::Work(work), Shape { route: Some(route), ..shape }, ENOUGH)?;
            if let Some(gain_s) = gain_s(&as_a_kernel, &times_s).filter(|&gain_s| gain_s > best.1) {
                best = (route, gain_s);
            }
        }
        Ok(best.0)
    }

    /// Takes `count` samples, or as many as there is time for, and sorts them. If they cannot be queued, it gives one
    /// NaN, which makes every comparison false.
    fn take(&mut self, mut subject: Subject, shape: Shape, count: usize) -> Outcome<Vec<f64>> {
        let (began, mut times_s) = (self.sampler.now(), Vec::new());
        while times_s.is_empty() || (times_s.len() < count && self.sampler.now() - began < LONGEST_TRIAL) {
            match round::take(self.sampler, &mut subject, shape, &mut self.patience, &mut 0)? {
                Attempt::Taken(taken) => times_s.extend(taken.round.times_s),
                Attempt::Lapsed { .. } => return Ok(vec![f64::NAN]),
            }
        }
        Ok(sorted(&times_s))
    }
}

/// A cautious estimate of how much quicker the slow samples became. It is `None` unless the median fell too, because
/// starting on the wrong engine can make all the samples equally slow.
fn gain_s(before: &[f64], after: &[f64]) -> Option<f64> {
    // Subtract the work's own scatter from the gain, or noisy work would show a gain by chance.
    let at_worst_s = 2.0 * quantile(after, SLOW) - quantile(after, 0.5);
    (quantile(after, 0.5) < quantile(before, 0.5)).then(|| quantile(before, SLOW) - at_worst_s)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steadier_samples_are_no_gain_unless_they_are_quicker() {
        let scattered = [58.0, 60.0, 62.0, 63.0, 68.0, 72.0, 72.0];
        assert_eq!(gain_s(&scattered, &[58.0; 7]), Some(14.0));
        assert_eq!(gain_s(&scattered, &[68.0; 7]), None);
    }
}
