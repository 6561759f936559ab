//! The method, from warm-up to doubts.

mod further;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::activities::Activities;
use super::calibration;
use super::round::{Patience, Route, Shape};
use super::series::Series;
use super::stopping::Rule;
use super::throttle::Throttle;
use super::warm_up::{Pace, warm_up};
use super::work::{self, Work};
use crate::device::sampler::{Cache, Clock, Sampler, Strays};
use crate::device::{DeviceInfo, DeviceKind};
use crate::error::{Outcome, bail};
use crate::results::statistics::{drifts, has_two_modes};
use crate::results::{Doubt, DoubtKind, Measurement, Method, Settings, Status, Times, Timing};

/// How many other workers of this run have a context open. They are idle, so they share nothing.
pub(crate) static SIBLINGS: AtomicUsize = AtomicUsize::new(0);

/// Rounds are as deep as fits in this time, so long work gets few samples.
const ROUND_TIME: Duration = Duration::from_millis(3);

/// Far above what any timer reads for nothing.
const SURELY_WORK_S: f64 = 500e-6;

const USE_THE_TIMED_STREAM: &str = "put it on the device's own stream or queue, or call `bench.on(&stream)` first";

pub(super) fn cache_for(settings: &Settings, device: &DeviceInfo) -> Cache {
    settings.cache.unwrap_or(match (device.kind, settings.method) {
        (DeviceKind::Cpu, _) => Cache::Warm,
        (_, Method::Nvbench) => Cache::Dirty,
        (_, Method::Corrected) => Cache::Clean,
    })
}

/// Gives a measurement, or a skip if the settings ask for one.
pub(super) fn measure(
    sampler: &mut dyn Sampler,
    work: &mut dyn Work,
    settings: &Settings,
    device: &DeviceInfo,
) -> Outcome<Status> {
    if settings.timer == Timing::Cupti {
        sampler.trace(true)?;
    }
    let (began, traits, cache) = (sampler.now(), sampler.traits(), cache_for(settings, device));
    let is_ours = settings.method == Method::Corrected;
    let others_before = sampler.other_processes();
    let pace = warm_up(sampler, work, settings, cache, device.clock_hz, is_ours)?;
    if let Some(limit) = settings.skip_time.filter(|&limit| pace.sample_s / (pace.calls as f64) < limit) {
        return Ok(Status::Skipped(format!("its warm-up took less than the skip time of {limit} s")));
    }

    let shape = Shape {
        depth: if is_ours && !work.has_reset() {
            fitting(ROUND_TIME.div_duration_f64(pace.wall), max_depth(traits.clock))
        } else {
            1
        },
        calls: pace.calls,
        cache,
        flush_apart: !is_ours,
        // One command's own timestamps cannot include the host.
        gated: traits.clock != Clock::Host && pace.commands != 1,
        has_commands: pace.commands > 0,
        route: None,
    };
    let patience = Patience::new(pace.queuing, traits.gate_slack);
    let series = Series {
        sampler,
        settings,
        patience,
        throttle: Throttle::new(settings, device.clock_hz),
        discarded_rounds: 0,
        raw_median_s: 0.0,
        activities: Activities::default(),
    };
    let mut session = Session { series, work, device, pace, shape, most_calls_queued: usize::MAX, doubts: Vec::new() };

    let mut cold = session.cold()?;
    let throttled_samples = session.series.throttle.dropped_samples;
    let activities = std::mem::take(&mut session.series.activities).into_times();
    session.check_target(&cold)?;
    cold.wall_s = (session.series.sampler.now() - began).as_secs_f64();
    let hot = if settings.no_batch { None } else { session.hot(&cold)? };
    let graph = if settings.graph && matches!(traits.clock, Clock::Events | Clock::Traced) {
        session.graph(&cold)?
    } else {
        None
    };
    if traits.clock == Clock::Traced {
        session.check_tracing(&cold)?;
    }
    let breakdown = cfg_select! {
        feature = "regions" => super::breakdown::take(session.series.sampler, session.work, session.shape, patience)?,
        _ => None,
    };
    if others_before.max(session.series.sampler.other_processes()) > SIBLINGS.load(Ordering::Relaxed) {
        session.doubt(DoubtKind::SharedDevice);
    }

    let clocks = &cold.sample_clocks_hz;
    let clock_hz =
        (!clocks.is_empty()).then(|| clocks.iter().map(|&clock| f64::from(clock)).sum::<f64>() / clocks.len() as f64);
    let on_host = traits.clock == Clock::Host;
    Ok(Status::Measured(Box::new(Measurement {
        cold,
        hot,
        graph,
        on_host,
        clock_hz,
        throttled_samples,
        activities,
        breakdown,
        doubts: session.doubts,
    })))
}

fn max_depth(clock: Clock) -> usize {
    match clock {
        // A GPU fetches about this many samples' commands ahead. In deeper rounds it fetches more while it is being
        // timed, which adds about 0.7 µs to a reading, and more to some work than to an empty kernel.
        Clock::Events => 4,
        Clock::Host => 16,
        Clock::Traced | Clock::Commands => 32,
    }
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
    /// How many calls are known to fit behind the gate, once the work has shown a limit.
    most_calls_queued: usize,
    doubts: Vec<Doubt>,
}

impl Session<'_> {
    fn doubt(&mut self, kind: DoubtKind) {
        self.doubts.push(Doubt::of(kind));
    }

    fn cold(&mut self) -> Outcome<Times> {
        let (settings, planned) = (self.series.settings, self.shape);
        let times = loop {
            // What varies in work that blocks is the host's share, and more samples would not make that any truer.
            let blocks = self.most_calls_queued == 0;
            let rule = |_| Rule::cold(settings).map(|rule| if blocks { rule.hurried() } else { rule });
            match self.series.sample(self.work, &mut self.shape, rule)? {
                Some(times) => break times,
                None => (self.shape, self.most_calls_queued) = (Shape { gated: false, ..planned }, 0),
            }
        };
        if self.shape.depth < planned.depth {
            self.most_calls_queued = self.shape.depth;
        }

        let traits = self.series.sampler.traits();
        let tick_s = traits.tick_s / times.calls_per_sample as f64;
        let too_short_s = if traits.clock == Clock::Host { tick_s.max(1e-9) } else { tick_s };
        let throttle = &self.series.throttle;
        let jitter_s = traits.jitter_s() / times.calls_per_sample as f64;
        let drifted = drifts(&times.samples_s, jitter_s);
        let found = [
            (DoubtKind::IncludesHostTime, self.most_calls_queued == 0),
            (DoubtKind::SometimesBlocks, self.series.discarded_rounds >= 3 && traits.clock == Clock::Events),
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
        Ok(times)
    }

    /// Refuses a time that is short only because the work, or part of it, went elsewhere.
    fn check_target(&mut self, cold: &Times) -> Outcome {
        let Series { sampler, patience, raw_median_s, .. } = &mut self.series;
        let clock = sampler.traits().clock;
        if clock == Clock::Host || self.shape.has_commands {
            return Ok(());
        }
        // Several calls add up what each leaves running.
        let can_repeat = self.work.can_batch() && self.shape.gated;
        let calls = if can_repeat { fitting(200e-6 / cold.median_s, self.shape.depth.min(4)) } else { 1 };
        // Long enough for strays as long as the work itself. Longer ones show by outlasting it.
        let deadline = patience.deadline(calls) + Duration::from_secs_f64(cold.median_s * calls as f64);
        let strays = sampler.find_strays(&mut Calls(self.work, calls), self.shape.gated.then_some(deadline));
        let strays = strays.inspect_err(|_| sampler.abandon())?;

        let raw_s = *raw_median_s;
        // A corrected time above that of an empty kernel needs no second look.
        let is_corrected = clock == Clock::Events && cold.overhead_s > 0.0;
        let is_suspect = if is_corrected { cold.median_s < sampler.empty_kernel_s()? } else { raw_s < SURELY_WORK_S };
        let has_copied = matches!(self.shape.route, Some(Route::Copy(_)));
        if is_suspect
            && !has_copied
            && clock != Clock::Traced
            && calibration::is_nothing(*sampler, raw_s, self.shape, *patience)?
        {
            match (clock, strays) {
                (Clock::Commands, _) => {
                    bail!(
                        "no work reached the timed queue, or too little for markers to show: {USE_THE_TIMED_STREAM}, and return its event"
                    )
                }
                (_, Strays::None) => {
                    bail!("no work reached the timed stream, so it may have gone to another: {USE_THE_TIMED_STREAM}")
                }
                _ => bail!("no work reached the timed stream, and some went to another stream: {USE_THE_TIMED_STREAM}"),
            }
        }
        match strays {
            Strays::None => {}
            Strays::Awaited => self.doubt(DoubtKind::WaitsForAnotherStream),
            Strays::Running => bail!(
                "part of the work runs on another stream, outside the timed span: make that stream wait for the \
                 timed one first (`fork`), and the timed one wait for it last (`join`)"
            ),
        }
        Ok(())
    }
}

/// Some calls of the work, for a search for strays.
struct Calls<'a>(&'a mut dyn Work, usize);

impl crate::device::sampler::Probe for Calls<'_> {
    fn prepare(&mut self) -> Outcome {
        self.0.reset()
    }

    fn call(&mut self) -> Outcome {
        work::call(self.0, self.1)
    }
}
