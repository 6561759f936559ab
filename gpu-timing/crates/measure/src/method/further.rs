//! The series that follow the cold one: back to back, as a graph, and untraced.

use std::panic::{AssertUnwindSafe, catch_unwind};

use base::{Cache, Outcome, Result, bail, make};
use device::api::sampler::Clock;
use results::{Doubt, DoubtKind, Times};

use super::{Session, fitting};
use crate::round::{Route, Shape};
use crate::series::{Series, deepest};
use crate::stopping::Rule;
use crate::work::{self, Plain, Work};

/// A hot sample is as many calls as fit in this time. Two such samples make a round, which stays
/// well inside the thousand or so launches that a driver queues.
const BATCH_S: f64 = 0.5e-3;
const MAX_BATCH: usize = 32;
/// Beyond this, neither the cache nor the launch matters, and more series would only cost time.
const LONGEST_HOT_CALL_S: f64 = 0.25;

/// Events can read lower than CUPTI by this share, or by their own jitter, even when tracing does not slow the work.
const TIMERS_DIFFER: f64 = 0.02;

impl Session<'_> {
    /// How many calls would make a hot sample, if nothing had to be dropped between them.
    fn batch(&self, cold: &Times) -> (usize, f64) {
        let call_s = cold.quoted_s().max(self.pace.queuing.as_secs_f64() / 4.0);
        (fitting(BATCH_S / call_s, MAX_BATCH.min(self.most_calls_queued)), call_s)
    }

    /// The shape of back-to-back rounds, for work that can have them.
    pub(super) fn hot_shape(&self, cold: &Times) -> Option<Shape> {
        let traits = self.series.sampler.traits();
        if traits.clock == Clock::Host
            || self.work.has_reset()
            || self.most_calls_queued == 0
            || cold.median_s > LONGEST_HOT_CALL_S
        {
            return None;
        }
        let (calls, call_s) = self.batch(cold);
        let calls = if self.work.can_batch() { calls } else { 1 };
        let depth =
            fitting(2.0 * BATCH_S / (call_s * calls as f64), (2 * MAX_BATCH).min(self.most_calls_queued) / calls);
        Some(Shape {
            depth: depth.min(deepest(traits.timer, self.shape.route)),
            calls,
            cache: Cache::Warm,
            flush_apart: false,
            gated: true,
            ..self.shape
        })
    }

    pub(super) fn hot(&mut self, cold: &Times) -> Outcome<Option<Times>> {
        let (Some(mut shape), settings) = (self.hot_shape(cold), self.series.settings) else { return Ok(None) };
        let hot = self.further_series(&mut shape, |shape| Rule::hot(settings, shape.calls))?;
        if hot.is_some() && !self.work.can_batch() && self.batch(cold).0 > 1 {
            self.doubt(DoubtKind::HotSingleCalls);
        }
        Ok(hot)
    }

    pub(super) fn graph(&mut self, cold: &Times) -> Outcome<Option<Times>> {
        let (shape, work, settings) = (self.hot_shape(cold), &mut *self.work, self.series.settings);
        let captured = match (self.series.sampler.graphs(), shape) {
            (None, _) => Err("only CUDA has graphs".to_owned()),
            (_, None) => Err("the work has a reset, blocks the host or is too long".to_owned()),
            (Some(graphs), Some(shape)) => {
                // Work may unwrap a call that only fails in a capture.
                match catch_unwind(AssertUnwindSafe(|| graphs.capture(&mut || work::call(work, shape.calls)))) {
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
                let replayed = &mut Replayed(Plain(replay), shape.calls);
                timed(&mut self.series, replayed, &mut shape, |shape| Rule::hot(settings, shape.calls))
            }
            Err(cause) => {
                self.doubts.push(Doubt::because(DoubtKind::NoGraph, cause));
                Ok(None)
            }
        }
    }

    /// Times the work again with tracing off, and adds a note if it is clearly quicker than the `traced` time.
    pub(super) fn check_tracing(&mut self, traced: &Times) -> Outcome {
        if !self.shape.gated || traced.median_s > LONGEST_HOT_CALL_S {
            return Ok(());
        }
        let (timer, settings) = (self.series.sampler.traits().timer, self.series.settings);
        let mut shape = Shape { depth: self.shape.depth.min(timer.round_depth), ..self.shape };
        let untraced = self.further_series(&mut shape, |shape| Rule::hot(settings, shape.calls))?;
        // A handover moves either timer's reading by microseconds.
        if let Some(untraced) = untraced.filter(|_| shape.route != Some(Route::Handover))
            && let Some((with, without)) = traced.interval.zip(untraced.interval)
            && with.low_s - without.high_s > timer.jitter_s().max(TIMERS_DIFFER * traced.median_s)
        {
            let percent = 100.0 * (1.0 - untraced.median_s / traced.median_s);
            self.doubts
                .push(Doubt::because(DoubtKind::SlowedByTracing, format!("`--timer events` reads {percent:.0}% less")));
        }
        Ok(())
    }

    pub(super) fn further_series(
        &mut self,
        shape: &mut Shape,
        rule: impl Fn(Shape) -> Result<Rule>,
    ) -> Outcome<Option<Times>> {
        timed(&mut self.series, self.work, shape, rule)
    }
}

/// Takes a series, and records its wall time.
fn timed(
    series: &mut Series,
    work: &mut dyn Work,
    shape: &mut Shape,
    rule: impl Fn(Shape) -> Result<Rule>,
) -> Outcome<Option<Times>> {
    let began = series.sampler.now();
    let times = series.sample(work, shape, rule)?;
    Ok(times.map(|times| make!(Times { wall_s: (series.sampler.now() - began).as_secs_f64(), ..times })))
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
