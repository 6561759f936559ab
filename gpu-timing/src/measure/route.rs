//! Finds out how the work gets onto the device, which decides what its events read on top of it.

use super::round::{self, Attempt, Patience, Route, Shape, Subject};
use super::work::Work;
use crate::device::sampler::{Direction, Sampler};
use crate::error::Outcome;
use crate::results::statistics::median;

/// Half of what it takes to hand a stream from one engine to another.
const HANDOVER_S: f64 = 2e-6;
/// Beside longer work, a whole handover is within the stopping rule's precision.
const LONGEST_WORK_S: f64 = 800e-6;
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
    let empty_s = trials.read(Subject::EmptyKernel, shape, 4)?;
    // This does not depend on how much the work's own time varies, so noisy kernels are never taken for copies.
    if trials.read(Subject::EmptyKernelAfter(work), shape, 4)? > empty_s + HANDOVER_S {
        let mut best = (Route::Kernel, trials.read(Subject::Work(work), shape, 16)? - HANDOVER_S);
        for direction in [Direction::ToDevice, Direction::ToHost] {
            // The first copy allocates, which would block behind a gate.
            trials.sampler.copy_a_little(direction)?;
            let route = Route::Copy(direction);
            let time_s = trials.read(Subject::Work(work), Shape { route: Some(route), ..shape }, 16)?;
            if time_s < best.1 {
                best = (route, time_s);
            }
        }
        return Ok(best.0);
    }
    // In shallow rounds, a small memset can read the same as an empty kernel.
    if work_s < empty_s + trials.sampler.traits().blur_s() {
        let deep = Shape { depth: if work.has_reset() { 1 } else { DEEP }, ..shape };
        let saved_s = trials.read(Subject::EmptyKernel, deep, 128)? - trials.read(Subject::Work(work), deep, 128)?;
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
    /// The median of at least `count` samples. If they cannot be queued it is NaN, for which no comparison holds.
    fn read(&mut self, mut subject: Subject, shape: Shape, count: usize) -> Outcome<f64> {
        let mut times_s = Vec::new();
        while times_s.len() < count {
            match round::take(self.sampler, &mut subject, shape, &mut self.patience, &mut 0)? {
                Attempt::Taken(taken) => times_s.extend(taken.round.times_s),
                Attempt::Lapsed { .. } => return Ok(f64::NAN),
            }
        }
        Ok(median(&times_s))
    }
}
