//! Measures how much time other programs take from the host and the device, by running work whose own time is constant.

use std::time::{Duration, Instant};

use base::Result;
use device::api::Clock;

use crate::laps;
use crate::rig::Rig;

/// The factor by which other programs may be slowing work just now. It is 1 on a quiet machine.
pub(super) fn slowdown(rig: &mut Rig) -> Result<f64> {
    let (sharing, effort, mut lost) = (rig.traits.sharing, rig.effort, 0.0);
    if rig.traits.clock != Clock::Host {
        let mut launch = || laps::empty_call_s(rig.sampler, 1).map(Duration::from_secs_f64);
        let usual = if sharing.has_slow_waits {
            launch()?.min(launch()?).min(launch()?).min(launch()?)
        } else {
            Duration::ZERO
        };
        let began = rig.now();
        lost = lost_share(sharing.prompt + 2 * usual, effort.moment, &mut || {
            laps::empty_call_s(rig.sampler, 1).map(|_| rig.now() - began)
        })?;
    }
    if sharing.is_on_cores {
        lost = lost.max(lost_by_any_core(sharing.prompt, effort.moment));
    }
    // Twice what was seen, since the trial is short and load comes and goes.
    Ok((1.0 + 2.0 * lost / (1.0 - lost)).min(effort.most_slowdown))
}

/// Work on a CPU may use every core, and then waits for the slowest.
fn lost_by_any_core(prompt: Duration, trial: Duration) -> f64 {
    let spin = move || {
        let began = Instant::now();
        lost_share(prompt, trial, &mut || Ok(began.elapsed())).unwrap_or(0.0)
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let others: Vec<_> = (1..cores).filter_map(|_| std::thread::Builder::new().spawn(spin).ok()).collect();
    let own = spin();
    others.into_iter().filter_map(|other| other.join().ok()).fold(own, f64::max)
}

/// The share of a `trial` spent in steps that took longer than `prompt`. `step` returns the time since it began.
fn lost_share(prompt: Duration, trial: Duration, step: &mut dyn FnMut() -> Result<Duration>) -> Result<f64> {
    let (mut before, mut lost) = (Duration::ZERO, Duration::ZERO);
    while before < trial {
        let now = step()?;
        if now - before > prompt {
            lost += now - before;
        }
        before = now;
    }
    Ok(lost.div_duration_f64(before))
}
