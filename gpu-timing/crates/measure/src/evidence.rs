//! Times laps (plain loops of the work) until they agree with the time that the samples predict, or clearly do not.

use std::time::Duration;

use base::{Outcome, make};
use device::api::{Clock, Sharing, Traits};
use results::{Samples, Times, median};

use crate::contention;
use crate::effort::Effort;
use crate::laps::{self, Lap, Stopwatch};
use crate::rig::Rig;
use crate::work::{self, Work};

/// What the samples predict for one call in a loop.
#[derive(Debug, Clone, Copy)]
pub(super) struct Expected {
    /// Its time on the device, if the host keeps up.
    pub call_s: f64,
    /// The longest that it can take on the device, if the samples missed none of the work.
    pub at_most_s: f64,
    /// Whether the host can run ahead of the device at all.
    pub is_queued: bool,
}

/// How to take laps.
#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    pub stopwatch: Stopwatch,
    /// How long each lap should be.
    pub lap: Duration,
    /// How many calls make the cost of reading the clock negligible.
    pub batch: usize,
    /// How long the host took to make a call in the warm-up.
    pub queuing_s: f64,
    /// Whether to wait after each call, which keeps its reset and its result's drop out of the time.
    pub stepwise: bool,
}

pub(super) struct Evidence {
    laps: Vec<Lap>,
    /// What an empty kernel cost, after each lap.
    empty_calls_s: Vec<f64>,
    /// The largest slowdown that other programs were seen to cause. `None` until it has been measured.
    slowdown: Option<f64>,
    expected: Expected,
    traits: Traits,
    effort: &'static Effort,
    wall_s: f64,
}

impl Evidence {
    pub fn gather(rig: &mut Rig, work: &mut dyn Work, plan: Plan, expected: Expected) -> Outcome<Self> {
        let (began, traits, effort, lap_s) = (rig.now(), rig.traits, rig.effort, plan.lap.as_secs_f64());
        let (laps, empty_calls_s) = Default::default();
        let mut this = Self { laps, empty_calls_s, slowdown: None, expected, traits, effort, wall_s: 0.0 };
        let fitting =
            |call_s: f64, most: usize| if plan.stepwise { 1 } else { ((lap_s / call_s) as usize).clamp(1, most) };
        // The first lap is short, and sets the length of the rest.
        let mut calls = fitting(expected.call_s.max(plan.queuing_s), effort.few * plan.batch);
        loop {
            rig.before_burst()?;
            let before = rig.now();
            // A host that has just rested makes its first call slowly.
            if rig.is_hungry && !plan.stepwise && this.laps.last().is_none_or(|lap| lap.calls > 1) {
                work::call(work, 1)?;
            }
            let lap =
                plan.stopwatch.lap(rig.sampler, work, calls, if plan.stepwise { plan.lap } else { Duration::ZERO })?;
            let burst = rig.now() - before;
            this.wall_s += burst.as_secs_f64();
            rig.after_burst(lap.clock_hz, burst)?;
            this.laps.push(lap);
            if this.laps.len() == 1 && !plan.stepwise {
                // Queuing the first call and running the last overlap with nothing. Spread that cost over a few calls.
                let fewest = if lap.queuing_per_call_s() > expected.call_s && traits.clock != Clock::Host {
                    effort.few
                } else {
                    effort.few / 2
                };
                let fewest = if lap.per_call_s() < 2.5 * lap_s { fewest } else { 1 };
                calls = fitting(lap.per_call_s().max(expected.call_s), traits.most_queued).max(fewest);
            }
            this.empty_calls_s.push(laps::empty_call_s(rig.sampler, calls.min(2 * effort.few))?);

            let (count, spent) = (this.laps.len(), this.wall_s / lap_s);
            // They must be many enough to include rare, slow calls.
            let is_enough = (count >= 4 && Lap::sum(&this.laps).calls >= effort.plenty)
                || (count >= 2 && spent >= 10.0)
                || spent >= 100.0;
            if !is_enough {
                continue;
            }
            if this.is_settled() {
                break;
            }
            if this.slowdown.is_none() || count.is_multiple_of(8) {
                this.slowdown = Some(contention::slowdown(rig)?.max(this.slowdown()));
            }
            if this.is_settled() || (count >= 6 && spent >= 50.0) || (count >= 2 && spent >= 500.0) {
                break;
            }
        }
        this.wall_s = (rig.now() - began).as_secs_f64();
        Ok(this)
    }

    fn slowdown(&self) -> f64 {
        self.slowdown.unwrap_or(1.0)
    }

    /// Whether more laps would change nothing.
    fn is_settled(&self) -> bool {
        // The scheduler cannot have delayed every one of several short laps. With longer laps, measure the machine's
        // contention before calling the work launch-bound.
        let is_short = self.laps.iter().any(|lap| lap.queuing_s < self.traits.sharing.prompt.as_secs_f64());
        let is_sure = self.laps.iter().all(|lap| self.waits_for_host(lap)) && (is_short || self.slowdown.is_some());
        self.agrees() && (is_sure || !self.is_launch_bound())
    }

    /// Whether the device took longer over `lap` than the samples, the launches and the wait account for.
    fn is_too_long(&self, lap: &Lap) -> bool {
        let call_s = self.expected.at_most_s * self.slowdown();
        let queuing_s = if self.traits.clock == Clock::Host { 0.0 } else { lap.queuing_s };
        let Sharing { is_on_cores, launch_margin, .. } = self.traits.sharing;
        let launch_s = median(&self.empty_calls_s) * launch_margin * if is_on_cores { self.slowdown() } else { 1.0 };
        let (loops, calls) = (lap.loops as f64, lap.calls as f64);
        lap.total_s > (queuing_s + loops * call_s).max(calls * call_s) + (calls + 2.0 * loops) * launch_s
    }

    fn waits_for_host(&self, lap: &Lap) -> bool {
        self.expected.is_queued
            && lap.queuing_per_call_s() > self.effort.margin * self.expected.call_s * self.slowdown()
    }

    /// Whether the laps, taken together, are no longer than expected.
    pub fn agrees(&self) -> bool {
        !self.is_too_long(&Lap::sum(&self.laps))
    }

    /// Whether they agree only once other programs' share of the machine is allowed for.
    pub fn needs_excuse(&mut self) -> bool {
        let slowdown = self.slowdown.take();
        let agrees = self.agrees();
        self.slowdown = slowdown;
        !agrees
    }

    /// Whether nearly every lap is too long. On a busy machine it must be every one.
    pub fn always_disagrees(&self) -> bool {
        let laps = self.full_laps();
        let excused = if self.slowdown() < self.effort.held_up { laps.len() / 4 } else { 0 };
        // A host that was descheduled while it queued would account for any length, so such a lap shows nothing.
        let usual_s = median(&laps.iter().map(Lap::queuing_per_call_s).collect::<Vec<_>>());
        let is_evidence = |lap: &&Lap| lap.queuing_per_call_s() <= self.effort.descheduled * usual_s;
        laps.iter().filter(is_evidence).filter(|lap| !self.is_too_long(lap)).count() <= excused
    }

    pub fn is_launch_bound(&self) -> bool {
        let sum = Lap::sum(&self.laps);
        self.laps.iter().all(|lap| self.waits_for_host(lap))
            || self.waits_for_host(&Lap { queuing_s: sum.queuing_s / self.effort.held_up, ..sum })
    }

    /// The laps, without the first if it served only to choose their length.
    fn full_laps(&self) -> &[Lap] {
        match &self.laps[..] {
            [first, rest @ ..] if rest.first().is_some_and(|second| second.calls != first.calls) => rest,
            all => all,
        }
    }

    /// The mean time of a call. Unusually slow laps are left out, unless the work itself may have made them slow.
    pub fn into_times(self, is_uneven: bool) -> Times {
        let laps = self.full_laps();
        let keeps_all = is_uneven || !self.is_settled();
        let quickest_s = laps.iter().map(Lap::per_call_s).fold(f64::INFINITY, f64::min);
        let kept: Vec<_> =
            laps.iter().filter(|lap| keeps_all || lap.per_call_s() <= self.effort.held_up * quickest_s).collect();
        let mut samples = Samples::default();
        for lap in &kept {
            samples.push_round([results::picoseconds(lap.per_call_s())]);
        }
        let times = samples.into_times_by_mean(0.0);
        make!(Times {
            calls_per_sample: kept[0].calls,
            clock_hz: results::mean_of_all(kept.iter().map(|lap| lap.clock_hz)),
            converged: true,
            wall_s: self.wall_s,
            // A few laps have a mean, and no distribution worth keeping.
            median_s: times.mean_s,
            interval: None,
            stdev_s: None,
            spread: None,
            ..times
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Laps of one call that the samples put at 15 µs, on a busy CPU. Each is its queuing and its whole time, in µs.
    fn always_disagrees(laps: &[(f64, f64)]) -> bool {
        let lap = |&(queuing, total): &(f64, f64)| Lap {
            calls: 1,
            loops: 1,
            queuing_s: queuing * 1e-6,
            total_s: total * 1e-6,
            clock_hz: None,
        };
        let evidence = Evidence {
            laps: laps.iter().map(lap).collect(),
            empty_calls_s: vec![70e-6],
            slowdown: Some(2.0),
            expected: Expected { call_s: 15e-6, at_most_s: 22e-6, is_queued: true },
            traits: Traits::new(Clock::Commands, Default::default(), base::DeviceKind::Cpu),
            effort: &Effort::FULL,
            wall_s: 0.0,
        };
        evidence.always_disagrees()
    }

    #[test]
    fn a_descheduled_host_excuses_no_missed_work() {
        let long = (50.0, 5000.0);
        assert!(always_disagrees(&[long, (4300.0, 4900.0), long, long]));
        assert!(!always_disagrees(&[long, (50.0, 120.0), long, long]), "one prompt lap clears the work");
        assert!(!always_disagrees(&[(4300.0, 4900.0), (4500.0, 5000.0), long]), "the host is always slow");
    }
}
