//! Two benchmarks that may not share their name.

use gpu_timing::{Host, gpu_benchmark};

#[gpu_benchmark(name = "same")]
fn first(_: &Host) {}

#[gpu_benchmark(name = "same")]
fn second(_: &Host) {}

gpu_timing::main!();
