//! The series that follow the cold one: back to back, as a graph, and untraced.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Session, fitting, max_depth};
use crate::device::DeviceInfo;
use crate::device::sampler::{Cache, Clock};
use crate::error::{Outcome, bail};
use crate::measure::round::{Route, Shape};
use crate::measure::series::Series;
use crate::measure::stopping::Rule;
use crate::measure::throttle::Throttle;
use crate::measure::work::{self, Plain, Work};
use crate::results::{Doubt, DoubtKind, Times};

/// A hot sample is as many calls as fit in this time. Two such samples make a round, which stays
/// well inside the thousand or so launches that a driver queues.
const BATCH_S: f64 = 0.5e-3;
const MAX_BATCH: usize = 32;
/// Beyond this, neither the cache nor the launch matters, and more series would only cost time.
const LONGEST_HOT_CALL_S: f64 = 0.25;

/// Events can read lower than CUPTI by as much as the larger of these, with no help from its tracing.
const TIMERS_DIFFER_S: f64 = 0.5e-6;
const TIMERS_DIFFER_SHARE: f64 = 0.02;

impl Session<'_> {
    /// The shape of back-to-back rounds, for work that can have them.
    fn hot_shape(&self, cold: &Times) -> Option<Shape> {
        let clock = self.series.sampler.traits().clock;
        if clock == Clock::Host
            || self.work.has_reset()
            || self.most_calls_queued == 0
            || cold.median_s > LONGEST_HOT_CALL_S
        {
            return None;
        }
        let call_s = cold.median_s.max(self.pace.queuing.as_secs_f64() / 4.0);
        let most = if self.work.can_batch() { MAX_BATCH.min(self.most_calls_queued) } else { 1 };
        let calls = fitting(BATCH_S / call_s, most);
        let depth =
            fitting(2.0 * BATCH_S / (call_s * calls as f64), (2 * MAX_BATCH).min(self.most_calls_queued) / calls);
        Some(Shape {
            depth: depth.min(max_depth(clock)),
            calls,
            cache: Cache::Warm,
            flush_apart: false,
            gated: true,
            ..self.shape
        })
    }

    pub(super) fn hot(&mut self, cold: &Times) -> Outcome<Option<Times>> {
        match self.hot_shape(cold) {
            Some(mut shape) => further_series(&mut self.series, self.work, &mut shape, self.device),
            None => Ok(None),
        }
    }

    pub(super) fn graph(&mut self, cold: &Times) -> Outcome<Option<Times>> {
        let captured = match self.hot_shape(cold) {
            None => Err("the work has a reset, blocks the host or is too long".to_owned()),
            Some(shape) => {
                let (sampler, work) = (&mut *self.series.sampler, &mut *self.work);
                // Work may unwrap a call that only fails in a capture.
                match catch_unwind(AssertUnwindSafe(|| sampler.capture(&mut || work::call(work, shape.calls)))) {
                    Ok(Ok(replay)) => Ok((replay, shape)),
                    Ok(Err(error)) => Err(format!("the work could not be captured: {error}")),
                    Err(_) => Err("the work panicked while it was being captured".to_owned()),
                }
            }
        };
        match captured {
            Ok((mut replay, mut shape)) => {
                // The first launch uploads the graph.
                replay()?;
                self.series.sampler.finish()?;
                further_series(&mut self.series, &mut Replayed(Plain(replay), shape.calls), &mut shape, self.device)
            }
            Err(cause) => {
                let doubt = Doubt::of(DoubtKind::NoGraph);
                self.doubts.push(Doubt { message: format!("{doubt}: {cause}."), ..doubt });
                Ok(None)
            }
        }
    }

    /// Stops tracing, and doubts the `traced` time if the work is then clearly quicker.
    pub(super) fn check_tracing(&mut self, traced: &Times) -> Outcome {
        self.series.sampler.trace(false)?;
        if !self.shape.gated || traced.median_s > LONGEST_HOT_CALL_S {
            return Ok(());
        }
        let shape = &mut Shape { depth: self.shape.depth.min(max_depth(Clock::Events)), ..self.shape };
        let untraced = further_series(&mut self.series, self.work, shape, self.device)?;
        // A handover moves either timer's reading by microseconds.
        if let Some(untraced) = untraced.filter(|_| shape.route != Some(Route::Handover))
            && let Some((with, without)) = traced.interval.zip(untraced.interval)
            && with.low_s - without.high_s > TIMERS_DIFFER_S.max(TIMERS_DIFFER_SHARE * traced.median_s)
        {
            let (doubt, percent) =
                (Doubt::of(DoubtKind::SlowedByTracing), 100.0 * (1.0 - untraced.median_s / traced.median_s));
            self.doubts
                .push(Doubt { message: format!("{doubt}: `--timer events` reads {percent:.0}% less."), ..doubt });
        }
        Ok(())
    }
}

/// It gets less time than the cold series did.
fn further_series(
    series: &mut Series,
    work: &mut dyn Work,
    shape: &mut Shape,
    device: &DeviceInfo,
) -> Outcome<Option<Times>> {
    let (began, settings) = (series.sampler.now(), series.settings);
    // A throttle that lasted through the cold samples is not waited out again.
    let is_lasting = series.throttle.is_lasting;
    series.throttle = Throttle::new(settings, device.clock_hz);
    series.throttle.is_lasting = is_lasting;
    let times = series.sample(work, shape, |shape| Rule::hot(settings, shape.calls))?;
    Ok(times.map(|times| Times { wall_s: (series.sampler.now() - began).as_secs_f64(), ..times }))
}

/// A graph that holds a whole sample's calls.
struct Replayed<W>(W, usize);

impl<W: Work> Work for Replayed<W> {
    fn sample(&mut self, calls: usize, stop: work::Stop) -> Outcome {
        if calls != self.1 {
            bail!("the graph could not be queued behind the gate: measure without `--graph`");
        }
        self.0.sample(1, stop)
    }
}
