//! Regions on CUDA streams, beside the same events through the driver's own calls.

use std::collections::VecDeque;
use std::sync::{Arc, Barrier};
use std::time::Instant;

use gpu_timing::cudarc::driver::sys::{self, CUevent_flags, CUresult};
use gpu_timing::cudarc::driver::{CudaEvent, CudaFunction, CudaGraph, CudaStream, LaunchConfig, PushKernelArg, result};
use gpu_timing::{Cuda, Outcome, Profile, region};

use crate::{medians, quiet};

const KERNEL_NS: u64 = 20_000;

pub fn run(gpu: &Cuda) -> Outcome {
    for threads in [1, 8] {
        host_time(gpu, threads)?;
    }
    kernel_loop(gpu)
}

/// A kernel that runs for a given time by the device's clock.
pub struct Spin(CudaFunction);

impl Spin {
    pub fn new(gpu: &Cuda) -> Outcome<Self> {
        Ok(Self(gpu.compile(include_str!("../../kernels/yardstick.cu"))?.load_function("spin")?))
    }

    pub fn launch(&self, stream: &CudaStream, ns: u64) -> Outcome {
        let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: that is the kernel's one argument.
        unsafe { stream.launch_builder(&self.0).arg(&ns).launch(one_thread) }?;
        Ok(())
    }
}

pub fn graph_of(stream: &Arc<CudaStream>, work: impl FnOnce() -> Outcome) -> Outcome<CudaGraph> {
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    work()?;
    let graph = stream.end_capture(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    Ok(graph.ok_or("nothing was captured")?)
}

/// Event pairs as an application would write them: pooled, and each queried and read once, when it is old.
struct ByHand<'a> {
    stream: &'a CudaStream,
    /// Each with whether it has been recorded.
    pairs: VecDeque<([CudaEvent; 2], bool)>,
    total_ms: f32,
}

impl<'a> ByHand<'a> {
    fn new(stream: &'a CudaStream) -> Outcome<Self> {
        let event = || stream.context().new_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let pairs = (0..1024).map(|_| Ok(([event()?, event()?], false))).collect::<Outcome<_>>()?;
        Ok(Self { stream, pairs, total_ms: 0.0 })
    }

    fn time(&mut self, work: impl FnOnce() -> Outcome) -> Outcome {
        let (pair, is_recorded) = self.pairs.pop_front().ok_or("the pool is empty")?;
        let ([start, stop], stream) = (pair.each_ref().map(CudaEvent::cu_event), self.stream.cu_stream());
        // SAFETY: the events and the stream are valid, and their context is current.
        unsafe {
            if is_recorded {
                while sys::cuEventQuery(stop) == CUresult::CUDA_ERROR_NOT_READY {}
                self.total_ms += result::event::elapsed(start, stop)?;
            }
            result::event::record(start, stream)?;
            work()?;
            result::event::record(stop, stream)?;
        }
        self.pairs.push_back((pair, true));
        Ok(())
    }
}

/// Regions with nothing in them, so that all of the time is the timing's.
fn host_time(gpu: &Cuda, threads: usize) -> Outcome {
    const CALLS: usize = 10_000;
    let streams = (0..threads).map(|_| gpu.context().new_stream()).collect::<Result<Vec<_>, _>>()?;
    let ns_a_call = |is_by_hand: bool| {
        let (_profile, barrier) = (quiet().start()?, Barrier::new(threads));
        let on_thread = |stream: &Arc<CudaStream>| {
            let mut by_hand = ByHand::new(stream)?;
            let mut calls = |count| {
                (0..count).try_for_each(|_| match is_by_hand {
                    true => by_hand.time(|| Ok(())),
                    false => {
                        drop(region!("nothing", stream));
                        Ok(())
                    }
                })
            };
            let warmed = calls(2048);
            barrier.wait();
            let began = Instant::now();
            let (called, time) = (calls(CALLS), began.elapsed());
            barrier.wait();
            warmed.and(called).map(|()| time.as_secs_f64() * 1e9 / CALLS as f64)
        };
        std::thread::scope(|scope| {
            let running: Vec<_> = streams.iter().map(|stream| scope.spawn(|| on_thread(stream))).collect();
            let times = running.into_iter().map(|thread| thread.join().expect("the thread does not panic"));
            Ok(times.sum::<Outcome<f64>>()? / threads as f64)
        })
    };
    let [raw, regions] = medians(7, [&mut || ns_a_call(true), &mut || ns_a_call(false)])?;
    println!(
        "  host time, {threads} thread(s): raw calls {raw:.0} ns, region {regions:.0} ns ({:+.0} ns, {:.2} times)",
        regions - raw,
        regions / raw
    );
    Ok(())
}

fn kernel_loop(gpu: &Cuda) -> Outcome {
    const STEPS: usize = 10_000;
    let (stream, spin) = (gpu.stream(), Spin::new(gpu)?);
    let launch = || spin.launch(stream, KERNEL_NS);
    let us_a_step = |step: &mut dyn FnMut() -> Outcome| {
        let began = Instant::now();
        (0..STEPS).try_for_each(|_| step())?;
        stream.synchronize()?;
        Outcome::Ok(began.elapsed().as_secs_f64() * 1e6 / STEPS as f64)
    };
    let profiled = |profile: Profile, rows: &mut Vec<_>| {
        let us = us_a_step(&mut || {
            let _spin = region!("spin", stream);
            launch()
        });
        rows.extend(profile.finish()?.regions);
        us
    };
    let (mut by_hand, mut all, mut some) = (ByHand::new(stream)?, Vec::new(), Vec::new());
    let [bare, pairs, regions, budgeted] = medians(
        5,
        [
            &mut || us_a_step(&mut { launch }),
            &mut || us_a_step(&mut || by_hand.time(launch)),
            &mut || profiled(quiet().start()?, &mut all),
            &mut || profiled(quiet().budget_percent(1.0).start()?, &mut some),
        ],
    )?;
    println!("  a loop of 20 µs kernels, in µs a step: no timing {bare:.3}, event pairs by hand {pairs:.3}");
    let variants = [("regions", regions, pairs, "event pairs", all), ("1% budget", budgeted, bare, "no timing", some)];
    for (name, us, base_us, base, rows) in variants {
        let means: Vec<_> =
            rows.iter().map(|row| format!("{:.2}", row.span_mean_ns.unwrap_or(f64::NAN) / 1e3)).collect();
        println!(
            "    {name} {us:.3} ({:+.2}% on {base}); {} of {STEPS} calls timed; mean spans {} µs, after {:.2} µs of overhead",
            (us / base_us - 1.0) * 100.0,
            rows[0].timed_calls,
            means.join(", "),
            rows[0].overhead_ns.unwrap_or(f64::NAN) / 1e3,
        );
    }
    Ok(())
}
