//! A user's crate: a benchmark, a region inside it, and a test.

use gpu_timing::{Bench, Host, OpenCl, Outcome, gpu_benchmark, gpu_region, gpu_test};

#[gpu_region]
fn total(values: &[u64]) -> u64 {
    values.iter().sum()
}

#[gpu_benchmark(axes = (n = pow2(10..=11)))]
fn sum(bench: &mut Bench<Host>, n: u64) -> Outcome {
    let values: Vec<_> = (0..n).collect();
    bench.items(values.len()).run(|| Ok(total(&values)))
}

#[gpu_test]
fn a_kernel_compiles(gpu: &OpenCl) -> Outcome {
    assert_eq!(gpu.compile("kernel void nothing() {}")?.kernel_names(), "nothing");
    Ok(())
}

gpu_timing::main!();
