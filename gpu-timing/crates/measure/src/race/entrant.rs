//! One candidate's samples.

use base::{Outcome, make};
use device::api::sampler::{Clock, Sampler};
use results::statistics::{Samples, picoseconds};
use results::{Interval, Measurement, Method, Settings, Times};

use crate::calibration::{self, Reading};
use crate::pacer::Pacer;
use crate::round::{self, Attempt, Patience, Shape, Subject};
use crate::warm_up::Pace;
use crate::work::Work;

/// The timer's overhead, which all candidates that are sampled in one shape share. Its error then orders none of them.
#[derive(Default)]
pub(super) struct Overheads(Vec<(Shape, Reading)>);

impl Overheads {
    /// `None` if nothing can be queued behind a gate.
    fn of(
        &mut self,
        sampler: &mut dyn Sampler,
        shape: Shape,
        patience: Patience,
        work_s: f64,
    ) -> Outcome<Option<Reading>> {
        let shape = Shape { calls: 1, ..shape };
        if let Some(&(_, known)) = self.0.iter().find(|(known, _)| *known == shape) {
            return Ok(Some(known));
        }
        let reading = calibration::overhead(sampler, shape, patience, work_s)?;
        self.0.extend(reading.map(|reading| (shape, reading)));
        Ok(reading)
    }
}

pub(super) struct Entrant {
    shape: Shape,
    patience: Patience,
    samples: Samples,
    overhead: Reading,
    /// The smallest difference in a call's time that the timer shows.
    grain_s: f64,
    /// The time that ranks it, and the bounds that it is very likely within.
    pub time_s: f64,
    pub bounds: Interval,
    /// Its full measurement, once it has led.
    pub verified: Option<Measurement>,
    /// Whether that showed the samples here to be too short, and stands in for them.
    pub is_overruled: bool,
}

impl Entrant {
    pub fn new(sampler: &dyn Sampler, pace: Pace, shape: Shape) -> Self {
        let (traits, calls) = (sampler.traits(), pace.calls as f64);
        Self {
            shape,
            patience: Patience::new(pace.queuing, traits.gate_slack),
            samples: Samples::blurred(traits.timer.blur_s / calls),
            overhead: Reading::default(),
            grain_s: traits.timer.grain_s() / calls,
            time_s: 0.0,
            bounds: make!(Interval { low_s: 0.0, high_s: f64::INFINITY }),
            verified: None,
            is_overruled: false,
        }
    }

    pub fn count(&self) -> usize {
        self.samples.values().len()
    }

    /// Whether more samples would narrow its bounds by no amount that matters.
    pub fn is_precise(&self, share: f64) -> bool {
        self.bounds.high_s - self.bounds.low_s <= 2.0 * (share * self.time_s).max(self.grain_s)
    }

    /// Takes `count` more samples, each in a round of its own, which suits launches of any size.
    pub fn sample(
        &mut self,
        sampler: &mut dyn Sampler,
        work: &mut dyn Work,
        count: usize,
        (settings, pacer, overheads): (&Settings, &mut Pacer, &mut Overheads),
    ) -> Outcome {
        let wanted = self.count() + count;
        while self.count() < wanted {
            pacer.before_burst(sampler)?;
            let began = sampler.now();
            let attempt = round::take(sampler, &mut Subject::Work(work), self.shape, &mut self.patience, &mut 0)?;
            let Attempt::Taken(taken) = attempt else {
                // The work blocks, so its time includes the host's, as in a full measurement.
                self.shape.gated = false;
                continue;
            };
            let burst = sampler.now() - began;
            if !pacer.after_burst(sampler, taken.round.clock_hz, burst)? {
                continue;
            }
            let raw_s = taken.round.times_s[0];
            if settings.method == Method::Corrected {
                let Some(overhead) = overheads.of(sampler, self.shape, self.patience, raw_s)? else {
                    self.shape.gated = false;
                    continue;
                };
                self.overhead = overhead;
            }
            let time_s = (raw_s - self.overhead.median_s) / self.shape.calls as f64;
            self.samples.push_round([picoseconds(time_s.max(self.grain_s))]);
        }
        let (median_s, interval) = self.samples.median(self.grain_s);
        // Too few samples give no interval. Their range serves.
        let all = self.samples.values().iter().copied();
        let (low_s, high_s) = (all.clone().fold(f64::INFINITY, f64::min), all.fold(0.0, f64::max));
        let range = make!(Interval { low_s: low_s - self.grain_s, high_s: high_s + self.grain_s });
        (self.time_s, self.bounds) = (median_s, interval.unwrap_or(range));
        Ok(())
    }

    /// Takes its full measurement. The samples here miss a cost that lies in a few calls, and on a clock of events they
    /// are corrected as a kernel's are, which is too much for a small copy or fill.
    pub fn verify(&mut self, measurement: Measurement, clock: Clock) {
        /// Beyond what two measurements of one kernel differ by.
        const DISAGREEMENT: f64 = 1.1;
        let (cold, time_s) = (&measurement.cold, measurement.cold.quoted_s());
        let interval = if cold.by_mean { cold.mean_interval } else { cold.interval };
        let bounds = interval.unwrap_or(make!(Interval { low_s: time_s, high_s: time_s }));
        let jitter_s = measurement.timer.map_or(0.0, |timer| timer.jitter_s());
        if cold.by_mean || (clock == Clock::Events && bounds.low_s > DISAGREEMENT * self.bounds.high_s + jitter_s) {
            (self.time_s, self.bounds, self.is_overruled) = (time_s, bounds, true);
        }
        self.verified = Some(measurement);
    }

    pub fn into_times(self) -> Times {
        match self.verified.filter(|_| self.is_overruled) {
            Some(measurement) => measurement.cold,
            None => self.overhead.describe(self.samples.into_times(self.grain_s), self.shape.calls),
        }
    }
}
