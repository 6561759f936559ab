//! A first benchmark on the host, in both forms.

use gpu_timing::{Bench, Host, Outcome, gpu_benchmark};

/// With a `Bench`, only the work given to `run` is timed.
#[gpu_benchmark(axes = (n = [1_000, 100_000]))]
fn sum(bench: &mut Bench<Host>, n: usize) -> Outcome {
    let values: Vec<u64> = (0..n as u64).collect();
    bench.items(n).run(|| Ok(values.iter().sum::<u64>()))
}

/// With a device, the whole body is.
#[gpu_benchmark]
fn sleep(_: &Host) {
    std::thread::sleep(std::time::Duration::from_millis(1));
}

gpu_timing::main!();
