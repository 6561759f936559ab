//! Benchmarks with regions in their work.

use std::cell::Cell;
use std::time::Duration;

use end_to_end::spin::Spin;
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use gpu_timing::{Bench, Cuda, Host, OpenCl, Outcome, gpu_benchmark, gpu_region, region, track};

#[gpu_region(label = micros)]
fn busy(micros: u64) {
    end_to_end::keep_busy(Duration::from_micros(micros));
}

#[gpu_benchmark(axes = (repeats = [1, 3]))]
fn on_host(bench: &mut Bench<Host>, repeats: u32) -> Outcome {
    // A label is evaluated only while regions are on, so this counts the calls in which they were.
    let (calls, calls_with_regions) = (Cell::new(0), Cell::new(0));
    let reset = |(): &mut ()| {
        busy(1);
        Ok(())
    };
    bench.run_with_reset(&mut (), reset, |()| {
        calls.set(calls.get() + 1);
        let _all = region!("all", label = calls_with_regions.replace(calls_with_regions.get() + 1) < u32::MAX);
        (0..repeats).for_each(|_| busy(20));
        Ok(())
    })?;
    bench.column("calls without regions", calls.get() - calls_with_regions.get());
    Ok(())
}

#[gpu_benchmark]
fn on_another_thread(_: &Host) {
    std::thread::spawn(|| busy(5)).join().unwrap();
}

#[gpu_benchmark]
fn without_regions(_: &Host) {
    std::hint::black_box(vec![0u8; 64]);
}

#[gpu_benchmark]
fn on_opencl(bench: &mut Bench<OpenCl>) -> Outcome {
    const BYTES: usize = 1 << 20;
    let gpu = bench.device();
    // SAFETY: there is no host pointer.
    let mut buffer = unsafe { Buffer::<u8>::create(gpu.context(), CL_MEM_READ_WRITE, BYTES, std::ptr::null_mut()) }?;
    bench.run(|| {
        let _fill = region!("fill", gpu);
        // SAFETY: the fill covers the buffer exactly.
        let event = unsafe { gpu.queue().enqueue_fill_buffer(&mut buffer, &[1], 0, BYTES, &[]) }?;
        track(&event);
        Ok(event)
    })
}

#[gpu_benchmark]
fn on_cuda(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let spin = Spin::new(&gpu)?;
    bench.run(|| {
        for micros in [20u64, 50] {
            let _spin = region!("spin", gpu, label = micros);
            spin.launch(gpu.stream(), micros * 1000)?;
        }
        Ok(())
    })
}

gpu_timing::main!();
