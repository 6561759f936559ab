//! CUDA work that is awkward to measure, or wrong.

use std::time::Duration;

use end_to_end::spin::{ONE_THREAD, Spin};
use end_to_end::stand_in;
use gpu_timing::cudarc::driver::PushKernelArg;
use gpu_timing::{Bench, Cuda, Outcome, Target, gpu_benchmark};

const SOURCE: &str = r#"
extern "C" __global__ void trap() { __trap(); }
extern "C" __global__ void increment(unsigned *count) { ++*count; }
"#;

const MICROSECOND: u64 = 1000;

/// Each is 50 µs of device time, beside whatever it does on the host.
#[gpu_benchmark(axes = (how = ["plain", "sync", "download", "allocate", "allocate-async", "slow-host", "fork-join", "fork-join-8", "5000", "200"]))]
fn awkward(bench: &mut Bench<Cuda>, how: &str) -> Outcome {
    let gpu = bench.device();
    let (stream, spin, other) = (gpu.stream(), Spin::new(&gpu)?, gpu.context().new_stream()?);
    let others = (0..8).map(|_| gpu.context().new_stream()).collect::<Result<Vec<_>, _>>()?;
    let words = stream.alloc_zeros::<u32>(1024)?;
    bench.run(|| {
        spin.launch(stream, 50 * MICROSECOND)?;
        match how {
            "sync" => stream.synchronize()?,
            "download" => drop(stream.clone_dtoh(&words)?),
            // SAFETY: the memory is freed at once, unused.
            "allocate" => unsafe {
                use gpu_timing::cudarc::driver::result::{free_sync, malloc_sync};
                free_sync(malloc_sync(1 << 20)?)?;
            },
            "allocate-async" => return Ok(Some(stream.alloc_zeros::<u8>(1 << 20)?)),
            "slow-host" => std::thread::sleep(Duration::from_millis(40)),
            "fork-join" => {
                other.join(stream)?;
                spin.launch(&other, 10 * MICROSECOND)?;
                stream.join(&other)?;
            }
            "fork-join-8" => {
                for other in &others {
                    other.join(stream)?;
                    spin.launch(other, 10 * MICROSECOND)?;
                }
                others.iter().try_for_each(|other| stream.join(other))?;
            }
            "5000" | "200" => (1..how.parse()?).try_for_each(|_: u32| spin.launch(stream, 0))?,
            _ => {}
        }
        Ok(None)
    })
}

#[gpu_benchmark(axes = ((own, other) = [(0, 0), (0, 50), (0, 1), (5, 50), (50, 50), (50, 10)], legacy = [false, true]))]
fn astray(bench: &mut Bench<Cuda>, own: u64, other: u64, legacy: bool) -> Outcome {
    let gpu = bench.device();
    let spin = Spin::new(&gpu)?;
    let elsewhere = if legacy { gpu.context().default_stream() } else { gpu.context().new_stream()? };
    bench.run(|| {
        for (stream, micros) in [(gpu.stream(), own), (&elsewhere, other)] {
            if micros > 0 {
                spin.launch(stream, micros * MICROSECOND)?;
            }
        }
        Ok(())
    })
}

#[gpu_benchmark(axes = (stream = ["own", "raw", "legacy", "per-thread"]))]
fn moved(bench: &mut Bench<Cuda>, stream: &str) -> Outcome {
    let gpu = bench.device();
    let (spin, context) = (Spin::new(&gpu)?, gpu.context());
    let chosen = match stream {
        "legacy" => context.default_stream(),
        "per-thread" => context.per_thread_stream(),
        _ => context.new_stream()?,
    };
    bench.on(if stream == "raw" {
        // SAFETY: the stream outlives the measurement.
        unsafe { Target::from_raw_cuda_stream(chosen.cu_stream()) }?
    } else {
        Target::from(&chosen)
    });
    bench.run(|| spin.launch(&chosen, 50 * MICROSECOND))
}

/// Its kernel lasts as long as the reset says, and next to no time if the reset was not just before it.
#[gpu_benchmark]
fn reset(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let spin = Spin::new(&gpu)?;
    let restore = |micros: &mut u64| {
        *micros = 50;
        spin.launch(gpu.stream(), 2000 * MICROSECOND)
    };
    bench.run_with_reset(&mut 0, restore, |micros| spin.launch(gpu.stream(), std::mem::take(micros) * MICROSECOND))
}

/// Every call must really run, whatever the sampler does with it.
#[gpu_benchmark]
fn counted(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let kernel = gpu.compile(SOURCE)?.load_function("increment")?;
    let (mut count, mut calls) = (gpu.stream().alloc_zeros::<u32>(1)?, 0);
    bench.run(|| {
        calls += 1;
        // SAFETY: the argument is the kernel's.
        Ok(unsafe { gpu.stream().launch_builder(&kernel).arg(&mut count).launch(ONE_THREAD) }?)
    })?;
    bench.column("calls", calls).column("ran", gpu.stream().clone_dtoh(&count)?[0]);
    Ok(())
}

#[gpu_benchmark(axes = (how = ["error", "fine", "panic", "trap", "fine again", "syntax", "memory"]))]
fn broken(bench: &mut Bench<Cuda>, how: &str) -> Outcome {
    let gpu = bench.device();
    let (spin, trap) = (Spin::new(&gpu)?, gpu.compile(SOURCE)?.load_function("trap")?);
    match how {
        "syntax" => drop(gpu.compile("__global__ void k() { undeclared_name = 1; }")?),
        "memory" => drop(gpu.stream().alloc_zeros::<u8>(1 << 44)?),
        _ => {}
    }
    let mut calls = 0;
    bench.run(|| {
        calls += 1;
        match (how, calls) {
            ("error", 10) => Err("the tenth call failed".into()),
            ("panic", 10) => panic!("the tenth call panicked"),
            // SAFETY: the kernel has no arguments.
            ("trap", 10) => Ok(unsafe { gpu.stream().launch_builder(&trap).launch(ONE_THREAD) }.map(drop)?),
            _ => spin.launch(gpu.stream(), 10 * MICROSECOND),
        }
    })
}

#[gpu_benchmark]
fn small_memset(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let mut bytes = gpu.stream().alloc_zeros::<u8>(4096)?;
    bench.run(|| Ok(gpu.stream().memset_zeros(&mut bytes)?))
}

#[gpu_benchmark(axes = (upload = [true, false]))]
fn small_transfer(bench: &mut Bench<Cuda>, upload: bool) -> Outcome {
    let gpu = bench.device();
    let mut bytes = gpu.stream().alloc_zeros::<u8>(1 << 16)?;
    // SAFETY: any bytes will do.
    let mut pinned = unsafe { gpu.context().alloc_pinned::<u8>(bytes.len()) }?;
    bench.run(|| match upload {
        true => Ok(gpu.stream().memcpy_htod(&pinned, &mut bytes)?),
        false => Ok(gpu.stream().memcpy_dtoh(&bytes, &mut pinned)?),
    })
}

#[gpu_benchmark]
fn long(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let spin = Spin::new(&gpu)?;
    bench.run(|| spin.launch(gpu.stream(), 300_000 * MICROSECOND))
}

/// Shows what the process holds after each of many states.
#[gpu_benchmark(axes = (micros = [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]))]
fn holdings(bench: &mut Bench<Cuda>, micros: u64) -> Outcome {
    let gpu = bench.device();
    if !stand_in::plays(&gpu) {
        return bench.skip("only the stand-in driver counts what a process holds");
    }
    let (spin, own) = (Spin::new(&gpu)?, gpu.context().new_stream()?);
    let stream = if micros.is_multiple_of(2) { gpu.stream() } else { &own };
    bench.on(stream).run(|| spin.launch(stream, micros * MICROSECOND))?;
    for (kind, count) in stand_in::holdings()? {
        bench.column(kind, count);
    }
    Ok(())
}

gpu_timing::main!();
