//! Host and OpenCL work whose samples alone would give a wrong time, beside honest work of the same cost.

use std::time::Duration;

use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use gpu_timing::{Bench, Command, Host, OpenCl, Outcome, gpu_benchmark};

fn busy(micros: u64) -> Outcome {
    end_to_end::keep_busy(Duration::from_micros(micros));
    Ok(())
}

/// Each costs 200 µs a call and a little more, as a log that is flushed now and then does.
#[gpu_benchmark(axes = (every = [1, 15, 50]))]
fn deferred(bench: &mut Bench<Host>, every: u64) -> Outcome {
    let mut calls = 0;
    bench.run(|| {
        calls += 1;
        busy(if calls % every == 0 { 200 * every } else { 2 })
    })
}

/// By its median call `deferred` is far ahead, and by its cost far behind.
#[gpu_benchmark(axes = (log = ["steady", "deferred"]), baseline = (log = "steady"))]
fn race(bench: &mut Bench<Host>, log: &str) -> Outcome {
    let mut calls = 0;
    bench.run(|| {
        calls += 1;
        busy(if log == "steady" {
            20
        } else if calls % 10 == 0 {
            4000
        } else {
            2
        })
    })
}

#[gpu_benchmark(sustained = true)]
fn sustained(bench: &mut Bench<Host>) -> Outcome {
    bench.run(|| busy(20))
}

/// A library's routine of a long kernel and a short one, which may not return all of its events.
#[gpu_benchmark(axes = (returns = ["both", "last", "stale"]), baseline = (returns = "both"))]
fn routine(bench: &mut Bench<OpenCl>, returns: &str) -> Outcome {
    const STIR: &str = "kernel void stir(global uint *x, uint n) {
        uint v = *x;
        while (n--) v = (v ^ v >> 7) * 2654435761u + n;
        *x = v;
    }";
    let gpu = bench.device();
    let kernel = Kernel::create(&*gpu.compile(STIR)?, "stir")?;
    // SAFETY: there is no host pointer.
    let word = unsafe { Buffer::<u32>::create(gpu.context(), CL_MEM_READ_WRITE, 1, std::ptr::null_mut()) }?;
    // SAFETY: the arguments are the kernel's.
    let stir = |steps: u32| unsafe {
        ExecuteKernel::new(&kernel).set_arg(&word).set_arg(&steps).set_global_work_size(1).enqueue_nd_range(gpu.queue())
    };
    let old = stir(1)?;
    bench.run(|| {
        let (long, short) = (stir(2_000_000)?, stir(5_000)?);
        Ok(match returns {
            "both" => vec![long.into(), short.into()],
            "last" => vec![short.into()],
            // SAFETY: the event outlives the measurement.
            _ => vec![unsafe { Command::from_raw_opencl_event(old.get()) }?],
        })
    })
}

gpu_timing::main!();
