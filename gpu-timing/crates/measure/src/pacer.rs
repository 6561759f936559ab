//! Keeps the device below its power limit, by resting it between bursts of work that draws much power.
//!
//! Work draws much power if the clock during it falls below the idle clock. The device has reached its limit if the
//! idle clock itself stays low for a while afterwards.

use std::time::Duration;

use base::Result;
use device::api::sampler::Sampler;

/// The clock counts as low below `SAGGED` times the usual clock, and as recovered from `RECOVERED` times it. Under
/// light work it varies by less than 1 %.
pub(super) const SAGGED: f64 = 0.97;
const RECOVERED: f64 = 0.985;

/// A rest is this many times as long as the burst before it, and then lasts until the clock has recovered.
const RESTS_A_BURST: u32 = 4;
const LONGEST_REST: Duration = Duration::from_millis(200);
const RECOVERY_POLL: Duration = Duration::from_millis(5);
/// A clock that stays low for this long becomes the new usual clock, as when the device has heated up.
const LONGEST_RECOVERY: Duration = Duration::from_secs(1);
/// A burst of this length may reach the limit by itself.
const LONG_BURST: Duration = Duration::from_millis(25);

pub(super) struct Pacer {
    rated_hz: f64,
    /// Whether the work draws enough power to lower the clock.
    pub is_hungry: bool,
    /// Whether such work is rested in advance. If not, the device is only waited for once it has slowed.
    pub rests: bool,
    burst: Duration,
    /// The number of long bursts that reached the power limit despite a rest, minus the number that did not.
    limited_bursts: isize,
}

impl Pacer {
    pub fn new(sampler: &mut dyn Sampler, rated_hz: Option<u64>) -> Result<Self> {
        idle_clock_hz(sampler)?;
        let rated_hz = rated_hz.map_or(f64::INFINITY, |rated| rated as f64);
        Ok(Self { rated_hz, is_hungry: false, rests: true, burst: Duration::ZERO, limited_bursts: 0 })
    }

    /// Whether single calls are so long that no rest keeps them below the limit.
    pub fn is_limited_anyway(&self) -> bool {
        self.limited_bursts > 0
    }

    /// Waits until the idle clock has recovered from earlier work.
    pub fn recover(&self, sampler: &mut dyn Sampler) -> Result<()> {
        let began = sampler.now();
        while let Some(clock_hz) = idle_clock_hz(sampler)?.filter(|&hz| self.is_below(RECOVERED, hz, sampler)) {
            if sampler.now() - began >= LONGEST_RECOVERY {
                sampler.sensors().into_iter().for_each(|sensors| sensors.set_usual_clock_hz(clock_hz));
                break;
            }
            sampler.pause(RECOVERY_POLL);
        }
        Ok(())
    }

    pub fn before_burst(&self, sampler: &mut dyn Sampler) -> Result<()> {
        if self.is_hungry {
            if self.rests {
                sampler.pause((self.burst * RESTS_A_BURST).min(LONGEST_REST));
            }
            self.recover(sampler)?;
        }
        Ok(())
    }

    /// Returns whether to keep the burst's samples. The first burst that lowers the clock is dropped, because it had no
    /// rest before it.
    pub fn after_burst(&mut self, sampler: &mut dyn Sampler, clock_hz: Option<f64>, burst: Duration) -> Result<bool> {
        self.burst = burst;
        if !self.is_hungry {
            self.is_hungry = clock_hz.is_some_and(|hz| self.is_below(SAGGED, hz, sampler));
            return Ok(!self.is_hungry);
        }
        if burst >= LONG_BURST {
            let is_limited = idle_clock_hz(sampler)?.is_some_and(|hz| self.is_below(SAGGED, hz, sampler));
            self.limited_bursts += if is_limited { 1 } else { -1 };
        }
        Ok(true)
    }

    /// Whether `clock_hz` is below `share` of the usual clock. Many cards boost above their rated clock and drift
    /// there, so a drop in that range counts only if the driver reports a power cap.
    fn is_below(&self, share: f64, clock_hz: f64, sampler: &mut dyn Sampler) -> bool {
        sampler.sensors().is_some_and(|sensors| {
            clock_hz < share * sensors.usual_clock_hz()
                && (clock_hz < share * self.rated_hz || sensors.is_power_capped())
        })
    }
}

/// Reads the clock during an empty kernel. The highest reading so far is kept as the usual clock.
pub(super) fn idle_clock_hz(sampler: &mut dyn Sampler) -> Result<Option<f64>> {
    if sampler.sensors().is_none() {
        return Ok(None);
    }
    sampler.begin(None)?;
    sampler.launch_empty()?;
    let clock_hz = sampler.end()?.clock_hz;
    if let Some((sensors, clock_hz)) = sampler.sensors().zip(clock_hz) {
        let usual_hz = sensors.usual_clock_hz();
        sensors.set_usual_clock_hz(usual_hz.max(clock_hz));
    }
    Ok(clock_hz)
}
