//! Regions by tracing, beside the same loops with no timing.

use std::time::Instant;

use gpu_timing::cudarc::driver::{LaunchConfig, PushKernelArg};
use gpu_timing::{Cuda, Outcome, Profile, Timing, region};

use crate::cuda::{Spin, graph_of};
use crate::memory::peak_mib;
use crate::{medians, quiet};

fn start() -> Outcome<Profile> {
    Ok(quiet().timer(Timing::Cupti).start()?)
}

/// Finishes the profile, and checks that it missed nothing.
fn finish(profile: Profile, launches: u64) -> Outcome {
    let report = profile.finish()?;
    let seen: u64 = report.regions.iter().flat_map(|row| &row.kernels).map(|kernel| kernel.launches).sum();
    match seen == launches && report.regions.iter().all(|row| row.timed_calls == row.calls) {
        true => Ok(()),
        false => Err(format!("{seen} of {launches} launches were traced:\n{report}").into()),
    }
}

/// A step of a loop: its name, its kernels, how many steps make a round, and the step.
type Loop<'a> = (&'a str, u64, u64, &'a dyn Fn() -> Outcome);

pub fn costs(gpu: &Cuda) -> Outcome {
    let (stream, spin) = (gpu.stream(), Spin::new(gpu)?);
    let graph = graph_of(stream, || (0..100).try_for_each(|_| spin.launch(stream, 20_000)))?;
    let (from, to) = (stream.alloc_zeros::<u8>(256 << 20)?, stream.alloc_zeros::<u8>(256 << 20)?);
    let kernel = gpu.compile(include_str!("../../kernels/yardstick.cu"))?.load_function("copy")?;
    let copy = |bytes: u64, threads: u32| {
        let elements = bytes / 16;
        let shape = LaunchConfig {
            grid_dim: (elements as u32 / threads, 1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: those are the kernel's arguments, and both buffers hold that many elements.
        unsafe { stream.launch_builder(&kernel).arg(&from).arg(&to).arg(&elements).launch(shape) }?;
        Outcome::Ok(())
    };
    let loops: [Loop; 7] = [
        ("20 µs kernels", 1, 10_000, &|| spin.launch(stream, 20_000)),
        ("5 µs kernels", 1, 30_000, &|| spin.launch(stream, 5_000)),
        ("empty kernels", 1, 30_000, &|| spin.launch(stream, 0)),
        ("20 µs kernels, 100 in a graph", 100, 30, &|| Ok(graph.launch()?)),
        ("256 MiB copy kernels, 256 threads a block", 1, 200, &|| copy(256 << 20, 256)),
        ("16 MiB copy kernels, 256 threads a block", 1, 3000, &|| copy(16 << 20, 256)),
        ("16 MiB copy kernels, 32 threads a block", 1, 2000, &|| copy(16 << 20, 32)),
    ];
    let us_a_kernel = |&(_, kernels, steps, step): &Loop| {
        // The first launch after tracing starts or stops prepares the kernel again.
        step()?;
        stream.synchronize()?;
        let began = Instant::now();
        for _ in 0..steps {
            let _step = region!("step", stream);
            step()?;
        }
        stream.synchronize()?;
        Outcome::Ok(began.elapsed().as_secs_f64() * 1e6 / (steps * kernels) as f64)
    };
    // Once CUPTI has been loaded, launches cost the host more for the rest of the process.
    let before: Vec<_> =
        loops.iter().map(|each| Ok(medians(5, [&mut || us_a_kernel(each)])?[0])).collect::<Outcome<_>>()?;
    println!("  in µs a kernel, with each step a region:");
    for (each, before) in loops.iter().zip(before) {
        let mut traced = || {
            let profile = start()?;
            let us = us_a_kernel(each)?;
            finish(profile, (each.2 + 1) * each.1).map(|()| us)
        };
        let [between, traced] = medians(7, [&mut || us_a_kernel(each), &mut traced])?;
        let percent = (traced / before - 1.0) * 100.0;
        println!(
            "    {}: no timing {before:.3}, traced {traced:.3} ({percent:+.2}%), after tracing {between:.3}",
            each.0
        );
    }
    let (_profile, began) = (start()?, Instant::now());
    (0..1_000_000).for_each(|_| drop(region!("nothing", stream)));
    println!("  a region with no launch takes the host {:.0} ns", began.elapsed().as_secs_f64() * 1e3);
    Ok(())
}

/// Every step is a region, inside one that is open throughout, and a trace is being written.
pub fn memory(gpu: &Cuda) -> Outcome {
    const FEW: u64 = 1_000_000;
    let (stream, spin) = (gpu.stream(), Spin::new(gpu)?);
    let graph = graph_of(stream, || (0..100).try_for_each(|_| spin.launch(stream, 0)))?;
    let loops: [Loop; 2] = [
        ("launches", 1, FEW, &|| spin.launch(stream, 0)),
        ("kernels in graphs", 100, FEW / 100, &|| Ok(graph.launch()?)),
    ];
    for (name, _, steps, step) in loops {
        let profile = quiet().timer(Timing::Cupti).trace("/dev/null").start()?;
        let (whole, mut first) = (region!("whole run", stream), 0.0);
        for done in 1..=10 * steps {
            let _step = region!("step");
            step()?;
            if done == steps {
                first = peak_mib()?;
            }
        }
        drop(whole);
        finish(profile, 10 * FEW)?;
        let second = peak_mib()?;
        let percent = (second / first - 1.0) * 100.0;
        println!(
            "  peak memory: {first:.1} MiB after {FEW} {name}, {second:.1} MiB after {} ({percent:+.1}%)",
            10 * FEW
        );
    }
    Ok(())
}
