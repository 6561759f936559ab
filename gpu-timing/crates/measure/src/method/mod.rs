//! Measures one state: the warm-up, the cold and hot samples, the checks, and the notes that they raise.

mod further;
mod sustained;
mod target;
mod witness;

use std::time::Duration;

use base::record::Breakdown;
use base::{Cache, DeviceInfo, DeviceKind, Outcome, Result, make};
use device::api::QueueId;
use device::api::sampler::{Caveat, Clock, Sampler};
use results::statistics::{drifts, has_two_modes};
use results::{Doubt, DoubtKind, Measurement, Method, Settings, Status, Times, Timing};

use self::witness::Claim;
use crate::activities::Activities;
use crate::explain;
use crate::pacer::Pacer;
use crate::round::{Patience, Route, Shape};
use crate::series::Series;
use crate::stopping::Rule;
use crate::throttle::Throttle;
use crate::warm_up::{Pace, warm_up};
use crate::work::Work;

/// A round has as many samples as fit in this time, so long work gets few.
const ROUND_TIME: Duration = Duration::from_millis(3);

/// What else runs beside a measurement. The default is that of a plain call in an application.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Surroundings {
    /// How many other workers of this run have a context open. They are idle, so they do not share the device.
    pub siblings: usize,
    /// Whether regions on other threads are the work's too.
    pub owns_all_threads: bool,
    /// The queue, if an autotuner is waiting, which wants only the cold time and compares it with the ones just before.
    /// Those share one reading of the overhead. Rounds have one sample, which suits launches of any size, and laps are
    /// short. The device is rested only once it has slowed, and there is no long loop and no pass for regions.
    pub hurried_on: Option<QueueId>,
}

pub(super) fn cache_for(settings: &Settings, device: &DeviceInfo) -> Cache {
    settings.cache.unwrap_or(match (device.kind, settings.method) {
        (DeviceKind::Cpu, _) => Cache::Warm,
        (_, Method::Nvbench) => Cache::Dirty,
        _ => Cache::Clean,
    })
}

/// Gives a measurement, or a skip if the settings ask for one.
pub(super) fn measure(
    sampler: &mut dyn Sampler,
    work: &mut dyn Work,
    settings: &Settings,
    device: &DeviceInfo,
    around: Surroundings,
) -> Outcome<Status> {
    sampler.calibrate()?;
    explain::check_names(sampler, settings)?;
    trace(sampler, settings, true)?;
    let (began, traits, cache) = (sampler.now(), sampler.traits(), cache_for(settings, device));
    let (is_ours, is_hurried) = (settings.method == Method::Corrected, around.hurried_on.is_some());
    let (was_shared, mut pacer) = (is_shared(sampler, around.siblings), Pacer::new(sampler, device.clock_hz)?);
    pacer.rests = !is_hurried;
    let pace = warm_up(sampler, work, settings, cache, device.clock_hz, is_ours)?;
    if let Some(limit) = settings.skip_time.filter(|&limit| pace.sample_s / (pace.calls as f64) < limit) {
        return Ok(Status::Skipped(format!("its warm-up took less than the skip time of {limit} s")));
    }

    pacer.recover(sampler)?;
    let has_rounds = is_ours && !is_hurried && !work.has_reset();
    let depth = if has_rounds { fitting(ROUND_TIME.div_duration_f64(pace.wall), traits.timer.round_depth) } else { 1 };
    let shape = Shape { depth, ..single_sample(pace, cache, traits.clock, settings) };
    let patience = Patience::new(pace.queuing, traits.gate_slack);
    let series = Series {
        sampler,
        settings,
        patience,
        throttle: Throttle::new(settings, device.clock_hz),
        pacer,
        hurried_on: around.hurried_on,
        most_queued: None,
        discarded_rounds: 0,
        raw_median_s: 0.0,
        timer_range_s: 0.0,
        activities: Activities::default(),
    };
    let mut session = Session { series, work, device, pace, shape, most_calls_queued: usize::MAX, doubts: Vec::new() };

    let mut cold = session.cold()?;
    let throttled_samples = session.series.throttle.dropped_samples;
    let activities = std::mem::take(&mut session.series.activities).into_times();
    session.check_target(&cold)?;
    cold.wall_s = (session.series.sampler.now() - began).as_secs_f64();
    let hot = if settings.no_batch { None } else { session.hot(&cold)? };
    let mut graph = if settings.graph { session.graph(&cold)? } else { None };
    session.trace(false)?;
    if traits.clock == Clock::Traced {
        session.check_tracing(&cold)?;
    }

    let mut claim = Claim { cold, hot };
    let plain_loop = session.witness(&mut claim, was_shared)?;
    let Claim { cold, hot } = claim;
    if graph.take_if(|_| cold.by_mean).is_some() {
        session.doubts.push(Doubt::because(DoubtKind::NoGraph, "it would repeat only some calls of uneven work"));
    }
    let (breakdown, (sustained, watts)) = match is_hurried {
        true => (None, (None, None)),
        false => (
            session.breakdown(patience, around.owns_all_threads, traits.clock == Clock::Traced)?,
            session.long_loop(hot.as_ref().unwrap_or(&cold), plain_loop.as_ref())?.unzip(),
        ),
    };

    if was_shared || (!is_hurried && is_shared(session.series.sampler, around.siblings)) {
        session.doubt(DoubtKind::SharedDevice);
    }
    if settings.timer == Timing::Cupti && traits.clock != Clock::Traced {
        session.doubts.push(Doubt::because(DoubtKind::IgnoredSetting, "`--timer cupti` is for CUDA alone"));
    }
    let mut measurement = make!(Measurement {
        clock_hz: cold.clock_hz,
        cold,
        hot,
        graph,
        plain_loop,
        sustained,
        sustained_watts: watts.flatten(),
        on_host: traits.clock == Clock::Host,
        throttled_samples,
        activities,
        breakdown,
        kernels: Vec::new(),
        doubts: session.doubts,
        timer: Some(traits.timer),
    });
    if settings.explains() {
        explain::explain(sampler, work, settings, device, cache, &mut measurement)?;
    }
    Ok(Status::Measured(Box::new(measurement)))
}

/// The shape of a round with one cold sample of the work.
pub(super) fn single_sample(pace: Pace, cache: Cache, clock: Clock, settings: &Settings) -> Shape {
    Shape {
        depth: 1,
        calls: pace.calls,
        cache,
        flush_apart: settings.method != Method::Corrected,
        // A single command needs no gate, since its own timestamps cannot include any host time.
        gated: clock != Clock::Host && !(clock == Clock::Commands && pace.commands == 1),
        has_commands: pace.commands > 0,
        route: None,
    }
}

/// Turns tracing on or off, if the settings ask for it and the backend has it.
pub(super) fn trace(sampler: &mut dyn Sampler, settings: &Settings, on: bool) -> Result<()> {
    sampler.tracing().filter(|_| settings.timer == Timing::Cupti).map_or(Ok(()), |tracing| tracing.trace(on))
}

fn is_shared(sampler: &mut dyn Sampler, siblings: usize) -> bool {
    sampler.sensors().is_some_and(|sensors| sensors.other_processes() > siblings)
}

/// The largest power of two within `room` and `most`. Coarse steps keep the shape of rounds the same
/// from one run to the next.
fn fitting(room: f64, most: usize) -> usize {
    1 << (room as usize).clamp(1, most).ilog2()
}

struct Session<'a> {
    series: Series<'a>,
    work: &'a mut dyn Work,
    device: &'a DeviceInfo,
    pace: Pace,
    /// The shape of the cold rounds.
    shape: Shape,
    /// How many calls can be queued behind the gate before the work blocks. It is `usize::MAX` if it has never blocked.
    most_calls_queued: usize,
    doubts: Vec<Doubt>,
}

impl Session<'_> {
    fn doubt(&mut self, kind: DoubtKind) {
        self.doubts.push(Doubt::of(kind));
    }

    fn has_doubt(&self, kind: DoubtKind) -> bool {
        self.doubts.iter().any(|doubt| doubt.kind == kind)
    }

    fn trace(&mut self, on: bool) -> Result<()> {
        trace(self.series.sampler, self.series.settings, on)
    }

    #[cfg_attr(not(feature = "regions"), allow(unused_variables))]
    fn breakdown(&mut self, patience: Patience, of_all_threads: bool, is_traced: bool) -> Outcome<Option<Breakdown>> {
        cfg_select! {
            feature = "regions" => super::breakdown::take(self.series.sampler, self.work, self.shape, patience, of_all_threads, is_traced),
            _ => Ok(None),
        }
    }

    fn cold(&mut self) -> Outcome<Times> {
        let (settings, planned) = (self.series.settings, self.shape);
        let times = loop {
            // When work blocks, its noise comes from the host. More samples would not improve the result, so stop
            // early.
            let blocks = self.most_calls_queued == 0;
            let rule = |_| Rule::cold(settings).map(|rule| if blocks { rule.hurried() } else { rule });
            match self.series.sample(self.work, &mut self.shape, rule)? {
                Some(times) => break times,
                None => (self.shape, self.most_calls_queued) = (Shape { gated: false, ..planned }, 0),
            }
        };
        self.most_calls_queued = self.most_calls_queued.min(self.series.most_queued.unwrap_or(usize::MAX));

        let traits = self.series.sampler.traits();
        let grain_s = traits.timer.grain_s() / times.calls_per_sample as f64;
        let too_short_s = if traits.clock == Clock::Host { grain_s.max(1e-9) } else { grain_s };
        let throttle = &self.series.throttle;
        let jitter_s = traits.timer.jitter_s().max(self.series.timer_range_s) / times.calls_per_sample as f64;
        let drifted = drifts(&times.samples_s, jitter_s);
        let caveat = self.series.sampler.caveat();
        let found = [
            (DoubtKind::IncludesHostTime, self.most_calls_queued == 0 && !matches!(caveat, Some(Caveat::NoGate(_)))),
            (
                DoubtKind::SometimesBlocks,
                self.series.discarded_rounds >= 3 && traits.clock == Clock::Events && self.shape.gated,
            ),
            (DoubtKind::Handover, self.shape.route == Some(Route::Handover)),
            (DoubtKind::Markers, traits.clock == Clock::Commands && !self.shape.has_commands),
            (DoubtKind::SlowClock, throttle.is_lasting),
            (DoubtKind::Throttled, throttle.dropped_samples > 0),
            (DoubtKind::Drift, drifted),
            (DoubtKind::TwoModes, !drifted && has_two_modes(&times.samples_s, jitter_s)),
            (DoubtKind::TooShort, times.median_s <= too_short_s),
            (DoubtKind::NotConverged, !times.converged),
        ];
        self.doubts.extend(found.into_iter().filter(|&(_, holds)| holds).map(|(kind, _)| Doubt::of(kind)));
        self.doubts.extend(caveat.map(|caveat| match caveat {
            Caveat::NoGate(cause) => Doubt::worded(
                DoubtKind::IncludesHostTime,
                format!("Includes host time: the driver refused to hold the work back while it was queued: {cause}."),
            ),
            Caveat::Timestamps(message) => Doubt::worded(DoubtKind::Timestamps, message),
        }));
        Ok(times)
    }
}
