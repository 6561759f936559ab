//! Long loops with no rests, which show what the work costs once power and clocks have settled.

use std::time::{Duration, Instant};

use base::{Cache, DeviceKind, Outcome, make};
use device::api::abilities::EnergyMeter;
use results::statistics::{Samples, mean_of_all, picoseconds};
use results::{Doubt, DoubtKind, Times};

use super::Session;
use crate::pacer::SAGGED;
use crate::round::{self, Shape, Subject};

/// A long loop is timed in stretches of about this length. The wait after each adds only about 0.1 % to it.
const STRETCH_S: f64 = 25e-3;
/// OpenCL work keeps an event for each call of a stretch.
const MOST_CALLS_ON_A_DEVICE: usize = 1 << 14;
/// How long to loop when looking for a power limit. The heaviest work reaches it in about 50 ms, and lighter work
/// later.
const TRIAL: Duration = Duration::from_millis(400);
/// Where the clock is not known, a loop must be this much slower to be called limited.
const SLOWER: f64 = 1.05;

/// A stretch's time for one call, and its clock.
type Stretch = (f64, Option<f64>);

impl Session<'_> {
    /// Gives the sustained time and watts if they were asked for. Either way, it adds a note if a long loop slows the
    /// work. `burst` is the work's time on a rested device.
    pub(super) fn long_loop(&mut self, burst: &Times, plain: Option<&Times>) -> Outcome<Option<(Times, Option<f64>)>> {
        let call_s = plain.unwrap_or(burst).quoted_s();
        match self.series.settings.sustained {
            Some(seconds) if plain.is_some() => {
                return self.sustained(Duration::from_secs_f64(seconds), call_s, burst).map(Some);
            }
            Some(_) => self
                .doubts
                .push(Doubt::because(DoubtKind::IgnoredSetting, "work that has a reset cannot loop for `--sustained`")),
            None => {}
        }
        self.try_long_loop(call_s).map(|()| None)
    }

    /// Loops work that draws much power for a short time, and adds a note if that lowers the clock further.
    fn try_long_loop(&mut self, call_s: f64) -> Outcome {
        let pacer = &self.series.pacer;
        let mut is_limited = pacer.is_limited_anyway();
        if pacer.is_hungry && !is_limited && !self.work.has_reset() && call_s < TRIAL.as_secs_f64() / 4.0 {
            pacer.before_burst(self.series.sampler)?;
            let (began, shape, mut slow_stretches) = (self.series.sampler.now(), self.stretch_shape(call_s), 0);
            let first_hz = self.stretch(shape)?.1.unwrap_or(0.0);
            while !is_limited && self.series.sampler.now() - began < TRIAL {
                slow_stretches +=
                    usize::from(self.stretch(shape)?.1.is_some_and(|clock_hz| clock_hz < SAGGED * first_hz));
                is_limited = slow_stretches >= 2;
            }
            self.series.pacer.recover(self.series.sampler)?;
        }
        if is_limited {
            self.doubt(DoubtKind::PowerLimited);
        }
        Ok(())
    }

    /// Loops for `time`, and gives the last two thirds' time and watts.
    fn sustained(&mut self, time: Duration, call_s: f64, burst: &Times) -> Outcome<(Times, Option<f64>)> {
        let (shape, began) = (self.stretch_shape(call_s), self.series.sampler.now());
        self.stretches(shape, time / 3)?;
        let (meter, rest) = (self.series.sampler.sensors().and_then(|it| it.energy_meter()), time - time / 3);
        let (stretches, watts) = std::thread::scope(|scope| {
            let watts = meter
                .and_then(|meter| std::thread::Builder::new().spawn_scoped(scope, move || watts(&meter, rest)).ok());
            (self.stretches(shape, rest), watts.and_then(|watts| watts.join().ok()?))
        });
        let (stretches, mut samples) = (stretches?, Samples::default());
        stretches.iter().for_each(|(call_s, _)| samples.push_round([picoseconds(*call_s)]));
        let clocks = || stretches.iter().map(|(_, clock_hz)| *clock_hz);
        let times = make!(Times {
            calls_per_sample: shape.calls,
            clock_hz: mean_of_all(clocks()),
            converged: true,
            wall_s: (self.series.sampler.now() - began).as_secs_f64(),
            ..samples.into_times_by_mean(0.0)
        });
        let is_limited = match times.clock_hz.zip(burst.clock_hz) {
            Some((settled_hz, rested_hz)) => {
                settled_hz < SAGGED * rested_hz && times.mean_s > burst.quoted_s() / SAGGED
            }
            None => self.device.kind == DeviceKind::Gpu && times.mean_s > SLOWER * call_s.max(burst.quoted_s()),
        };
        if is_limited || self.series.pacer.is_limited_anyway() {
            self.doubt(DoubtKind::PowerLimited);
        }
        self.series.pacer.recover(self.series.sampler)?;
        Ok((times, watts))
    }

    fn stretch_shape(&self, call_s: f64) -> Shape {
        let most = if self.shape.has_commands { MOST_CALLS_ON_A_DEVICE } else { usize::MAX };
        let calls = ((STRETCH_S / call_s) as usize).clamp(1, most);
        Shape { depth: 1, calls, cache: Cache::Warm, flush_apart: false, gated: false, route: None, ..self.shape }
    }

    fn stretch(&mut self, shape: Shape) -> Outcome<Stretch> {
        let round = round::ungated(self.series.sampler, &mut Subject::Work(self.work), shape)?.round;
        Ok((round.times_s[0] / shape.calls as f64, round.clock_hz))
    }

    /// Runs stretches until `time` has passed, and always at least one.
    fn stretches(&mut self, shape: Shape, time: Duration) -> Outcome<Vec<Stretch>> {
        let (began, mut stretches) = (self.series.sampler.now(), Vec::new());
        while stretches.is_empty() || self.series.sampler.now() - began < time {
            stretches.push(self.stretch(shape)?);
        }
        Ok(stretches)
    }
}

/// The mean power over most of the next `time`. The energy counter updates only about ten times a second, so it is read
/// just as it updates: once near the start, and once near the end.
fn watts(meter: &EnergyMeter, time: Duration) -> Option<f64> {
    const LONGEST_STEP: Duration = Duration::from_millis(200);
    let next_step = || {
        let (began, before) = (Instant::now(), meter()?);
        while began.elapsed() < LONGEST_STEP {
            std::thread::sleep(Duration::from_millis(1));
            let joules = meter()?;
            if joules != before {
                return Some((Instant::now(), joules));
            }
        }
        None
    };
    let last_look = Instant::now() + time.checked_sub(2 * LONGEST_STEP)? + LONGEST_STEP;
    let (start, start_joules) = next_step()?;
    std::thread::sleep(last_look.saturating_duration_since(Instant::now()));
    let (end, end_joules) = next_step()?;
    Some((end_joules - start_joules) / (end - start).as_secs_f64())
}
