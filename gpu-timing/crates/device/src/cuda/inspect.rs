//! Runs the work again under CUPTI, for its kernels' facts and counters.

use std::time::Instant;

use base::{Cache, Outcome, Result, error};

use super::cupti::counters::{Plan, Reading};
use super::cupti::kernels::KernelTracer;
use super::cupti::metrics;
use super::discover::Device;
use super::sampler::CudaSampler;
use crate::api::{Counting, Counts, Inspection, Metric, Probe, Sampler, TracedCall, process};

/// Returns CUPTI's error as the inner one.
macro_rules! or_refuse {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(cause) => return Ok(Err(cause)),
        }
    };
}

impl CudaSampler<'_> {
    /// Leaves the device idle, with the work's data and the cache as they are before a cold sample.
    fn prepare(&mut self, work: &mut dyn Probe, cache: Cache) -> Outcome {
        work.prepare()?;
        self.finish()?;
        self.flush(cache)?;
        process::count_round();
        Ok(self.finish()?)
    }

    fn call(&mut self, work: &mut dyn Probe) -> Outcome {
        work.call()?;
        Ok(self.finish()?)
    }

    fn read(
        &mut self,
        work: &mut dyn Probe,
        cache: Cache,
        plan: &Plan,
        counting: &Counting,
    ) -> Outcome<Result<Counts>> {
        let (stream, began) = (self.stream, Instant::now());
        let mut reading = or_refuse!(Reading::new(&stream.context, plan, counting.kernels));
        loop {
            self.prepare(work, cache)?;
            or_refuse!(reading.begin_pass());
            self.call(work)?;
            if or_refuse!(reading.end_pass()) {
                return Ok(reading.finish());
            }
            if began.elapsed() > counting.time_limit {
                return Ok(Err(error!("their passes would take over {:?}: raise `--timeout`", counting.time_limit)));
            }
        }
    }
}

impl Inspection for CudaSampler<'_> {
    fn trace_calls(&mut self, work: &mut dyn Probe, cache: Cache, calls: usize) -> Outcome<Result<Vec<TracedCall>>> {
        let mut tracer = or_refuse!(Device::of(&self.stream.context).and_then(KernelTracer::new));
        let mut traced = Vec::new();
        for _ in 0..calls {
            self.prepare(work, cache)?;
            or_refuse!(tracer.take());
            self.call(work)?;
            traced.push(or_refuse!(tracer.take()));
        }
        Ok(Ok(traced))
    }

    fn count(&mut self, work: &mut dyn Probe, cache: Cache, counting: &Counting) -> Outcome<Result<Counts>> {
        let plan = match self.counter_plan().take().filter(|plan| plan.asked_for == counting.metrics) {
            Some(plan) => plan,
            None => or_refuse!(Plan::new(&self.stream.context, counting.metrics)),
        };
        let counts = self.read(work, cache, &plan, counting);
        *self.counter_plan() = Some(plan);
        counts
    }

    fn metrics(&mut self, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Metric>> {
        Ok(metrics::list(None, Device::of(&self.stream.context)?.ordinal(), wanted)?.1)
    }
}
