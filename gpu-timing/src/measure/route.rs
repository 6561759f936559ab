//! Finds out how the work gets onto the device, which decides what its events read on top of it.

use std::time::Duration;

use super::round::{self, Attempt, Patience, Route, Shape, Subject};
use super::work::Work;
use crate::device::sampler::{Direction, Sampler};
use crate::error::Outcome;
use crate::results::statistics::{quantile, sorted};

/// Handing a stream from one engine to another takes anything up to 8 µs, so it shows best in the slow samples.
const SLOW: f64 = 0.9;
const HANDOVER_S: f64 = 1.5e-6;
/// Beside longer work, an average handover is within the stopping rule's precision.
const LONGEST_WORK_S: f64 = 800e-6;
/// A trial is given up after this long, as with a slow reset or slow host code.
const LONGEST_TRIAL: Duration = Duration::from_millis(100);
/// In rounds this deep, a launch waits for its commands to be fetched.
const DEEP: usize = 32;

/// `work_s` is what the work has read in `shape`. Whatever cannot be told apart from a kernel counts as one.
pub(super) fn find(
    sampler: &mut dyn Sampler,
    work: &mut dyn Work,
    shape: Shape,
    patience: Patience,
    work_s: f64,
) -> Outcome<Route> {
    if work_s > LONGEST_WORK_S {
        return Ok(Route::Kernel);
    }
    let mut trials = Trials { sampler, patience };
    let empty = trials.take(Subject::EmptyKernel, shape, 16)?;
    // This does not depend on how much the work's own time varies, so noisy kernels are never taken for copies.
    if trials.slow_s(Subject::EmptyKernelAfter(work), shape)? > quantile(&empty, SLOW) + HANDOVER_S {
        let mut best = (Route::Kernel, trials.slow_s(Subject::Work(work), shape)? - HANDOVER_S);
        for direction in [Direction::ToDevice, Direction::ToHost] {
            // The first copy allocates, which would block behind a gate.
            trials.sampler.copy_a_little(direction)?;
            let route = Route::Copy(direction);
            let time_s = trials.slow_s(Subject::Work(work), Shape { route: Some(route), ..shape })?;
            if time_s < best.1 {
                best = (route, time_s);
            }
        }
        return Ok(best.0);
    }
    // In shallow rounds, a small memset can read the same as an empty kernel.
    if work_s < quantile(&empty, 0.5) + trials.sampler.traits().blur_s() {
        let deep = Shape { depth: if work.has_reset() { 1 } else { DEEP }, ..shape };
        let mut median_s = |subject| trials.take(subject, deep, 128).map(|times_s| quantile(&times_s, 0.5));
        let saved_s = median_s(Subject::EmptyKernel)? - median_s(Subject::Work(work))?;
        if saved_s > 0.4 * trials.sampler.empty_kernel_s()? {
            return Ok(Route::NoLaunch);
        }
    }
    Ok(Route::Kernel)
}

struct Trials<'a> {
    sampler: &'a mut dyn Sampler,
    patience: Patience,
}

impl Trials<'_> {
    fn slow_s(&mut self, subject: Subject, shape: Shape) -> Outcome<f64> {
        Ok(quantile(&self.take(subject, shape, 32)?, SLOW))
    }

    /// At least `count` samples, sorted. If they cannot be had there is one NaN, for which no comparison holds.
    fn take(&mut self, mut subject: Subject, shape: Shape, count: usize) -> Outcome<Vec<f64>> {
        let (began, mut times_s) = (self.sampler.now(), Vec::new());
        while times_s.len() < count {
            match round::take(self.sampler, &mut subject, shape, &mut self.patience, &mut 0)? {
                Attempt::Taken(taken) if self.sampler.now() - began < LONGEST_TRIAL => {
                    times_s.extend(taken.round.times_s)
                }
                _ => return Ok(vec![f64::NAN]),
            }
        }
        Ok(sorted(&times_s))
    }
}
