//! Takes rounds of one kind until a stopping rule is met.

use super::activities::Activities;
use super::calibration::{self, Reading};
use super::round::{self, Attempt, Patience, Route, Shape, Subject};
use super::route;
use super::stopping::Rule;
use super::throttle::Throttle;
use super::work::Work;
use crate::device::sampler::{Clock, Sampler};
use crate::error::{Outcome, Result};
use crate::results::statistics::{Samples, median};
use crate::results::{Interval, Method, Settings, Times};

/// The finest difference between calls on the host that is worth sampling for: about one cycle.
const HOST_RESOLUTION_S: f64 = 0.25e-9;

/// The correction of events is no finer than this.
const EVENT_RESOLUTION_TICKS: f64 = 2.0;

pub(super) struct Series<'a> {
    pub sampler: &'a mut dyn Sampler,
    pub settings: &'a Settings,
    pub patience: Patience,
    pub throttle: Throttle,
    /// Rounds of the current shape that were lost to a passing lapse of the gate.
    pub discarded_rounds: usize,
    /// The median of the latest samples, as the timer read them.
    pub raw_median_s: f64,
    /// What the latest samples consisted of.
    pub activities: Activities,
}

/// What came of sampling in one shape.
enum Sampled {
    Times(Times),
    /// The work turned out to be a transfer, whose rounds differ. The shape now says so.
    Rerouted,
    /// The work does not fit behind the gate in this shape. This many samples did.
    Blocked {
        queued: usize,
    },
}

impl Series<'_> {
    /// Samples in `shape`, or in shallower rounds if the work blocks. It is `None` if not even one
    /// call can be queued behind the gate.
    pub fn sample(
        &mut self,
        work: &mut dyn Work,
        shape: &mut Shape,
        rule: impl Fn(Shape) -> Result<Rule>,
    ) -> Outcome<Option<Times>> {
        loop {
            match self.sample_as(work, shape, rule(*shape)?)? {
                Sampled::Times(times) => return Ok(Some(times)),
                Sampled::Rerouted => {}
                Sampled::Blocked { queued: queued @ 1.. } => shape.depth = (queued / 2).max(1),
                Sampled::Blocked { .. } if shape.calls > 1 => {
                    (shape.depth, shape.calls) = (1, (shape.calls / 8).max(1))
                }
                Sampled::Blocked { .. } => return Ok(None),
            }
        }
    }

    fn sample_as(&mut self, work: &mut dyn Work, shape: &mut Shape, mut rule: Rule) -> Outcome<Sampled> {
        let (mut began, traits, calls) = (self.sampler.now(), self.sampler.traits(), shape.calls as f64);
        let tick_s = traits.tick_s / calls;
        let resolution_s = match traits.clock {
            Clock::Host => tick_s.max(HOST_RESOLUTION_S),
            Clock::Events => EVENT_RESOLUTION_TICKS * traits.tick_s,
            Clock::Traced | Clock::Commands => traits.tick_s,
        };
        let is_corrected = self.settings.method == Method::Corrected;
        let mut samples = Samples::blurred(if is_corrected { traits.blur_s() / calls } else { 0.0 });
        let (mut raw, mut clocks, mut overhead) = (Vec::new(), Vec::new(), (!is_corrected).then(Reading::default));
        (self.discarded_rounds, self.activities) = Default::default();
        self.throttle.restart();

        let (overhead, converged) = loop {
            let subject = &mut Subject::Work(work);
            let round =
                match round::take(self.sampler, subject, *shape, &mut self.patience, &mut self.discarded_rounds)? {
                    Attempt::Taken(taken) => taken.round,
                    Attempt::Lapsed { queued } => return Ok(Sampled::Blocked { queued }),
                };
            let elapsed_s = (self.sampler.now() - began).as_secs_f64();
            let timed_out = elapsed_s >= self.settings.timeout;
            let kept = self.throttle.filter(round, self.sampler, timed_out && samples.rounds() == 0);
            // Not before a round is kept: only then is the shape known to hold, and the clock the work's.
            if let (None, Some(first)) = (overhead, kept.first()) {
                let (work_s, paused) = (median(&first.times_s), self.sampler.now());
                if traits.clock == Clock::Events && shape.gated && shape.route.is_none() {
                    shape.route = Some(route::find(self.sampler, work, *shape, self.patience, work_s)?);
                    if matches!(shape.route, Some(Route::Copy(_))) {
                        return Ok(Sampled::Rerouted);
                    }
                }
                overhead = calibration::overhead(self.sampler, *shape, self.patience, work_s)?;
                if overhead.is_none() {
                    return Ok(Sampled::Blocked { queued: 0 });
                }
                // The user's limits are on the work's own samples.
                began += self.sampler.now() - paused;
            }
            let Some(overhead) = overhead else { continue };

            let mut verdict = None;
            for round in kept {
                let corrected =
                    round.times_s.iter().map(|raw| picoseconds((raw - overhead.median_s).max(traits.tick_s) / calls));
                verdict = verdict.or_else(|| rule.add_round(&mut samples, corrected, elapsed_s, tick_s, resolution_s));
                round.activities.iter().for_each(|sample| self.activities.add(sample));
                raw.extend(&round.times_s);
                clocks.resize(samples.values().len(), round.clock_hz.map(|clock| clock as f32));
            }
            if let Some(converged) = verdict.or((timed_out && samples.rounds() > 0).then_some(false)) {
                break (overhead, converged);
            }
        };
        self.throttle.drop_streak();
        self.raw_median_s = median(&raw);

        let times = samples.into_times(tick_s);
        let widen = |distance: f64| distance.hypot(overhead.error_s / calls);
        let interval = times.interval.map(|interval| Interval {
            low_s: (times.median_s - widen(times.median_s - interval.low_s)).max(0.0),
            high_s: times.median_s + widen(interval.high_s - times.median_s),
        });
        Ok(Sampled::Times(Times {
            interval,
            calls_per_sample: shape.calls,
            sample_clocks_hz: clocks.into_iter().collect::<Option<_>>().unwrap_or_default(),
            overhead_s: overhead.median_s,
            converged,
            ..times
        }))
    }
}

/// Rounds away the noise of floating point, so that equal readings stay equal and files stay small.
fn picoseconds(seconds: f64) -> f64 {
    (seconds * 1e12).round().max(1.0) / 1e12
}
