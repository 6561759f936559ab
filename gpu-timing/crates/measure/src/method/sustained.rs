//! Long loops with no rests, which show what the work costs once power and clocks have settled.

use std::time::Duration;

use base::{Cache, DeviceKind, Outcome, make};
use results::{Doubt, DoubtKind, Samples, Times, mean_of_all, picoseconds};

use super::Session;
use crate::round::{Shape, Subject};
use crate::series::{Series, Taken};

impl Session<'_, '_> {
    /// Takes the sustained time and watts if they were asked for. Either way, it adds a note if a long loop slows the
    /// work.
    pub(super) fn loop_for_long(&mut self) -> Outcome {
        if !self.rig.effort.is_thorough {
            // There is no time for a loop, but work that lowers the clock in a short burst lowers it further in one.
            self.found.doubts.extend(self.rig.is_hungry.then(|| Doubt::of(DoubtKind::PowerLimited)));
            return Ok(());
        }
        let call_s = self.found.plain_loop.as_ref().unwrap_or(self.rested()).quoted_s();
        let asked = self.rig.settings.sustained.map(Duration::from_secs_f64);
        // Events would time the loop.
        let can_loop = !self.work.has_reset() && self.rig.survey().is_none_or(|_| self.cold.most_queued == 0);
        let is_limited = match asked.filter(|_| can_loop) {
            Some(time) => self.sustain(time, call_s)?,
            None => self.try_for_limit(call_s)?,
        };
        if asked.is_some() && !can_loop {
            self.doubt_because(
                DoubtKind::IgnoredSetting,
                "work that has a reset, or leaves its stream, cannot loop for `--sustained`",
            );
        }
        if is_limited || self.rig.is_limited_anyway() {
            self.doubt(DoubtKind::PowerLimited);
        }
        Ok(())
    }

    /// The work's time on a rested device.
    fn rested(&self) -> &Times {
        self.found.hot.as_ref().unwrap_or(&self.found.cold)
    }

    /// Loops work that draws much power for a short time, and says whether that lowers the clock further.
    fn try_for_limit(&mut self, call_s: f64) -> Outcome<bool> {
        let (time, sagged) = (self.rig.effort.long_loop, self.rig.traits.governor.sagged);
        let can_loop = !self.work.has_reset() && call_s < time.as_secs_f64() / 4.0;
        if !self.rig.is_hungry || self.rig.is_limited_anyway() || !can_loop {
            return Ok(false);
        }
        let is_limited = |taken: &Taken| {
            let low_hz = sagged * taken.rounds[0].clock_hz.unwrap_or(0.0);
            taken.rounds.iter().filter(|round| round.clock_hz.is_some_and(|clock_hz| clock_hz < low_hz)).count() >= 2
        };
        self.rig.before_burst()?;
        let stretches = self.stretches(call_s, &|taken| is_limited(taken) || taken.elapsed() >= time)?;
        self.rig.recover()?;
        Ok(is_limited(&stretches.taken))
    }

    /// Loops for `time`, keeps the last two thirds' time and watts, and says whether the loop slowed the work.
    fn sustain(&mut self, time: Duration, call_s: f64) -> Outcome<bool> {
        let (began, rest) = (self.rig.now(), time - time / 3);
        self.stretches(call_s, &|taken| taken.elapsed() >= time / 3)?;
        let meter = self.rig.sampler.sensors().and_then(|sensors| sensors.power_meter());
        let watts = meter.and_then(|meter| std::thread::Builder::new().spawn(move || meter(rest)).ok());
        let Series { shape, taken, .. } = self.stretches(call_s, &|taken| taken.elapsed() >= rest)?;
        self.found.sustained_watts = watts.and_then(|watts| watts.join().ok()?);
        let times = make!(Times {
            calls_per_sample: shape.calls,
            clock_hz: mean_of_all(taken.rounds.iter().map(|round| round.clock_hz)),
            converged: true,
            wall_s: (self.rig.now() - began).as_secs_f64(),
            ..taken
                .samples(Samples::default(), &|raw_s| picoseconds(raw_s / shape.calls as f64))
                .into_times_by_mean(0.0)
        });
        let (rested, sagged) = (self.rested(), self.rig.traits.governor.sagged);
        let is_limited = match times.clock_hz.zip(rested.clock_hz) {
            Some((settled_hz, rested_hz)) => {
                settled_hz < sagged * rested_hz && times.mean_s > rested.quoted_s() / sagged
            }
            None => {
                self.rig.device.kind == DeviceKind::Gpu
                    && times.mean_s > self.rig.effort.margin * call_s.max(rested.quoted_s())
            }
        };
        self.found.sustained = Some(times);
        self.rig.recover()?;
        Ok(is_limited)
    }

    /// Loops the work in long bursts, each of which is a sample.
    fn stretches(&mut self, call_s: f64, is_enough: &dyn Fn(&Taken) -> bool) -> Outcome<Series> {
        let calls = (self.rig.traits.governor.long_burst.as_secs_f64() / call_s) as usize;
        let shape = Shape::ungated(calls.max(1), Cache::Warm, self.shape().has_commands);
        let mut series = Series::new(&self.rig, shape, Duration::ZERO);
        series.take(&mut self.rig, Subject::Work(self.work), is_enough)?;
        Ok(series)
    }
}
