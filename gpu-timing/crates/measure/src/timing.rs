//! Turns a series of the work into times: it finds the work's route, subtracts the overhead, and stops by a rule.

use std::time::Duration;

use base::{Outcome, Result, make};
use device::api::Clock;
use results::{Interval, Samples, Times, mean_of_all, median, picoseconds};

use crate::overhead::{Overhead, Overheads};
use crate::rig::Rig;
use crate::round::{Route, Shape, Subject};
use crate::route;
use crate::series::{Blocked, Series};
use crate::stopping::Rule;
use crate::warm_up::no_longer_than;
use crate::work::Work;

/// A series whose samples are the work's times.
pub(super) struct Timed {
    pub series: Series,
    /// What is subtracted. It is read after the first good round, when the shape is final and the clock is the work's.
    pub overhead: Option<Overhead>,
    /// How many samples can be queued behind the gate before the work blocks.
    pub most_queued: usize,
}

/// What came of sampling in one shape.
enum Ended {
    /// With how many samples the rule took, and whether it was met before a limit was.
    Enough(usize, bool),
    /// The work needs other rounds: it is a transfer or a bulky launch, or shorter than it seemed.
    Reshaped,
    /// The work has become quicker since its samples were shaped, as on a core that had just woken then.
    TooShort,
    Blocked(Blocked),
}

/// Makes the stopping rule for a series as it is then.
pub(super) type MakeRule<'a> = &'a dyn Fn(&Timed) -> Result<Rule>;

/// The most samples that a round may have.
pub(super) fn deepest(rig: &Rig, route: Option<Route>) -> usize {
    if route == Some(Route::Bulky) { 1 } else { rig.traits.timer.round_depth }
}

impl Timed {
    pub fn new(rig: &Rig, shape: Shape, queuing_a_call: Duration) -> Self {
        let mut series = Series::new(rig, shape, queuing_a_call);
        series.is_paced = true;
        Self { series, overhead: None, most_queued: usize::MAX }
    }

    /// Like [`time`](Self::time), but work that blocks is timed with no gate, and so with the host's time.
    pub fn time_anyhow(
        &mut self,
        rig: &mut Rig,
        overheads: &mut Overheads,
        work: &mut dyn Work,
        rule: MakeRule,
    ) -> Outcome<Times> {
        let planned = self.series.shape;
        loop {
            if let Some(times) = self.time(rig, overheads, work, rule)? {
                return Ok(times);
            }
            self.ungate(planned);
        }
    }

    /// Samples until the rule is met, in shallower rounds if the work blocks. The samples from before count too. `None`
    /// if not even one call can be queued behind the gate.
    pub fn time(
        &mut self,
        rig: &mut Rig,
        overheads: &mut Overheads,
        work: &mut dyn Work,
        rule: MakeRule,
    ) -> Outcome<Option<Times>> {
        loop {
            let mut rule = rule(self)?;
            let ended = self.sample(rig, overheads, work, &mut rule)?;
            let shape = self.series.shape;
            let next = match ended {
                Ended::Enough(count, converged) => return Ok(Some(self.times(rig, &rule, count, converged))),
                Ended::Reshaped => shape,
                Ended::TooShort => Shape { calls: 2 * shape.calls, ..shape },
                Ended::Blocked(Blocked(queued @ 1..)) => {
                    self.most_queued = (queued / 2).max(1);
                    Shape { depth: self.most_queued, ..shape }
                }
                Ended::Blocked(_) if shape.calls > 1 => Shape { depth: 1, calls: (shape.calls / 8).max(1), ..shape },
                Ended::Blocked(_) => return Ok(None),
            };
            self.restart(next);
        }
    }

    /// The times of the rounds that its series has been given from outside.
    pub fn conclude(&mut self, rig: &mut Rig, overheads: &mut Overheads) -> Outcome<Times> {
        let (count, work_s) = (self.series.taken.count, median(&self.series.taken.raw_s()));
        self.overhead = if rig.is_corrected() { overheads.of(rig, &self.series, work_s)? } else { None };
        Ok(self.times(rig, &Rule::count(count), count, true))
    }

    /// Starts again with no gate, for work that blocks behind one.
    pub fn ungate(&mut self, planned: Shape) {
        self.most_queued = 0;
        self.restart(Shape { gated: false, ..planned });
    }

    fn restart(&mut self, shape: Shape) {
        self.overhead = None;
        self.series.restart(shape);
    }

    fn sample(
        &mut self,
        rig: &mut Rig,
        overheads: &mut Overheads,
        work: &mut dyn Work,
        rule: &mut Rule,
    ) -> Outcome<Ended> {
        let Self { series, overhead, .. } = self;
        let (timer, calls) = (rig.traits.timer, series.shape.calls as f64);
        let (grain_s, resolution_s) = (timer.grain_s() / calls, timer.resolution_s.max(timer.grain_s() / calls));
        let (mut judged, mut rounds, mut ended, mut is_followed) = (no_samples(rig, series), 0, None, false);
        rig.throttle.restart();
        let blocked = series.until(rig, &mut Subject::Work(work), &mut |series, rig, subject| {
            let (elapsed_s, paused) = (series.taken.elapsed().as_secs_f64(), rig.now());
            if let (None, Subject::Work(work)) = (&overhead, &mut *subject) {
                let work_s = median(&series.taken.rounds[0].times_s);
                if rig.is_corrected() && is_reshaped(rig, overheads, series, *work, work_s)? {
                    ended = Some(Ended::Reshaped);
                    return Ok(true);
                }
                is_followed = wanders(rig, work_s);
                *overhead = match (rig.is_corrected(), is_followed) {
                    (false, _) => Some(Overhead::default()),
                    // This serves only the rule, until the work's own rounds have had theirs.
                    (_, true) => Some(Overhead { median_s: timer.overhead_s, ..Overhead::default() }),
                    (_, false) => overheads.of(rig, series, work_s)?,
                };
            }
            let Some(overhead) = *overhead else { return Ok(true) };
            if is_followed {
                overheads.follow(rig, series)?;
            }
            series.taken.excused += rig.now() - paused;
            let mut verdict = None;
            for round in &series.taken.rounds[std::mem::replace(&mut rounds, series.taken.rounds.len())..] {
                let corrected = round.times_s.iter().map(|&raw_s| correct(rig, series, overhead, raw_s));
                verdict = verdict.or_else(|| rule.add_round(&mut judged, corrected, elapsed_s, grain_s, resolution_s));
            }
            let verdict = verdict.or((elapsed_s >= rig.settings.timeout).then_some(false));
            ended = verdict.map(|converged| Ended::Enough(judged.values().len(), converged));
            let is_due = rig.traits.shortest_sample_s > 0.0 && (ended.is_some() || rounds.is_power_of_two());
            if is_due && series.is_too_short(rig, subject, median(&series.taken.raw_s())) {
                ended = Some(Ended::TooShort);
            }
            Ok(ended.is_some())
        })?;
        rig.throttle.drop_streak();
        if is_followed && blocked.is_none() {
            *overhead = overheads.of(rig, series, f64::INFINITY)?;
            ended = ended.filter(|_| overhead.is_some());
        }
        Ok(ended.unwrap_or(Ended::Blocked(blocked.unwrap_or(Blocked(0)))))
    }

    /// Each call's time, without the overhead.
    pub fn samples(&self, rig: &Rig) -> Samples {
        let (series, overhead) = (&self.series, self.overhead.unwrap_or_default());
        series.taken.samples(no_samples(rig, series), &|raw_s| correct(rig, series, overhead, raw_s))
    }

    fn times(&self, rig: &Rig, rule: &Rule, count: usize, converged: bool) -> Times {
        let (series, overhead, calls) = (&self.series, self.overhead.unwrap_or_default(), self.series.shape.calls);
        let (rounds, grain_s) = (&series.taken.rounds, rig.traits.timer.grain_s() / calls as f64);
        let mut samples = self.samples(rig);
        samples.truncate(count);
        let times = if rule.is_by_mean() { samples.into_times_by_mean(grain_s) } else { samples.into_times(grain_s) };
        let error_s = overhead.error_s / calls as f64;
        let widen = |time_s: f64, interval: Interval| {
            let low_s = (time_s - (time_s - interval.low_s).hypot(error_s)).max(0.0);
            make!(Interval { low_s, high_s: time_s + (interval.high_s - time_s).hypot(error_s) })
        };
        let clocks = || rounds.iter().flat_map(|round| round.times_s.iter().map(|_| round.clock_hz)).take(count);
        make!(Times {
            interval: times.interval.map(|interval| widen(times.median_s, interval)),
            mean_interval: times.mean_interval.map(|interval| widen(times.mean_s, interval)),
            calls_per_sample: calls,
            overhead_s: overhead.median_s,
            clock_hz: mean_of_all(clocks()),
            sample_clocks_hz: clocks().map(|clock| Some(clock? as f32)).collect::<Option<_>>().unwrap_or_default(),
            reference_s: rounds.iter().filter_map(|round| round.reference_s).reduce(f64::min),
            converged,
            ..times
        })
    }
}

fn no_samples(rig: &Rig, series: &Series) -> Samples {
    let (timer, calls) = (rig.traits.timer, series.shape.calls as f64);
    if rig.is_corrected() { Samples::blurred(timer.blur_s / calls, timer.tick_s / calls) } else { Samples::default() }
}

fn correct(rig: &Rig, series: &Series, overhead: Overhead, raw_s: f64) -> f64 {
    picoseconds((raw_s - overhead.median_s).max(rig.traits.timer.grain_s()) / series.shape.calls as f64)
}

/// Fits the shape to the work's time and its route, and says whether that needs other rounds.
fn is_reshaped(
    rig: &mut Rig,
    overheads: &mut Overheads,
    series: &mut Series,
    work: &mut dyn Work,
    work_s: f64,
) -> Outcome<bool> {
    let fitted = no_longer_than(work_s, rig, work, series.shape);
    if std::mem::replace(&mut series.shape, fitted) != fitted {
        return Ok(true);
    }
    if rig.traits.clock != Clock::Events || !series.shape.gated || series.shape.route.is_some() {
        return Ok(false);
    }
    let route = Some(route::find(rig, overheads, series, work, work_s)?);
    series.shape = Shape { route, depth: series.shape.depth.min(deepest(rig, route)), ..series.shape };
    Ok(matches!(route, Some(Route::Copy(_) | Route::Bulky)))
}

/// Whether the overhead moves enough to matter to this work. An overhead that other series share cannot follow one.
fn wanders(rig: &Rig, work_s: f64) -> bool {
    let is_own = rig.is_corrected() && rig.effort.overhead_life.is_zero();
    is_own && rig.traits.has_wandering_overhead && rig.effort.overhead_precision * work_s < rig.traits.timer.blur_s
}
