//! Runs the work again under CUPTI, for its kernels' facts, counters and lines.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base::{Cache, Error, Outcome, Result, error};

use super::cubin::{self, Charged, Cubin, Sample};
use super::cupti::counters::{Plan, Reading};
use super::cupti::kernels::KernelTracer;
use super::cupti::metrics;
use super::cupti::modules::{Collector, Module};
use super::cupti::periodic::{self, Watcher};
use super::cupti::program_counter::Sampling;
use super::discover::Device;
use super::sampler::CudaSampler;
use crate::api::{
    Counting, Counts, Inspection, Located, Locating, Metric, Probe, Readings, Sampler, TracedCall, Watching, process,
};

/// Each multiprocessor should take about this many samples of the program counter, at a clock of about this much.
const SAMPLES: f64 = 2048.0;
const CLOCK_HZ: f64 = 2e9;
/// The call's other kernels are sampled too, and may make this many times as many samples.
const MOST_OVERSAMPLING: f64 = 16.0;
/// As a power of two of cycles. With shorter periods the hardware drops samples.
const SHORTEST_PERIOD: u32 = 7;
const MOST_SAMPLED_CALLS: usize = 32;
/// An H100's multiprocessors cannot report their counters every 300 ns.
const SHORTEST_INTERVAL_NS: u64 = 500;
/// Each takes about 60 KB of the host's memory.
const MOST_READINGS: usize = 24_000;
/// The readings start before a call does, and the host may be held up.
const SPARE: Duration = Duration::from_millis(2);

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
        let (stream, began, sweep) = (self.stream, Instant::now(), self.sweep(cache)?);
        // The reading sweeps the cache itself.
        let cache = if sweep.is_some() { Cache::Warm } else { cache };
        // SAFETY: the sampler outlives the reading.
        let mut reading = or_refuse!(unsafe { Reading::new(stream, plan, counting, sweep) });
        loop {
            self.prepare(work, cache)?;
            or_refuse!(reading.begin_pass());
            self.call(work)?;
            if or_refuse!(reading.end_pass()) {
                return Ok(reading.finish());
            }
            if began.elapsed() > counting.time_limit {
                return Ok(Err(too_slow(counting.time_limit)));
            }
        }
    }
}

fn too_slow(time_limit: Duration) -> Error {
    error!("their passes would take over {time_limit:?}: raise `--timeout`")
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

    fn watch(&mut self, work: &mut dyn Probe, cache: Cache, watching: &Watching) -> Outcome<Result<Vec<Readings>>> {
        let (stream, began) = (self.stream, Instant::now());
        // A watcher ends by taking down what the plan was made with.
        *self.counter_plan() = None;
        let mut watcher = or_refuse!(Watcher::new(&stream.context));
        let sets = or_refuse!(periodic::sets(&stream.context, watching.markers, watching.metrics));
        self.prepare(work, cache)?;
        let called = Instant::now();
        self.call(work)?;
        let span_ns = (called.elapsed().mul_f64(1.25) + SPARE).as_nanos() as u64;
        let finest_ns = span_ns.div_ceil(MOST_READINGS as u64).max(SHORTEST_INTERVAL_NS);
        // A larger chip may not keep up.
        for interval_ns in [finest_ns, 2 * finest_ns, 4 * finest_ns] {
            let mut passes = Vec::new();
            for set in &sets {
                if began.elapsed() > watching.time_limit {
                    return Ok(Err(too_slow(watching.time_limit)));
                }
                let mut pass = or_refuse!(watcher.pass(set, interval_ns, (span_ns / interval_ns) as usize));
                self.prepare(work, cache)?;
                or_refuse!(pass.start());
                self.call(work)?;
                passes.extend(or_refuse!(pass.finish()));
            }
            if !passes.is_empty() {
                return Ok(Ok(passes));
            }
        }
        Ok(Err(error!("this device cannot report them often enough for a graph: explain the calls that were captured")))
    }

    fn locate(&mut self, work: &mut dyn Probe, cache: Cache, locating: &Locating) -> Outcome<Result<Located>> {
        self.prepare(work, cache)?;
        let collector = or_refuse!(Collector::new());
        self.call(work)?;
        let has_graph = collector.has_graph();
        // Setting the sampling up is slow, so it is left out where no kernel has a line table.
        let unsampled = charged(locating.symbols, &or_refuse!(collector.finish()), &[]);
        if !has_graph && unsampled.iter().all(Option::is_none) {
            return Ok(Ok(unsampled));
        }

        let cycles_a_sample = locating.own_s.max(locating.call_s / MOST_OVERSAMPLING) * CLOCK_HZ / SAMPLES;
        let period = (cycles_a_sample.log2() as u32).clamp(SHORTEST_PERIOD, 31);
        let calls = ((f64::from(period).exp2() / cycles_a_sample).ceil() as usize).clamp(1, MOST_SAMPLED_CALLS);
        let (stream, mut samples, mut began) = (self.stream, Vec::new(), None);
        let mut sampling = or_refuse!(Sampling::new(&stream.context, period));
        let collector = or_refuse!(Collector::new());
        for _ in 0..calls {
            self.prepare(work, cache)?;
            or_refuse!(sampling.start());
            self.call(work)?;
            or_refuse!(sampling.take(&mut |checksum, sample| samples.push((checksum, sample))));
            // The first call may include the slow set-up, which would use all of the time.
            if began.get_or_insert_with(Instant::now).elapsed() >= locating.time_limit {
                break;
            }
        }
        Ok(collector.finish().map(|modules| charged(locating.symbols, &modules, &samples)))
    }

    fn metrics(&mut self, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Metric>> {
        Ok(metrics::list(None, Device::of(&self.stream.context)?.ordinal(), wanted)?.1)
    }
}

/// Each sample has its module's checksum.
fn charged(symbols: &[Arc<str>], modules: &[Module], samples: &[(u64, Sample)]) -> Located {
    let mut all: Vec<Option<Result<Charged>>> = symbols.iter().map(|_| None).collect();
    for module in modules {
        let Some(cubin) = Cubin::with_lines(&module.cubin) else { continue };
        let own = Vec::from_iter(samples.iter().filter(|it| it.0 == module.checksum).map(|it| it.1.clone()));
        for kernel in cubin.functions() {
            let Some(position) = symbols.iter().position(|symbol| **symbol == *kernel.symbol) else { continue };
            let so_far = all[position].take().unwrap_or_else(|| Ok(Charged::default()));
            all[position] = Some(so_far.and_then(|mut it| cubin::charge(&cubin, kernel, &own, &mut it).map(|()| it)));
        }
    }
    all.into_iter().map(|found| Some(found?.map(|charged| charged.lines))).collect()
}
