//! Times laps. A lap is a plain loop of calls and then one wait for the whole device, timed by the host's clock.

use std::time::Duration;

use base::{Outcome, Result};
use device::api::Sampler;

use crate::rig::Rig;
use crate::round;
use crate::work::{self, Work};

/// One loop, or several added up.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Lap {
    /// How many loops were added up. Each ends with one wait.
    pub loops: usize,
    pub calls: usize,
    /// The part of the time in which the host was making calls.
    pub queuing_s: f64,
    pub total_s: f64,
    pub clock_hz: Option<f64>,
}

impl Lap {
    pub fn per_call_s(&self) -> f64 {
        self.total_s / self.calls as f64
    }

    pub fn queuing_per_call_s(&self) -> f64 {
        self.queuing_s / self.calls as f64
    }

    pub fn sum(laps: &[Self]) -> Self {
        laps.iter().fold(Self::default(), |sum, lap| Self {
            loops: sum.loops + lap.loops,
            calls: sum.calls + lap.calls,
            queuing_s: sum.queuing_s + lap.queuing_s,
            total_s: sum.total_s + lap.total_s,
            clock_hz: None,
        })
    }
}

/// Takes laps on one device.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stopwatch {
    /// The longest wait for work in other contexts, which the driver's own wait does not cover.
    patience: Duration,
    prompt: Duration,
}

impl Stopwatch {
    /// Waits for earlier work to end. If the device is still busy after `patience`, another process is using it, so
    /// laps will not wait for other contexts.
    pub fn new(rig: &mut Rig, patience: Duration) -> Result<Self> {
        rig.sampler.finish()?;
        let (began, prompt) = (rig.now(), rig.traits.sharing.prompt);
        let is_free = Self { patience, prompt }.wait(rig.sampler)? - began < patience;
        Ok(Self { patience: if is_free { patience } else { Duration::ZERO }, prompt })
    }

    /// Waits for the whole device, and returns when it became idle.
    ///
    /// No driver call waits for another context. But contexts share the device in time slices, so an empty kernel
    /// finishes promptly only when the others have nothing left to run.
    fn wait(self, sampler: &mut dyn Sampler) -> Result<Duration> {
        sampler.finish()?;
        let began = sampler.now();
        let mut idle_at = began;
        while idle_at - began < self.patience {
            sampler.launch_empty()?;
            sampler.finish()?;
            match sampler.now() {
                now if now - idle_at > self.prompt => idle_at = now,
                _ => break,
            }
        }
        Ok(idle_at)
    }

    /// Runs loops of `calls` calls until `time` has passed. The reset before each loop is not timed, and nor is the
    /// drop of its last result.
    pub fn lap(self, sampler: &mut dyn Sampler, work: &mut dyn Work, calls: usize, time: Duration) -> Outcome<Lap> {
        round::guarded(sampler, |sampler| {
            let (began, mut lap) = (sampler.now(), Lap::default());
            sampler.begin(None)?;
            while lap.loops == 0 || sampler.now() - began < time {
                work.between_rounds()?;
                work::reset_on(sampler, work)?;
                work.before_sample();
                let start = sampler.now();
                work::call_on(sampler, work, calls, &mut |sampler| {
                    lap.queuing_s += (sampler.now() - start).as_secs_f64();
                    lap.total_s += (self.wait(sampler)? - start).as_secs_f64();
                    Ok(())
                })?;
                (lap.loops, lap.calls) = (lap.loops + 1, lap.calls + calls);
            }
            Ok(Lap { clock_hz: sampler.end()?.clock_hz, ..lap })
        })
    }
}

/// The time per launch in a loop of `calls` empty kernels.
pub(super) fn empty_call_s(sampler: &mut dyn Sampler, calls: usize) -> Result<f64> {
    let began = sampler.now();
    (0..calls).try_for_each(|_| sampler.launch_empty())?;
    sampler.finish()?;
    Ok((sampler.now() - began).as_secs_f64() / calls as f64)
}
