//! Takes one series of samples, such as the cold or the hot ones, round by round until a stopping rule is met.

use base::timer_model::TimerModel;
use base::{Outcome, Result, make};
use device::api::QueueId;
use device::api::sampler::{Clock, Sampler};
use results::statistics::{Samples, mean_of_all, median, picoseconds};
use results::{Method, Settings, Times};

use crate::activities::Activities;
use crate::calibration::{self, Alongside, Reading};
use crate::pacer::Pacer;
use crate::round::{self, Attempt, Patience, Route, Shape, Subject};
use crate::route;
use crate::stopping::Rule;
use crate::throttle::Throttle;
use crate::work::Work;

pub(super) struct Series<'a> {
    pub sampler: &'a mut dyn Sampler,
    pub settings: &'a Settings,
    pub patience: Patience,
    pub throttle: Throttle,
    pub pacer: Pacer,
    /// As in the method's `Surroundings`.
    pub hurried_on: Option<QueueId>,
    /// How many samples can be queued behind the gate before the work blocks. `None` if it has never blocked.
    pub most_queued: Option<usize>,
    /// Rounds of the current shape that were discarded and retried because the gate timed out.
    pub discarded_rounds: usize,
    /// The median of the latest series, before the timer's overhead is subtracted.
    pub raw_median_s: f64,
    /// The range of the calibration's readings for the latest series, which is the timer's own scatter.
    pub timer_range_s: f64,
    /// The kernels, copies and memsets that tracing saw in the latest series.
    pub activities: Activities,
}

/// What came of sampling in one shape.
enum Sampled {
    Times(Box<Times>),
    /// The work is a transfer or a bulky launch, which needs other rounds. The shape has been updated: sample again.
    Rerouted,
    /// The work blocked the host behind the gate, after `queued` samples had been queued.
    Blocked {
        queued: usize,
    },
}

/// The most samples that a round may have.
pub(super) fn deepest(timer: TimerModel, route: Option<Route>) -> usize {
    if route == Some(Route::Bulky) { 1 } else { timer.round_depth }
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
                Sampled::Times(times) => return Ok(Some(*times)),
                Sampled::Rerouted => {}
                Sampled::Blocked { queued: queued @ 1.. } => {
                    shape.depth = (queued / 2).max(1);
                    self.most_queued = Some(shape.depth);
                }
                Sampled::Blocked { .. } if shape.calls > 1 => {
                    (shape.depth, shape.calls) = (1, (shape.calls / 8).max(1))
                }
                Sampled::Blocked { .. } => return Ok(None),
            }
        }
    }

    fn sample_as(&mut self, work: &mut dyn Work, shape: &mut Shape, mut rule: Rule) -> Outcome<Sampled> {
        let (mut began, traits, calls) = (self.sampler.now(), self.sampler.traits(), shape.calls as f64);
        let (timer, grain_s) = (traits.timer, traits.timer.grain_s() / calls);
        let resolution_s = grain_s.max(timer.resolution_s);
        let is_corrected = self.settings.method == Method::Corrected;
        let mut samples = Samples::blurred(if is_corrected { timer.blur_s / calls } else { 0.0 });
        let (mut raw, mut clocks, mut overhead) = (Vec::new(), Vec::new(), (!is_corrected).then(Reading::default));
        let (mut reference_s, mut alongside) = (None, None);
        let correct = |raw_s: &f64, by: Reading| picoseconds((raw_s - by.median_s).max(timer.grain_s()) / calls);
        (self.discarded_rounds, self.activities) = Default::default();
        self.throttle.restart();

        let (mut overhead, converged) = loop {
            self.pacer.before_burst(self.sampler)?;
            let (subject, before) = (&mut Subject::Work(work), self.sampler.now());
            let round =
                match round::take(self.sampler, subject, *shape, &mut self.patience, &mut self.discarded_rounds)? {
                    Attempt::Taken(taken) => taken.round,
                    Attempt::Lapsed { queued } => return Ok(Sampled::Blocked { queued }),
                };
            let elapsed_s = (self.sampler.now() - began).as_secs_f64();
            let timed_out = elapsed_s >= self.settings.timeout;
            let burst = self.sampler.now() - before;
            let is_rested = self.pacer.after_burst(self.sampler, round.clock_hz, burst)?;
            let mut kept = self.throttle.filter(round, self.sampler, timed_out && samples.rounds() == 0);
            kept.retain(|_| is_rested);
            // Calibrate after the first good round. By then its shape is final, and the GPU is at its working clock.
            if let (None, Some(first)) = (overhead, kept.first()) {
                let (work_s, paused) = (median(&first.times_s), self.sampler.now());
                if traits.clock == Clock::Events && shape.gated && shape.route.is_none() {
                    shape.route = Some(route::find(
                        self.sampler,
                        work,
                        *shape,
                        self.patience,
                        work_s,
                        self.hurried_on.is_none(),
                    )?);
                    shape.depth = shape.depth.min(deepest(timer, shape.route));
                    if matches!(shape.route, Some(Route::Copy(_) | Route::Bulky)) {
                        return Ok(Sampled::Rerouted);
                    }
                }
                overhead = match self.hurried_on {
                    Some(queue) => calibration::recent_overhead(self.sampler, queue, *shape, self.patience)?,
                    None => calibration::overhead(self.sampler, *shape, self.patience, work_s)?,
                };
                if overhead.is_none() {
                    return Ok(Sampled::Blocked { queued: 0 });
                }
                alongside = Alongside::if_needed(self.sampler, work_s).filter(|_| self.hurried_on.is_none());
                // Calibration does not count against the user's time limits.
                began += self.sampler.now() - paused;
            }
            let Some(overhead) = overhead else { continue };

            let mut verdict = None;
            for round in kept {
                let corrected = round.times_s.iter().map(|raw_s| correct(raw_s, overhead));
                verdict = verdict.or_else(|| rule.add_round(&mut samples, corrected, elapsed_s, grain_s, resolution_s));
                round.activities.iter().for_each(|sample| self.activities.add(sample));
                raw.extend(&round.times_s);
                reference_s = round.reference_s.into_iter().chain(reference_s).reduce(f64::min);
                clocks.resize(samples.values().len(), round.clock_hz);
            }
            if let Some(alongside) = &mut alongside {
                alongside.take_round(self.sampler, *shape, self.patience)?;
            }
            if let Some(converged) = verdict.or((timed_out && samples.rounds() > 0).then_some(false)) {
                break (overhead, converged);
            }
        };
        if let Some(better) = alongside.map(|it| it.overhead(self.sampler)).transpose()?.flatten() {
            overhead = better;
            samples.revalue(raw.iter().map(|raw_s| correct(raw_s, better)));
        }
        self.throttle.drop_streak();
        (self.raw_median_s, self.timer_range_s) = (median(&raw), overhead.range_s);

        let times = if rule.is_by_mean() { samples.into_times_by_mean(grain_s) } else { samples.into_times(grain_s) };
        Ok(Sampled::Times(Box::new(make!(Times {
            clock_hz: mean_of_all(clocks.iter().copied()),
            sample_clocks_hz: clocks
                .iter()
                .map(|&clock| Some(clock? as f32))
                .collect::<Option<_>>()
                .unwrap_or_default(),
            reference_s,
            converged,
            ..overhead.describe(times, shape.calls)
        }))))
    }
}
