//! Measures how much time other programs take from the host and the device, by running work whose own time is constant.

use std::time::{Duration, Instant};

use base::{DeviceKind, Result};
use device::api::sampler::{Clock, Sampler};

/// An idle device finishes an empty kernel well within this time, and another process's time slice is much longer.
pub(super) const PROMPT: Duration = Duration::from_micros(250);
/// Several of a scheduler's time slices.
const TRIAL: Duration = Duration::from_millis(12);
const MOST_LOST: f64 = 0.95;

/// The factor by which other programs may be slowing work just now. It is 1 on a quiet machine.
pub(super) fn slowdown(sampler: &mut dyn Sampler, kind: DeviceKind) -> Result<f64> {
    let mut lost: f64 = 0.0;
    if sampler.traits().clock != Clock::Host {
        let launch = |sampler: &mut dyn Sampler, began: Duration| {
            sampler.launch_empty().and_then(|()| sampler.finish()).map(|()| sampler.now() - began)
        };
        // A submission and its wait can take longer than `PROMPT` on an idle device.
        let trials = if sampler.submission().is_some() { 4 } else { 0 };
        let usual = (0..trials)
            .map(|_| {
                let began = sampler.now();
                launch(sampler, began)
            })
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .min();
        let began = sampler.now();
        lost = lost_share(PROMPT + 2 * usual.unwrap_or_default(), || launch(sampler, began))?;
    }
    if kind == DeviceKind::Cpu {
        lost = lost.max(lost_by_any_core());
    }
    // Twice what was seen, since the trial is short and load comes and goes.
    Ok(1.0 + 2.0 * lost.min(MOST_LOST) / (1.0 - lost.min(MOST_LOST)))
}

/// Work on a CPU may use every core, and then waits for the slowest.
fn lost_by_any_core() -> f64 {
    let spin = || {
        let began = Instant::now();
        lost_share(PROMPT, || Ok(began.elapsed())).unwrap_or(0.0)
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let others: Vec<_> =
            (1..cores).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, spin).ok()).collect();
        let own = spin();
        others.into_iter().filter_map(|other| other.join().ok()).fold(own, f64::max)
    })
}

/// The share of a trial spent in steps that took longer than `prompt`. `step` returns the time since the trial began.
fn lost_share(prompt: Duration, mut step: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let (mut before, mut lost) = (Duration::ZERO, Duration::ZERO);
    while before < TRIAL {
        let now = step()?;
        if now - before > prompt {
            lost += now - before;
        }
        before = now;
    }
    Ok(lost.div_duration_f64(before))
}
